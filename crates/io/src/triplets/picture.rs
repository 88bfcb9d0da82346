//! The picture of one event and its tracks.

use hitcube_stages::triplets::{Event, Track};
use hitcube_truth::matching::{Match, Matching};
use hitcube_truth::triplets::Particle;

use crate::plot::{Figure, Scene};
use crate::{Lengths, counted};

/// `event`, which has the number `id`, from the side and along the beam.
pub fn event_picture<'a>(
    id: i64,
    event: Event<'_>,
    tracks: impl ExactSizeIterator<Item = Track<'a>>,
    truth: Option<(&Matching, &[Particle])>,
    lengths: Lengths,
) -> Figure {
    let title =
        format!("Event {id}: {}, {}", counted(event.len(), "hit"), counted(tracks.len(), "track"));
    let position = |hit: u32| Scene::position(event, hit as usize);
    let matched =
        |track: usize| truth.map_or(Match::UNKNOWN, |(matching, _)| matching.tracks[track]);
    let particles = truth
        .into_iter()
        .flat_map(|(matching, particles)| matching.particles.iter().zip(particles));
    let missed = particles
        .filter(|(row, _)| row.is_selected && row.tracks == 0)
        .flat_map(|(_, it)| &it.hits);
    let scene = Scene {
        hits: Scene::hits_of(event, usize::MAX),
        tracks: tracks
            .enumerate()
            .map(|(number, it)| (it.fitted_hits().map(position).collect(), matched(number)))
            .collect(),
        missed: missed.copied().map(position).collect(),
    };
    let panel = |axes: [usize; 2], square| {
        let labels = axes.map(|axis| lengths.label(["x", "y", "z"][axis]));
        scene.panel(labels, square, |at| axes.map(|axis| lengths.shown(at[axis])).into())
    };
    Figure { title, rows: vec![vec![panel([2, 0], false), panel([0, 1], true)]] }
}
