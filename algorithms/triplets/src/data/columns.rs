//! The columns that the fit gives for each track, and the smoother for each hit.

use std::sync::LazyLock;

use hitcube_core::prelude::*;

/// The columns of one [`State`](crate::State).
#[record(lanes)]
pub struct StateColumns {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub tx: f32,
    pub ty: f32,
    pub var_x: f32,
    pub cov_x_tx: f32,
    pub var_tx: f32,
}

/// Those that it has only if x and y may have different errors.
#[record(lanes)]
pub struct YColumns {
    pub var_y: f32,
    pub cov_y_ty: f32,
    pub var_ty: f32,
}

/// Those of the whole track.
#[record(lanes)]
pub struct TrackColumns {
    pub chi2: f32,
    pub eta: f32,
    pub phi: f32,
}

/// The first column of each part of a fit, and the number of all columns.
pub const BEAM_STATE: usize = 0;
pub const END_STATE: usize = BEAM_STATE + StateColumns::WORDS as usize;
pub const TRACK: usize = END_STATE + StateColumns::WORDS as usize;
pub const BEAM_Y: usize = TRACK + TrackColumns::WORDS as usize;
pub const END_Y: usize = BEAM_Y + YColumns::WORDS as usize;
pub const FIT_COLUMNS: usize = END_Y + YColumns::WORDS as usize;

/// The parts of a track's *outcome*: its fitted hits, its degrees of freedom, and its direction.
pub const FITTED_HITS: BitField = BitField::lowest(12);
pub const NDF: BitField = FITTED_HITS.then(12);
pub const BACKWARD: BitField = NDF.then(1);

/// Those of the floats, with or without the errors in y.
pub fn names(has_y: bool) -> impl Iterator<Item = &'static str> {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let (state, y) = (StateColumns::NAMES, YColumns::NAMES);
        let parts = [("", state), ("end_", state), ("", TrackColumns::NAMES), ("", y), ("end_", y)];
        let named = |(start, names): (&'static str, &'static [&str])| {
            names.iter().map(move |name| format!("{start}{name}"))
        };
        parts.into_iter().flat_map(named).collect()
    });
    NAMES[..if has_y { FIT_COLUMNS } else { BEAM_Y }].iter().map(String::as_str)
}

/// The columns of a [`Residual`](crate::Residual) that come before those of its state.
#[record(lanes)]
pub struct ResidualColumns {
    /// The hit's position in its event, or `u32::MAX`.
    pub hit: u32,
    /// Its [`MODULE`], [`OUTLIER`] and [`UNDER_TEST`].
    pub mark: u32,
    pub residual_x: f32,
    pub residual_y: f32,
    pub sigma_residual_x: f32,
    pub sigma_residual_y: f32,
    pub pull_x: f32,
    pub pull_y: f32,
    pub chi2: f32,
}

pub const MODULE: BitField = BitField::lowest(16);
pub const OUTLIER: BitField = MODULE.then(1);
pub const UNDER_TEST: BitField = OUTLIER.then(1);

/// The first column of floats, those of the state's two parts, and the number of all columns.
pub const RESIDUAL_FLOATS: usize = word_of!(ResidualColumns, residual_x);
pub const SMOOTHED_STATE: usize = ResidualColumns::WORDS as usize;
pub const SMOOTHED_Y: usize = SMOOTHED_STATE + StateColumns::WORDS as usize;
pub const RESIDUAL_COLUMNS: usize = SMOOTHED_Y + YColumns::WORDS as usize;

/// The names of the columns of floats.
pub fn residual_names() -> impl Iterator<Item = &'static str> {
    [&ResidualColumns::NAMES[RESIDUAL_FLOATS..], StateColumns::NAMES, YColumns::NAMES]
        .into_iter()
        .flatten()
        .copied()
}
