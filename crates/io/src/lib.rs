//! The file formats of hitcube. No other crate knows them, and this one knows no flags.
//!
//! This crate is internal.

pub mod cloud;
mod codec;
mod error;
pub mod events;
mod folder;
mod format;
mod input;
mod lookup;
mod matches;
mod message;
mod output;
mod parallel;
mod parts;
pub mod plot;
pub mod settings;
mod spill;
pub mod table;
mod units;

use hitcube_stages::{stage_modules, with_stages};
use hitcube_truth::text::counted;

pub use codec::hide_codec_panics;
pub use error::{Error, Result, as_input_error};
pub use input::is_ordinary_file;
pub use lookup::{ColumnsFound, Lookup};
pub use matches::{Listed, write_particles};
pub use message::{Mention, Message, Wording};
pub use output::{OutputFile, names_folder};
pub use parts::discard_unfinished;
pub use spill::{Block, Spill};
pub use units::{LengthUnit, Lengths};

with_stages!(stage_modules);
