//! Reading a cloud of any format, whole or a piece at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::las::LasFile;
use super::stored::Stored;
use super::{CloudFile, Content, FILE_LIMIT_MIB, pcd, ply, roles, tables};
use crate::Lookup;
use crate::error::{Error, InFile, Result};
use crate::format::Format;
use crate::input::{Input, is_folder};
use crate::table::Positions;

pub(super) type Contents = Box<dyn Iterator<Item = Result<Content>> + Send>;

/// The memory that a file takes when it is read whole, over its size: as it is, and gzipped.
const GROWTH: [u64; 2] = [3, 12];

/// How much of a file may be in memory at a time.
#[derive(Debug, Clone, Copy)]
pub struct Bound {
    /// The points of a piece.
    pub rows: usize,
    /// The bytes for a file that can only be read whole.
    pub bytes: u64,
}

/// The pieces of a cloud, in order. There is at least one, and each has all that the file has beside
/// its points.
pub struct Pieces {
    path: PathBuf,
    contents: Contents,
    /// They are found in the first piece.
    roles: Option<Positions>,
    is_first: bool,
    lookup: Lookup,
}

/// The pieces of a binary file on disk, if its format has any.
fn from_disk(
    path: &Path,
    kind: Format,
    rows: usize,
    warnings: &mut Vec<String>,
) -> Result<Option<Contents>> {
    let file = File::open(path).in_file(path)?;
    let len = file.metadata().in_file(path)?.len() as usize;
    let (stored, own_path) = (Stored::OnDisk(file, len), path.to_owned());
    let pieces = match kind {
        Format::Ply => ply::pieces(stored, rows),
        Format::Pcd => pcd::pieces(stored, rows),
        _ => LasFile::pieces(stored, rows, warnings)
            .map(|all| Some(Box::new(all.map(|it| it.map(Content::Las))) as _)),
    };
    Ok(pieces.in_file(path)?.map(|all| Box::new(all.map(move |it| it.in_file(&own_path))) as _))
}

/// The pieces of a file in any format but text.
fn contents(
    kind: Format,
    input: Input,
    bound: Option<Bound>,
    warnings: &mut Vec<String>,
) -> Result<Contents> {
    let (path, rows) = (&input.path.clone(), bound.map_or(usize::MAX, |bound| bound.rows));
    if let Some(Bound { bytes, .. }) = bound {
        match kind {
            _ if input.gzipped || input.is_decoded => {}
            Format::Parquet => return tables::read_parquet(input, rows),
            _ => {
                if let Some(contents) = from_disk(path, kind, rows, warnings)? {
                    return Ok(contents);
                }
            }
        }
        if path.metadata().in_file(path)?.len() * GROWTH[usize::from(input.gzipped)] > bytes {
            let formats = "; pieces are read from text, and without gzip or a byte order mark from LAS, LAZ, Parquet, \
                           binary PCD, and binary PLY that has only vertices";
            return Err(Error::new(path, "it can only be read whole, which would exceed ")
                .option("memory")
                .text(formats));
        }
    }
    let whole = match kind {
        Format::Parquet => return tables::read_parquet(input, rows),
        Format::Ply => ply::parse(&input.read_all(FILE_LIMIT_MIB)?, warnings),
        Format::Pcd => pcd::parse(&input.read_all(FILE_LIMIT_MIB)?, warnings),
        _ => LasFile::pieces(Stored::Held(input.read_all(FILE_LIMIT_MIB)?), usize::MAX, warnings)
            .and_then(|mut pieces| pieces.next().expect("a file has at least one piece"))
            .map(Content::Las),
    };
    Ok(Box::new([whole.in_file(path)].into_iter()))
}

impl Pieces {
    /// Opens a file, whose format is known by its first bytes. Without a `bound`, it is one piece.
    pub fn open(path: &Path, bound: Option<Bound>, lookup: &Lookup) -> Result<Self> {
        let _span = tracing::info_span!("read").entered();
        if is_folder(path) {
            return Err(Error::new(path, "it is a folder, and one cloud's file is needed"));
        }
        let mut warnings = Vec::new();
        let (contents, roles) = match Input::open(path)?.identify()? {
            (Format::Text, input) => {
                let rows = bound.map_or(usize::MAX, |bound| bound.rows);
                tables::read_text(input, rows, lookup).map(|(all, roles)| (all, Some(roles)))?
            }
            (other @ (Format::Json | Format::BinaryEvent), _) => {
                return Err(Error::new(
                    path,
                    other.is_not("a cloud in LAS, LAZ, PLY, PCD, Parquet or text"),
                ));
            }
            (format, input) => (contents(format, input, bound, &mut warnings)?, None),
        };
        warnings.into_iter().for_each(|warning| lookup.warn(path, warning.into()));
        Ok(Self { path: path.to_owned(), contents, roles, is_first: true, lookup: lookup.clone() })
    }

    fn piece_of(&mut self, content: Content) -> Result<CloudFile> {
        let roles = match &mut self.roles {
            Some(roles) => roles,
            none => none.insert(roles::locate(&self.path, &content.names(), &self.lookup)?),
        };
        let piece = CloudFile::new(&self.path, content, roles.clone(), &self.lookup)?;
        if !std::mem::take(&mut self.is_first) && piece.roles != *roles {
            let fact =
                "`withheld` holds numbers only in its first rows; mend it, or leave it out with ";
            return Err(Error::new(&self.path, fact).option(crate::lookup::COLUMNS));
        }
        roles.clone_from(&piece.roles);
        Ok(piece)
    }
}

impl Iterator for Pieces {
    type Item = Result<CloudFile>;

    fn next(&mut self) -> Option<Self::Item> {
        let _span = tracing::info_span!("read").entered();
        Some(self.contents.next()?.and_then(|content| self.piece_of(content)))
    }
}
