//! The foundation of hitcube: engines, typed buffers, teams, lanes and strict maths.
//!
//! This crate is internal. Its stable items are re-exported by `hitcube`.

mod backend;
mod batches;
mod buffer;
mod choices;
mod column;
mod compare;
mod engine;
mod error;
pub mod events;
mod format;
pub mod host;
pub mod lanes;
mod launch;
pub mod maths;
mod pool;
mod self_test;
mod stage;
pub mod team;
pub mod views;

pub use backend::{Backend, DeviceInfo, DeviceKind, InPlace};
pub use batches::{batch_budget, batch_within, batches_by_weight, even_batches, halves};
pub use buffer::{Buffer, HostValues, column_stride};
pub use choices::some_or_all;
pub use column::Column;
pub use compare::{Compare, Comparison};
pub use cubecl_runtime::runtime::Runtime;
pub use engine::{Engine, EngineExt, EngineOptions, Limits, MathMode, Teams, Transfers};
pub use error::{Error, Result, within};
pub use format::FormatVersion;
pub use pool::{DeviceUse, Pool, Pooled, Schedule};
pub use self_test::Check;
pub use stage::Stage;
