//! Collisions in a tracker: their particles, smeared hits, noise, and the weights of TrackML.

use std::f64::consts::PI;

use hitcube_stages::tracks::{Shape, Tracker, TrackerLayer};

use super::flight::fly;
use super::{Particle, Truth};
use crate::Hits;
use crate::fit::motion::{self, Vector};
use crate::random::Random;

/// The standard deviations of the collisions' x, y and z, in cm.
const BEAM_SPOT: Vector = [0.0015, 0.0015, 5.5];
const MAX_ETA: f64 = 4.0;
/// The share of the particles that come from a decay, and its mean distance across the beam, in cm.
const SECONDARY_SHARE: f64 = 0.04;
const DECAY_RADIUS: f64 = 3.0;
const INEFFICIENCY: f64 = 0.01;
const NOISE_PER_COLLISION: f64 = 40.0;
/// TrackML's weights from a particle's first hit to its last, and the numbers of hits that have any.
const ORDER_WEIGHTS: [f64; 9] = [10.0, 8.0, 6.0, 5.0, 3.0, 3.0, 3.0, 5.0, 6.0];
const MIN_WEIGHTED_HITS: usize = 4;
const MAX_WEIGHTED_HITS: usize = 20;

/// Seeded events.
#[derive(Debug, Clone)]
pub struct Simulator {
    /// The mean number of collisions in an event.
    pub collisions: f64,
    /// The same seed always gives the same events.
    pub seed: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self { collisions: 50.0, seed: 1 }
    }
}

struct Hit {
    layer: usize,
    point: Vector,
    owner: i64,
    weight: f64,
}

fn draw_particle(collision: i64, mut vertex: Vector, random: &mut Random) -> Particle {
    let mean = if random.chance(0.06) { 1.5 } else { 0.22 };
    let pt = 0.12 + random.exponential(mean) + random.exponential(mean);
    let (mut eta, mut phi) = (random.uniform(-MAX_ETA, MAX_ETA), random.uniform(-PI, PI));
    let charge = if random.chance(0.5) { 1.0 } else { -1.0 };
    let is_primary = !random.chance(SECONDARY_SHARE);
    if !is_primary {
        let (radius, (sin, cos)) = (random.exponential(DECAY_RADIUS), libm::sincos(phi));
        vertex = [
            vertex[0] + radius * cos,
            vertex[1] + radius * sin,
            vertex[2] + radius * libm::sinh(eta),
        ];
        (eta, phi) =
            (eta + random.normal(0.2), libm::remainder(phi + random.normal(0.2), 2.0 * PI));
    }
    Particle { pt, eta, phi, charge, vertex, collision: Some(collision), is_primary }
}

/// What `layer` measures of a particle at `point`.
fn smear(layer: &TrackerLayer, [x, y, z]: Vector, random: &mut Random) -> Vector {
    let [across, along] = layer.sigmas().map(|sigma| random.normal(sigma));
    let (outward, forward) =
        if layer.surface.shape == Shape::Disk { (along, 0.0) } else { (0.0, along) };
    let r = libm::hypot(x, y);
    [x + (outward * x - across * y) / r, y + (outward * y + across * x) / r, z + forward]
}

fn draw_noise(tracker: &Tracker, random: &mut Random) -> Hit {
    let layer = random.uniform(0.0, tracker.layers().len() as f64) as usize;
    let surface = tracker.layers()[layer].surface;
    let across = surface.position + random.uniform(-surface.half_depth, surface.half_depth);
    let along = random.uniform(surface.range[0], surface.range[1]);
    // A disk may reach the axis, where no hit may be.
    let (r, z) =
        if surface.shape == Shape::Disk { (along.max(0.01), across) } else { (across, along) };
    let (sin, cos) = libm::sincos(random.uniform(-PI, PI));
    Hit { layer, point: [r * cos, r * sin, z], owner: -1, weight: 0.0 }
}

/// The weights of a particle's `count` hits in the throughput phase of TrackML, before an event's are scaled.
fn weights(particle: &Particle, count: usize) -> Vec<f64> {
    let mut weights = vec![0.0; count];
    if particle.is_primary && count >= MIN_WEIGHTED_HITS {
        let (weighted, last) = (count.min(MAX_WEIGHTED_HITS), ORDER_WEIGHTS.len() - 1);
        for (rank, weight) in weights[..weighted].iter_mut().enumerate() {
            let place = (rank * last) as f64 / (weighted - 1) as f64;
            let (below, above) =
                (ORDER_WEIGHTS[place as usize], ORDER_WEIGHTS[place.ceil() as usize]);
            *weight = below + place.fract() * (above - below);
        }
        let by_pt = 0.2 + 0.8 * ((particle.pt - 0.5) / 2.5).clamp(0.0, 1.0);
        let scale = by_pt / weights.iter().sum::<f64>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
    }
    weights
}

fn hits_of(owner: i64, particle: &Particle, tracker: &Tracker, random: &mut Random) -> Vec<Hit> {
    let start = motion::Particle::new(
        particle.vertex,
        particle.phi,
        libm::sinh(particle.eta),
        particle.charge / particle.pt,
    );
    let mut crossings = fly(start, tracker, random);
    crossings.retain(|_| !random.chance(INEFFICIENCY));
    let weights = weights(particle, crossings.len());
    let measure = |((layer, point), weight): ((usize, Vector), f64)| Hit {
        layer,
        point: smear(&tracker.layers()[layer], point, random),
        owner,
        weight,
    };
    crossings.into_iter().zip(weights).map(measure).collect()
}

impl Simulator {
    /// The event `number`, with its hits in random order. A hit's sensor is the position of its layer in `tracker`.
    pub fn event(&self, tracker: &Tracker, number: u64) -> (Hits, Truth) {
        let (mut random, mut hits, mut truth) =
            (Random::new(self.seed, number), Vec::new(), Truth::default());
        for collision in 0..random.poisson(self.collisions) as i64 {
            let vertex = BEAM_SPOT.map(|sigma| random.normal(sigma));
            let multiplicity = 10.0 + random.exponential(40.0);
            for _ in 0..random.poisson(multiplicity) {
                // TrackML's files keep the number 0 for noise.
                let (owner, particle) = (
                    truth.particles.len() as i64 + 1,
                    draw_particle(collision, vertex, &mut random),
                );
                hits.extend(hits_of(owner, &particle, tracker, &mut random));
                truth.particles.insert(owner, particle);
            }
            hits.extend(
                (0..random.poisson(NOISE_PER_COLLISION)).map(|_| draw_noise(tracker, &mut random)),
            );
        }
        for last in (1..hits.len()).rev() {
            hits.swap(last, random.uniform(0.0, (last + 1) as f64) as usize);
        }
        let total = hits.iter().map(|hit| hit.weight).sum::<f64>().max(f64::MIN_POSITIVE);
        (truth.owners, truth.weights) =
            hits.iter().map(|hit| (hit.owner, hit.weight / total)).unzip();
        (hits.iter().map(|hit| (hit.layer as u32, hit.point.map(|it| it as f32))).collect(), truth)
    }
}
