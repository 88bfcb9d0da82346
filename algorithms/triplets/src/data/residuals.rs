//! What the smoother gives for each hit.

use hitcube_core::word_of;

use super::columns::{
    MODULE, OUTLIER, RESIDUAL_COLUMNS, RESIDUAL_FLOATS, ResidualColumns, SMOOTHED_STATE,
    SMOOTHED_Y, UNDER_TEST, residual_names,
};
use crate::State;

/// The words of each column. A track's rows are those of its hits, and then one for each station under test.
pub type ResidualTable = [Vec<u32>; RESIDUAL_COLUMNS];

/// A hit against the track that the other hits give; or a track where it crosses a station under test.
#[derive(Clone, Copy)]
pub struct Residual<'a> {
    pub(crate) table: &'a ResidualTable,
    pub(crate) row: usize,
}

impl Residual<'_> {
    /// The hit's position in its event. A station under test has none if no hit matches the track.
    pub fn hit(&self) -> Option<u32> {
        Some(self.word(word_of!(ResidualColumns, hit))).filter(|&hit| hit != u32::MAX)
    }

    /// The hit's module, or without a hit the station's first.
    pub fn module(&self) -> u32 {
        MODULE.get(self.mark())
    }

    /// Whether [`Config::outliers`](crate::Config::outliers) dropped the hit from the fit.
    pub fn is_outlier(&self) -> bool {
        OUTLIER.get(self.mark()) != 0
    }

    /// Whether the module is [under test](crate::Plane::under_test).
    pub fn is_under_test(&self) -> bool {
        UNDER_TEST.get(self.mark()) != 0
    }

    /// The hit minus the track of the other hits, in the global x and y, in mm. Without a hit it is NaN.
    pub fn unbiased(&self) -> [f32; 2] {
        self.pair(word_of!(ResidualColumns, residual_x))
    }

    /// Its standard deviations, from the errors of both the hit and that track.
    pub fn sigmas(&self) -> [f32; 2] {
        self.pair(word_of!(ResidualColumns, sigma_residual_x))
    }

    /// The unbiased residuals over their standard deviations.
    pub fn pulls(&self) -> [f32; 2] {
        self.pair(word_of!(ResidualColumns, pull_x))
    }

    /// What the hit adds to the χ² of the other hits.
    pub fn chi2(&self) -> f32 {
        self.float(word_of!(ResidualColumns, chi2))
    }

    /// The state at the hit's z from all fitted hits. Its slopes are those just below that z.
    pub fn smoothed(&self) -> State {
        State::of_columns(|column| self.float(column), SMOOTHED_STATE, Some(SMOOTHED_Y))
    }

    /// The names of [`Residual::value`]'s columns.
    #[doc(hidden)]
    pub fn column_names() -> impl Iterator<Item = &'static str> {
        residual_names()
    }

    /// Its float in a column.
    #[doc(hidden)]
    pub fn value(&self, column: usize) -> f32 {
        self.float(RESIDUAL_FLOATS + column)
    }

    fn word(&self, column: usize) -> u32 {
        self.table[column][self.row]
    }

    pub(crate) fn mark(&self) -> u32 {
        self.word(word_of!(ResidualColumns, mark))
    }

    fn float(&self, column: usize) -> f32 {
        f32::from_bits(self.word(column))
    }

    fn pair(&self, column: usize) -> [f32; 2] {
        [self.float(column), self.float(column + 1)]
    }
}

impl std::fmt::Debug for Residual<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Residual")
            .field("hit", &self.hit())
            .field("module", &self.module())
            .field("pulls", &self.pulls())
            .finish_non_exhaustive()
    }
}
