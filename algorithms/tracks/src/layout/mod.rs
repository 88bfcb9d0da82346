//! What the finder derives from a tracker and a config, once. Kernels and reference share it.

mod trace;

use hitcube_core::Result;
use hitcube_fit::{CURVATURE, Shape, Tracker};

use crate::constants::{SCATTERING, TYPICAL_PT, Z_SIGMAS};
use crate::{Config, Pass};

/// The helices that find each layer's successors: their reach along the beam in cm, and their
/// curvatures in cm⁻¹ for each kilogauss, which are those of 100, 0.3 and 0.15 GeV.
const SUCCESSOR_REACH: f32 = 20.0;
const SUCCESSOR_PT: [f64; 3] = [100.0, 0.3, 0.15];
/// A link's range is widened by this share of the distance from the origin.
const LINK_PADDING: f32 = 0.01;
/// The low bits of a layer's half depth are 0, so that a table can keep the layer's number there.
pub const LAYER_BITS: u32 = 0xff;

/// A layer as the finder sees it.
#[derive(Debug, Clone)]
pub struct Layer {
    pub is_barrel: bool,
    pub position: f32,
    pub half: f32,
    pub low: f32,
    pub high: f32,
    /// A hit's variances, along the azimuth and along the layer.
    pub uu: f32,
    pub vv: f32,
    /// The variance of the scattering angle of a fast particle of 1 GeV.
    pub scattering: f32,
    /// The layers that a track may meet next, outwards and inwards.
    pub successors: [Vec<usize>; 2],
}

/// The layer of a seed's second hit, for a first hit from `low` to `high` along its own layer.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub layer: usize,
    pub low: f32,
    pub high: f32,
}

/// A [`Pass`] in the units of the kernels.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The greatest curvature of a seed in the central field.
    pub curvature: f32,
    pub d0: f32,
    /// The variance of a track's origin along the beam.
    pub z_variance: f32,
    pub cut: f32,
    pub keep: u32,
    pub quality: f32,
    pub layers: u32,
    /// The links from each layer.
    pub links: Vec<Vec<Link>>,
}

#[derive(Debug, Clone)]
pub struct Layout {
    pub tracker: Tracker,
    pub layers: Vec<Layer>,
    pub plans: Vec<Plan>,
    pub beam: [f32; 2],
    /// 1 / pT² for each unit of curvature squared.
    pub inverse_pt2: f32,
    pub mass2: f32,
    pub typical_curvature: f32,
}

impl Layout {
    pub fn new(config: &Config, tracker: &Tracker) -> Result<Self> {
        config.validate()?;
        let at_one_gev = CURVATURE * config.field_in(tracker)?.abs();
        // The finder's axis is the beam line, around which a barrel is off centre.
        let offset = (config.beam[0] * config.beam[0] + config.beam[1] * config.beam[1]).sqrt();
        let layers = tracker.layers().iter().map(|layer| {
            let (surface, [u, v]) = (layer.surface, layer.sigmas());
            let is_barrel = surface.shape == Shape::Barrel;
            let half = (surface.half_depth + if is_barrel { offset } else { 0.0 }).max(1e-4) as f32;
            Layer {
                is_barrel,
                position: surface.position as f32,
                half: f32::from_bits(half.to_bits() & !LAYER_BITS),
                low: surface.range[0] as f32,
                high: surface.range[1] as f32,
                uu: (u * u) as f32,
                vv: (v * v) as f32,
                scattering: (SCATTERING * layer.thickness) as f32,
                successors: Default::default(),
            }
        });
        let mut layers: Vec<Layer> = layers.collect();
        find_successors(&mut layers, at_one_gev);
        let plan = |pass: &Pass| {
            let z_variance = (config.beam_z * config.beam_z + pass.z0 * pass.z0) as f32;
            Plan {
                curvature: (at_one_gev / pass.pt) as f32,
                d0: pass.d0 as f32,
                z_variance,
                cut: pass.cut as f32,
                keep: pass.keep,
                quality: pass.quality as f32,
                layers: pass.layers,
                links: find_links(&layers, pass, Z_SIGMAS * z_variance.sqrt(), at_one_gev),
            }
        };
        Ok(Self {
            tracker: tracker.clone(),
            plans: config.passes_to_run().iter().map(plan).collect(),
            layers,
            beam: config.beam.map(|it| it as f32),
            inverse_pt2: (1.0 / (at_one_gev * at_one_gev)) as f32,
            mass2: (config.mass * config.mass) as f32,
            typical_curvature: (at_one_gev / TYPICAL_PT) as f32,
        })
    }

    /// The most seeds of one hit in any pass.
    pub fn most_kept(&self) -> usize {
        self.plans.iter().map(|plan| plan.keep as usize).max().unwrap_or(1)
    }
}

/// Barrels come first and then disks, each kind with the nearest first.
fn find_successors(layers: &mut [Layer], at_one_gev: f64) {
    let mut follows = vec![vec![false; layers.len()]; layers.len()];
    for pt in SUCCESSOR_PT {
        trace::sweep(layers, SUCCESSOR_REACH, (at_one_gev / pt) as f32, |crossings| {
            crossings.windows(2).for_each(|pair| follows[pair[0].layer][pair[1].layer] = true);
        });
    }
    for own in 0..layers.len() {
        let mut others: Vec<usize> = (0..layers.len()).collect();
        let gap = |other: usize| (layers[other].position - layers[own].position).abs().to_bits();
        others.sort_by_key(|&other| (!layers[other].is_barrel, gap(other)));
        let outward = others.iter().copied().filter(|&other| follows[own][other]).collect();
        let inward = others.iter().copied().filter(|&other| follows[other][own]).collect();
        layers[own].successors = [outward, inward];
    }
}

fn find_links(layers: &[Layer], pass: &Pass, reach: f32, at_one_gev: f64) -> Vec<Vec<Link>> {
    let unseen = |layer| Link { layer, low: f32::MAX, high: f32::MIN };
    let mut links = vec![(0..layers.len()).map(unseen).collect::<Vec<_>>(); layers.len()];
    for pt in [SUCCESSOR_PT[0], pass.pt] {
        trace::sweep(layers, reach, (at_one_gev / pt) as f32, |crossings| {
            for depth in pass.depths[0] as usize..=pass.depths[1] as usize {
                // A third crossing must follow the second.
                let seconds = depth + 1
                    ..(depth + 2 + usize::from(pass.skip)).min(crossings.len().saturating_sub(1));
                for second in seconds {
                    let (first, layer) = (crossings[depth], &layers[crossings[depth].layer]);
                    let across = if layer.is_barrel { layer.position } else { 0.0 };
                    let padding =
                        LINK_PADDING * (first.along * first.along + across * across).sqrt();
                    let link = &mut links[first.layer][crossings[second].layer];
                    (link.low, link.high) =
                        (link.low.min(first.along - padding), link.high.max(first.along + padding));
                }
            }
        });
    }
    links.iter_mut().for_each(|own| own.retain(|link| link.low <= link.high));
    links
}

impl Layout {
    /// The successors of `layer` for a track that goes inwards or not, and towards -z or not. Only
    /// disks that the track could have ahead of it are among them.
    pub fn ahead_of(
        &self,
        layer: usize,
        is_inward: bool,
        falls: bool,
    ) -> impl Iterator<Item = usize> {
        let from = &self.layers[layer];
        let (low, high) =
            if from.is_barrel { (from.low, from.high) } else { (from.position, from.position) };
        let is_ahead = move |to: &Layer| {
            to.is_barrel || if falls { to.position < high } else { to.position > low }
        };
        from.successors[usize::from(is_inward)]
            .iter()
            .copied()
            .filter(move |&to| is_ahead(&self.layers[to]))
    }
}
