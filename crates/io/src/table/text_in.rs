//! Reading the rows of a table of text.

use std::io::{self, BufReader, Read};

use arrow_array::LargeStringArray;
use arrow_array::builder::LargeStringBuilder;
use csv::ByteRecord;

use super::guard::{is_like_rows, unguarded};
use super::number::Numbers;
use super::text_layout::{Header, Lines, as_text, cells, csv_reader, find_header};
use super::{CHUNK_ROWS, Chunk, Column, Fault, header};
use crate::counted;

pub(super) struct TextTable {
    rows: csv::Reader<io::Chain<io::Cursor<Vec<u8>>, BufReader<Lines>>>,
    header: Header,
    columns: &'static [Column],
    /// For each cell of a row, the column that it belongs to, if that is wanted.
    wanted: Vec<Option<usize>>,
    numbers: Numbers,
    /// If they are kept, the cells of each column that is not wanted.
    others: Vec<Option<LargeStringBuilder>>,
}

impl TextTable {
    pub fn new(
        text: impl Read + Send + 'static,
        columns: &'static [Column],
    ) -> Result<Self, String> {
        let mut text = BufReader::new(Lines::new(text));
        let header = find_header(&mut text, columns)?;
        let positions = header::locate(&header.names, columns)
            .map_err(|cause| format!("line {}: {cause}", header.line))?;
        let wanted = (0..header.names.len())
            .map(|cell| positions.iter().position(|&it| it == Some(cell)))
            .collect();
        Ok(Self {
            rows: csv_reader(
                io::Cursor::new(header.first_row.clone()).chain(text),
                header.separator,
            ),
            header,
            columns,
            wanted,
            numbers: Numbers::default(),
            others: Vec::new(),
        })
    }

    pub fn has(&self, column: usize) -> bool {
        self.wanted.contains(&Some(column))
    }

    pub fn header_line(&self) -> u64 {
        self.header.line
    }

    pub fn cell_count(&self) -> usize {
        self.wanted.len()
    }

    pub fn keep_other_columns(&mut self) {
        self.others = self
            .wanted
            .iter()
            .map(|column| column.is_none().then(LargeStringBuilder::new))
            .collect();
    }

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

    pub fn next_chunk(&mut self, notes_faults: bool) -> Result<Chunk, String> {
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
            if !self.is_filler(&record) {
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

    /// Whether a quoted cell has the separators and numbers of a row, as when an inch or ditto
    /// mark is closed by the next one.
    fn holds_a_row(&self, cell: &[u8]) -> bool {
        let separators = cell.iter().filter(|&&byte| byte == self.header.separator).count();
        separators + 1 >= self.wanted.len() && !cell.starts_with(b"'") && is_like_rows(cell)
    }

    /// Whether a row is blank, a comment, or the header again, as where files were joined.
    fn is_filler(&self, record: &ByteRecord) -> bool {
        let cells = cells(record, self.header.separator).map(<[u8]>::trim_ascii);
        match cells.clone().next().and_then(<[u8]>::first) {
            Some(b'0'..=b'9' | b'-') => false,
            // With all its cells it may be a row that starts with a label, or with #N/A.
            Some(b'#') => {
                cells.clone().count() != self.wanted.len() || record.as_slice().starts_with(b"# ")
            }
            _ => {
                let unmarked = cells
                    .clone()
                    .map(|cell| cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell));
                cells.clone().all(<[u8]>::is_empty)
                    || unmarked.eq(self.header.names.iter().map(String::as_bytes))
            }
        }
    }

    fn read_row(&mut self, record: &ByteRecord, chunk: &mut Chunk) {
        let cells = cells(record, self.header.separator);
        let (count, expected) = (cells.clone().count(), self.wanted.len());
        let is_ragged = count < expected
            || count > expected
                && cells.clone().skip(expected).any(|cell| !cell.trim_ascii().is_empty());
        for (cell, kept) in cells.clone().zip(&mut self.others) {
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
    use super::super::Kind;
    use super::*;

    const COLUMNS: &[Column] =
        &[Column::required("hit_id", Kind::Integer), Column::required("x", Kind::MM)];

    fn read(text: &str) -> Result<Chunk, String> {
        let chunk = TextTable::new(io::Cursor::new(text.to_owned()), COLUMNS)?.next_chunk(false)?;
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
            "tag|hit_id|x\n#1|1|0.5\n#2|2|-3\n",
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
            ("hit_id,x (cm)\n", "line 1: the column `x` is in cm, and must be in mm"),
            ("hit_id,x,X\n", "line 1: columns 2 and 3 are both called `x`"),
            (
                "title\nid,x\n1,2\n",
                "line 2: the header has no column `hit_id`; it needs hit_id, x, and has \"id, x\"",
            ),
        ] {
            assert_eq!(read(text).unwrap_err(), message);
        }
        let endless = format!("hit_id,x\n1,{}", "9".repeat(2 << 20));
        assert!(read(&endless).unwrap_err().contains("limit of 1 MiB"));
    }
}
