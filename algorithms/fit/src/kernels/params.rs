//! The config and the detector, as one buffer in the precision of the fit.

use hitcube_core::prelude::*;

use crate::constants::CURVATURE;
use crate::{Config, Detector};

/// The buffer starts with this. A [`Polynomial`] for each component of the field follows, and
/// then each [`Shell`].
#[record]
pub struct Params<F> {
    /// The curvature for each unit of q/pT in the nominal field.
    pub bending: F,
    pub mass: F,
    /// 1 in a field, and otherwise 0.
    pub measures_q: F,
    pub assumed_q: F,
    pub beam_x: F,
    pub beam_y: F,
    pub hit_chi2_cut: F,
    pub chi2_per_ndf_cut: F,
    pub qpt_cut: F,
    /// 1 with material, and otherwise 0.
    pub has_material: F,
}

/// The coefficient of each term, in the order of [`FieldPolynomial`](crate::FieldPolynomial).
#[record]
pub struct Polynomial<F> {
    pub constant: F,
    pub x: F,
    pub y: F,
    pub z: F,
    pub xx: F,
    pub xy: F,
    pub xz: F,
    pub yy: F,
    pub yz: F,
    pub zz: F,
}

/// The rows of the polynomials.
pub const BX: u32 = 0;
pub const BY: u32 = 1;
pub const BZ: u32 = 2;

/// The beam line, the pipe or a layer.
#[record]
pub struct Shell<F> {
    pub radius: F,
    /// In radiation lengths.
    pub thickness: F,
    /// In g/cm².
    pub density: F,
}

pub const POLYNOMIALS: u32 = Params::<f64>::WORDS;
pub const SHELLS: u32 = POLYNOMIALS + 3 * Polynomial::<f64>::WORDS;

pub fn pack_params(config: &Config, detector: &Detector) -> Vec<f64> {
    let cut = |cut: Option<f64>| cut.unwrap_or(f32::MAX.into());
    let [beam_x, beam_y] = config.beam;
    let params = Params {
        bending: -CURVATURE * config.bz,
        mass: config.mass,
        measures_q: f64::from(config.bz != 0.0),
        assumed_q: 1.0 / config.assumed_pt,
        beam_x,
        beam_y,
        hit_chi2_cut: cut(config.cuts.hit_chi2),
        chi2_per_ndf_cut: cut(config.cuts.chi2_per_ndf),
        qpt_cut: cut(config.cuts.qpt),
        has_material: config.material.into(),
    };
    let field = config.field_polynomial.clone().unwrap_or_default();
    let shells: Vec<_> = (detector.shells(config).iter())
        .map(|it| Shell { radius: it.radius, thickness: it.thickness, density: it.density })
        .collect();
    let polynomials = [field.bx, field.by, field.bz];
    [bytemuck::cast_slice(&[params]), polynomials.as_flattened(), bytemuck::cast_slice(&shells)]
        .concat()
}

/// One of the [`Params`], in every lane.
#[cube]
pub fn param<F: Float, N: Size>(math: &Math, params: &[F], field: Field<F, F>) -> Number<F, N> {
    math.splat::<F, N>(field.get(params, 0u32))
}

/// One field of each lane's shell. Lanes outside `mask` get the beam line's, which is 0.
#[cube]
pub fn of_shell<F: Float, N: Size>(
    math: &Math,
    params: &[F],
    field: Field<F, F>,
    shell: Words<N>,
    mask: Mask<N>,
) -> Number<F, N> {
    math.number::<F, N>(field.gather::<N>(params, select_many(mask, shell, words::<N>(0))))
}
