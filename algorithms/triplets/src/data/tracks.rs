//! The output in host memory.

use std::collections::HashSet;

use hitcube_core::{Compare, Comparison, word_of};
use hitcube_vertices::Vertices;

use super::columns::*;
use super::residuals::{Residual, ResidualTable};

/// Strict devices agree to the bit; the rest allows for flushed subnormals.
const RELATIVE_TOLERANCE: f64 = 1e-6;
const ABSOLUTE_TOLERANCE: f64 = 1e-12;

/// A point of a fitted track, and its direction there.
///
/// x and y are fitted apart, so they are not correlated.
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
    /// The variance of y, in mm². It and the next two equal those of x, unless hits or modules have
    /// errors of their own.
    pub var_y: f32,
    /// The covariance of y and ty, in mm.
    pub cov_y_ty: f32,
    /// The variance of ty.
    pub var_ty: f32,
}

impl State {
    /// The state whose columns start at `first`, and those of its errors in y at `first_y`.
    pub(super) fn of_columns(
        value: impl Fn(usize) -> f32,
        first: usize,
        first_y: Option<usize>,
    ) -> Self {
        let [x, y, z, tx, ty, var_x, cov_x_tx, var_tx] =
            std::array::from_fn(|it| value(first + it));
        let first_y = first_y.unwrap_or(first + word_of!(StateColumns, var_x));
        let [var_y, cov_y_ty, var_ty] = std::array::from_fn(|it| value(first_y + it));
        Self { x, y, z, tx, ty, var_x, cov_x_tx, var_tx, var_y, cov_y_ty, var_ty }
    }
}

/// Which of the optional results there are.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) struct Form {
    /// Whether there are columns for the errors in y.
    pub has_y: bool,
    /// If there are residuals, the number of stations under test.
    pub tested: Option<usize>,
}

/// The tracks of a run of events.
///
/// An event's tracks are ordered by the hit that seeded them: by its station and
/// azimuth, or for the other methods by its module and x.
#[derive(Debug, Clone, PartialEq)]
pub struct Tracks {
    pub(crate) event_starts: Vec<usize>,
    pub(crate) hit_starts: Vec<usize>,
    pub(crate) hits: Vec<u32>,
    pub(crate) fits: [Vec<f32>; FIT_COLUMNS],
    pub(crate) outcomes: Vec<u32>,
    pub(crate) form: Form,
    pub(crate) residuals: ResidualTable,
    pub(crate) vertices: Vertices,
}

impl Default for Tracks {
    fn default() -> Self {
        Self {
            event_starts: vec![0],
            hit_starts: vec![0],
            hits: Vec::new(),
            fits: Default::default(),
            outcomes: Vec::new(),
            form: Form::default(),
            residuals: Default::default(),
            vertices: Vertices::default(),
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
    /// end with `end_` before their names, `chi2`, `eta` and `phi`. The errors in y come last,
    /// and only if hits or modules have errors of their own.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, &[f32])> {
        self.column_names().zip(self.fits.iter().map(Vec::as_slice))
    }

    /// The names of those columns.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        names(self.form.has_y)
    }

    /// The one called `name`.
    pub fn column(&self, name: &str) -> Option<&[f32]> {
        self.columns().find(|(own, _)| *own == name).map(|(_, values)| values)
    }

    /// The primary vertices of each event. There are none unless [they are wanted](crate::VertexConfig::find).
    pub fn vertices(&self) -> &Vertices {
        &self.vertices
    }

    pub(crate) fn push(
        &mut self,
        hits: impl IntoIterator<Item = u32>,
        (fit, outcome): ([f32; FIT_COLUMNS], u32),
    ) {
        self.hits.extend(hits);
        self.hit_starts.push(self.hits.len());
        let fit = &fit[..if self.form.has_y { FIT_COLUMNS } else { BEAM_Y }];
        self.fits.iter_mut().zip(fit).for_each(|(column, &value)| column.push(value));
        self.outcomes.push(outcome);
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
    /// Tracks may share hits. Any outliers are among them.
    pub fn hits(&self) -> &'a [u32] {
        let starts = &self.tracks.hit_starts;
        &self.tracks.hits[starts[self.row]..starts[self.row + 1]]
    }

    /// The same without outliers.
    pub fn fitted_hits(&self) -> impl Iterator<Item = u32> + Clone + use<'a> {
        let marks = self.residuals().map(|it| it.is_outlier()).chain(std::iter::repeat(false));
        self.hits().iter().zip(marks).filter(|(_, is_outlier)| !is_outlier).map(|(&hit, _)| hit)
    }

    /// The state at the closest approach to the z axis, or for [`Method::Parallel`](crate::Method::Parallel)
    /// at the first module.
    pub fn beam(&self) -> State {
        self.state(BEAM_STATE, BEAM_Y)
    }

    /// The state at [`FitConfig::end_z`](crate::FitConfig::end_z), from the hits on both sides of it.
    pub fn end(&self) -> State {
        self.state(END_STATE, END_Y)
    }

    /// The χ² of the fit.
    pub fn chi2(&self) -> f32 {
        self.value(TRACK + word_of!(TrackColumns, chi2))
    }

    /// Its degrees of freedom: two for each fitted hit, less four.
    pub fn ndf(&self) -> u32 {
        NDF.get(self.tracks.outcomes[self.row])
    }

    /// Whether the particle runs towards lower z, as it does if it leaves the z axis that way.
    pub fn is_backward(&self) -> bool {
        BACKWARD.get(self.tracks.outcomes[self.row]) != 0
    }

    /// The pseudorapidity of its direction at the beam state.
    pub fn eta(&self) -> f32 {
        self.value(TRACK + word_of!(TrackColumns, eta))
    }

    /// The azimuth of that direction, in radians.
    pub fn phi(&self) -> f32 {
        self.value(TRACK + word_of!(TrackColumns, phi))
    }

    /// One for each of [`Track::hits`], and then one for each station under test. There are none
    /// unless the smoother ran: see [`Config::smooth`](crate::Config::smooth).
    pub fn residuals(&self) -> impl ExactSizeIterator<Item = Residual<'a>> + Clone + use<'a> {
        let Tracks { hit_starts, residuals: table, form, .. } = self.tracks;
        let start = |row: usize| form.tested.map_or(0, |tested| hit_starts[row] + row * tested);
        (start(self.row)..start(self.row + 1)).map(move |row| Residual { table, row })
    }

    /// The position of its vertex among those of its event.
    pub fn vertex(&self) -> Option<usize> {
        self.tracks.vertices.of_track(self.row)
    }

    fn value(&self, column: usize) -> f32 {
        self.tracks.fits[column][self.row]
    }

    fn state(&self, first: usize, first_y: usize) -> State {
        State::of_columns(
            |column| self.value(column),
            first,
            self.tracks.form.has_y.then_some(first_y),
        )
    }

    fn decisions(self) -> impl Iterator<Item = (Option<u32>, u32)> {
        let outcome = (self.vertex().map(|it| it as u32), self.tracks.outcomes[self.row]);
        self.residuals().map(|it| (it.hit(), it.mark())).chain([outcome])
    }

    fn floats(self) -> impl Iterator<Item = f64> {
        let of_hit = |it: Residual<'a>| {
            (0..RESIDUAL_COLUMNS - RESIDUAL_FLOATS).map(move |column| it.value(column))
        };
        let own = self.tracks.fits.iter().filter_map(move |column| column.get(self.row).copied());
        own.chain(self.residuals().flat_map(of_hit)).map(f64::from)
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
                if !ours.decisions().eq(theirs.decisions()) {
                    comparison.add_difference(1, || format!("a fit of event {event}"));
                    continue;
                }
                for (a, b) in ours.floats().zip(theirs.floats()) {
                    comparison.add_floats(a, b, RELATIVE_TOLERANCE * a.abs() + ABSOLUTE_TOLERANCE);
                }
            }
        }
        let vertices = self.vertices.compare(&other.vertices);
        if let Some(place) = vertices.first_difference.filter(|_| comparison.differing_rows == 0) {
            comparison.add_difference(vertices.differing_rows, || place);
        }
        comparison.float_error = comparison.float_error.max(vertices.float_error);
        comparison
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tracks(rows: &[([u32; 3], f32)]) -> Tracks {
        let mut tracks = Tracks::default();
        rows.iter().for_each(|&(hits, value)| tracks.push(hits, ([value; FIT_COLUMNS], 3)));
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
