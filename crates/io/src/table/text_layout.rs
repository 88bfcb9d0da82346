//! How a table of text is laid out: its lines and its cells.

use std::borrow::Cow;
use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

pub(super) const SEPARATORS: [u8; 5] = *b",;\t| ";
pub(super) const MAX_ROW_BYTES: usize = 1 << 20;

/// Ends every line with a line feed alone, so that lines can be counted, and stops a
/// row that goes on too long.
pub(super) struct Lines {
    text: Box<dyn Read + Send>,
    last: u8,
    pub row_bytes: usize,
    pub exhausted: bool,
}

impl Lines {
    pub fn new(text: impl Read + Send + 'static) -> Self {
        Self { text: Box::new(text), last: b'\n', row_bytes: 0, exhausted: false }
    }
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            if self.row_bytes > MAX_ROW_BYTES {
                return Err(io::Error::other(
                    "a row is longer than the limit of 1 MiB; is a quote left open?",
                ));
            }
            let count = self.text.read(buffer)?;
            if count == 0 {
                buffer[0] = b'\n';
                self.exhausted = b"\r\n".contains(&std::mem::replace(&mut self.last, b'\n'));
                return Ok(usize::from(!self.exhausted));
            }
            self.row_bytes += count;
            if self.last != b'\r' && memchr::memchr(b'\r', &buffer[..count]).is_none() {
                self.last = buffer[count - 1];
                return Ok(count);
            }
            for at in 0..count {
                let byte = buffer[at];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from((self.last, byte) != (b'\r', b'\n'));
                self.last = byte;
            }
        }
        Ok(kept)
    }
}

pub(super) fn csv_reader<R: Read>(text: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

/// A row's cells. Where spaces separate, a run of them counts as one.
pub(super) fn cells(record: &ByteRecord, separator: u8) -> impl Iterator<Item = &[u8]> + Clone {
    record.iter().filter(move |cell| separator != b' ' || !cell.is_empty())
}

/// Text that is not UTF-8 is most likely Latin-1.
pub(crate) fn as_text(cell: &[u8]) -> Cow<'_, str> {
    str::from_utf8(cell).map_or_else(|_| cell.iter().copied().map(char::from).collect(), Cow::from)
}

/// The cells of one line, without their quotes.
pub(super) fn split(line: &[u8], separator: u8) -> Vec<String> {
    let (line, mut record) = (line.strip_suffix(b"\n").unwrap_or(line), ByteRecord::new());
    // A reader is slow to make, and only quotes need one.
    if line.contains(&b'"') {
        // A line that does not parse has no cells, and so is not the header.
        let _ = csv_reader(line, separator).read_byte_record(&mut record);
    } else {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        record.extend(line.split(|&byte| byte == separator));
    }
    cells(&record, separator)
        .map(|cell| as_text(cell).trim().trim_matches('"').to_owned())
        .collect()
}

/// The same as names, of which the last is not empty.
pub(super) fn names(line: &[u8], separator: u8) -> Vec<String> {
    let mut names = split(line.strip_prefix(b"#").unwrap_or(line), separator);
    // Where spaces separate, a unit stands apart from its name.
    names.dedup_by(|next, name| {
        let is_unit = separator == b' ' && next.starts_with(['(', '[']);
        name.extend(next.chars().filter(|_| is_unit));
        is_unit
    });
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

/// The number of points, if `text` is that alone, as in the files of Leica and CloudCompare.
pub(super) fn count_in(text: &[u8]) -> Option<u64> {
    str::from_utf8(text.trim_ascii()).ok()?.parse().ok()
}
