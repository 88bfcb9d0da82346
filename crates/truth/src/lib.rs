//! Seeded simulators, scoring against truth, and the cases that every device is tested on.
//!
//! This crate is internal. The `hitcube` crate re-exports each stage's `scenario` module under its
//! feature `simulate`.

mod case;
mod figures;
mod hits;
pub mod matching;
pub mod pulls;
mod random;
pub mod rates;
pub mod text;

use hitcube_stages::{stage_modules, with_stages};

pub use case::{AnyCase, Case, Snapshot, built_in_cases, decisions};
pub use figures::{Figures, figures, parts};
pub use hits::Hits;

with_stages!(stage_modules);

/// The error for results that are scored against another input's truth.
fn foreign_results() -> hitcube_core::Error {
    hitcube_core::Error::input("the results", "they do not come from this simulated input")
}

/// Refuses a count of 0.
fn at_least_one(key: &str, count: u64) -> hitcube_core::Result<()> {
    match count {
        0 => Err(hitcube_core::Error::config(key, "is 0, and must be 1 or more")),
        _ => Ok(()),
    }
}
