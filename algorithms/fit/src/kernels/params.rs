//! The config and the detector, as one buffer in the precision of the fit.

use hitcube_core::prelude::*;

use crate::constants::CURVATURE;
use crate::{Config, Detector, Tracker};

/// What a fit's kernel is compiled for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Model {
    pub field_varies: bool,
    /// Whether sensors may be on any plane. The field then comes from a grid.
    pub is_tracker: bool,
    /// Whether there is no material. The filter then works on a root of the covariance.
    pub is_vacuum: bool,
    /// Whether the smoother follows, which needs the nodes and may drop hits.
    pub smooths: bool,
}

/// The buffer starts with this. A [`Polynomial`] for each component of the field follows, then
/// each [`Shell`], and then a tracker's [`FieldNode`]s.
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
    /// A tracker's [`FieldGrid`](crate::FieldGrid): the word of its first node, and its shape.
    pub field_start: F,
    pub field_first_z: F,
    pub field_nodes_per_cm: F,
    pub field_rows: F,
    pub field_columns: F,
}

/// A node of a [`FieldGrid`](crate::FieldGrid).
#[record]
pub struct FieldNode<F> {
    pub along: F,
    pub outward: F,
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
    /// The radius, or the z of a disk.
    pub position: F,
    /// In radiation lengths.
    pub thickness: F,
    /// In g/cm².
    pub density: F,
    /// The rest is for a tracker. This is 1 for a disk, and otherwise 0.
    pub is_disk: F,
    /// The extent in z, or in r for a disk.
    pub low: F,
    pub high: F,
    pub sigma_u: F,
    pub sigma_v: F,
}

pub const POLYNOMIALS: u32 = Params::<f64>::WORDS;
pub const SHELLS: u32 = POLYNOMIALS + 3 * Polynomial::<f64>::WORDS;

pub fn pack_shells(config: &Config, detector: &Detector) -> Vec<f64> {
    let shells = detector.shells(config).into_iter().map(|it| Shell {
        position: it.position,
        thickness: it.thickness,
        density: it.density,
        is_disk: f64::from(it.is_disk),
        low: it.range[0],
        high: it.range[1],
        sigma_u: it.sigmas[0],
        sigma_v: it.sigmas[1],
    });
    bytemuck::cast_vec(shells.collect())
}

pub fn pack_params(config: &Config, detector: &Detector) -> Vec<f64> {
    let cut = |cut: Option<f64>| cut.unwrap_or(f32::MAX.into());
    let [beam_x, beam_y] = config.beam;
    let shells = pack_shells(config, detector);
    let grid = detector.tracker().map(Tracker::field_grid).cloned().unwrap_or_default();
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
        field_start: (SHELLS as usize + shells.len()) as f64,
        field_first_z: grid.first_z.into(),
        field_nodes_per_cm: grid.nodes_per_cm.into(),
        field_rows: grid.rows as f64,
        field_columns: grid.columns as f64,
    };
    let field = config.field_polynomial.clone().unwrap_or_default();
    let nodes: Vec<f64> = grid.nodes.as_flattened().iter().map(|&it| it.into()).collect();
    let polynomials = [field.bx, field.by, field.bz];
    [bytemuck::cast_slice(&[params]), polynomials.as_flattened(), &shells, &nodes].concat()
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
