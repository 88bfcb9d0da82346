//! How a table of text is laid out: its lines, its separator and its header.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::number::Numbers;
use super::{Column, Kind, Values, header};

pub(super) const SEPARATORS: [u8; 5] = *b",;\t| ";
const MAX_LINES_ABOVE_HEADER: u64 = 1000;
const MAX_ROW_BYTES: usize = 1 << 20;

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
pub(super) fn as_text(cell: &[u8]) -> Cow<'_, str> {
    str::from_utf8(cell).map_or_else(|_| cell.iter().copied().map(char::from).collect(), Cow::from)
}

fn names(line: &[u8], separator: u8) -> Vec<String> {
    let line = line.trim_ascii_end();
    let (line, mut record) = (line.strip_prefix(b"#").unwrap_or(line), ByteRecord::new());
    // A reader is slow to make, and only quotes need one.
    if line.contains(&b'"') {
        // A line that does not parse has no names, and so is not the header.
        let _ = csv_reader(line, separator).read_byte_record(&mut record);
    } else {
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        record.extend(line.split(|&byte| byte == separator));
    }
    let name = |cell| as_text(cell).trim().trim_matches('"').to_owned();
    let mut names: Vec<String> = cells(&record, separator).map(name).collect();
    // Where spaces separate, a unit stands apart from its name.
    names.dedup_by(|next, name| {
        let is_unit = separator == b' ' && next.starts_with(['(', '[']);
        name.extend(next.chars().filter(|_| is_unit));
        is_unit
    });
    while names.pop_if(|name| name.is_empty()).is_some() {}
    names
}

pub(super) struct Header {
    pub line: u64,
    pub separator: u8,
    pub names: Vec<String>,
    /// The line that was read after the header, or in its place.
    pub first_row: Vec<u8>,
}

/// The separator and made-up names, if `line` is a row that starts with the coordinates.
fn unnamed_columns(line: &[u8], columns: &[Column]) -> Option<(u8, Vec<String>)> {
    let is_number = |cell: &String| {
        Numbers::default().push(cell, Kind::Coordinate, &mut Values::default()).is_ok()
            && !cell.is_empty()
    };
    let is_row = |cells: &[String]| {
        cells.len() >= columns.len() && cells[..columns.len()].iter().all(is_number)
    };
    let may_lack_header =
        columns.iter().all(|column| column.kind == Kind::Coordinate) && !line.starts_with(b"#");
    // The comma goes last, since it may be a decimal mark.
    let mut splits = b";\t| ,"
        .iter()
        .filter(|_| may_lack_header)
        .map(|&separator| (separator, names(line, separator)));
    let (separator, cells) = splits.find(|(_, cells)| is_row(cells) && !cells[0].ends_with(','))?;
    let name = |index: usize| {
        columns.get(index).map_or(format!("column_{}", index + 1), |column| column.name().into())
    };
    Some((separator, (0..cells.len()).map(name).collect()))
}

/// Reads up to the first line that names all required columns. Failing that, gives the
/// line that comes nearest, for the message.
pub(super) fn find_header(
    text: &mut BufReader<Lines>,
    columns: &[Column],
) -> Result<Header, String> {
    let mut nearest: Option<(usize, Header)> = None;
    let (mut bytes, mut last_line) = (Vec::new(), None::<Vec<u8>>);
    let mut bytes_above = 0;
    for line in 1..=MAX_LINES_ABOVE_HEADER {
        bytes_above += bytes.len();
        if bytes_above > MAX_ROW_BYTES {
            break;
        }
        bytes.clear();
        text.get_mut().row_bytes = 0;
        if text.read_until(b'\n', &mut bytes).map_err(|cause| format!("line {line}: {cause}"))? == 0
        {
            break;
        }
        if let Some((separator, names)) = unnamed_columns(&bytes, columns) {
            // A line of as many words just above is the header, even if it is a wrong one.
            // A comment counts only if it names the columns.
            let above = last_line.unwrap_or_default();
            let given = self::names(&above, separator);
            let is_remark = above.starts_with(b"#") && !header::missing(&given, columns).is_empty();
            let names = if given.len() == names.len() && !is_remark { given } else { names };
            return Ok(Header { line: line - 1, separator, names, first_row: bytes });
        }
        last_line = Some(bytes.clone());
        for separator in SEPARATORS {
            let names = names(&bytes, separator);
            let missing = header::missing(&names, columns).len();
            // A title may mention the columns: "hits by event module x y z".
            let is_prose =
                separator == b' ' && bytes.starts_with(b"#") && names.len() > columns.len();
            if !names.is_empty()
                && !is_prose
                && nearest.as_ref().is_none_or(|(least, _)| missing < *least)
            {
                nearest = Some((missing, Header { line, separator, names, first_row: Vec::new() }));
            }
        }
        if matches!(nearest, Some((0, _))) {
            break;
        }
    }
    nearest.map(|(_, header)| header).ok_or_else(|| "the file has no header line".into())
}
