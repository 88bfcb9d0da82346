//! The config and the detector, as one buffer in the precision of the fit.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Words, words};
use hitcube_core::maths::{Math, Number};

use crate::constants::CURVATURE;
use crate::{Config, Detector};

/// The curvature for each unit of q/pT in the nominal field.
pub const BENDING: u32 = 0;
pub const MASS: u32 = 1;
/// 1 in a field, and else 0.
pub const MEASURES_Q: u32 = 2;
pub const ASSUMED_Q: u32 = 3;
pub const BEAM_X: u32 = 4;
pub const BEAM_Y: u32 = 5;
pub const HIT_CHI2_CUT: u32 = 6;
pub const CHI2_PER_NDF_CUT: u32 = 7;
pub const QPT_CUT: u32 = 8;
/// 1 with material, and else 0.
pub const HAS_MATERIAL: u32 = 9;
/// Ten coefficients for each of the field's components.
pub const POLYNOMIAL: u32 = 10;
/// Each shell's radius, thickness and density.
const SHELLS: u32 = POLYNOMIAL + 30;

pub fn terms(config: &Config, detector: &Detector) -> Vec<f64> {
    let mut terms = vec![
        -CURVATURE * config.bz,
        config.mass,
        f64::from(config.bz != 0.0),
        1.0 / config.assumed_pt,
    ];
    terms.extend(config.beam);
    terms.extend(
        [config.cuts.hit_chi2, config.cuts.chi2_per_ndf, config.cuts.qpt]
            .map(|cut| cut.unwrap_or(f32::MAX.into())),
    );
    terms.push(config.material.into());
    let polynomial = config.field_polynomial.clone().unwrap_or_default();
    terms.extend([polynomial.bx, polynomial.by, polynomial.bz].as_flattened());
    terms.extend(
        detector
            .shells(config)
            .iter()
            .flat_map(|shell| [shell.radius, shell.thickness, shell.density]),
    );
    terms
}

/// The term at `index`, in every lane.
#[cube]
pub fn term<F: Float, N: Size>(math: &Math, terms: &[F], index: u32) -> Number<F, N> {
    Number::<F, N>::new(math, Vector::<F, N>::new(terms[index as usize]))
}

/// Which of a shell's terms is meant.
pub const RADIUS: u32 = 0;
pub const THICKNESS: u32 = 1;
pub const DENSITY: u32 = 2;

/// One term of each lane's shell, or of the beam line's outside `mask`, which are all 0.
#[cube]
pub fn shell_term<F: Float, N: Size>(
    math: &Math,
    terms: &[F],
    shell: Words<N>,
    mask: Mask<N>,
    which: u32,
) -> Number<F, N> {
    let index =
        select_many(mask, shell + shell + shell, words::<N>(0)) + words::<N>(SHELLS + which);
    Number::<F, N>::new(math, lanes::gather::<F, N>(terms, index))
}
