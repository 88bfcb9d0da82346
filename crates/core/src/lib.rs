//! The foundation of hitcube: engines, typed buffers, teams, lanes and strict maths.
//!
//! This crate is internal. Its stable items are re-exported by `hitcube`.

mod backend;
mod buffer;
mod compare;
mod engine;
mod error;
pub mod events;
pub mod host;
pub mod lanes;
mod launch;
mod lent;
pub mod maths;
mod self_test;
mod stage;
pub mod team;

pub use backend::{Backend, DeviceInfo, DeviceKind};
pub use buffer::{Buffer, HostValues, column_stride};
pub use compare::{Compare, Comparison};
pub use cubecl_runtime::runtime::Runtime;
pub use engine::{Engine, EngineExt, EngineOptions, Limits, MathMode, Teams};
pub use error::{Error, Result, within};
pub use lent::Lent;
pub use self_test::Check;
pub use stage::{Stage, batches_by_weight, halves};
