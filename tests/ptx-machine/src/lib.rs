//! A PTX interpreter that stands in for the CUDA driver, to test kernels without a GPU.
//!
//! ```text
//! LD_PRELOAD=target/release/libptx_machine.so hitcube verify --backend cuda
//! ```
//!
//! A test may instead [`load`] the library before it first uses CUDA. Both ways need
//! Linux. [`Device::run`] runs one kernel without the driver's interface.
//!
//! Kernels run in warps of 32 lanes. Cubes, warps and lanes take their turns in a shuffled order,
//! and unwritten memory holds noise. The interpreter keeps [`Counters`] of what each launch does.
//! Its checker finds races, reads of unwritten memory, and barriers that only some units reach.
//!
//! A [`Finding`] is printed to the standard error and fails its launch. So does a bad address, a
//! trap or an endless loop. Later launches still work. An unknown instruction fails the loading
//! of its module. To add one, write a row in `ptx/opcodes.rs`, a case in `arithmetic`, and a test.
//!
//! # Settings
//!
//! Each is an environment variable, `PTX_MACHINE_` and its name, which the first call reads.
//!
//! | Name | Default | Meaning |
//! |---|---|---|
//! | `CHECK` | 1 | `report` prints findings but fails no launch. 0 turns the checker off. |
//! | `SEED` | 1 | Seeds the noise and the order of turns. |
//! | `LOG` | | A file for one [`Record`] a line, in JSON. |
//! | `DUMP` | | A folder for each module's PTX, to which line numbers refer. |
//! | `SM` | 90 | The compute capability. |
//! | `DRIVER` | 12080 | The driver's version. |
//! | `PATIENCE` | 2000000000 | The most instructions of a warp between two barriers. |
//!
//! These make the device a faulty one:
//!
//! | Name | Meaning |
//! |---|---|
//! | `MEMORY_MB` | The device's memory, 81920 by default. Allocations past it are refused. |
//! | `LOSE_AT` | From the first launch of a kernel whose name contains this text, every call that uses the context fails with `CUDA_ERROR_LAUNCH_TIMEOUT`. |
//! | `DROP_AT` | From the first such launch to the host's next wait, launches do nothing and report success. |
//! | `FLUSH` | If 1, `f32` arithmetic flushes subnormal inputs and results to zero. |
//! | `TRUNCATE` | If 1, `f32` sums and differences round towards zero. |
//!
//! # What it does not model
//!
//! - **The assembler and the hardware.** There are no spills or caches, and no product is fused
//!   with a sum. Approximate instructions are exact. Lanes rejoin at the post-dominator,
//!   where a real warp may stay apart, so `activemask` gives more lanes than it may on hardware.
//! - **Concurrency.** Streams are synchronous, cubes run in turn, and warps change only at
//!   barriers. A unit that spins for another warp or a later cube is in an endless loop.
//! - **Fences.** They are counted, but order nothing. A barrier orders all of a cube's accesses
//!   without one, and plain data handed from cube to cube is a race even with one.
//! - **Buffers.** It sees CubeCL's pages, so it misses an overrun into a neighbouring buffer and
//!   stale data in a recycled one. It remembers only the last writer and readers of a word.
//! - **The rest of PTX:** 16-bit floats, packed pairs, calls, jump tables, carries, matrix
//!   instructions, asynchronous copies, named barriers and clusters.

mod arithmetic;
mod checker;
mod device;
mod driver;
mod error;
mod heap;
mod lanes;
mod library;
mod log;
mod machine;
mod ptx;
mod records;
mod settings;

pub use device::{Argument, Device};
pub use error::Error;
pub use library::{library, load};
pub use machine::Shape;
pub use records::{Counters, CriticalPath, Finding, FindingKind, Launch, Record};
pub use settings::{Check, Settings};
