//! Random draws that are the same on every platform, since snapshots rest on them.

use rand::{RngCore, SeedableRng};
use rand_pcg::Pcg64Mcg;

/// A stream of draws. It uses `libm`, since the system's maths differs in its last bits.
pub struct Random(Pcg64Mcg);

impl Random {
    /// The stream for one item of a seeded run.
    pub fn new(seed: u64, item: u64) -> Self {
        let run = Pcg64Mcg::seed_from_u64(seed).next_u64();
        Self(Pcg64Mcg::seed_from_u64(run.wrapping_add(item)))
    }

    /// From `low` up to, but without, `high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * libm::log(1.0 - self.uniform(0.0, 1.0))
    }

    pub fn normal(&mut self, sigma: f64) -> f64 {
        sigma * self.exponential(2.0).sqrt() * libm::cos(self.uniform(0.0, std::f64::consts::TAU))
    }

    /// The number of arrivals, at intervals of 1 on average, before `mean`.
    pub fn poisson(&mut self, mean: f64) -> usize {
        let mut time = 0.0;
        let mut arrives = || {
            time += self.exponential(1.0);
            time < mean
        };
        (0..).take_while(|_| arrives()).count()
    }
}
