//! Telling from a cloud's numbers to which step they have been rounded.

use std::collections::HashSet;

use hitcube_stages::tensor::is_finite;

/// The points in which steps are looked for, and the fewest that can tell.
const SAMPLE: usize = 1024;
const LEAST_POINTS: usize = 100;
/// A step below this share of the points' spacing, if they were spread over a plane, is harmless.
const FINE: f64 = 0.02;
/// The points among which twins are looked for.
const MOST_POINTS: usize = 1 << 16;

/// The step of `f32` among `values`, if they have been rounded to it: all fit it, and its last bit
/// varies among the largest. In the centres of a raster's cells it may be set throughout.
pub(super) fn float_step(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let step = |value: f32| f64::from(value.next_up() - value);
    let fit = values.clone().all(|value| f64::from(value as f32) == value);
    let values = values.map(|value| (value as f32).abs());
    let with_bit = |bit: u32| values.clone().filter(move |it| it.to_bits() % 2 == bit).map(step);
    let largest = with_bit(1).fold(0.0, f64::max);
    if fit && with_bit(0).any(|it| it >= largest) { largest } else { 0.0 }
}

/// The step to which each axis has been rounded, as by printing few digits, or 0. Rounding makes
/// points coincide, which those of a true grid do not.
pub(super) fn rounding_steps(points: &[[f64; 3]]) -> [f64; 3] {
    if points.len() < LEAST_POINTS {
        return [0.0; 3];
    }
    let sample = points.iter().step_by((points.len() / SAMPLE) | 1).filter(|it| is_finite(it));
    let levels = [0, 1, 2].map(|axis| {
        let mut values: Vec<f64> = sample.clone().map(|point| point[axis]).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        values
    });
    let size = levels.iter().filter_map(|it| Some(it.last()? - it.first()?)).fold(0.0, f64::max);
    let fine = FINE * size / (points.len() as f64).sqrt();
    let gaps = levels.each_ref().map(|values| {
        let least = values.windows(2).map(|pair| pair[1] - pair[0]).reduce(f64::min);
        least.filter(|&it| it >= fine).unwrap_or(0.0)
    });
    // Two levels are more likely two planes.
    let steps = [0, 1, 2].map(|axis| if levels[axis].len() > 2 { gaps[axis] } else { 0.0 });
    let has_twins = || {
        let first = points.iter().filter(|it| is_finite(it)).take(MOST_POINTS);
        // The sample may have met only one column of a raster.
        let is_fine = |axis: usize| gaps[axis] == 0.0 && levels[axis].len() > 1;
        let cell =
            |point: &[f64; 3]| [0, 1, 2].map(|at| (!is_fine(at)).then(|| point[at].to_bits()));
        let cells: HashSet<_> = first.clone().map(cell).collect();
        100 * cells.len() < 99 * first.count()
    };
    // Six digits hide the error of the subtraction.
    let tidy = |step: f64| format!("{step:.5e}").parse().unwrap_or(step);
    if steps != [0.0; 3] && has_twins() { steps.map(tidy) } else { [0.0; 3] }
}
