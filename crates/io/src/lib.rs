//! The file formats of hitcube. No other crate knows them.
//!
//! This crate is internal to the `hitcube` command, the Python package and the tests.

pub mod cloud;
mod codec;
pub mod doublets;
mod error;
pub mod events;
pub mod fit;
mod input;
mod output;
pub mod plot;
pub mod settings;
pub mod straws;
pub mod table;
pub mod triplets;

pub use error::{Error, Result};
pub use output::{OutputFile, discard_unfinished, names_folder};

/// "1 event", "2 events".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
