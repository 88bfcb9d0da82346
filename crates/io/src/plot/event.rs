//! One event's hits and tracks, coloured by truth where it has that.

use hitcube_stages::triplets::Event;
use hitcube_truth::matching::Match;

use super::{Panel, Point, Series};
use crate::Lengths;

/// The names and the colours of tracks that match a particle, of clones, and of ghosts.
const KINDS: [(&str, usize); 3] = [("matched", 0), ("clone", 1), ("ghost", 3)];
const MISSED: (&str, usize) = ("hits of missed particles", 2);

/// What is drawn of an event. `P` is a place in it.
pub(crate) struct Scene<P = [f32; 3]> {
    pub hits: Vec<P>,
    /// One that has a single place is a dot.
    pub tracks: Vec<(Vec<P>, Match)>,
    /// The hits of particles that count for the efficiency, and were not found.
    pub missed: Vec<P>,
}

impl Scene {
    pub fn position(event: Event<'_>, hit: usize) -> [f32; 3] {
        [event.x(), event.y(), event.z()].map(|axis| axis[hit])
    }

    /// At most `most` hits of `event`, evenly spread.
    pub fn hits_of(event: Event<'_>, most: usize) -> Vec<[f32; 3]> {
        (0..event.len())
            .step_by(event.len().div_ceil(most).max(1))
            .map(|hit| Self::position(event, hit))
            .collect()
    }

    /// It in z and r, and along the beam.
    pub fn barrel_views(&self, lengths: Lengths) -> Vec<Panel> {
        let (labels, shown) = (
            |axes: [&str; 2]| axes.map(|it| lengths.label(it)),
            |at: [f32; 2]| at.map(|it| lengths.shown(it)).into(),
        );
        vec![
            self.panel(labels(["z", "r"]), false, |[x, y, z]| shown([z, x.hypot(y)])),
            self.panel(labels(["x", "y"]), true, |[x, y, _]| shown([x, y])),
        ]
    }
}

impl<P: Copy> Scene<P> {
    /// It as `view` shows it. A square panel has no room for a legend.
    pub fn panel(
        &self,
        [x_label, y_label]: [String; 2],
        square: bool,
        view: impl Fn(P) -> Point,
    ) -> Panel {
        let named = |(name, colour): (&str, usize)| Series {
            name: if square { String::new() } else { name.into() },
            colour,
            ..Series::default()
        };
        let seen = |places: &[P]| places.iter().copied().map(&view).collect::<Vec<_>>();
        let (mut series, mut kinds) = (Vec::new(), KINDS.map(named));
        let mut plain = Series::default();
        for (places, matched) in &self.tracks {
            let own = match matched {
                it if it.is_ghost() => &mut kinds[2],
                it if it.particle.is_some() => &mut kinds[usize::from(it.is_clone)],
                _ if places.len() == 1 => &mut plain,
                _ => {
                    series.push(Series::line(series.len(), seen(places)));
                    continue;
                }
            };
            if places.len() == 1 {
                own.dots.extend(seen(places))
            } else {
                own.lines.push(seen(places))
            }
        }
        series.extend(
            kinds.into_iter().chain([plain, Series { dots: seen(&self.missed), ..named(MISSED) }]),
        );
        series.retain(|it| !it.lines.is_empty() || !it.dots.is_empty());
        Panel { x_label, y_label, square, points: seen(&self.hits), series, ..Panel::default() }
    }
}
