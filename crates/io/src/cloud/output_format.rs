//! The formats that clouds are written in.

use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::input::{extension, name_of};
use crate::table::TableFormat;

/// How the name of a cloud with an octree ends. None is written.
const COPC: &str = ".copc.laz";

/// A format that clouds are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloudFormat {
    /// `.las`, or compressed `.laz`.
    Las {
        /// Whether it is LAZ.
        compressed: bool,
    },
    /// `.ply`.
    Ply,
    /// `.pcd`.
    Pcd,
    /// Text or Parquet.
    Table(TableFormat),
}

impl CloudFormat {
    /// The name of the output for the cloud at `input`: its own, if that names a format to write.
    pub fn name_for(input: &Path) -> PathBuf {
        let own = Path::new(input.file_name().unwrap_or_default());
        if name_of(own).ends_with(COPC) {
            return own.with_extension("").with_extension("laz");
        }
        let unpacked = Some(own.with_extension("")).filter(|_| extension(own).1);
        let mut names = [own.to_owned()].into_iter().chain(unpacked);
        names
            .find(|name| Self::of(name).is_ok())
            .unwrap_or_else(|| own.with_added_extension("parquet"))
    }

    /// The format that the extension of `path` asks for.
    pub fn of(path: &Path) -> Result<Self> {
        let (extension, gzipped) = extension(path);
        Ok(match (&*extension, gzipped) {
            _ if name_of(path).ends_with(COPC) => {
                return Err(Error::new(path, "this name promises COPC, which hitcube does not write; write .laz, and index that with PDAL or untwine"));
            }
            ("las" | "laz", false) => Self::Las { compressed: extension == "laz" },
            ("ply", false) => Self::Ply,
            ("pcd", false) => Self::Pcd,
            ("xyz" | "txt", _) => Self::Table(TableFormat::Text { separator: b' ', gzipped }),
            _ => Self::Table(TableFormat::of(path).map_err(|_| {
                Error::new(path, "a cloud's name must end in .las, .laz, .ply, .pcd, .xyz, .txt, .csv, .csv.gz or .parquet")
            })?),
        })
    }
}
