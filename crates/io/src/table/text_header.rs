//! Finding where the rows of a table of text start, and what its columns are called.

use std::io::{BufRead, BufReader};

use super::names::is_unit;
use super::number::is_number;
use super::text_layout::{Lines, MAX_ROW_BYTES, SEPARATORS, count_in, names, split};
use super::text_places::separator_of_row;
use super::{Kind, Wanted};
use crate::Message;

const MAX_LINES_ABOVE_HEADER: usize = 1000;
/// The first lines below the header, by which the rows are judged, and a bound on their bytes.
const SAMPLE_LINES: usize = 50;
const SAMPLE_BYTES: usize = 1 << 16;

pub(super) type Line = Vec<u8>;

#[derive(Default)]
pub(super) struct Header {
    /// The number of lines above the rows.
    pub line: u64,
    pub separator: u8,
    /// One for each cell of a row.
    pub names: Vec<String>,
    /// Those that its line has. It may stand again, where files were joined.
    pub written: Vec<String>,
    /// A row may lack the cells after this many.
    pub least_cells: usize,
    /// The lines that have been read, and are still to be parsed.
    pub first_lines: Vec<Line>,
    /// Whether there are titles or comments.
    pub has_remarks: bool,
    pub warnings: Vec<Message>,
}

pub(super) fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && !line.starts_with(b"#N/A")
}

pub(super) fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| byte.is_ascii_whitespace() || SEPARATORS.contains(byte))
}

/// Whether `line` has several cells, and most of those that are filled are numbers.
pub(super) fn is_mostly_numbers(line: &[u8], separator: u8) -> bool {
    let cells = split(line, separator);
    let filled = cells.iter().filter(|cell| !cell.is_empty());
    let numbers = filled.clone().filter(|cell| is_number(cell)).count();
    !is_comment(line) && cells.len() > 1 && 2 * numbers > filled.count()
}

/// The unit of each position that has one, if `line` is a row of units below the `header`. It may be
/// a comment, and have anything for a column that counts. Dashes alone state no unit.
pub(super) fn units_in(
    line: &[u8],
    separator: u8,
    header: &[String],
    wanted: &Wanted,
) -> Option<Vec<(usize, String)>> {
    let cells = split(line.strip_prefix(b"#").unwrap_or(line), separator);
    if is_comment(line) && cells.len() != header.len() {
        return None;
    }
    let positions = wanted.positions(header).ok()?;
    let own = wanted.columns.iter().zip(positions).filter_map(|(column, at)| {
        let is_measured = column.kind.is_float() || !column.unit().is_empty();
        Some((at.filter(|_| is_measured)?, cells.get(at?)?.trim_matches(['(', ')', '[', ']'])))
    });
    let (units, others): (Vec<_>, Vec<_>) = own.partition(|it| is_unit(it.1));
    let is_rule =
        line.contains(&b'-') && cells.iter().all(|it| it.bytes().all(|byte| byte == b'-'));
    (is_rule || !units.is_empty() && others.iter().all(|it| it.1 == "1" || !is_number(it.1)))
        .then(|| units.into_iter().map(|(at, unit)| (at, unit.into())).collect())
}

pub(super) struct Search<'a> {
    text: &'a mut BufReader<Lines>,
    pub wanted: &'a Wanted,
    pub lines: Vec<Line>,
}

impl Search<'_> {
    /// Reads another line, if there is one, and gives its length.
    fn read_line(&mut self) -> Result<Option<usize>, String> {
        let (mut line, number) = (Line::new(), self.lines.len() + 1);
        self.text.get_mut().row_bytes = 0;
        let length =
            self.text.read_until(b'\n', &mut line).map_err(|it| format!("line {number}: {it}"))?;
        self.lines.extend((length > 0).then_some(line));
        // The rows are yet to be parsed, and meet the end then.
        self.text.get_mut().exhausted = false;
        Ok((length > 0).then_some(length))
    }

    /// A header above the line `start`, from 0, with a sample of the lines from there.
    pub(super) fn header_above(&mut self, start: usize, separator: u8) -> Result<Header, String> {
        let mut bytes = 0;
        while self.lines.len() < start + SAMPLE_LINES && bytes < SAMPLE_BYTES {
            let Some(length) = self.read_line()? else { break };
            bytes += length;
        }
        let first_lines = self.lines.split_off(start);
        Ok(Header { line: start as u64, separator, first_lines, ..Header::default() })
    }

    /// The table whose header is the line `start`, from 1.
    fn below_names(
        mut self,
        start: usize,
        separator: u8,
        names: Vec<String>,
    ) -> Result<Header, String> {
        let above = &self.lines[..start - 1];
        let is_row = |line: &Line| {
            is_mostly_numbers(line, separator) && split(line, separator).len() >= names.len()
        };
        if let Some(row) = above.iter().position(is_row) {
            let row = row + 1;
            return Err(format!(
                "line {row} looks like a row, and the header comes only in line {start}"
            ));
        }
        let has_remarks = !above.iter().all(|line| is_blank(line));
        let (written, least_cells) = (names.clone(), names.len());
        let mut header = Header {
            names,
            written,
            least_cells,
            has_remarks,
            ..self.header_above(start, separator)?
        };
        header.take_units(self.wanted);
        header.fit_rows(self.wanted);
        Ok(header)
    }
}

impl Header {
    /// The first lines that may be rows, up to any with a quote that goes on in the next.
    fn row_lines(&self) -> impl Iterator<Item = (usize, &Line)> {
        let is_whole = |line: &Line| line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
        let lines = self.first_lines.iter().enumerate().take_while(move |it| is_whole(it.1));
        lines.filter(|(_, line)| !is_blank(line) && !is_comment(line) && count_in(line).is_none())
    }

    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        self.row_lines().map(|(_, line)| split(line, self.separator)).collect()
    }

    /// Joins a row of units to the names above it.
    pub(super) fn take_units(&mut self, wanted: &Wanted) {
        let Some(at) = self.first_lines.iter().position(|line| !is_blank(line)) else { return };
        if let Some(units) = units_in(&self.first_lines[at], self.separator, &self.names, wanted) {
            units.into_iter().for_each(|(at, unit)| self.names[at] += &format!(" ({unit})"));
            self.first_lines[at] = b"\n".into();
        }
    }

    /// Allows for two habits that give every row another number of cells than the header has names.
    fn fit_rows(&mut self, wanted: &Wanted) {
        let (rows, names) = (self.rows(), self.names.len());
        let Some(width) =
            rows.first().map(Vec::len).filter(|&it| rows.iter().all(|row| row.len() == it))
        else {
            return;
        };
        let is_labelled = |(_, line): (usize, &Line)| {
            let quotes = line.iter().filter(|&&byte| byte == b'"').count();
            line.trim_ascii_start().starts_with(b"\"") && quotes < 2 * width
        };
        let has_all = || {
            wanted.positions(&self.names).is_ok_and(|it| it.iter().flatten().all(|&at| at < width))
        };
        if width == names + 1 && !rows[0][names].is_empty() && self.row_lines().all(is_labelled) {
            self.warnings.push(Message::new(
                "each row has one cell more than the header; the first is taken for the row's name, as R writes it",
            ));
            self.names.insert(0, "row_name".into());
            self.least_cells = width;
        } else if width < names && rows.len() > 1 && self.separator != b' ' && has_all() {
            self.warnings.push(Message::new(format!(
                "the rows have {width} cells and the header has {names}; those from {:?} on are taken to be blank",
                self.names[width]
            )));
            self.least_cells = width;
        }
    }
}

/// Reads up to the first line that names all columns that are needed, or has them where they stand in
/// a table without names. Failing that, it gives the line that comes nearest, for the message.
pub(super) fn find_header(text: &mut BufReader<Lines>, wanted: &Wanted) -> Result<Header, String> {
    let (mut search, places) = (Search { text, wanted, lines: Vec::new() }, wanted.places());
    let read = wanted.columns.iter().filter(|column| column.kind != Kind::Attribute).count();
    let (mut nearest, mut bytes) = (None::<(usize, Header)>, 0);
    // The words of the line above, if it is a long comment that has all names.
    let mut wordy = None::<Vec<String>>;
    while search.lines.len() < MAX_LINES_ABOVE_HEADER && bytes <= MAX_ROW_BYTES {
        let Some(length) = search.read_line()? else { break };
        bytes += length;
        let (number, line) = (search.lines.len(), &search.lines[search.lines.len() - 1]);
        let has_row = |names: &Vec<String>| {
            is_mostly_numbers(line, b' ') && split(line, b' ').len() == names.len()
        };
        if let Some(names) = wordy.take().filter(has_row) {
            return search.below_names(number - 1, b' ', names);
        }
        if let Some(places) = &places
            && let Some(separator) = separator_of_row(line, places)
        {
            return search.without_names(separator, places);
        }
        for separator in SEPARATORS {
            let names = names(line, separator);
            if names.is_empty() {
                continue;
            }
            let missing = wanted.missing(&names);
            let is_header = missing == 0 && !wanted.are_all_placed();
            // A title may mention the columns: "hits by event module x y z". The next line tells.
            if separator == b' ' && line.starts_with(b"#") && names.len() > read {
                wordy = is_header.then_some(names);
            } else if is_header {
                return search.below_names(number, separator, names);
            } else if nearest.as_ref().is_none_or(|(least, _)| missing < *least) {
                let line = number as u64;
                nearest = Some((missing, Header { line, separator, names, ..Header::default() }));
            }
        }
    }
    match nearest {
        Some((0, _)) => Err("no line has numbers at all the positions that were given".into()),
        nearest => {
            nearest.map(|(_, header)| header).ok_or_else(|| "the file has no header line".into())
        }
    }
}
