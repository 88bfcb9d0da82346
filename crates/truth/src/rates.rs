//! Efficiency and ghost rate against eta, phi, pT and occupancy.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use crate::matching::{Kinematics, Match, ParticleRow};

/// What a rate is binned in.
#[derive(Debug, Clone, Copy)]
pub struct Variable {
    /// The label of its axis.
    pub label: &'static str,
    /// Whether its bins are in its decimal logarithm.
    pub is_logarithmic: bool,
    bin_width: f64,
}

/// One bin of a rate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// Its edges, which are logarithms if the variable's are.
    pub edges: [f64; 2],
    /// The rate.
    pub rate: f64,
    /// Wilson's binomial interval of 68%, which has a width even at 0 and 1.
    pub interval: [f64; 2],
}

/// The successes and the trials in each bin of each variable.
#[derive(Debug, Clone, Default)]
pub struct Rate([BTreeMap<i32, [u64; 2]>; 4]);

impl Rate {
    /// The variables.
    pub const VARIABLES: [Variable; 4] = [
        Variable { label: "eta", is_logarithmic: false, bin_width: 0.5 },
        Variable { label: "phi", is_logarithmic: false, bin_width: PI / 8.0 },
        Variable { label: "pT (GeV)", is_logarithmic: true, bin_width: 0.125 },
        Variable { label: "occupancy (hits)", is_logarithmic: true, bin_width: 0.125 },
    ];
    /// Values beyond these, or whose logarithms are, have no bin.
    const LIMITS: [[f64; 2]; 4] = [[-12.0, 12.0], [-PI, PI], [-2.0, 3.0], [0.0, 9.0]];

    fn add(&mut self, [eta, phi, pt, occupancy]: [f32; 4], [successes, trials]: [u32; 2]) {
        let phi = (f64::from(phi) + PI).rem_euclid(2.0 * PI) - PI;
        let values = [eta.into(), phi, pt.into(), occupancy.into()];
        for (((bins, variable), [low, high]), value) in
            self.0.iter_mut().zip(Self::VARIABLES).zip(Self::LIMITS).zip(values)
        {
            let value = if variable.is_logarithmic { libm::log10(value) } else { value };
            if trials > 0 && (low..high).contains(&value) {
                let bin = bins.entry((value / variable.bin_width).floor() as i32).or_default();
                *bin = [bin[0] + u64::from(successes), bin[1] + u64::from(trials)];
            }
        }
    }

    /// Each variable that has any entry, with its bins.
    pub fn curves(&self) -> impl Iterator<Item = (Variable, Vec<Point>)> {
        let curve = |(variable, bins): (Variable, &BTreeMap<i32, [u64; 2]>)| {
            let point = |(&bin, &[successes, trials]): (&i32, &[u64; 2])| {
                let (k, n) = (successes as f64, trials as f64);
                let reach = (k * (n - k) / n + 0.25).sqrt();
                Point {
                    edges: [bin, bin + 1].map(|edge| f64::from(edge) * variable.bin_width),
                    rate: k / n,
                    interval: [-reach, reach].map(|side| (k + 0.5 + side) / (n + 1.0)),
                }
            };
            (!bins.is_empty()).then(|| (variable, bins.iter().map(point).collect()))
        };
        Self::VARIABLES.into_iter().zip(&self.0).filter_map(curve)
    }
}

/// The rates of a run.
#[derive(Debug, Clone, Default)]
pub struct Rates {
    /// Against the particles' kinematics.
    pub efficiency: Rate,
    /// Against the tracks'.
    pub ghosts: Rate,
}

impl Rates {
    /// Counts a particle. One that is too soft counts only against pT, where it shows the threshold.
    pub fn add_particle(&mut self, particle: &ParticleRow, occupancy: f32) {
        let Kinematics { pt, eta, phi, .. } = particle.kinematics;
        let trials = particle.trials.unwrap_or([particle.tracks.min(1), 1]);
        if particle.is_selected {
            self.efficiency.add([eta, phi, pt, occupancy], trials);
        } else if particle.is_too_soft {
            self.efficiency.add([f32::NAN, f32::NAN, pt, f32::NAN], trials);
        }
    }

    /// Counts a track.
    pub fn add_track(
        &mut self,
        track: &Match,
        Kinematics { pt, eta, phi, .. }: Kinematics,
        occupancy: f32,
    ) {
        self.ghosts.add([eta, phi, pt, occupancy], [track.is_ghost().into(), 1]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bin_has_wilsons_interval_and_an_unknown_value_has_no_bin() {
        let mut rate = Rate::default();
        rate.add([0.1, f32::NAN, f32::NAN, f32::NAN], [9, 9]);
        rate.add([-0.1, f32::NAN, f32::NAN, f32::NAN], [50, 100]);
        let [(_, points)] = &rate.curves().collect::<Vec<_>>()[..] else { panic!("one curve") };
        assert_eq!(points[1], Point { edges: [0.0, 0.5], rate: 1.0, interval: [0.9, 1.0] });
        let mut turned = Rate::default();
        turned.add([f32::NAN, 6.2, f32::NAN, f32::NAN], [1, 1]);
        assert_eq!(turned.curves().next().unwrap().1[0].edges[1], 0.0);
        assert!((points[0].interval[1] - 0.549_75).abs() < 1e-5, "{points:?}");
    }
}
