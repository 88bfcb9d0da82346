//! The path from input to results, written once for the command, Python and Rust.
//!
//! Each stage's module implements [`Job`]: its source, default geometry, output, warnings and
//! summary. A [`Run`] takes any job through reading, computing and writing. [`by_name`] offers the
//! same without types, for other languages.
//!
//! This crate is internal. The `hitcube` crate re-exports [`library`], and each stage's `Options`
//! and `library` module, under its feature `io`.

pub mod by_name;
mod columns;
mod context;
mod data;
mod error;
mod events;
mod job;
pub mod library;
mod overlap;
pub mod resident;
mod run;
mod study;
mod tables;

use hitcube_stages::{stage_modules, with_stages};

pub use context::{Context, Observer, Request, Silent};
pub use data::{Auxiliary, Data, Form, Kept};
pub use error::{Error, Result};
pub use hitcube_core::catch_panic;
pub use hitcube_io::table::ColumnMap;
pub use hitcube_io::{LengthUnit, Lookup, Mention, Message, Wording};
pub use job::{Job, Pace, Source, Workers, Writer};
pub use run::{Outcome, Run, Runner, helpers};
pub use tables::Tables;

with_stages!(stage_modules);
