//! A toy of an airborne survey: rolling ground, houses, trees and power lines.

use crate::random::Random;

/// Points on each square metre.
const DENSITY: f64 = 10.0;
/// The side of a plot, in metres. Each has a house, a tree and a span of cable.
const PLOT: f64 = 20.0;
/// The survey's corner, as far from the origin as real ones are.
const CORNER: [f64; 2] = [484_000.0, 6_632_000.0];
const NOISE: f64 = 0.01;

/// A simulated point.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    /// In metres, to the millimetre.
    pub position: [f64; 3],
    /// The LAS class: 2 ground, 5 tree, 6 building, 14 cable.
    pub class: u8,
    /// The normal of its surface, or NaN if it is on none.
    pub normal: [f32; 3],
}

/// A square survey of `count` points, plot by plot. A seed always gives the same one.
pub fn survey(count: usize, seed: u64) -> Vec<Sample> {
    let per_plot = (DENSITY * PLOT * PLOT) as usize;
    let across = (count.div_ceil(per_plot) as f64).sqrt().ceil() as usize;
    let plot = |number: usize| {
        let mut random = Random::new(seed, number as u64);
        let corner = [number % across, number / across].map(|plots| plots as f64 * PLOT);
        (0..per_plot).map(move |_| sample(&mut random, corner))
    };
    (0..).flat_map(plot).take(count).collect()
}

/// The ground's height, and its slopes in x and y.
fn ground(x: f64, y: f64) -> (f64, [f64; 2]) {
    let ((sin_x, cos_x), (sin_y, cos_y)) = (libm::sincos(x / 40.0), libm::sincos(y / 55.0));
    (100.0 + 4.0 * sin_x + 3.0 * cos_y, [4.0 / 40.0 * cos_x, -3.0 / 55.0 * sin_y])
}

fn sample(random: &mut Random, corner: [f64; 2]) -> Sample {
    let [mut u, mut v] = [(); 2].map(|()| random.uniform(0.0, PLOT));
    let base = ground(corner[0] + PLOT / 2.0, corner[1] + PLOT / 2.0).0;
    let (z, class, slopes) = if random.chance(0.02) {
        v = 18.0;
        (112.0 + 0.01 * (u - PLOT / 2.0).powi(2), 14, None)
    } else if random.chance(0.08) {
        (u, v) = (15.0 + random.normal(1.0), 13.0 + random.normal(1.0));
        (base + 6.0 + random.normal(1.0), 5, None)
    } else if (2.0..10.0).contains(&u) && (2.0..12.0).contains(&v) {
        (base + 7.0 - 0.6 * (u - 6.0).abs(), 6, Some([-0.6 * (u - 6.0).signum(), 0.0]))
    } else {
        let (z, slopes) = ground(corner[0] + u, corner[1] + v);
        (z, 2, Some(slopes))
    };
    let exact = [CORNER[0] + corner[0] + u, CORNER[1] + corner[1] + v, z];
    let normal = slopes.map_or([f32::NAN; 3], |[tx, ty]| {
        [-tx, -ty, 1.0].map(|part| (part / (1.0 + tx * tx + ty * ty).sqrt()) as f32)
    });
    Sample {
        position: exact.map(|value| ((value + random.normal(NOISE)) * 1000.0).round() / 1000.0),
        class,
        normal,
    }
}
