//! The picture of one event's tracks.

use std::collections::HashSet;

use hitcube_stages::tracks::{Event, Track, Tracks};
use hitcube_truth::matching::{Match, Matching};
use hitcube_truth::text::counted_vertices;
use hitcube_truth::tracks::Truth;

use crate::plot::{Figure, Scene};
use crate::{Lengths, counted};

/// The most hits and tracks that are drawn. More would hide each other.
const MAX_HITS: usize = 12_000;
const MAX_TRACKS: usize = 250;

/// `event`, which is at `position` in `tracks` and has the number `id`, from the side and along the beam.
pub fn event_picture(
    id: i64,
    event: Event<'_>,
    (tracks, position): (&Tracks, usize),
    truth: Option<(&Matching, &Truth)>,
    lengths: Lengths,
) -> Figure {
    let (all, vertices) = (tracks.of_event(position), tracks.vertices().of_event(position));
    let step = all.len().div_ceil(MAX_TRACKS).max(1);
    let share = if step > 1 { format!(", of which 1 in {step} is drawn") } else { String::new() };
    let from = counted_vertices(vertices.len());
    let title = format!(
        "Event {id}: {}, {from}, {}{share}",
        counted(event.len(), "hit"),
        counted(all.len(), "track")
    );
    let hit = |hit: usize| Scene::position(event, hit);
    let path = |track: &Track| {
        let vertex = track.vertex().map(|vertex| vertices[vertex].position);
        vertex
            .into_iter()
            .chain(track.hits().iter().map(|&it| hit(it as usize)))
            .collect::<Vec<_>>()
    };
    let matched =
        |track: usize| truth.map_or(Match::UNKNOWN, |(matching, _)| matching.tracks[track]);
    let particles = truth.iter().flat_map(|(matching, _)| &matching.particles);
    let missed: HashSet<i64> = particles
        .filter(|it| it.is_selected && it.tracks == 0)
        .step_by(step)
        .map(|it| it.id)
        .collect();
    let owners = truth.iter().flat_map(|(_, truth)| truth.owners.iter().enumerate());
    let scene = Scene {
        hits: Scene::hits_of(event, MAX_HITS),
        tracks: all
            .enumerate()
            .step_by(step)
            .map(|(number, track)| (path(&track), matched(number)))
            .collect(),
        missed: owners
            .filter(|(_, owner)| missed.contains(owner))
            .map(|(position, _)| hit(position))
            .collect(),
    };
    Figure { title, rows: vec![scene.barrel_views(lengths)] }
}
