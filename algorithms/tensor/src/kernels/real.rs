//! The two precisions.

use cubecl::prelude::*;

use super::grid::Ball;
use crate::grid::{RADIUS_STEPS, STRETCH, STRETCH_F64};

/// A float that the stage computes in.
pub trait Real:
    Float + LaunchArg<RuntimeArg = Self> + bytemuck::Pod + num_traits::Float + Into<f64>
{
    /// A coordinate as it is uploaded.
    type Stored: bytemuck::Pod + Send + Sync;
    /// The same bits, as the type whose differences are taken.
    type Coordinate: Numeric;
    /// The factor on the radius's square.
    const STRETCH: f64;
    /// The most that rounding the coordinates adds to a distance, in their unit.
    const ROUNDING: f64;
    /// The sweeps of the eigen solver, and the absolute value below which it ignores an entry.
    const SWEEPS: u32;
    const NEGLIGIBLE: f64;

    /// `radius` in the unit of [`Real::Coordinate`].
    fn reach(radius: f64) -> f64;

    fn rounded(value: f64) -> Self;

    /// `radius` on the grid of the radius `largest`.
    fn ball(radius: f64, largest: f64) -> Ball<Self> {
        let reach = Self::reach(largest) * (radius / largest);
        // A smaller radius has fewer steps, so the stretch alone would not cover their rounding.
        let rounding = if radius < largest { Self::ROUNDING } else { 0.0 };
        Ball {
            limit: Self::rounded((reach + rounding).powi(2) * Self::STRETCH),
            inv_area: Self::rounded(1.0 / reach.powi(2)),
        }
    }
}

impl Real for f32 {
    /// The low word of the steps. A difference wraps to the right value within eight cells.
    type Stored = u32;
    type Coordinate = i32;
    const STRETCH: f64 = STRETCH;
    const ROUNDING: f64 = 2.0;
    const SWEEPS: u32 = 4;
    const NEGLIGIBLE: f64 = 1e-10;

    fn reach(_radius: f64) -> f64 {
        RADIUS_STEPS
    }

    fn rounded(value: f64) -> Self {
        value as f32
    }
}

impl Real for f64 {
    type Stored = f64;
    type Coordinate = f64;
    const STRETCH: f64 = STRETCH_F64;
    const ROUNDING: f64 = 0.0;
    const SWEEPS: u32 = 6;
    const NEGLIGIBLE: f64 = 1e-20;

    fn reach(radius: f64) -> f64 {
        radius
    }

    fn rounded(value: f64) -> Self {
        value
    }
}
