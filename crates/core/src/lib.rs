//! The foundation of hitcube: engines, typed buffers, teams, lanes and strict maths.
//!
//! This crate is internal. Its stable items are re-exported by `hitcube`.

mod backend;
mod batches;
mod buffer;
mod chain;
mod choices;
pub mod collective;
mod column;
mod compare;
mod engine;
mod error;
pub mod events;
mod format;
mod grid;
pub mod host;
pub mod lanes;
mod launch;
pub mod maths;
mod pool;
pub mod prelude;
mod receipts;
pub mod record;
mod self_test;
mod stage;
pub mod team;
mod tuning;
pub mod views;
pub mod workers;

pub use backend::{Backend, DeviceInfo, DeviceKind, HostAccess, Shuffle, Warps};
pub use batches::{batch_within, batches_by_weight, even_batches, halves, lone_item};
pub use buffer::{Buffer, BufferInternals, HostValues, column_stride, guard};
pub use chain::{Chain, Link};
pub use choices::some_or_all;
pub use column::Column;
pub use compare::{Compare, Comparison, bound_marginal_rows};
pub use cubecl_runtime::runtime::Runtime;
pub use engine::{
    Engine, EngineExt, EngineInternals, EngineOptions, Limits, MathMode, Teams, Transfers,
};
pub use error::{Error, Result, catch_panic, from_server, within};
pub use format::FormatVersion;
pub use grid::{LaunchGrid, Scratch};
pub use pool::{DeviceUse, Pool, Pooled, PooledInternals, Schedule, is_within_pace};
pub use self_test::Check;
pub use stage::Stage;
pub use tuning::{LaneCount, Tuning};
