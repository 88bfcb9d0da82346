//! Tracks from the beam line through layers of flat staves.

use std::f64::consts::{PI, TAU};

use hitcube_stages::fit::{Config, Detector, Hit, Layer};

use super::Truth;
use super::motion::Particle;
use crate::random::Random;

/// A stave's width, in cm, within the limits on their number.
const STAVE_WIDTH: f64 = 5.0;
const DEFAULT_RESOLUTION: [f64; 2] = [5e-4; 2];
/// The tries for a particle that reaches enough layers, before it is given up.
const TRIES: u32 = 1000;

/// Seeded tracks, in the field and with the mass and beam of a fit's config.
#[derive(Debug, Clone)]
pub struct Simulator {
    /// The layers.
    pub detector: Detector,
    /// The field, the mass, the beam, and whether there is material. In zero field all tracks
    /// have the assumed pT.
    pub config: Config,
    /// The range of pT in GeV, over which its logarithm is uniform.
    pub pt: [f64; 2],
    /// The correlation of each hit's errors in y and z.
    pub correlation: f64,
    /// Whether tracks have any three hits or more, and at times two on a layer. If not, they
    /// have what cells can describe.
    pub ragged: bool,
    /// The same seed always gives the same tracks.
    pub seed: u64,
}

impl Default for Simulator {
    fn default() -> Self {
        Self {
            detector: Detector::its2(),
            config: Config::default(),
            pt: [0.1, 20.0],
            correlation: 0.0,
            ragged: false,
            seed: 1,
        }
    }
}

fn radial([x, y, _]: [f64; 3]) -> [f64; 3] {
    let r = libm::hypot(x, y);
    [x / r, y / r, 0.0]
}

impl Simulator {
    /// The hits of track `number`, from the inside out, and its truth. It has no hits if no
    /// particle gets through the detector.
    pub fn track(&self, number: u64) -> (Vec<Hit>, Truth) {
        let mut random = Random::new(self.seed, number);
        (0..TRIES).find_map(|_| self.attempt(&mut random)).unwrap_or((Vec::new(), Truth::UNKNOWN))
    }

    /// The number of hits on each layer.
    fn pattern(&self, random: &mut Random) -> Vec<u32> {
        let layers = self.detector.layers().len();
        let mut below = |end: usize| random.uniform(0.0, end as f64) as usize;
        if self.ragged {
            let hit_share = 4 + below(7);
            return (0..layers)
                .map(|_| u32::from(below(10) < hit_share) * (1 + u32::from(below(10) == 0)))
                .collect();
        }
        let (kind, length) = (below(100), 4.min(layers) + below(layers.saturating_sub(4)));
        let first = below(layers - length + 1);
        let has_hit = |layer: usize| match kind {
            ..70 => true,
            70..74 => layers < 7 || layer != layers / 2,
            _ => (first..first + length).contains(&layer),
        };
        (0..layers).map(|layer| has_hit(layer).into()).collect()
    }

    fn attempt(&self, random: &mut Random) -> Option<(Vec<Hit>, Truth)> {
        let (config, pattern) = (&self.config, self.pattern(random));
        let pt = libm::exp(random.uniform(libm::log(self.pt[0]), libm::log(self.pt[1])));
        let charge = if random.chance(0.5) { 1.0 } else { -1.0 };
        let qpt = if config.bz == 0.0 { 1.0 / config.assumed_pt } else { charge / pt };
        // The particle starts at its closest approach to the beam line.
        let (azimuth, impact) =
            (random.uniform(-PI, PI), [random.normal(5e-3), random.normal(5.0)]);
        let (sin, cos) = libm::sincos(azimuth);
        let start = [config.beam[0] - impact[0] * sin, config.beam[1] + impact[0] * cos, impact[1]];
        let mut particle =
            Particle::new(start, azimuth, libm::sinh(random.uniform(-1.0, 1.0)), qpt);
        let innermost = self.detector.pipe().unwrap_or(&self.detector.layers()[0]).radius;
        particle.fly_to(config, 0.5 * innermost + cos * start[0] + sin * start[1], |_| {
            [cos, sin, 0.0]
        })?;
        if let Some(pipe) = self.detector.pipe() {
            let normal = particle.fly_to(config, pipe.radius, radial)?;
            particle.cross_layer(config, pipe, normal, random)?;
        }

        let (mut hits, mut truth) = (Vec::new(), Truth::UNKNOWN);
        truth.0[10..].copy_from_slice(&impact);
        let last = pattern.iter().rposition(|&count| count > 0)?;
        for (index, (layer, &count)) in
            (0..).zip(self.detector.layers().iter().zip(&pattern[..=last]))
        {
            particle.fly_to(config, layer.radius, radial)?;
            let staves = (TAU * layer.radius / STAVE_WIDTH).ceil().clamp(12.0, 48.0);
            let alpha = ((libm::atan2(particle.position[1], particle.position[0]) / TAU * staves)
                .round()
                * TAU
                / staves) as f32;
            let (sin, cos) = libm::sincos(alpha.into());
            // A second hit is on a sensor that overlaps the first, 2% further out.
            for sensor in 0..count.max(1) {
                let x = (layer.radius * (1.0 + 0.02 * f64::from(sensor))) as f32;
                let normal = particle.fly_to(config, x.into(), |_| [cos, sin, 0.0])?;
                let before = particle.parameters(alpha.into());
                particle.cross_layer(config, layer, normal, random)?;
                if count > 0 {
                    if hits.is_empty() {
                        truth.0[..5].copy_from_slice(&before);
                    }
                    truth.0[5..10].copy_from_slice(&particle.parameters(alpha.into()));
                    hits.push(self.measured(
                        index,
                        layer,
                        alpha,
                        [x.into(), before[0], before[1]],
                        random,
                    ));
                }
            }
        }
        (hits.len() >= 3).then_some((hits, truth))
    }

    fn measured(
        &self,
        index: u32,
        layer: &Layer,
        alpha: f32,
        [x, y, z]: [f64; 3],
        random: &mut Random,
    ) -> Hit {
        let ([across, along], correlation) =
            (layer.resolution.unwrap_or(DEFAULT_RESOLUTION), self.correlation);
        let (first, second) = (random.normal(1.0), random.normal(1.0));
        let position = [
            x,
            y + across * first,
            z + along * (correlation * first + (1.0 - correlation * correlation).sqrt() * second),
        ];
        let covariance = [across * across, correlation * across * along, along * along];
        Hit::new(index, alpha, position.map(|it| it as f32), covariance.map(|it| it as f32))
    }
}
