//! The stage in plain sequential Rust: the oracle of the tests, and the speed baseline.
//! It takes the cloud whole, so it also checks the fragments.

mod eigen;
mod fields;
mod nearest;
mod propagate;
mod radius;
mod sums;
mod tree;

use num_traits::Float;

use crate::data::features::Layout;
use crate::grid::Grid;
use crate::kernels::Real;
use crate::{Config, Features, Precision};

/// What the reference needs of a float, without the methods that kernels have too.
trait Number: Float + Into<f64> {}

impl<F: Float + Into<f64>> Number for F {}

fn number<F: Number>(value: impl Into<f64>) -> F {
    F::from(value.into()).unwrap_or_else(F::nan)
}

/// The constants of a precision.
struct Arithmetic {
    sweeps: u32,
    negligible: f64,
    is_exact: bool,
    /// For each radius, the greatest squared distance, and one over the radius's square.
    balls: Vec<[f64; 2]>,
    /// The length of a step of the grid's coordinates.
    unit: f64,
}

impl Arithmetic {
    fn of<F: Real>(radii: &[f64]) -> Self {
        let largest = radii.last().copied().unwrap_or(1.0);
        let ball = |&radius: &f64| F::ball(radius, largest);
        Self {
            sweeps: F::SWEEPS,
            negligible: F::NEGLIGIBLE,
            is_exact: size_of::<F>() == size_of::<f64>(),
            balls: radii.iter().map(ball).map(|it| [it.limit.into(), it.inv_area.into()]).collect(),
            unit: largest / F::reach(largest),
        }
    }
}

/// The way from where a row's target is seen to that target.
type Sight<'a> = Option<&'a dyn Fn(usize) -> [f32; 3]>;

pub struct Task<'a> {
    pub cloud: &'a [[f64; 3]],
    pub queries: Option<&'a [[f64; 3]]>,
    pub config: &'a Config,
    pub grid: Option<Grid>,
    pub radii: &'a [f64],
    pub sight_in_tree: Sight<'a>,
    pub sight_on_grid: Sight<'a>,
}

impl Task<'_> {
    pub fn run(&self) -> Features {
        match self.config.precision {
            Precision::F64 => self.compute::<f64>(&Arithmetic::of::<f64>(self.radii)),
            _ => self.compute::<f32>(&Arithmetic::of::<f32>(self.radii)),
        }
    }

    fn targets(&self) -> &[[f64; 3]] {
        self.queries.unwrap_or(self.cloud)
    }

    fn compute<F: Number>(&self, arithmetic: &Arithmetic) -> Features {
        let mut features =
            Features::new(&Layout::all(self.config, self.radii), self.targets().len(), true);
        if !self.config.knn.is_empty() {
            nearest::search::<F>(self, arithmetic, &mut features);
        }
        if let Some(grid) = self.grid {
            radius::search::<F>(self, grid, arithmetic, &mut features);
        }
        features
    }
}
