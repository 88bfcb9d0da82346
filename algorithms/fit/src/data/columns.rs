//! The layout of the results: an outcome and a row of floats for each road.

use std::sync::LazyLock;

use hitcube_core::prelude::*;

use super::TILE;

/// The parts of a road's *outcome*, which is one word.
pub const STATUS: BitField = BitField::lowest(8);
pub const NDF: BitField = STATUS.then(8);
/// Set by the reference, for a road that came so near a limit that `f32` may decide otherwise.
pub const MARGINAL: BitField = NDF.then(1);

/// The columns of one [`State`](crate::State). `c0` to `c14` are the lower triangle of the
/// covariance, row by row.
#[record(lanes)]
pub struct StateColumns<F> {
    pub alpha: F,
    pub x: F,
    pub y: F,
    pub z: F,
    pub snp: F,
    pub tgl: F,
    pub qpt: F,
    pub c0: F,
    pub c1: F,
    pub c2: F,
    pub c3: F,
    pub c4: F,
    pub c5: F,
    pub c6: F,
    pub c7: F,
    pub c8: F,
    pub c9: F,
    pub c10: F,
    pub c11: F,
    pub c12: F,
    pub c13: F,
    pub c14: F,
}

/// The columns of a [`Perigee`](crate::Perigee). The covariance is the lower triangle, row by row.
#[record(lanes)]
pub struct PerigeeColumns<F> {
    pub d0: F,
    pub z0: F,
    pub phi: F,
    pub theta: F,
    pub qop: F,
    pub pt: F,
    pub eta: F,
    pub charge: F,
    pub var_d0: F,
    pub cov_d0_z0: F,
    pub var_z0: F,
    pub cov_d0_phi: F,
    pub cov_z0_phi: F,
    pub var_phi: F,
    pub cov_d0_theta: F,
    pub cov_z0_theta: F,
    pub cov_phi_theta: F,
    pub var_theta: F,
    pub cov_d0_qop: F,
    pub cov_z0_qop: F,
    pub cov_phi_qop: F,
    pub cov_theta_qop: F,
    pub var_qop: F,
}

pub const STATE_COLUMNS: usize = StateColumns::<f64>::WORDS as usize;

/// The first column of each part of a fit, and the number of all columns.
pub const INNER_STATE: usize = 0;
pub const OUTER_STATE: usize = INNER_STATE + STATE_COLUMNS;
pub const BEAM_STATE: usize = OUTER_STATE + STATE_COLUMNS;
pub const CHI2: usize = BEAM_STATE + STATE_COLUMNS;
pub const PERIGEE: usize = CHI2 + 1;
pub const COLUMNS: usize = PERIGEE + PerigeeColumns::<f64>::WORDS as usize;

pub fn column_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut names = vec![String::new(); COLUMNS];
        for (first, state) in [(INNER_STATE, "in"), (OUTER_STATE, "out"), (BEAM_STATE, "beam")] {
            for (column, name) in (first..).zip(StateColumns::<f64>::NAMES) {
                names[column] = format!("{state}_{name}");
            }
        }
        names[CHI2] = "chi2".into();
        for (column, &name) in (PERIGEE..).zip(PerigeeColumns::<f64>::NAMES) {
            names[column] = name.into();
        }
        names
    });
    &NAMES
}

/// The distance between the columns of a block of `roads`. An odd number of tiles keeps them
/// from sharing the same few sets of a cache.
pub fn column_step(roads: usize) -> usize {
    (roads.div_ceil(TILE) | 1) * TILE
}
