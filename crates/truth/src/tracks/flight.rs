//! One particle's way through a tracker's barrels, disks and tubes.

use hitcube_stages::fit::{Config, Layer};
use hitcube_stages::tracks::{Shape, Tracker};

use crate::fit::motion::{KICK, Particle, Vector, dot};
use crate::random::Random;

/// The longest step, in cm, and the most that it may turn, in radians.
const LONGEST_STEP: f64 = 20.0;
const WIDEST_TURN: f64 = 0.1;
/// Newton's steps that bring a particle onto a sheet.
const LANDING_STEPS: u32 = 4;
/// A flight ends where the cosine between its direction across the beam and the radius falls below this.
const MIN_OUTWARD: f64 = 0.2;
/// The chance that a particle crosses two overlapping sensors of a layer.
const OVERLAP_CHANCE: f64 = 0.1;

/// A cylinder or a ring of no depth.
struct Sheet {
    is_disk: bool,
    position: f64,
    range: [f64; 2],
    /// The position of its layer in the tracker, if it has sensors.
    layer: Option<usize>,
    material: Option<Layer>,
}

fn r_and_z([x, y, z]: Vector) -> [f64; 2] {
    [(x * x + y * y).sqrt(), z]
}

impl Sheet {
    /// How far a point is short of the sheet, seen from the origin.
    fn gap(&self, [r, z]: [f64; 2]) -> f64 {
        if self.is_disk { (self.position - z) * self.position.signum() } else { self.position - r }
    }

    /// The normal that points away from the origin.
    fn normal(&self, point: Vector) -> Vector {
        let [r, _] = r_and_z(point);
        if self.is_disk {
            [0.0, 0.0, self.position.signum()]
        } else {
            [point[0] / r, point[1] / r, 0.0]
        }
    }

    fn covers(&self, [r, z]: [f64; 2]) -> bool {
        (self.range[0]..self.range[1]).contains(if self.is_disk { &r } else { &z })
    }
}

/// The sheets for one particle. A tracker has no modules, so each sensor's place in the depth of its layer is drawn.
fn draw_sheets(tracker: &Tracker, random: &mut Random) -> Vec<Sheet> {
    let tube = |tube: &Layer| Sheet {
        is_disk: false,
        position: tube.radius,
        range: [f64::MIN, f64::MAX],
        layer: None,
        material: Some(*tube),
    };
    let mut sheets: Vec<Sheet> = tracker.tubes().iter().map(tube).collect();
    for (index, layer) in tracker.layers().iter().enumerate() {
        let surface = layer.surface;
        let sensor = |depth: f64, material| Sheet {
            is_disk: surface.shape == Shape::Disk,
            position: surface.position + depth * surface.half_depth.copysign(surface.position),
            range: surface.range,
            layer: Some(index),
            material,
        };
        let mut material = Layer::new(surface.position.abs(), layer.thickness);
        material.areal_density = layer.areal_density;
        let depth = random.uniform(-1.0, 1.0);
        if random.chance(OVERLAP_CHANCE) {
            // A layer's thickness is that of the whole crossing, so it counts once.
            let front = (depth - 1.0) / 2.0;
            sheets.extend([sensor(front, None), sensor(front + 1.0, Some(material))]);
        } else {
            sheets.push(sensor(depth, Some(material)));
        }
    }
    sheets
}

/// The layer and the point of each sensor that `particle` crosses, until it leaves, stops or turns back.
pub(super) fn fly(
    mut particle: Particle,
    tracker: &Tracker,
    random: &mut Random,
) -> Vec<(usize, Vector)> {
    let (bz, config) = (tracker.field().bz, Config::default());
    let field = |point: Vector| {
        let [r, z] = r_and_z(point);
        let [along, outward] = tracker.field_grid().at(r, z);
        [bz * outward * point[0], bz * outward * point[1], bz * along]
    };
    let (mut sheets, mut crossings) = (draw_sheets(tracker, random), Vec::new());
    let start = r_and_z(particle.position);
    sheets.retain(|sheet| sheet.gap(start) > 0.0);
    loop {
        let (from, heading) = (r_and_z(particle.position), particle.direction[2]);
        // The particle only moves away from the origin, so what it has passed stays behind.
        sheets.retain(|sheet| match sheet.is_disk {
            true => sheet.position * heading > 0.0 && from[0] < sheet.range[1],
            false => {
                if heading > 0.0 {
                    from[1] < sheet.range[1]
                } else {
                    from[1] > sheet.range[0]
                }
            }
        });
        if sheets.iter().all(|sheet| sheet.layer.is_none()) {
            return crossings;
        }
        let length = LONGEST_STEP.min(WIDEST_TURN / (KICK * particle.qp * bz).abs());
        let mut ahead = particle;
        ahead.step(field, length);
        let to = r_and_z(ahead.position);
        let share =
            |sheet: &Sheet| sheet.gap(from).max(0.0) / (sheet.gap(from).max(0.0) - sheet.gap(to));
        let crossed = sheets.iter().enumerate().filter(|(_, sheet)| sheet.gap(to) < 0.0);
        let first =
            crossed.map(|(index, sheet)| (index, share(sheet))).min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, share)) = first else {
            particle = ahead;
            if has_turned_back(&particle) {
                return crossings;
            }
            continue;
        };
        let sheet = sheets.swap_remove(index);
        particle.step(field, share * length);
        for _ in 0..LANDING_STEPS {
            let (gap, slope) = (
                sheet.gap(r_and_z(particle.position)),
                dot(particle.direction, sheet.normal(particle.position)),
            );
            if gap.abs() > 1e-7 {
                particle.step(field, (gap / slope).clamp(-length, length));
            }
        }
        if has_turned_back(&particle) {
            return crossings;
        }
        if sheet.covers(r_and_z(particle.position)) {
            crossings.extend(sheet.layer.map(|layer| (layer, particle.position)));
            let normal = sheet.normal(particle.position);
            if sheet.material.is_some_and(|material| {
                particle.cross_layer(&config, &material, normal, random).is_none()
            }) {
                return crossings;
            }
        }
    }
}

/// It is also true of a particle whose numbers are NaN, so that every flight ends.
fn has_turned_back(&Particle { position, direction, .. }: &Particle) -> bool {
    let outward = position[0] * direction[0] + position[1] * direction[1];
    outward.is_nan() || outward < MIN_OUTWARD * r_and_z(position)[0] * r_and_z(direction)[0]
}
