//! Truth for the tensor stage.

mod cases;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use simulate::{Sample, survey};
