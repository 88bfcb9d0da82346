//! What the smoother gives for each hit.

use std::ops::Range;
use std::sync::LazyLock;

use hitcube_core::prelude::*;
use hitcube_core::{Comparison, HostValues};

use super::columns::{STATE_COLUMNS, StateColumns};
use super::fits::{CHI2_TOLERANCE, State, Values, compare_parameters, compare_states};

/// The parts of a hit's *mark*: its row in the batch, and whether it was dropped.
pub const HIT: BitField = BitField::lowest(31);
pub const OUTLIER: BitField = HIT.then(1);

/// The columns that come before those of the smoothed state.
#[record]
pub struct ResidualColumns<F> {
    pub residual_y: F,
    pub residual_z: F,
    pub sigma_residual_y: F,
    pub sigma_residual_z: F,
    pub pull_y: F,
    pub pull_z: F,
    pub chi2: F,
}

pub const SMOOTHED_STATE: usize = ResidualColumns::<f64>::WORDS as usize;
pub const RESIDUAL_COLUMNS: usize = SMOOTHED_STATE + STATE_COLUMNS;

pub fn residual_names() -> &'static [&'static str] {
    static NAMES: LazyLock<Vec<&str>> =
        LazyLock::new(|| [ResidualColumns::<f64>::NAMES, StateColumns::<f64>::NAMES].concat());
    &NAMES
}

/// The residuals of one batch.
#[derive(Debug, Clone)]
pub struct ResidualBlock {
    /// The hits of the input before those of the batch.
    pub hits_before: usize,
    /// Each road's first row, and then the total.
    pub starts: HostValues<u32>,
    pub marks: HostValues<u32>,
    /// The columns, end to end.
    pub values: Values,
}

impl ResidualBlock {
    pub fn rows(&self, road: usize) -> Range<usize> {
        self.starts[road] as usize..self.starts[road + 1] as usize
    }
}

/// One hit of a road, against the track that the road's other hits give.
///
/// Its two coordinates are those of the hit's errors: y and z in a barrel. Its floats are NaN if
/// the road was not fitted.
#[derive(Clone, Copy)]
pub struct Residual<'a> {
    pub(crate) block: &'a ResidualBlock,
    pub(crate) row: usize,
}

impl Residual<'_> {
    /// The hit's position among all hits of the candidates: their lists end to end, or for cells
    /// their layers end to end.
    pub fn hit(&self) -> usize {
        self.block.hits_before + HIT.get(self.block.marks[self.row]) as usize
    }

    /// Whether [`Config::outliers`](crate::Config::outliers) dropped it from the fit.
    pub fn is_outlier(&self) -> bool {
        OUTLIER.get(self.block.marks[self.row]) != 0
    }

    /// The hit minus the track of the other hits, in cm. It is NaN where those are too few to give
    /// a track, and for the coordinate that a strip does not measure.
    pub fn unbiased(&self) -> [f64; 2] {
        self.pair(word_of!(ResidualColumns<f64>, residual_y))
    }

    /// Its standard deviations, from the errors of both the hit and that track.
    pub fn sigmas(&self) -> [f64; 2] {
        self.pair(word_of!(ResidualColumns<f64>, sigma_residual_y))
    }

    /// The unbiased residuals over their standard deviations.
    pub fn pulls(&self) -> [f64; 2] {
        self.pair(word_of!(ResidualColumns<f64>, pull_y))
    }

    /// What the hit adds to the χ² of the other hits.
    pub fn chi2(&self) -> f64 {
        self.value(word_of!(ResidualColumns<f64>, chi2))
    }

    /// The state at the hit from all hits but outliers, before the particle met the layer's material.
    pub fn smoothed(&self) -> State {
        State::of_columns(|column| self.value(SMOOTHED_STATE + column))
    }

    /// The names of [`Residual::value`]'s columns.
    #[doc(hidden)]
    pub fn column_names() -> &'static [&'static str] {
        residual_names()
    }

    /// Its float in a column.
    #[doc(hidden)]
    pub fn value(&self, column: usize) -> f64 {
        self.block.values.get(column * self.block.marks.len() + self.row)
    }

    fn pair(&self, column: usize) -> [f64; 2] {
        [self.value(column), self.value(column + 1)]
    }

    pub(crate) fn decisions(self) -> (usize, bool) {
        (self.hit(), self.is_outlier())
    }

    pub(crate) fn bits(self) -> impl Iterator<Item = Option<u64>> {
        let bits = |value: f64| (!value.is_nan()).then(|| (value + 0.0).to_bits());
        (0..RESIDUAL_COLUMNS).map(move |column| bits(self.value(column)))
    }

    pub(crate) fn compare(self, other: Self, comparison: &mut Comparison) {
        let tolerance = CHI2_TOLERANCE[0] + CHI2_TOLERANCE[1] * self.chi2();
        comparison.add_floats(self.chi2(), other.chi2(), tolerance);
        let (values, sigmas) =
            ([self.unbiased(), other.unbiased()], [self.sigmas(), other.sigmas()]);
        compare_parameters(values, sigmas, comparison);
        compare_states(self.smoothed(), other.smoothed(), comparison);
    }
}

impl std::fmt::Debug for Residual<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Residual")
            .field("hit", &self.hit())
            .field("is_outlier", &self.is_outlier())
            .field("pulls", &self.pulls())
            .finish_non_exhaustive()
    }
}
