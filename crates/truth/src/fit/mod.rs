//! Truth for the fit.

mod cases;
mod figures;
mod matching;
pub(crate) mod motion;
mod roads;
pub mod scenario;
mod score;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use matching::Matcher;
pub use roads::Roads;
pub use score::{PULL_NAMES, Score, Spread};
pub use simulate::Simulator;

/// A road's true parameters, in the frames of its fit. What is not known is NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Truth(pub [f64; 12]);

impl Truth {
    /// Nothing known.
    pub const UNKNOWN: Self = Self([f64::NAN; 12]);
}
