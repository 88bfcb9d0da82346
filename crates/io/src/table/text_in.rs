//! Reading the rows of a table of text.

use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use arrow_array::LargeStringArray;
use arrow_array::builder::LargeStringBuilder;
use csv::ByteRecord;

use super::guard::{is_like_rows, unguarded};
use super::number::Numbers;
use super::text_header::{Header, find_header};
use super::text_layout::{Lines, as_text, cells, count_in, csv_reader, names};
use super::{CHUNK_ROWS, Chunk, Column, Fault, Kind, Positions, Wanted};
use crate::{Lookup, Message, counted};

/// A line that says how many points follow it.
#[derive(Default)]
struct Count {
    line: u64,
    claimed: u64,
    rows_since: u64,
}

pub(crate) struct TextTable {
    rows: csv::Reader<io::Chain<io::Cursor<Vec<u8>>, BufReader<Lines>>>,
    header: Header,
    columns: &'static [Column],
    positions: Positions,
    /// For each cell of a row, the column that it belongs to, if that is read.
    wanted: Vec<Option<usize>>,
    numbers: Numbers,
    /// If they are kept, the cells of each column that is not read.
    others: Vec<Option<LargeStringBuilder>>,
    /// The last count, if the table may have such.
    count: Option<Count>,
    path: PathBuf,
    lookup: Lookup,
}

impl TextTable {
    pub(super) fn new(
        text: impl Read + Send + 'static,
        path: &Path,
        wanted: &Wanted,
    ) -> Result<Self, Message> {
        let (mut text, columns) = (BufReader::new(Lines::new(text)), wanted.columns);
        let mut header = find_header(&mut text, wanted)?;
        let positions = wanted
            .locate(path, &header.names)
            .map_err(|cause| Message::new(format!("line {}: ", header.line.max(1))).then(cause))?;
        header.warnings.drain(..).for_each(|warning| wanted.lookup.warn(path, warning));
        let column_at = |cell| {
            let column = positions.iter().position(|&it| it == Some(cell));
            column.filter(|&column| columns[column].kind != Kind::Attribute)
        };
        let first_lines = io::Cursor::new(std::mem::take(&mut header.first_lines).concat());
        Ok(Self {
            rows: csv_reader(first_lines.chain(text), header.separator),
            wanted: (0..header.names.len()).map(column_at).collect(),
            header,
            columns,
            positions,
            numbers: Numbers::of(path, &wanted.lookup),
            others: Vec::new(),
            count: (columns[0].kind == Kind::Coordinate).then(Count::default),
            path: path.to_owned(),
            lookup: wanted.lookup.clone(),
        })
    }

    pub fn has(&self, column: usize) -> bool {
        self.positions[column].is_some()
    }

    pub fn header_line(&self) -> u64 {
        self.header.line
    }

    /// The names of all columns, and where the wanted ones are among them.
    pub fn layout(&self) -> (Vec<&str>, &Positions) {
        (self.header.names.iter().map(|name| unguarded(name)).collect(), &self.positions)
    }

    /// Whether it has had a title or a comment so far.
    pub fn has_remarks(&self) -> bool {
        self.header.has_remarks
    }

    /// Makes it keep the cells of the columns that it does not read.
    pub fn keep_other_columns(&mut self) {
        self.others = self
            .wanted
            .iter()
            .map(|column| column.is_none().then(LargeStringBuilder::new))
            .collect();
    }

    /// Those columns with their names, in the rows since the last call, and the table's decimal mark.
    pub fn take_other_columns(&mut self) -> (Vec<(String, LargeStringArray)>, char) {
        let columns = self.header.names.iter().zip(&mut self.others);
        (
            columns
                .filter_map(|(name, cells)| {
                    Some((unguarded(name).to_owned(), cells.as_mut()?.finish()))
                })
                .collect(),
            self.numbers.decimal_mark.unwrap_or('.'),
        )
    }

    pub(super) fn next_chunk(&mut self, notes_faults: bool) -> Result<Chunk, String> {
        let mut chunk = Chunk::new(self.columns);
        let (mut record, mut doubtful_line) = (ByteRecord::new(), None);
        while chunk.places.len() < CHUNK_ROWS {
            self.rows.get_mut().get_mut().1.get_mut().row_bytes = 0;
            let next_line = self.header.line + self.rows.position().line();
            if !self
                .rows
                .read_byte_record(&mut record)
                .map_err(|cause| format!("line {next_line}: {cause}"))?
            {
                self.warn_of_count();
                break;
            }
            let line = self.header.line + self.rows.position().line() - 1;
            // Every line is ended, so only an open quote takes a row to the end of the file.
            if self.rows.get_ref().get_ref().1.get_ref().exhausted {
                return Err(format!("line {next_line}: a quote is never closed"));
            }
            if line > next_line && record.iter().any(|cell| self.holds_a_row(cell)) {
                return Err(format!(
                    "line {next_line}: a quote takes in the rows up to line {line}; remove or double it"
                ));
            }
            let first = cells(&record, self.header.separator).next().unwrap_or_default();
            if first.trim_ascii_start().starts_with(b"#") && self.take_comment(&record, line)? {
                continue;
            }
            if !self.is_filler(&record) && !self.take_count(&record, line) {
                self.read_row(&record, &mut chunk);
                chunk.places.push(line);
                if !notes_faults && !chunk.faults.is_empty() {
                    return Ok(chunk);
                }
                doubtful_line = doubtful_line.or(self.numbers.doubtful().map(|_| line));
            }
        }
        // Semicolons are what spreadsheets separate with where the comma is the decimal mark.
        match self.numbers.doubtful().zip(doubtful_line).filter(|_| self.header.separator != b';') {
            Some((number, line)) => Err(format!(
                "line {line}: the comma in {number} may be a decimal mark or group thousands; \
                 write decimal points and no groups, or separate the cells with semicolons"
            )),
            None => Ok(chunk),
        }
    }

    /// Whether `record` is a count of points. One may stand only where the last has been reached,
    /// since a row that is cut short looks the same.
    fn take_count(&mut self, record: &ByteRecord, line: u64) -> bool {
        let Some(count) = &mut self.count else { return false };
        let is_due =
            count.rows_since == count.claimed && cells(record, self.header.separator).count() == 1;
        let claimed = is_due.then(|| count_in(record.as_slice())).flatten();
        match claimed {
            Some(claimed) => *count = Count { line, claimed, rows_since: 0 },
            None => count.rows_since += 1,
        }
        claimed.is_some()
    }

    fn warn_of_count(&mut self) {
        let is_wrong = |it: &Count| it.line > 0 && it.rows_since != it.claimed;
        if let Some(Count { line, claimed, rows_since }) = self.count.take().filter(is_wrong) {
            let fact = format!(
                "line {line} counts {claimed} points, and {rows_since} follow it; is the file whole?"
            );
            self.lookup.warn(&self.path, Message::new(fact));
        }
    }

    /// Whether a quoted cell has the separators and numbers of a row, as when an inch or ditto
    /// mark is closed by the next one.
    fn holds_a_row(&self, cell: &[u8]) -> bool {
        let separators = cell.iter().filter(|&&byte| byte == self.header.separator).count();
        separators + 1 >= self.wanted.len() && !cell.starts_with(b"'") && is_like_rows(cell)
    }

    /// Whether `record`, which starts with #, is a comment. With all its cells it may be a row that
    /// starts with a label, or with a spreadsheet's error such as #N/A.
    fn take_comment(&mut self, record: &ByteRecord, line: u64) -> Result<bool, String> {
        let mut cells: Vec<&[u8]> = cells(record, self.header.separator).collect();
        cells[0] = cells[0].trim_ascii_start();
        let given = names(&cells.join(&self.header.separator), self.header.separator);
        let written = &self.header.written;
        if given == *written {
            return Ok(true);
        } else if !written.is_empty()
            && written.iter().all(|name| given.contains(name))
            && given.len() == written.len()
        {
            return Err(format!("line {line}: the header comes again, in another order"));
        }
        let is_label = self.wanted[0].is_none_or(|at| self.columns[at].kind == Kind::Label);
        let is_row = cells.len() == self.wanted.len()
            && match cells[0].get(1) {
                None => is_label && self.header.separator != b' ',
                Some(b' ') => false,
                Some(next) => is_label || *next == b'#' || next.is_ascii_uppercase(),
            };
        if is_row && is_label {
            let fact = "a line that starts with # and has all cells is read as a row; put a space after the # of a comment";
            self.lookup.warn(&self.path, Message::new(fact));
        }
        self.header.has_remarks |= !is_row;
        Ok(!is_row)
    }

    /// Whether a row is blank, or the header again, as where files were joined.
    fn is_filler(&self, record: &ByteRecord) -> bool {
        let cells = cells(record, self.header.separator).map(<[u8]>::trim_ascii);
        match cells.clone().next().and_then(<[u8]>::first) {
            Some(b'0'..=b'9' | b'-') => false,
            _ => {
                let unmarked = cells
                    .clone()
                    .map(|cell| cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell));
                cells.clone().all(<[u8]>::is_empty)
                    || unmarked.eq(self.header.written.iter().map(String::as_bytes))
            }
        }
    }

    fn read_row(&mut self, record: &ByteRecord, chunk: &mut Chunk) {
        let cells = cells(record, self.header.separator);
        let (count, expected) = (cells.clone().count(), self.wanted.len());
        let is_ragged = count < self.header.least_cells
            || count > expected
                && cells.clone().skip(expected).any(|cell| !cell.trim_ascii().is_empty());
        for (cell, kept) in cells.clone().chain(std::iter::repeat(&[][..])).zip(&mut self.others) {
            let Some(kept) = kept else { continue };
            kept.append_value(unguarded(&as_text(cell)));
        }
        let mut cells = cells;
        for (position, column) in self.wanted.iter().enumerate() {
            let cell = cells.next().unwrap_or_default();
            let Some(column) = *column else { continue };
            let (kind, values) = (self.columns[column].kind, &mut chunk.columns[column]);
            let mut read = || self.numbers.push_bytes(cell, kind, values);
            let fault = if is_ragged {
                // Only the first cell is surely in its place, and whole if another follows.
                let is_sound = position == 0 && count > 1 && read().is_ok();
                (!is_sound).then(|| {
                    format!("the row has {}, and the header has {expected}", counted(count, "cell"))
                })
            } else {
                read().err().map(|cause| format!("`{}` {cause}", self.header.names[position]))
            };
            if let Some(reason) = fault {
                chunk.faults.push(Fault { row: chunk.places.len(), column, reason });
                values.push_zero(kind);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COLUMNS: &[Column] =
        &[Column::required("hit_id", Kind::Integer), Column::required("x", Kind::MM)];

    fn read(text: &str) -> Result<Chunk, String> {
        let table =
            TextTable::new(io::Cursor::new(text.to_owned()), Path::new(""), &COLUMNS.into());
        let chunk = table.map_err(|reason| reason.to_string())?.next_chunk(false)?;
        match chunk.faults.first() {
            Some(fault) => Err(format!("line {}: {}", chunk.places[fault.row], fault.reason)),
            None => Ok(chunk),
        }
    }

    #[test]
    fn tables_as_people_save_them_read_like_the_clean_one() {
        let clean = read("hit_id,x\n1,0.5\n2,-3\n").unwrap().columns;
        assert_eq!((&clean[0].integers[..], &clean[1].floats[..]), (&[1, 2][..], &[0.5, -3.0][..]));
        for text in [
            "hit_id,x\r\n1,0.5\r\n2,-3",
            "hit_id,x\r1,0.5\r2,-3\r",
            "sep=;\nHit ID;X [mm]\n1;0,5\n;\n2;-3\n",
            "Run 7, with \"notes\n\nx\tnote\thit_id\n0.5\t\"a\nb\"\t1.0\n-3\t#\t2\n",
            "# hit_id  x\n  1   0.5\n# a remark\n  2  -3\n",
            "\"hit_id\", \"x\",\n\"1\", \"0.5\",\nhit_id,x\n2,-3,\n",
            "hit_id\tx\n1,000\t0,5\n2\t-3,000\n",
            "hit_id x (mm)\n1 0.5\n2 -3\n",
            "hit_id,x,note\n1,0.5,\"a\nb, c, d\"\n2,-3,\"'\n3,4,\"\n",
            "hit_id,x\n,[mm]\n1,0.5\n2,-3\n",
            "\"hit_id\" \"x\"\n\"a\" 1 0.5\n\"b\" 2 -3\n",
            "hit_id\tx\tnote\n1\t0.5\n2\t-3\n",
            "hit_id,x\n1,mm\n1,0.5\n#7,7\n2,-3\n",
            "hit_id x\n# - mm\n1 0.5\n# remark\n2 -3\n",
            "hit_id x\n------ -\n1 0.5\n2 -3\n",
            "tag|hit_id|x\n#1|1|0.5\n#|2|-3\n",
            "note,colour,hit_id,x\n,#ff0000,1,0.5\n  # a remark\n,#00ff00,2,-3\n",
            "# hit_id x a b\n1 0.5 7 7\n2 -3 7 7\n",
            "# of hit_id and x\nhit_id x\n1 0.5\n2 -3\n",
        ] {
            assert_eq!(read(text).unwrap().columns, clean, "{text:?}");
        }
    }

    #[test]
    fn a_fault_is_named_with_its_line() {
        for (text, message) in [
            (
                "title\r\nhit_id,x\r\n\r\n1,0.5\r\n2,oops\r\n",
                "line 5: `x` is \"oops\", which is not a number",
            ),
            ("hit_id,x\n1,0,5\n", "line 2: the row has 3 cells, and the header has 2"),
            ("hit_id,x\n1,0.5\n2", "line 3: the row has 1 cell, and the header has 2"),
            (
                "hit_id,x\n1,999\n2,\"1,250\"\n",
                "line 3: the comma in 1,250 may be a decimal mark or group thousands; write decimal points and no groups, or separate the cells with semicolons",
            ),
            ("hit_id,x\n1,\n", "line 2: `x` is empty"),
            ("hit_id,x\n#N/A,1\n", "line 2: `hit_id` is \"#N/A\", which is not a number"),
            ("hit_id,x,note\n1,0.5,\"open\n2,3,b\n", "line 2: a quote is never closed"),
            (
                "hit_id,x,note\n1,0.5,\"\n2,3,\"\n",
                "line 2: a quote takes in the rows up to line 3; remove or double it",
            ),
            (
                "note,hit_id,x\n\",1,0.5\n\",2,3\n",
                "line 2: a quote takes in the rows up to line 3; remove or double it",
            ),
            ("hit_id,x (m)\n", "line 1: the column `x` is in m, and must be in mm"),
            (
                "hit_id,x\n#,cm\n",
                "line 1: the column `x` is in cm, and must be in mm; convert it, or give `length_unit`",
            ),
            ("hit_id x\n# - um\n", "line 1: the column `x` is in um, and must be in mm"),
            ("# hit_id,x\n1,2\n# x,hit_id\n", "line 3: the header comes again, in another order"),
            (
                "hit_id,x,X\n",
                "line 1: columns 2 and 3, \"x\" and \"X\", could both be `x`; choose one with `columns`",
            ),
            ("1,0.5\nhit_id,x\n", "line 1 looks like a row, and the header comes only in line 2"),
            (
                "title\nid,x\n1,2\n",
                "line 2: the header has no column `hit_id`; it needs hit_id, x, and has \"id, x\"; name other columns with `columns`",
            ),
        ] {
            assert_eq!(read(text).unwrap_err(), message);
        }
        let endless = format!("hit_id,x\n1,{}", "9".repeat(2 << 20));
        assert!(read(&endless).unwrap_err().contains("limit of 1 MiB"));
    }
}
