//! A second speed baseline: scalar `f32` on one thread, with no trigonometry for a pair.

use hitcube_core::Result;

use super::BySensor;
use crate::data::terms::Terms;
use crate::{Config, Events, Geometry, Placement, Side};

/// What a careful programmer would write for one core. It starts from hits that are already
/// grouped, and gives only the hits of each pair. It takes each sensor of an endcap to have
/// one z, and the threshold to stay below a right angle, as both are in CMS.
pub struct Baseline {
    config: Config,
    terms: Vec<Terms>,
    events: Vec<(BySensor, Vec<[f32; 3]>)>,
}

/// A hit, with what is worked out once for it.
#[derive(Clone, Copy)]
struct Prepared {
    x: f32,
    y: f32,
    z: f32,
    r: f32,
    /// The tangent of the threshold, or 0 for a hit that does not set it.
    limit: f32,
    /// The part of the shift that does not depend on the other hit.
    shift: [f32; 2],
}

impl Baseline {
    /// Groups the hits of `input`, which is not part of the time.
    pub fn new(input: &Events, config: &Config, geometry: &Geometry) -> Result<Self> {
        let mut events = Vec::new();
        for (index, event) in input.iter().enumerate() {
            let sorted = BySensor::new(event, index, geometry)?;
            let point =
                |&hit: &u32| [event.x(), event.y(), event.z()].map(|axis| axis[hit as usize]);
            let points = sorted.positions.iter().map(point).collect();
            events.push((sorted, points));
        }
        let terms = geometry.modules().iter().map(|module| Terms::new(module, config)).collect();
        Ok(Self { config: config.clone(), terms, events })
    }

    /// The lower and upper hit of each selected pair.
    pub fn run(&self) -> Vec<[u32; 2]> {
        let (mut pairs, mut lowers, mut uppers) = (Vec::new(), Vec::new(), Vec::new());
        for (sorted, points) in &self.events {
            for (module, terms) in self.terms.iter().enumerate() {
                let [lower_rows, upper_rows] = sorted.of_module(module);
                if lower_rows.is_empty() || upper_rows.is_empty() {
                    continue;
                }
                let lower_z = points[lower_rows.start][2];
                self.prepare(&points[lower_rows.clone()], Side::Lower, lower_z, terms, &mut lowers);
                self.prepare(&points[upper_rows.clone()], Side::Upper, lower_z, terms, &mut uppers);
                let positions = [lower_rows, upper_rows].map(|rows| &sorted.positions[rows]);
                self.select(terms, [&lowers, &uppers], positions, &mut pairs);
            }
        }
        pairs
    }

    fn prepare(
        &self,
        points: &[[f32; 3]],
        side: Side,
        lower_z: f32,
        terms: &Terms,
        prepared: &mut Vec<Prepared>,
    ) {
        let config = &self.config;
        let [per_cm, most, luminous] =
            [config.bend_per_cm(), config.max_sin_bend, config.luminous_half_length]
                .map(|it| it as f32);
        let [allowance, tilt_factor, slope, signed_gap, ux, uy] = [
            terms.allowance_squared,
            terms.tilt_factor,
            terms.slope,
            terms.signed_gap,
            terms.across[0],
            terms.across[1],
        ]
        .map(|it| it as f32);
        let placement = terms.module.placement;
        let tan_allowance = if placement == Placement::Flat { allowance.sqrt().tan() } else { 0.0 };
        prepared.clear();
        prepared.extend(points.iter().map(|&[x, y, z]| {
            let r = (x * x + y * y).sqrt();
            let sine = (per_cm * r).min(most);
            let limit = match placement {
                _ if side != terms.sets_bend => 0.0,
                Placement::Flat => {
                    let tangent = sine / (1.0 - sine * sine).sqrt();
                    (tangent + tan_allowance) / (1.0 - tangent * tan_allowance)
                }
                Placement::Tilted => {
                    (sine.asin() + (allowance + tilt_factor * sine.asin().powi(2)).sqrt()).tan()
                }
                Placement::Endcap => {
                    let (bend, depth) = (sine.asin(), signed_gap.abs());
                    let reach = lower_z.abs() + depth;
                    let excess = reach * reach - luminous * luminous;
                    depth * (reach * bend + ((luminous * bend).powi(2) + excess * allowance).sqrt())
                        / excess
                }
            };
            let step = match placement {
                Placement::Tilted if side == terms.stays => {
                    signed_gap * r * slope.hypot(1.0) / (r + slope * z.abs())
                }
                Placement::Endcap if side == terms.stays => signed_gap * r / z.abs(),
                _ => return Prepared { x, y, z, r, limit, shift: [0.0; 2] },
            };
            let (sign_x, sign_y) = if x.abs().min(y.abs()) < f32::MIN_POSITIVE {
                (-1.0, 1.0)
            } else {
                (x.signum(), y.signum())
            };
            let height = step * (sign_y * ux * ux - sign_x * uy.abs() * uy);
            Prepared { x, y, z, r, limit, shift: [-height * uy, height * ux] }
        }));
    }

    fn select(
        &self,
        terms: &Terms,
        hits: [&[Prepared]; 2],
        positions: [&[u32]; 2],
        pairs: &mut Vec<[u32; 2]>,
    ) {
        let [window, inward, z_window, ux, uy] = [
            terms.window,
            self.config.inward_window,
            self.config.endcap_z_window,
            terms.across[0],
            terms.across[1],
        ]
        .map(|it| it as f32);
        let in_barrel_window = |lower: &Prepared, upper: &Prepared| {
            let dz = lower.z - upper.z;
            (dz.abs() < window) & ((dz.abs() <= inward) | (dz * lower.z <= 0.0))
        };
        // The cross and dot products of the hit that stays with its chord, and the chord's square.
        let chord = |lower: &Prepared, upper: &Prepared| {
            let (stays, slides) =
                if terms.stays == Side::Lower { (lower, upper) } else { (upper, lower) };
            let along = (slides.x - stays.x) * ux + (slides.y - stays.y) * uy;
            let (x, y) = (stays.shift[0] + along * ux, stays.shift[1] + along * uy);
            (stays.x * y - stays.y * x, stays.x * x + stays.y * y, x * x + y * y, stays.r)
        };
        match terms.module.placement {
            Placement::Flat => each_pair(hits, positions, pairs, |lower, upper| {
                let (x, y) = (upper.x - lower.x, upper.y - lower.y);
                (lower.x * y - lower.y * x).abs()
                    < (lower.limit + upper.limit) * (lower.x * x + lower.y * y)
                    && in_barrel_window(lower, upper)
            }),
            Placement::Tilted => each_pair(hits, positions, pairs, |lower, upper| {
                let (cross, dot, square, _) = chord(lower, upper);
                cross.abs() < (lower.limit + upper.limit) * dot.max(-dot - square)
                    && in_barrel_window(lower, upper)
            }),
            Placement::Endcap => each_pair(hits, positions, pairs, |lower, upper| {
                let (cross, dot, _, r) = chord(lower, upper);
                cross.abs() < (lower.limit + upper.limit) * (r * r + dot)
                    && (lower.r - upper.r).abs() < window
                    && (lower.z - upper.z).abs() < z_window
            }),
        }
    }
}

fn each_pair(
    [lowers, uppers]: [&[Prepared]; 2],
    [lower_positions, upper_positions]: [&[u32]; 2],
    pairs: &mut Vec<[u32; 2]>,
    passes: impl Fn(&Prepared, &Prepared) -> bool,
) {
    for (lower, &lower_position) in lowers.iter().zip(lower_positions) {
        for (upper, &upper_position) in uppers.iter().zip(upper_positions) {
            if passes(lower, upper) {
                pairs.push([lower_position, upper_position]);
            }
        }
    }
}
