//! A Kalman fit of tracks in silicon barrels and disks inside a solenoid, with scattering
//! and energy loss, that is stable in single precision.
//!
//! Its frames, state and three passes are those of the ALICE Inner Tracking System.
//! Units are centimetres, GeV, kilogauss and radians.

mod config;
mod constants;
mod data;
mod driver;
mod kernels;
mod reference;
mod status;
mod tracker;

pub use config::{Config, Cuts, FieldPolynomial, Precision};
pub use constants::CURVATURE;
pub use data::candidates::Candidates;
pub use data::detector::{Detector, Layer};
pub use data::device::{DeviceCandidates, DeviceFits, GlobalHits};
pub use data::fits::{Fits, Fitted, Perigee, State};
pub use data::hit::Hit;
pub use data::residuals::Residual;
pub use data::states::StateKind;
pub use driver::Fit;
pub use status::Status;
pub use tracker::{Coil, Field, FieldGrid, FieldMap, Shape, Surface, Tracker, TrackerLayer};
