//! Tables of text whose columns are found by their positions, and so may have no header.

use super::number::is_number;
use super::text_header::{Header, Line, Search, is_blank, is_comment, is_mostly_numbers, units_in};
use super::text_layout::{count_in, names, split};
use super::{Column, Kind};
use crate::Message;
use crate::lookup::COLUMNS;

/// Fewer rows may rise by chance.
const TELLING_ROWS: usize = 10;
/// No coordinate of a map is this large, but the seconds of today's clocks are.
const VAST: f64 = 1e9;
const PANDAS_HEADER: &str = "the first row counts from 0, as a header by pandas does";

/// The columns that are needed, with their positions.
type Places = [(usize, &'static Column)];

/// The separator, if `line` has a value of each column at its place.
pub(super) fn separator_of_row(line: &[u8], places: &Places) -> Option<u8> {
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

/// What the first sound row says of the table.
struct Shape<'a> {
    separator: u8,
    places: &'a Places,
    /// Its cells, up to the last that is filled.
    width: usize,
    most_names: usize,
}

impl Shape<'_> {
    /// Whether `given` may be the names of rows with `width` filled cells.
    fn fits(&self, given: &[String], width: usize) -> bool {
        (width..=self.most_names.max(width)).contains(&given.len())
    }

    /// Whether `line` has all cells, and those at the places pass `test`.
    fn has_cells(&self, line: &[u8], test: fn(&str) -> bool) -> bool {
        let cells = names(line, self.separator);
        split(line, self.separator).len() >= self.width
            && self.places.iter().all(|it| test(cells.get(it.0).map_or("", |it| it)))
    }
}

impl Search<'_> {
    fn filled_above(&self, end: usize) -> Option<usize> {
        self.lines[..end].iter().rposition(|it| !is_blank(it))
    }

    /// The first line that is neither a title nor the header, from 0.
    fn start_of_rows(&self, shape: &Shape) -> usize {
        let &Shape { separator, places, width, .. } = shape;
        let names_at = |at: usize| names(&self.lines[at], separator);
        // A line with a number where a column is wanted is a faulty row, and no header.
        let is_row = |line: &Line| {
            let cells = split(line, separator);
            let has_value = places.iter().any(|it| cells.get(it.0).is_some_and(|it| is_number(it)));
            is_mostly_numbers(line, separator)
                || has_value && cells.len() == width && !is_comment(line)
        };
        let first = self.lines.iter().position(is_row).unwrap_or(self.lines.len() - 1);
        // So is one that a # hides, and below a header one that is blank in those columns.
        let top_of = |test: fn(&str) -> bool| {
            let above = |&at: &usize| {
                self.filled_above(at).filter(|&at| shape.has_cells(&self.lines[at], test))
            };
            std::iter::successors(Some(first), above).last().unwrap_or(first)
        };
        let top = top_of(|cell| cell.is_empty() || is_number(cell));
        let has_header = self.filled_above(top).is_some_and(|at| shape.fits(&names_at(at), width));
        let start = if has_header { top } else { top_of(is_number) };

        // A count of points, and a row of units with the names above it, go back among the rows.
        let is_cloud = places[0].1.kind == Kind::Coordinate;
        let is_count = |&at: &usize| is_cloud && count_in(&self.lines[at]).is_some();
        let has_units = |&at: &usize| {
            self.filled_above(at).map(names_at).is_some_and(|given| {
                shape.fits(&given, width)
                    && units_in(&self.lines[at], separator, &given, self.wanted).is_some()
            })
        };
        let start = self.filled_above(start).filter(is_count).unwrap_or(start);
        self.filled_above(start).filter(has_units).unwrap_or(start)
    }

    /// Any doubt about `rows` of `width` cells, which have no header. `above` is the line before them.
    fn warning(
        &self,
        shape: &Shape,
        above: Option<usize>,
        rows: &[Vec<String>],
        width: usize,
    ) -> Option<Message> {
        let &Shape { separator, places, .. } = shape;
        let above = above
            .map(|at| (at + 1, names(&self.lines[at], separator), is_comment(&self.lines[at])));
        if self.wanted.are_all_placed() {
            let title = above.filter(|(_, given, is_comment)| {
                let is_named = |at: usize| given.get(at).is_some_and(|it| !it.is_empty());
                separator != b' ' && !is_comment && places.iter().all(|it| is_named(it.0))
            });
            let title = title.map(|(line, ..)| {
                format!("line {line} has fewer cells than the rows, and is taken for a title")
            });
            let counting = rows.first().filter(|row| counts_from_zero(row));
            let counting =
                counting.map(|_| format!("{PANDAS_HEADER}, and is read as a row all the same"));
            return title.or(counting).map(Message::new);
        }
        let title = above.filter(|(_, given, is_comment)| {
            given.len() == width || given.len() >= places.len() && !is_comment
        });
        let title = title.map(|(line, ..)| format!("line {line} may be a header"));
        let doubt = title.or_else(|| doubt(rows, places[0].0, width))?;
        let fact = format!("x, y and z are taken by their positions, but {doubt}; name them with ");
        Some(Message::new(fact).option(COLUMNS))
    }

    /// The table that has a sound row in the last line that was read, with values at `places`.
    pub(super) fn without_names(
        mut self,
        separator: u8,
        places: &Places,
    ) -> Result<Header, String> {
        let row = &self.lines[self.lines.len() - 1];
        // A row may end in blank cells, or lack those that the user has no need of.
        let most_names = match separator != b' ' && self.wanted.are_all_placed() {
            true => usize::MAX,
            false => split(row, separator).len(),
        };
        let shape = Shape { separator, places, width: names(row, separator).len(), most_names };
        let start = self.start_of_rows(&shape);
        let mut header = self.header_above(start, separator)?;
        let rows = header.rows();
        let filled =
            |row: &Vec<String>| row.iter().rposition(|it| !it.is_empty()).map_or(0, |at| at + 1);
        let cells = rows.first().map_or(0, Vec::len).max(shape.width);
        let width = rows.iter().map(filled).filter(|&it| it <= cells).fold(shape.width, usize::max);
        let name =
            |at: usize| match places.iter().find(|it| it.0 == at && !self.wanted.is_placed(it.1)) {
                Some((_, column)) => column.role().into(),
                None => format!("column_{}", at + 1),
            };
        (header.names, header.least_cells) = ((0..width).map(name).collect(), width);

        // A line of as many words is the header, even if it is a wrong one. A comment counts only if it
        // names the columns.
        let above = self.filled_above(start);
        let given = above.and_then(|at| {
            let given = names(&self.lines[at], separator);
            let counts = !is_comment(&self.lines[at]) || self.wanted.missing(&given) == 0;
            (counts && shape.fits(&given, width)).then_some(given)
        });
        let filled_lines = self.lines.iter().filter(|line| !is_blank(line)).count();
        header.has_remarks = filled_lines > usize::from(given.is_some());
        match given {
            Some(given) => {
                (header.names, header.written) = (given.clone(), given);
                header.take_units(self.wanted);
            }
            None => header.warnings.extend(self.warning(&shape, above, &rows, width)),
        }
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
