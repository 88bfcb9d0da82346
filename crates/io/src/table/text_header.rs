//! Finding where the rows of a table of text start, and what its columns are called.

use std::io::{BufRead, BufReader};

use super::names::is_unit;
use super::number::is_number;
use super::text_layout::{Lines, MAX_ROW_BYTES, SEPARATORS, count_in, names, split};
use super::{Column, Kind, Wanted};
use crate::Message;
use crate::lookup::COLUMNS;

const MAX_LINES_ABOVE_HEADER: usize = 1000;
/// The first lines below the header, by which the rows are judged, and a bound on their bytes.
const SAMPLE_LINES: usize = 50;
const SAMPLE_BYTES: usize = 1 << 16;
/// Fewer rows may rise by chance.
const TELLING_ROWS: usize = 10;
/// No coordinate of a map is this large, but the seconds of today's clocks are.
const VAST: f64 = 1e9;
const PANDAS_HEADER: &str = "the first row counts from 0, as a header by pandas does";

type Line = Vec<u8>;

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

fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") && !line.starts_with(b"#N/A")
}

fn is_blank(line: &[u8]) -> bool {
    line.iter().all(|byte| byte.is_ascii_whitespace() || SEPARATORS.contains(byte))
}

/// Whether `line` has several cells, and most of those that are filled are numbers.
fn is_mostly_numbers(line: &[u8], separator: u8) -> bool {
    let cells = split(line, separator);
    let filled = cells.iter().filter(|cell| !cell.is_empty());
    let numbers = filled.clone().filter(|cell| is_number(cell)).count();
    !is_comment(line) && cells.len() > 1 && 2 * numbers > filled.count()
}

/// The separator, if `line` has a value of each column at its place.
fn separator_of_row(line: &[u8], places: &[(usize, &Column)]) -> Option<u8> {
    // The comma goes last, since it may be a decimal mark.
    b";\t| ,".iter().copied().filter(|_| !is_comment(line)).find(|&separator| {
        let cells = split(line, separator);
        cells.len() > 1
            && places.iter().all(|&(at, column)| {
                cells.get(at).is_some_and(|cell| match column.kind {
                    Kind::Word(_) => true,
                    _ => is_number(cell) && !cell.ends_with(','),
                })
            })
    })
}

/// The unit of each position that has one, if `line` is a row of units below the `header`. It may be
/// a comment, and have anything for a column that counts. Dashes alone state no unit.
fn units_in(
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

struct Search<'a> {
    text: &'a mut BufReader<Lines>,
    wanted: &'a Wanted,
    lines: Vec<Line>,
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
    fn header_above(&mut self, start: usize, separator: u8) -> Result<Header, String> {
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

    /// The table that has a sound row in the last line that was read, with values at `places`.
    fn without_names(
        mut self,
        separator: u8,
        places: &[(usize, &Column)],
    ) -> Result<Header, String> {
        let last = self.lines.len() - 1;
        let width = names(&self.lines[last], separator).len();
        // A row may end in blank cells, or lack those that the user has no need of.
        let most_names = match separator != b' ' && self.wanted.are_all_placed() {
            true => usize::MAX,
            false => split(&self.lines[last], separator).len().max(width),
        };
        let fits =
            |given: &[String], width: usize| (width..=most_names.max(width)).contains(&given.len());
        // A line with a number where a column is wanted is a faulty row, and no header.
        let is_row = |line: &Line| {
            let cells = split(line, separator);
            let has_value = places.iter().any(|it| cells.get(it.0).is_some_and(|it| is_number(it)));
            is_mostly_numbers(line, separator)
                || has_value && cells.len() == width && !is_comment(line)
        };
        let filled_above =
            |lines: &[Line], end: usize| lines[..end].iter().rposition(|it| !is_blank(it));
        let mut start = self.lines.iter().position(is_row).unwrap_or(last);
        // So is one that a # hides, and below a header one that is blank in those columns.
        let top_of = |mut start: usize, is_value: fn(&str) -> bool| {
            let has_values = |&at: &usize| {
                let cells = names(&self.lines[at], separator);
                split(&self.lines[at], separator).len() >= width
                    && places.iter().all(|it| is_value(cells.get(it.0).map_or("", |it| it)))
            };
            while let Some(above) = filled_above(&self.lines, start).filter(has_values) {
                start = above;
            }
            start
        };
        let top = top_of(start, |cell| cell.is_empty() || is_number(cell));
        let is_header = |at: usize| fits(&names(&self.lines[at], separator), width);
        start = match filled_above(&self.lines, top).is_some_and(is_header) {
            true => top,
            false => top_of(start, is_number),
        };
        let is_count = |&at: &usize| count_in(&self.lines[at]).is_some();
        let is_cloud = places[0].1.kind == Kind::Coordinate;
        start =
            filled_above(&self.lines, start).filter(|it| is_cloud && is_count(it)).unwrap_or(start);

        // A row of units, with the names above it, goes back among the rows.
        let has_units = |&at: &usize| {
            filled_above(&self.lines, at).is_some_and(|above| {
                let given = names(&self.lines[above], separator);
                fits(&given, width)
                    && units_in(&self.lines[at], separator, &given, self.wanted).is_some()
            })
        };
        start = filled_above(&self.lines, start).filter(has_units).unwrap_or(start);

        let mut header = self.header_above(start, separator)?;
        let rows = header.rows();
        // The first row may end in blank cells.
        let filled =
            |row: &Vec<String>| row.iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1);
        let cells = rows.first().map_or(width, Vec::len).max(width);
        let width = rows.iter().map(filled).filter(|&it| it <= cells).fold(width, usize::max);
        let name =
            |at: usize| match places.iter().find(|it| it.0 == at && !self.wanted.is_placed(it.1)) {
                Some((_, column)) => column.role().into(),
                None => format!("column_{}", at + 1),
            };
        (header.names, header.least_cells) = ((0..width).map(name).collect(), width);

        let mut remarks = self.lines.iter().filter(|line| !is_blank(line)).count();
        let above =
            filled_above(&self.lines, start).map(|at| (at, names(&self.lines[at], separator)));
        match above {
            // A line of as many words is the header, even if it is a wrong one. A comment counts
            // only if it names the columns.
            Some((at, given))
                if fits(&given, width)
                    && (!is_comment(&self.lines[at]) || self.wanted.missing(&given) == 0) =>
            {
                (header.names, header.written) = (given.clone(), given);
                header.take_units(self.wanted);
                remarks -= 1;
            }
            above if self.wanted.are_all_placed() => {
                let has_names = |(at, given): &(usize, Vec<String>)| {
                    let is_named = |at: usize| given.get(at).is_some_and(|it| !it.is_empty());
                    separator != b' '
                        && !is_comment(&self.lines[*at])
                        && places.iter().all(|it| is_named(it.0))
                };
                let title = above.filter(has_names).map(|(at, _)| {
                    format!(
                        "line {} has fewer cells than the rows, and is taken for a title",
                        at + 1
                    )
                });
                let counting = rows.first().filter(|row| counts_from_zero(row));
                let counting =
                    counting.map(|_| format!("{PANDAS_HEADER}, and is read as a row all the same"));
                header.warnings.extend(title.or(counting).map(Message::new));
            }
            above => {
                let is_like_header = |(at, given): &(usize, Vec<String>)| {
                    given.len() == width
                        || given.len() >= places.len() && !is_comment(&self.lines[*at])
                };
                let title = above
                    .filter(is_like_header)
                    .map(|it| format!("line {} may be a header", it.0 + 1));
                header.warnings.extend(title.or_else(|| doubt(&rows, places[0].0, width)).map(
                    |doubt| {
                        let fact = format!(
                            "x, y and z are taken by their positions, but {doubt}; name them with "
                        );
                        Message::new(fact).option(COLUMNS)
                    },
                ));
            }
        }
        header.has_remarks = remarks > 0;
        Ok(header)
    }
}

fn counts_from_zero(row: &[String]) -> bool {
    row.iter().filter(|it| !it.is_empty()).zip(0..).all(|(cell, at)| cell.parse() == Ok(at))
}

/// Why the column `x` of these `rows`, which have no header, may be no coordinate.
fn doubt(rows: &[Vec<String>], x: usize, width: usize) -> Option<String> {
    let cells: Vec<&String> = rows.iter().filter_map(|row| row.get(x)).collect();
    let is_whole = |cell: &&String| cell.parse::<i64>().is_ok();
    let rises = cells.iter().map(|cell| cell.parse::<f64>().ok()).is_sorted_by(|a, b| a < b);
    let is_vast = |cell: &&String| cell.parse().is_ok_and(|it: f64| it > VAST);
    let reason = if rows.first().is_some_and(|row| counts_from_zero(row)) {
        PANDAS_HEADER
    } else if width > 3 && cells.len() > 1 && cells.iter().all(is_whole) {
        "x holds only whole numbers, as a point's number does, or a number that is split at a decimal comma"
    } else if width > 3 && cells.len() >= TELLING_ROWS && rises {
        "x rises from row to row, as a time does"
    } else if width > 3 && cells.iter().any(is_vast) {
        "x is above a billion, as a time is"
    } else {
        return None;
    };
    Some(reason.into())
}

impl Header {
    /// The first lines that may be rows, up to any with a quote that goes on in the next.
    fn row_lines(&self) -> impl Iterator<Item = (usize, &Line)> {
        let is_whole = |line: &Line| line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0;
        let lines = self.first_lines.iter().enumerate().take_while(move |it| is_whole(it.1));
        lines.filter(|(_, line)| !is_blank(line) && !is_comment(line) && count_in(line).is_none())
    }

    fn rows(&self) -> Vec<Vec<String>> {
        self.row_lines().map(|(_, line)| split(line, self.separator)).collect()
    }

    /// Joins a row of units to the names above it.
    fn take_units(&mut self, wanted: &Wanted) {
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
