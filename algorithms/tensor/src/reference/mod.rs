//! The stage in plain sequential Rust: the oracle of the tests, and the speed baseline.
//! It takes the cloud whole, so it also checks the fragments.

mod eigen;
mod fields;

use num_traits::Float;

use crate::field::FieldSet;
use crate::grid::{Grid, is_finite};
use crate::kernels::Real;
use crate::kernels::moments::{BATCH, COINCIDENT, COMPONENTS, FIRST, SUMS, WEIGHT};
use crate::{Centre, Config, Features, Precision, Weight};

/// What the reference needs of a float, without the methods that kernels have too.
trait Number: Float + Into<f64> {}

impl<F: Float + Into<f64>> Number for F {}

fn number<F: Number>(value: impl Into<f64>) -> F {
    F::from(value.into()).unwrap_or_else(F::nan)
}

/// The constants of a precision.
struct Arithmetic {
    /// The radius in the unit of the coordinates.
    reach: f64,
    stretch: f64,
    sweeps: u32,
    negligible: f64,
}

impl Arithmetic {
    fn of<F: Real>(radius: f64) -> Self {
        Self {
            reach: F::reach(radius),
            stretch: F::STRETCH,
            sweeps: F::SWEEPS,
            negligible: F::NEGLIGIBLE,
        }
    }
}

pub fn features(cloud: &[[f64; 3]], grid: Grid, config: &Config) -> Features {
    let in_steps = |point: &[f64; 3]| [0, 1, 2].map(|axis| grid.steps(point[axis], axis));
    match config.precision {
        Precision::F64 => {
            compute::<f64>(cloud, grid, config, &Arithmetic::of::<f64>(grid.radius), |point| *point)
        }
        _ => compute::<f32>(cloud, grid, config, &Arithmetic::of::<f32>(grid.radius), in_steps),
    }
}

fn compute<F: Number>(
    cloud: &[[f64; 3]],
    grid: Grid,
    config: &Config,
    arithmetic: &Arithmetic,
    coordinates: impl Fn(&[f64; 3]) -> [f64; 3],
) -> Features {
    let fields: FieldSet = config.fields.iter().copied().collect();
    let mut features = Features::zeros(grid.radius, fields, config.precision, cloud.len());
    features.values.fill_with_nan();
    let finite = cloud.iter().enumerate().filter(|(_, point)| is_finite(point));
    let mut order: Vec<([f64; 3], usize)> = finite
        .map(|(row, point)| ([2, 1, 0].map(|axis| grid.cell(point[axis], axis)), row))
        .collect();
    order.sort_unstable_by(|a, b| a.partial_cmp(b).expect("cells are finite"));
    let points: Vec<[f64; 3]> = order.iter().map(|&(_, row)| coordinates(&cloud[row])).collect();

    let (width, mut row) = (fields.width(), Vec::new());
    let recipe = fields::Recipe { grid, fields, viewpoint: config.viewpoint, arithmetic };
    let mut cursors = [0; 9];
    for cell in order.chunk_by(|a, b| a.0 == b.0) {
        let [z, y, x] = cell[0].0;
        let runs: [&[[f64; 3]]; 9] = std::array::from_fn(|run| {
            let (dz, dy) = ((run / 3) as f64 - 1.0, (run % 3) as f64 - 1.0);
            // Cells are compared by their differences, which stay right where a cell's
            // number is too large to have 1 added.
            let offset =
                |at: usize| order.get(at).map(|([oz, oy, ox], _)| [oz - z, oy - y, ox - x]);
            while offset(cursors[run]).is_some_and(|offset| offset < [dz, dy, -1.0]) {
                cursors[run] += 1;
            }
            let length = (cursors[run]..)
                .take_while(|&at| offset(at).is_some_and(|offset| offset <= [dz, dy, 1.0]))
                .count();
            &points[cursors[run]..][..length]
        });
        for &(_, own) in cell {
            let (count, tensor) =
                tensor_of::<F>(coordinates(&cloud[own]), &runs, config, arithmetic);
            row.clear();
            recipe.push_row(&mut row, &cloud[own], count, tensor);
            features.neighbours[own] = count;
            features.values.store(own * width, &row);
        }
    }
    features
}

fn weight_of<F: Number>(weight: Weight, squared: F) -> F {
    let (zero, one) = (F::zero(), F::one());
    match (weight, weight.spline()) {
        (_, Some(spline)) => {
            let reach: F = number(spline.reach);
            let left = reach - reach * squared.sqrt();
            let term = |factor: f32, base: F| {
                (0..spline.power).fold(number(factor), |product: F, _| product * base.max(zero))
            };
            let [first, second, third] = spline.factors;
            term(first, left) + term(second, left - one) + term(third, left - one - one)
        }
        (Weight::InverseSquare, _) if squared < number(COINCIDENT) => zero,
        (Weight::InverseSquare, _) => one / squared,
        (Weight::Quadratic, _) => (one - squared).max(zero),
        _ => one,
    }
}

/// A point's neighbours among `runs`, and its tensor in squared radii.
fn tensor_of<F: Number>(
    own: [f64; 3],
    runs: &[&[[f64; 3]]],
    config: &Config,
    arithmetic: &Arithmetic,
) -> (u32, [F; 6]) {
    let area = arithmetic.reach.powi(2);
    let (limit, per_area): (F, F) = (number(area * arithmetic.stretch), number(1.0 / area));
    let (mut count, mut recent, mut partial) = (0, [F::zero(); SUMS], [F::zero(); SUMS]);
    let added = |a: [F; SUMS], b: [F; SUMS]| std::array::from_fn(|sum| a[sum] + b[sum]);
    for run in runs {
        for other in *run {
            let [dx, dy, dz]: [F; 3] = std::array::from_fn(|axis| number(other[axis] - own[axis]));
            let squared = dx * dx + dy * dy + dz * dz;
            if squared <= limit {
                let weight = if config.weight == Weight::Constant {
                    F::one()
                } else {
                    weight_of(config.weight, squared * per_area)
                };
                let (wx, wy, wz) = (weight * dx, weight * dy, weight * dz);
                recent = added(
                    recent,
                    [wx * dx, wx * dy, wy * dy, wx * dz, wy * dz, wz * dz, wx, wy, wz, weight],
                );
                count += 1;
                if count % BATCH == 0 {
                    (partial, recent) = (added(partial, recent), [F::zero(); SUMS]);
                }
            }
        }
    }
    let sums = added(partial, recent);
    let share = if sums[WEIGHT] > F::zero() { sums[WEIGHT].recip() } else { F::one() };
    let mean = |axis: usize| {
        if config.centre == Centre::Centroid { sums[FIRST + axis] * share } else { F::zero() }
    };
    (
        count,
        std::array::from_fn(|at| {
            (sums[at] * share - mean(COMPONENTS[at].0) * mean(COMPONENTS[at].1)) * per_area
        }),
    )
}
