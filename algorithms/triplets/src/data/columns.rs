//! The columns of floats that the fit gives for each track.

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

/// The first column of each part of a fit, and the number of all columns.
pub const BEAM_STATE: usize = 0;
pub const END_STATE: usize = BEAM_STATE + StateColumns::WORDS as usize;
pub const CHI2: usize = END_STATE + StateColumns::WORDS as usize;
pub const FIT_COLUMNS: usize = CHI2 + 1;

pub fn names() -> impl Iterator<Item = &'static str> {
    static AT_END: LazyLock<Vec<String>> =
        LazyLock::new(|| StateColumns::NAMES.iter().map(|name| format!("end_{name}")).collect());
    StateColumns::NAMES.iter().copied().chain(AT_END.iter().map(String::as_str)).chain(["chi2"])
}

/// One track's value in each column.
pub fn row(beam: StateColumns, end: StateColumns, chi2: f32) -> [f32; FIT_COLUMNS] {
    let mut row = [0.0; FIT_COLUMNS];
    row[BEAM_STATE..END_STATE].copy_from_slice(bytemuck::cast_slice(&[beam]));
    row[END_STATE..CHI2].copy_from_slice(bytemuck::cast_slice(&[end]));
    row[CHI2] = chi2;
    row
}
