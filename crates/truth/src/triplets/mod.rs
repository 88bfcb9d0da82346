//! Truth for the triplets stage.

mod cases;
mod figures;
pub mod scenario;
mod score;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{Category, Score, Tally};
pub use simulate::Simulator;

/// A simulated particle.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Particle {
    /// The signed PDG code.
    pub pid: i32,
    /// The momentum, in MeV.
    pub p: f64,
    /// Whether it left enough hits in the telescope to be found.
    pub has_velo: bool,
    /// Whether it also crossed the trackers downstream.
    pub is_long: bool,
    /// Whether it comes from the decay of a strange hadron.
    pub from_strange: bool,
    /// Whether it comes from the decay of a beauty hadron.
    pub from_beauty: bool,
    /// The positions of its hits in the event.
    pub hits: Vec<u32>,
}
