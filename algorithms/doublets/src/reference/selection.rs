//! One pair: its angles, its threshold, and its columns.

use std::f64::consts::{PI, TAU};

use crate::data::terms::Terms;
use crate::{Config, Event, Field, Placement, Side};

/// Nearer a cut than these, `f32` may decide otherwise: in cm, and in radians for a flat
/// module and for one with a shift, whose chord is far shorter.
const MARGIN: f64 = 1e-4;
const FLAT_MARGIN: f64 = 1e-5;
const SHIFTED_MARGIN: f64 = 1e-3;

/// A point across the beam.
#[derive(Debug, Clone, Copy, Default)]
struct Point {
    x: f64,
    y: f64,
    r: f64,
    phi: f64,
}

impl Point {
    fn new(x: f64, y: f64) -> Self {
        Self { x, y, r: (x * x + y * y).sqrt(), phi: y.atan2(x) }
    }

    fn azimuth_to(self, other: Self) -> f64 {
        wrapped(other.phi - self.phi)
    }

    /// The angle from the radial direction here to the chord to `other`. Without a chord
    /// it is half a turn, which no threshold passes.
    fn turn_to(self, other: Self) -> f64 {
        let (x, y) = (other.x - self.x, other.y - self.y);
        if (x, y) == (0.0, 0.0) { PI } else { wrapped(y.atan2(x) - self.phi) }
    }

    /// [`Point::turn_to`], from whichever of the two is nearer the beam.
    fn turn_outwards(self, other: Self) -> f64 {
        if self.r < other.r { self.turn_to(other) } else { other.turn_to(self) }
    }
}

fn wrapped(angle: f64) -> f64 {
    if angle.abs() > PI { angle - TAU.copysign(angle) } else { angle }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Hit {
    pub position: u32,
    at: Point,
    z: f64,
}

impl Hit {
    pub fn new(event: Event<'_>, position: u32) -> Self {
        let [x, y, z] =
            [event.x(), event.y(), event.z()].map(|axis| f64::from(axis[position as usize]));
        Self { position, at: Point::new(x, y), z }
    }
}

/// The hit on `side`, and the other one.
fn ordered<'a>(side: Side, lower: &'a Hit, upper: &'a Hit) -> (&'a Hit, &'a Hit) {
    if side == Side::Lower { (lower, upper) } else { (upper, lower) }
}

/// Where `slides` gets to along its strip, level with the line from the origin through `stays`.
fn shifted(stays: &Hit, slides: &Hit, terms: &Terms) -> Point {
    let (Point { x, y, r, .. }, [ux, uy]) = (stays.at, terms.across);
    let step = terms.signed_gap * r
        / match terms.module.placement {
            Placement::Endcap => stays.z.abs(),
            _ => (r + terms.slope * stays.z.abs()) / (1.0 + terms.slope * terms.slope).sqrt(),
        };
    // The outward direction takes its signs from the hit, as in the original.
    let (sign_x, sign_y) = if x.abs().min(y.abs()) < f32::MIN_POSITIVE.into() {
        (-1.0, 1.0)
    } else {
        (x.signum(), y.signum())
    };
    let (level_x, level_y) = (x + step * sign_x * uy.abs(), y + step * sign_y * ux);
    let along = (slides.at.x - level_x) * ux + (slides.at.y - level_y) * uy;
    Point::new(level_x + along * ux, level_y + along * uy)
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Shape {
    dz: f64,
    dphi: f64,
    dphichange: f64,
    shifted: Point,
    /// In an endcap, `dphichange` over `dphi`.
    leverage: f64,
}

pub(super) struct Verdict {
    pub is_selected: bool,
    pub is_marginal: bool,
    pub shape: Shape,
}

/// `None` for a pair that clearly fails the cuts on lengths.
pub(super) fn judge(lower: &Hit, upper: &Hit, terms: &Terms, config: &Config) -> Option<Verdict> {
    let (module, z_gap) = (&terms.module, lower.z - upper.z);
    let (dz, length_margin) = if module.placement == Placement::Endcap {
        let dr = lower.at.r - upper.at.r;
        (dr, (terms.window - dr.abs()).min(config.endcap_z_window - z_gap.abs()))
    } else if z_gap * lower.z > 0.0 {
        (z_gap, terms.window.min(config.inward_window.next_up()) - z_gap.abs())
    } else {
        (z_gap, terms.window - z_gap.abs())
    };
    let depth = if module.pixel.is_some() { module.gap } else { z_gap.abs() };
    if length_margin < -MARGIN || module.placement == Placement::Endcap && depth == 0.0 {
        return None;
    }

    let radius = ordered(terms.sets_bend, lower, upper).0.at.r;
    let bend = (config.bend_per_cm() * radius).min(config.max_sin_bend).asin();
    let mut shape =
        Shape { dz, dphi: 0.0, dphichange: 0.0, shifted: Point::default(), leverage: 0.0 };
    let tilt_term = if module.placement == Placement::Flat {
        (shape.dphi, shape.dphichange) =
            (lower.at.azimuth_to(upper.at), lower.at.turn_to(upper.at));
        0.0
    } else {
        let (stays, slides) = ordered(terms.stays, lower, upper);
        shape.shifted = shifted(stays, slides, terms);
        shape.dphi = match module.anchor() {
            Side::Lower => lower.at.azimuth_to(shape.shifted),
            Side::Upper => shape.shifted.azimuth_to(upper.at),
        };
        if module.placement == Placement::Tilted {
            shape.dphichange = stays.at.turn_outwards(shape.shifted);
            terms.tilt_factor * bend * bend
        } else {
            shape.leverage = 1.0 + lower.z.abs() / depth;
            shape.dphichange = shape.dphi * shape.leverage;
            (config.luminous_half_length * shape.dphi / depth).powi(2)
        }
    };
    let widest = if module.placement == Placement::Endcap { f64::INFINITY } else { PI };
    let threshold = (bend + (terms.allowance_squared + tilt_term).sqrt()).min(widest);
    let blur = if module.placement == Placement::Flat { FLAT_MARGIN } else { SHIFTED_MARGIN };
    let angle_margin = threshold - shape.dphi.abs().max(shape.dphichange.abs());
    let margin = (length_margin / MARGIN).min(angle_margin / blur);
    Some(Verdict { is_selected: margin > 0.0, is_marginal: margin.abs() < 1.0, shape })
}

impl Shape {
    /// Adds the columns of `group` to `values`.
    pub fn describe(
        &self,
        group: Field,
        lower: &Hit,
        upper: &Hit,
        terms: &Terms,
        config: &Config,
        values: &mut Vec<f64>,
    ) {
        let placement = terms.module.placement;
        let (anchor, outer) = ordered(terms.module.anchor(), lower, upper);
        let position = |Hit { at, z, .. }: &Hit| [at.x, at.y, *z, at.r, at.phi, (z / at.r).asinh()];
        match group {
            Field::Angles => values.extend([self.dz, self.dphi, self.dphichange]),
            Field::Shifted if placement == Placement::Flat => values.extend([0.0; 3]),
            Field::Shifted => values.extend([self.shifted.x, self.shifted.y, outer.z]),
            Field::Noshift => {
                let dphi = lower.at.azimuth_to(upper.at);
                let dphichange = match placement {
                    Placement::Flat => self.dphichange,
                    Placement::Tilted => lower.at.turn_outwards(upper.at),
                    Placement::Endcap => dphi * self.leverage,
                };
                values.extend([dphi, dphichange]);
            }
            Field::Anchor => values.extend(position(anchor)),
            Field::Outer => values.extend(position(outer)),
            Field::Edges => {
                let [x, y] = terms.edge_offset(config);
                let edges = [(anchor, 1.0), (anchor, -1.0), (outer, 1.0), (outer, -1.0)]
                    .map(|(hit, sign)| Point::new(hit.at.x + sign * x, hit.at.y + sign * y));
                values.extend(edges.iter().flat_map(|edge| [edge.x, edge.y]));
                values.extend([edges[0].phi, edges[1].phi]);
            }
        }
    }
}
