//! Reading a cloud of any format, whole or a piece at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::las::LasFile;
use super::stored::Stored;
use super::{CloudFile, Content, FILE_LIMIT_MIB, pcd, ply, tables};
use crate::error::{Error, InFile, Result};
use crate::input::{Input, extension};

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
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Las,
    Parquet,
    Ply,
    Pcd,
    Text,
}

fn kind_of(input: &mut Input) -> Result<Kind> {
    let extension = extension(&input.path).0;
    let head = input.peek()?;
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head);
    Ok(if head.starts_with(b"LASF") || ["las", "laz"].contains(&&*extension) {
        Kind::Las
    } else if head.starts_with(b"PAR1") || extension == "parquet" {
        Kind::Parquet
    } else if text.starts_with(b"ply\n") || text.starts_with(b"ply\r") || extension == "ply" {
        Kind::Ply
    } else if text.starts_with(b"# .PCD") || text.starts_with(b"VERSION") || extension == "pcd" {
        Kind::Pcd
    } else {
        Kind::Text
    })
}

/// The pieces of a binary file on disk, if its format has any.
fn from_disk(path: &Path, kind: Kind, rows: usize) -> Result<Option<Contents>> {
    let file = File::open(path).in_file(path)?;
    let len = file.metadata().in_file(path)?.len() as usize;
    let (stored, own_path) = (Stored::OnDisk(file, len), path.to_owned());
    let pieces = match kind {
        Kind::Ply => ply::pieces(stored, rows),
        Kind::Pcd => pcd::pieces(stored, rows),
        _ => LasFile::pieces(stored, rows)
            .map(|all| Some(Box::new(all.map(|it| it.map(Content::Las))) as _)),
    };
    Ok(pieces.in_file(path)?.map(|all| Box::new(all.map(move |it| it.in_file(&own_path))) as _))
}

fn contents(mut input: Input, bound: Option<Bound>) -> Result<Contents> {
    let (path, kind) = (&input.path.clone(), kind_of(&mut input)?);
    let rows = bound.map_or(usize::MAX, |bound| bound.rows);
    if kind == Kind::Text {
        return tables::read_text(input, rows);
    }
    if let Some(Bound { bytes, .. }) = bound {
        match kind {
            _ if input.gzipped => {}
            Kind::Parquet => return tables::read_parquet(input, rows),
            _ => {
                if let Some(contents) = from_disk(path, kind, rows)? {
                    return Ok(contents);
                }
            }
        }
        if path.metadata().in_file(path)?.len() * GROWTH[usize::from(input.gzipped)] > bytes {
            let formats = "; pieces are read from text, and without gzip from LAS, LAZ, Parquet, \
                           binary PCD, and binary PLY that has only vertices";
            return Err(Error::new(path, "it can only be read whole, which would exceed ")
                .option("memory")
                .text(formats));
        }
    }
    let whole = match kind {
        Kind::Parquet => return tables::read_parquet(input, rows),
        Kind::Ply => ply::parse(&input.read_all(FILE_LIMIT_MIB)?),
        Kind::Pcd => pcd::parse(&input.read_all(FILE_LIMIT_MIB)?),
        _ => LasFile::pieces(Stored::Held(input.read_all(FILE_LIMIT_MIB)?), usize::MAX)
            .and_then(|mut pieces| pieces.next().expect("a file has at least one piece"))
            .map(Content::Las),
    };
    Ok(Box::new([whole.in_file(path)].into_iter()))
}

impl Pieces {
    /// Opens a file, whose format is known by its first bytes. Without a `bound`, it is one piece.
    pub fn open(path: &Path, bound: Option<Bound>) -> Result<Self> {
        let _span = tracing::info_span!("read").entered();
        if path.is_dir() {
            return Err(Error::new(path, "it is a folder, and one cloud's file is needed"));
        }
        Ok(Self { path: path.to_owned(), contents: contents(Input::open(path)?, bound)? })
    }
}

impl Iterator for Pieces {
    type Item = Result<CloudFile>;

    fn next(&mut self) -> Option<Self::Item> {
        let _span = tracing::info_span!("read").entered();
        Some(self.contents.next()?.and_then(|content| CloudFile::new(&self.path, content)))
    }
}
