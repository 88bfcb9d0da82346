//! Seeded simulators, scoring against truth, and the cases that every device is tried on.
//!
//! This crate is internal to the `hitcube` command and the tests.

mod case;
pub mod doublets;
pub mod fit;
mod hits;
mod random;
pub mod straws;
pub mod tensor;
pub mod triplets;

pub use case::{AnyCase, Case, Snapshot, built_in_cases, decisions};
pub use hits::Hits;
