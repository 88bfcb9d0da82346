//! Finding and opening input files, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Take};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, InFile, Result};

const BUFFER_BYTES: usize = 1 << 16;
pub(crate) const TABLE_EXTENSIONS: &[&str] = &["csv", "tsv", "parquet"];

/// An opened file, with any gzip layer taken off.
pub(crate) struct Input {
    pub path: PathBuf,
    pub gzipped: bool,
    bytes: BufReader<Box<dyn Read + Send>>,
}

/// Gzip may make this many bytes of each, beyond the first few MiB. Real data makes 2 to 20.
const MAX_GZIP_RATIO: u64 = 200;
const FREE_GZIP_BYTES: u64 = 16 << 20;

/// Says what flate2's terse errors mean for a user, and stops a small file that unpacks to a vast one.
struct Gunzip {
    /// Its `Take` counts the packed bytes.
    decoder: MultiGzDecoder<Take<BufReader<File>>>,
    unpacked: u64,
}

impl Read for Gunzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain =
            |cause| io::Error::other(format!("the gzip data is truncated or damaged ({cause})"));
        let count = self.decoder.read(buffer).map_err(explain)?;
        self.unpacked += count as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked > FREE_GZIP_BYTES + MAX_GZIP_RATIO * packed {
            return Err(io::Error::other(format!(
                "it unpacks to more than {MAX_GZIP_RATIO} times its size, the limit for gzip; unpack it first if that is right"
            )));
        }
        Ok(count)
    }
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        Self::over(path, File::open(path).in_file(path)?)
    }

    pub fn over(path: &Path, file: File) -> Result<Self> {
        let mut file = BufReader::with_capacity(BUFFER_BYTES, file);
        let gzipped = file.fill_buf().in_file(path)?.starts_with(&[0x1f, 0x8b]);
        let plain: Box<dyn Read + Send> = if gzipped {
            Box::new(Gunzip { decoder: MultiGzDecoder::new(file.take(u64::MAX)), unpacked: 0 })
        } else {
            Box::new(file)
        };
        Ok(Self {
            path: path.to_owned(),
            gzipped,
            bytes: BufReader::with_capacity(BUFFER_BYTES, plain),
        })
    }

    /// The first bytes, which stay unread. An empty file is an error.
    pub fn peek(&mut self) -> Result<&[u8]> {
        match self.bytes.fill_buf().in_file(&self.path)? {
            [] => Err(Error::new(&self.path, "the file is empty")),
            head => Ok(head),
        }
    }

    /// The same file as UTF-8 without a byte order mark, also if it was UTF-16.
    pub fn into_text(self) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes);
        Self { bytes: BufReader::with_capacity(BUFFER_BYTES, Box::new(text)), ..self }
    }

    pub fn into_reader(self) -> impl BufRead + Send {
        self.bytes
    }

    /// All of the file, which may hold at most `limit_mib` MiB.
    pub fn read_all(self, limit_mib: usize) -> Result<Vec<u8>> {
        let limit = limit_mib << 20;
        let stored = std::fs::metadata(&self.path).map_or(0, |file| file.len() as usize);
        let mut all = Vec::new();
        if stored <= limit {
            let no_room = |_| format!("there is no memory for its {} MiB", stored >> 20);
            hitcube_core::host::reserve(&mut all, stored + 1)
                .map_err(no_room)
                .in_file(&self.path)?;
            self.bytes.take(limit as u64 + 1).read_to_end(&mut all).in_file(&self.path)?;
        }
        if stored.max(all.len()) > limit {
            return Err(Error::new(
                &self.path,
                format!("it holds more than {limit_mib} MiB, the limit for this kind of file"),
            ));
        }
        Ok(all)
    }
}

/// The extension in lower case, looking past `.gz`, and whether there was a `.gz`.
pub(crate) fn extension(path: &Path) -> (String, bool) {
    let name = name_of(path);
    let plain = name.strip_suffix(".gz");
    let extension = plain.unwrap_or(&name).rsplit_once('.').map_or("", |(_, extension)| extension);
    (extension.to_owned(), plain.is_some())
}

/// `paths`, with each folder replaced by its files of the given extensions, in natural
/// order (2 before 10). Hidden files and further folders are passed over.
pub(crate) fn expand_folders(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !std::fs::metadata(path).in_file(path)?.is_dir() {
            files.push(path.clone());
            continue;
        }
        let first = files.len();
        for entry in std::fs::read_dir(path).in_file(path)? {
            let entry = entry.in_file(path)?;
            let (file, hidden) =
                (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
            if !hidden && extensions.contains(&&*extension(&file).0) && !file.is_dir() {
                files.push(file);
            }
        }
        if files.len() == first {
            return Err(Error::new(
                path,
                format!("the folder has no file that ends in .{}", extensions.join(", .")),
            ));
        }
        files[first..].sort_by(|a, b| {
            natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then(a.cmp(b))
        });
    }
    Ok(files)
}

/// The table in `folder` that is called `stem`, in any format and letter case.
pub(crate) fn table_called(folder: &Path, stem: &str) -> Option<PathBuf> {
    file_called(folder, stem, TABLE_EXTENSIONS)
}

/// The file in `folder` that is called `stem`, with the earliest of `extensions` that one has.
pub(crate) fn file_called(folder: &Path, stem: &str, extensions: &[&str]) -> Option<PathBuf> {
    let listing = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let rank = |name: &std::ffi::OsString| {
        let name = name.to_string_lossy().to_lowercase();
        let ending = name.strip_prefix(&stem.to_lowercase())?.strip_prefix('.')?;
        extensions.iter().position(|known| *known == ending.strip_suffix(".gz").unwrap_or(ending))
    };
    let names = std::fs::read_dir(listing).ok()?.flatten().map(|entry| entry.file_name());
    names.filter_map(|name| Some((rank(&name)?, name))).min().map(|(_, name)| folder.join(name))
}

/// A file's name, in lower case.
pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}
