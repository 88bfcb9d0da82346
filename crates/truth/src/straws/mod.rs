//! Truth for the straws stage.

mod cases;
mod figures;
pub mod scenario;
mod score;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{Matched, Score, Scorer};
pub use simulate::{Simulation, Simulator, drift_time};

/// What made a hit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Origin {
    /// Its event.
    pub event: i64,
    /// Its particle, within that event. Noise has a negative number.
    pub particle: i64,
    /// A number that rises along the particle's path.
    pub step: i64,
    /// Where the particle passed the wire, in cm.
    pub position: [f64; 2],
}

/// Some hits of a stream, as columns.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Piece {
    /// Each hit's tube.
    pub tubes: Vec<u32>,
    /// Each hit's time, in ns.
    pub times: Vec<i64>,
    /// What made each hit, or nothing if that is not known.
    pub origins: Vec<Origin>,
}

impl Piece {
    /// Adds `other` at the end.
    pub fn append(&mut self, other: Self) {
        self.tubes.extend(other.tubes);
        self.times.extend(other.times);
        self.origins.extend(other.origins);
    }
}
