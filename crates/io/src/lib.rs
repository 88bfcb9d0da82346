//! The file formats of hitcube. No other crate knows them.
//!
//! This crate is internal to the `hitcube` command and the tests.

mod error;
mod input;
mod output;
pub mod plot;
pub mod settings;
pub mod table;
pub mod triplets;

pub use error::{Error, Result};
pub use output::{OutputFile, discard_unfinished};
