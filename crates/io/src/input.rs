//! Opening input files and the standard input, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Take};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, InFile, Result};
use crate::format::Format;

const BUFFER_BYTES: usize = 1 << 16;
/// The bytes by which a format is known.
const HEAD_BYTES: u64 = 4096;

type Bytes = BufReader<Box<dyn Read + Send>>;

/// An opened file, with any gzip layer taken off.
pub(crate) struct Input {
    pub path: PathBuf,
    pub gzipped: bool,
    /// Whether a byte order mark may have been taken off, so that the bytes are not the file's.
    pub is_decoded: bool,
    bytes: Bytes,
}

pub(crate) fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether `path` can be read more than once, and from any place.
pub fn is_ordinary_file(path: &Path) -> bool {
    !is_standard_input(path) && path.is_file()
}

pub(crate) fn is_folder(path: &Path) -> bool {
    !is_standard_input(path) && path.is_dir()
}

/// A file that must not end before the length that it had when it was opened.
struct Whole {
    file: File,
    length: u64,
}

impl Read for Whole {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if count == 0 && self.file.metadata()?.len() < self.length {
            return Err(io::Error::other("the file shrank while it was being read"));
        }
        Ok(count)
    }
}

fn buffered(bytes: impl Read + Send + 'static) -> Bytes {
    BufReader::with_capacity(BUFFER_BYTES, Box::new(bytes))
}

/// The first `count` bytes, which stay unread. A pipe may give fewer at a time.
fn start_of(bytes: &mut Bytes, count: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    bytes.take(count).read_to_end(&mut start)?;
    let rest = std::mem::replace(bytes, BufReader::with_capacity(0, Box::new(io::empty())));
    *bytes = buffered(Cursor::new(start.clone()).chain(rest));
    Ok(start)
}

/// Gzip may make this many bytes of each, beyond the first few MiB. Real data makes 2 to 20.
const MAX_GZIP_RATIO: u64 = 200;
const FREE_GZIP_BYTES: u64 = 16 << 20;

/// Says what flate2's terse errors mean for a user, and stops a small file that unpacks to a vast one.
struct Gunzip {
    /// Its `Take` counts the packed bytes.
    decoder: MultiGzDecoder<Take<Bytes>>,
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
    /// Opens `path`, or for `-` the standard input.
    pub fn open(path: &Path) -> Result<Self> {
        if is_standard_input(path) {
            return Self::over(path, io::stdin());
        }
        if is_folder(path) {
            return Err(Error::new(path, "it is a folder, and a file is needed here"));
        }
        let file = File::open(path).in_file(path)?;
        let length = file.metadata().ok().filter(|it| it.is_file()).map_or(0, |it| it.len());
        Self::over(path, Whole { file, length })
    }

    pub fn over(path: &Path, bytes: impl Read + Send + 'static) -> Result<Self> {
        let mut bytes = buffered(bytes);
        let gzipped = start_of(&mut bytes, 2).in_file(path)? == [0x1f, 0x8b];
        if gzipped {
            bytes = buffered(Gunzip {
                decoder: MultiGzDecoder::new(bytes.take(u64::MAX)),
                unpacked: 0,
            });
        }
        Ok(Self { path: path.to_owned(), gzipped, is_decoded: false, bytes })
    }

    /// The first `count` bytes, which stay unread.
    pub fn peek(&mut self, count: u64) -> Result<Vec<u8>> {
        start_of(&mut self.bytes, count).in_file(&self.path)
    }

    /// Its format, by its first bytes, and itself as UTF-8 if it has a byte order mark. An empty file
    /// is an error, and so is a format that no stage reads.
    pub fn identify(mut self) -> Result<(Format, Self)> {
        let mut head = self.peek(HEAD_BYTES)?;
        if [&b"\xff\xfe"[..], b"\xfe\xff", b"\xef\xbb\xbf"]
            .iter()
            .any(|mark| head.starts_with(mark))
        {
            self = self.into_text();
            head = self.peek(HEAD_BYTES)?;
        }
        Ok((Format::of(&head).in_file(&self.path)?, self))
    }

    /// The same file as UTF-8 without a byte order mark, also if it was UTF-16.
    pub fn into_text(self) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(self.bytes);
        Self { bytes: buffered(text), is_decoded: true, ..self }
    }

    pub fn into_reader(self) -> impl BufRead + Send + 'static {
        self.bytes
    }

    /// All of the file, which may hold at most `limit_mib` MiB.
    pub fn read_all(self, limit_mib: usize) -> Result<Vec<u8>> {
        let limit = limit_mib << 20;
        let stored = self.path.metadata().ok().filter(|_| is_ordinary_file(&self.path));
        let stored = stored.map_or(0, |file| file.len() as usize);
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

/// A file's name, in lower case.
pub(crate) fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_is_an_error_and_one_that_grows_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (length, is_sound) in [(400_000, true), (200_000, false), (0, false)] {
            std::fs::write(&file, "1,2\n".repeat(75_000)).unwrap();
            let input = Input::open(file.path()).unwrap();
            file.as_file().set_len(length).unwrap();
            let outcome = input.read_all(1).map_err(|error| error.to_string().contains("shrank"));
            assert_eq!(outcome.map(drop), if is_sound { Ok(()) } else { Err(true) });
        }
    }
}
