//! Truth for the tensor stage.

mod cases;
pub mod scenario;
mod score;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{SCORED_POINTS, score};
pub use simulate::{Sample, survey};
