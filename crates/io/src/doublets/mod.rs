//! The files of the doublets stage.

mod chunks;
mod cms;
mod hits;
mod modules;
mod pairs;
mod picture;

use std::path::PathBuf;

use hitcube_stages::doublets::Geometry;

pub use chunks::{CHUNK_HITS, Chunks};
pub use hits::{EventReader, EventRecord, create_hits, frame_events, lookup, roles, write_hits};
pub(crate) use modules::ROLES as MODULE_ROLES;
pub use modules::{read_modules, write_modules};
pub use pairs::write_pairs;
pub use picture::event_picture;

use crate::Lookup;
use crate::error::{Error, Result};
use crate::folder::table_called;
use crate::input::{extension, is_folder};
use crate::table::TableSource;

/// Reads a table of modules, or a folder with such a table or with the three files of CMS.
/// It also gives the files that were read.
pub fn read_geometry(
    source: impl Into<TableSource>,
    lookup: &Lookup,
) -> Result<(Geometry, Vec<PathBuf>)> {
    let path = &match source.into() {
        TableSource::File(path) => path,
        frame => return Ok((read_modules(frame, lookup)?, Vec::new())),
    };
    if extension(path).0 == "bin" {
        return Err(Error::new(path, "this is one of three geometry files; name their folder"));
    }
    let table = if is_folder(path) { table_called(path, "modules") } else { Some(path.to_owned()) };
    match table {
        Some(table) => Ok((read_modules(&table, lookup)?, vec![table])),
        None => cms::read(path),
    }
}
