//! Truth for the tracks stage.

mod cases;
mod figures;
mod flight;
mod histogram;
pub mod scenario;
mod score;
mod simulate;

use std::collections::BTreeMap;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::Score;
pub use simulate::Simulator;

/// A particle where it was made. A float that is not known is NaN.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Particle {
    /// The transverse momentum, in GeV.
    pub pt: f64,
    /// The pseudorapidity.
    pub eta: f64,
    /// The momentum's azimuth.
    pub phi: f64,
    /// The charge, in units of the proton's.
    pub charge: f64,
    /// Its x, y and z, in cm.
    pub vertex: [f64; 3],
    /// The number of its collision in the event.
    pub collision: Option<i64>,
    /// Whether the collision itself made it.
    pub is_primary: bool,
}

impl Particle {
    /// A primary of which nothing else is known.
    pub const UNKNOWN: Self = Self {
        pt: f64::NAN,
        eta: f64::NAN,
        phi: f64::NAN,
        charge: f64::NAN,
        vertex: [f64::NAN; 3],
        collision: None,
        is_primary: true,
    };
}

/// What made each hit of an event.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Truth {
    /// Each hit's particle. Noise has a negative number.
    pub owners: Vec<i64>,
    /// Each hit's weight in the TrackML score, or none.
    pub weights: Vec<f64>,
    /// The particles by their numbers. Any that is missing counts as [`Particle::UNKNOWN`].
    pub particles: BTreeMap<i64, Particle>,
}
