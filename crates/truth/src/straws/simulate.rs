//! Events at a steady mean rate: helices that scatter and slow down, and their secondaries.

use std::f64::consts::PI;

use hitcube_stages::straws::{Tube, Tubes};

use super::{Origin, Piece};
use crate::random::Random;

const GAS_RADIUS: f64 = 0.5;
/// The step across the beam, in cm, and the most steps of one particle.
const STEP: f64 = 0.25;
const MOST_STEPS: u32 = 1600;
/// The share of events that leave a particle in the tracker, and the mean number of further ones.
const BUSY_EVENTS: f64 = 0.72;
const MORE_PRIMARIES: f64 = 1.7;
/// The chance of a secondary for each cm of tubes that a primary crosses.
const SECONDARIES_PER_CM: f64 = 0.008;
/// A track of radius R in cm scatters by this over R for each root of a cm of tubes, in radians.
const SCATTERING: f64 = 0.12;

/// The time from an event to a hit whose particle passed `radius` cm from the wire, in ns.
pub fn drift_time(radius: f64) -> i64 {
    (15.0 + 30.0 * radius + 750.0 * radius * radius).floor() as i64
}

/// A seeded stream, like that of antiprotons of 1.5 GeV on hydrogen in a field of 1 T.
#[derive(Debug, Clone)]
pub struct Simulator {
    /// The mean time between events, in ns. They come at random.
    pub event_gap: f64,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self { event_gap: 50.0, seed: 1 }
    }
}

#[derive(Clone, Copy)]
struct Particle {
    position: [f64; 3],
    azimuth: f64,
    curvature: f64,
    /// The change of z for each cm across the beam.
    dip: f64,
}

/// A stream that is being made.
pub struct Simulation {
    simulator: Simulator,
    tubes: Tubes,
    /// The tubes that reach each square cm, row by row from -`reach` in x and y.
    cells: Vec<Vec<u32>>,
    reach: f64,
    z_range: [f64; 2],
    next_event: u64,
    time: f64,
    /// The hits that later events' may yet come before.
    waiting: Vec<(i64, u32, Origin)>,
}

impl Simulator {
    /// Starts the stream, in `tubes`.
    pub fn start(&self, tubes: &Tubes) -> Simulation {
        let ends = |tube: &Tube| tube.ends().map(|z| tube.wire_at(z));
        let reach = tubes
            .all()
            .iter()
            .flat_map(ends)
            .map(|[x, y]| libm::hypot(x, y))
            .fold(0.0, f64::max)
            .ceil()
            + 2.0;
        let side = 2 * reach as usize;
        let mut cells = vec![Vec::new(); side * side];
        for (index, tube) in (0..).zip(tubes.all()) {
            let [a, b] = ends(tube);
            let [xs, ys] = [0, 1].map(|axis| {
                (a[axis].min(b[axis]) - 0.7 + reach) as usize
                    ..=(a[axis].max(b[axis]) + 0.7 + reach) as usize
            });
            ys.flat_map(|y| xs.clone().map(move |x| y * side + x))
                .for_each(|cell| cells[cell].push(index));
        }
        let z_range = tubes
            .all()
            .iter()
            .map(Tube::ends)
            .fold([0.0f64; 2], |[low, high], ends| [low.min(ends[0]), high.max(ends[1])]);
        Simulation {
            simulator: self.clone(),
            tubes: tubes.clone(),
            cells,
            reach,
            z_range,
            next_event: 0,
            time: 0.0,
            waiting: Vec::new(),
        }
    }

    /// A whole stream of `events`.
    pub fn stream(&self, tubes: &Tubes, events: u64) -> Piece {
        self.start(tubes).next_piece(events, true)
    }
}

impl Simulation {
    /// Makes `events` more, and gives the hits that no later event's can come before, in order
    /// of time. If these are the last events, that is all of them.
    pub fn next_piece(&mut self, events: u64, is_last: bool) -> Piece {
        for event in self.next_event..self.next_event + events {
            let mut random = Random::new(self.simulator.seed, event);
            self.add_event(event as i64, &mut random);
            self.time += random.exponential(self.simulator.event_gap);
        }
        self.next_event += events;
        self.waiting.sort_by_key(|&(time, tube, _)| (time, tube));
        let ready = self.waiting.partition_point(|hit| is_last || hit.0 < self.time as i64);
        let ((times, tubes), origins) =
            self.waiting.drain(..ready).map(|(time, tube, origin)| ((time, tube), origin)).unzip();
        Piece { tubes, times, origins }
    }

    fn add_event(&mut self, event: i64, random: &mut Random) {
        let count = if random.chance(BUSY_EVENTS) { 1 + random.poisson(MORE_PRIMARIES) } else { 0 };
        let signed = |random: &mut Random, radius: f64| {
            if random.chance(0.5) { 1.0 / radius } else { -1.0 / radius }
        };
        let mut particles = Vec::new();
        for _ in 0..count {
            let radius = 8.0 + (0..3).map(|_| random.exponential(28.0)).sum::<f64>();
            let (azimuth, dip) = (random.uniform(-PI, PI), libm::sinh(0.75 + random.normal(0.75)));
            particles.push(Particle {
                position: [0.0; 3],
                azimuth,
                curvature: signed(random, radius),
                dip,
            });
        }
        let mut number = 0;
        while let Some(&particle) = particles.get(number) {
            let origin = Origin { event, particle: number as i64, step: 0, position: [0.0; 2] };
            for birth in
                self.follow(particle, origin, random).into_iter().filter(|_| number < count)
            {
                // From knocked-out electrons, which spiral in a few tubes, to the products of decays.
                let radius = libm::exp(random.uniform(libm::log(0.4), libm::log(60.0)));
                let (azimuth, dip) =
                    (birth.azimuth + random.normal(0.8), birth.dip + random.normal(1.0));
                particles.push(Particle {
                    azimuth,
                    dip,
                    curvature: signed(random, radius),
                    ..birth
                });
            }
            number += 1;
        }
    }

    /// Adds the hits of `particle`, and gives the places where it makes a secondary.
    fn follow(
        &mut self,
        mut particle: Particle,
        mut origin: Origin,
        random: &mut Random,
    ) -> Vec<Particle> {
        // The tubes that it is in, each with its least distance so far, and where that was.
        let (mut inside, mut births) = (Vec::<(u32, f64, [f64; 2])>::new(), Vec::new());
        for steps_left in (0..MOST_STEPS).rev() {
            let ([x, y, z], (sin, cos)) = (
                particle.position,
                libm::sincos(particle.azimuth + particle.curvature * STEP / 2.0),
            );
            let has_left = libm::hypot(x, y) > self.reach - 1.0
                || !(self.z_range[0]..self.z_range[1]).contains(&z);
            let ends = steps_left == 0 || has_left || particle.curvature.abs() > 4.0;
            let cell =
                (y + self.reach) as usize * 2 * self.reach as usize + (x + self.reach) as usize;
            let mut now_inside = Vec::new();
            for tube in self.cells[cell]
                .iter()
                .filter(|_| !ends)
                .map(|&index| &self.tubes.all()[index as usize])
            {
                let ([wire_x, wire_y], [low, high]) = (tube.wire_at(z), tube.ends());
                let along = ((wire_x - x) * cos + (wire_y - y) * sin).clamp(0.0, STEP);
                let nearest = [x + along * cos, y + along * sin];
                let distance =
                    ((nearest[0] - wire_x).powi(2) + (nearest[1] - wire_y).powi(2)).sqrt();
                if distance < GAS_RADIUS && (low..high).contains(&z) {
                    let before =
                        inside.iter().position(|it| it.0 == tube.id).map(|at| inside.remove(at));
                    now_inside.push(
                        before.filter(|it| it.1 < distance).unwrap_or((tube.id, distance, nearest)),
                    );
                }
            }
            for (tube, distance, position) in std::mem::replace(&mut inside, now_inside) {
                self.waiting.push((
                    self.time as i64 + drift_time(distance),
                    tube,
                    Origin { position, ..origin },
                ));
                origin.step += 1;
            }
            if ends {
                break;
            }
            particle.position = [x + STEP * cos, y + STEP * sin, z + STEP * particle.dip];
            particle.azimuth += particle.curvature * STEP;
            if !inside.is_empty() {
                particle.azimuth +=
                    random.normal(SCATTERING * particle.curvature.abs() * STEP.sqrt());
                // Each cm of tubes takes about 0.06 mm off the radius.
                particle.curvature /= (1.0 - 0.006 * STEP * particle.curvature.abs()).max(0.5);
                births.extend(random.chance(SECONDARIES_PER_CM * STEP).then_some(particle));
            }
        }
        births
    }
}
