//! The output in host memory.

use std::collections::HashSet;

use hitcube_core::{Compare, Comparison};

use super::columns::{self, BEAM_STATE, CHI2, END_STATE, FIT_COLUMNS, StateColumns};

/// Strict devices agree to the bit; the rest allows for flushed subnormals.
const RELATIVE_TOLERANCE: f64 = 1e-6;
const ABSOLUTE_TOLERANCE: f64 = 1e-12;

/// A point of a fitted track, and its direction there.
///
/// x and y are fitted apart with the same errors, so the three covariances serve both.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct State {
    /// In mm.
    pub x: f32,
    /// In mm.
    pub y: f32,
    /// In mm.
    pub z: f32,
    /// The slope dx/dz.
    pub tx: f32,
    /// The slope dy/dz.
    pub ty: f32,
    /// The variance of x, in mm².
    pub var_x: f32,
    /// The covariance of x and tx, in mm.
    pub cov_x_tx: f32,
    /// The variance of tx.
    pub var_tx: f32,
}

/// The tracks of a run of events.
///
/// An event's tracks are ordered by the hit that seeded them: by its station and
/// azimuth, or for the original method by its module and x.
#[derive(Debug, Clone, PartialEq)]
pub struct Tracks {
    pub(crate) event_starts: Vec<usize>,
    pub(crate) hit_starts: Vec<usize>,
    pub(crate) hits: Vec<u32>,
    pub(crate) fits: [Vec<f32>; FIT_COLUMNS],
}

impl Default for Tracks {
    fn default() -> Self {
        Self {
            event_starts: vec![0],
            hit_starts: vec![0],
            hits: Vec::new(),
            fits: Default::default(),
        }
    }
}

impl Tracks {
    /// The number of tracks in all events.
    pub fn len(&self) -> usize {
        self.hit_starts.len() - 1
    }

    /// Whether there are no tracks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of events, with or without tracks.
    pub fn event_count(&self) -> usize {
        self.event_starts.len() - 1
    }

    /// The tracks of the event at `index`. An index past the end has none.
    pub fn of_event(&self, index: usize) -> impl ExactSizeIterator<Item = Track<'_>> + Clone {
        let start = |event: usize| self.event_starts[event.min(self.event_count())];
        (start(index)..start(index.saturating_add(1))).map(move |row| Track {
            tracks: self,
            event: index,
            row,
        })
    }

    /// All tracks, event by event.
    pub fn iter(&self) -> impl Iterator<Item = Track<'_>> + Clone {
        (0..self.event_count()).flat_map(|event| self.of_event(event))
    }

    /// The floats of all tracks, as columns: the fields of the [`State`] at the beam, those at the
    /// end with `end_` before their names, and `chi2`.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &[f32])> {
        columns::names().zip(self.fits.iter().map(Vec::as_slice))
    }

    /// The names of those columns.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        columns::names()
    }

    /// The one called `name`.
    pub fn column(&self, name: &str) -> Option<&[f32]> {
        self.columns().find(|(own, _)| *own == name).map(|(_, values)| values)
    }

    pub(crate) fn push(&mut self, hits: impl IntoIterator<Item = u32>, fit: [f32; FIT_COLUMNS]) {
        self.hits.extend(hits);
        self.hit_starts.push(self.hits.len());
        self.fits.iter_mut().zip(fit).for_each(|(column, value)| column.push(value));
    }

    pub(crate) fn end_event(&mut self) {
        self.event_starts.push(self.len());
    }
}

/// One row of [`Tracks`].
#[derive(Clone, Copy)]
pub struct Track<'a> {
    tracks: &'a Tracks,
    event: usize,
    row: usize,
}

impl<'a> Track<'a> {
    /// The position of the track's event in the input.
    pub fn event(&self) -> usize {
        self.event
    }

    /// The positions of the track's hits in their event, by falling module.
    /// Tracks may share hits.
    pub fn hits(&self) -> &'a [u32] {
        let starts = &self.tracks.hit_starts;
        &self.tracks.hits[starts[self.row]..starts[self.row + 1]]
    }

    /// The state at the closest approach to the z axis.
    pub fn beam(&self) -> State {
        self.state(BEAM_STATE)
    }

    /// The state at [`FitConfig::end_z`](crate::FitConfig::end_z), fitted away from the beam.
    pub fn end(&self) -> State {
        self.state(END_STATE)
    }

    /// The χ² of the fit towards the beam.
    pub fn chi2(&self) -> f32 {
        self.tracks.fits[CHI2][self.row]
    }

    fn state(&self, first_column: usize) -> State {
        let values: [f32; END_STATE - BEAM_STATE] =
            std::array::from_fn(|column| self.tracks.fits[first_column + column][self.row]);
        let StateColumns { x, y, z, tx, ty, var_x, cov_x_tx, var_tx } = bytemuck::cast(values);
        State { x, y, z, tx, ty, var_x, cov_x_tx, var_tx }
    }
}

impl std::fmt::Debug for Track<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Track")
            .field("event", &self.event)
            .field("hits", &self.hits())
            .finish_non_exhaustive()
    }
}

impl Compare for Tracks {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        if self.event_count() != other.event_count() {
            comparison.add_difference(1, || "the number of events".into());
        }
        for event in 0..self.event_count().max(other.event_count()) {
            let [ours, theirs] = [self, other].map(|tracks| tracks.of_event(event));
            let [our_hits, their_hits] =
                [&ours, &theirs].map(|tracks| tracks.clone().map(|track| track.hits()));
            if !our_hits.clone().eq(their_hits.clone()) {
                let (ours, theirs): (HashSet<_>, HashSet<_>) =
                    (our_hits.collect(), their_hits.collect());
                let unshared = ours.symmetric_difference(&theirs).count();
                comparison.add_difference(unshared.max(1), || format!("event {event}"));
                continue;
            }
            for (ours, theirs) in ours.zip(theirs) {
                for (our_column, their_column) in self.fits.iter().zip(&other.fits) {
                    let (a, b) =
                        (f64::from(our_column[ours.row]), f64::from(their_column[theirs.row]));
                    comparison.add_floats(a, b, RELATIVE_TOLERANCE * a.abs() + ABSOLUTE_TOLERANCE);
                }
            }
        }
        comparison
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracks(rows: &[([u32; 3], f32)]) -> Tracks {
        let mut tracks = Tracks::default();
        rows.iter().for_each(|&(hits, value)| tracks.push(hits, [value; FIT_COLUMNS]));
        tracks.end_event();
        tracks
    }

    #[test]
    fn comparison_sees_other_hits_another_order_and_other_floats() {
        let (a, b) = (([2, 1, 0], 1.0), ([5, 4, 3], 2.0));
        let against = |rows: &[_]| tracks(&[a, b]).compare(&tracks(rows));
        assert!(against(&[a, b]).agrees());
        assert_eq!(against(&[a, ([6, 4, 3], 2.0)]).differing_rows, 2);
        assert_eq!(against(&[b, a]).first_difference.unwrap(), "event 0");
        assert!(!against(&[a, (b.0, 2.0001)]).agrees());
    }
}
