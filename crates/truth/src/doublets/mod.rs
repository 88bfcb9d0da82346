//! Truth for the doublets stage.

mod cases;
mod figures;
pub mod scenario;
mod score;
mod simulate;
mod tracker;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{Score, Tally};
pub use simulate::Simulator;
pub use tracker::Tracker;

/// What made each hit of an event.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Truth {
    /// Each hit's particle. Noise has a negative number.
    pub particles: Vec<i64>,
    /// That particle's transverse momentum in GeV, or NaN where it is not known.
    pub pt: Vec<f64>,
    /// The kinematics of those particles that a table of particles has.
    pub listed: std::sync::Arc<std::collections::HashMap<i64, crate::matching::Kinematics>>,
}
