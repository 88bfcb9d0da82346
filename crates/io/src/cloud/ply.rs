//! PLY, in ASCII and in either byte order. Faces and other elements are carried over
//! as they are, so a file keeps its encoding.

use super::lines::{Lines, is_padding};
use super::packed::{Packed, Shape};
use super::scalar::Scalar;
use super::stored::{GOES_ON, Plain, Stored};
use super::{Content, check_count};
use crate::table::as_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Encoding {
    Ascii,
    #[default]
    Little,
    Big,
}

const ENCODINGS: [(Encoding, &str); 3] = [
    (Encoding::Ascii, "ascii"),
    (Encoding::Little, "binary_little_endian"),
    (Encoding::Big, "binary_big_endian"),
];

/// All of a file but its vertices.
#[derive(Debug, Clone, Default)]
pub(super) struct Extras {
    encoding: Encoding,
    pub comments: Vec<u8>,
    /// The names of the other elements that have any rows.
    pub elements: Vec<String>,
    /// The header lines and the data of the elements before the vertices, and of those after.
    headers: [Vec<u8>; 2],
    data: [Vec<u8>; 2],
}

struct Element {
    name: String,
    rows: usize,
    header: Vec<u8>,
    columns: Vec<Packed>,
    /// For each column that is a list, the type of its length.
    lengths: Vec<Option<Scalar>>,
}

fn scalar(name: &str) -> Result<Scalar, String> {
    Scalar::ALL
        .iter()
        .copied()
        .find(|scalar| scalar.ply_names().contains(&name))
        .ok_or_else(|| format!("`{name}` is not a type of PLY"))
}

fn read_header(lines: &mut Lines, extras: &mut Extras) -> Result<Vec<Element>, String> {
    if !lines.next_line().is_some_and(|line| line.trim_ascii().eq_ignore_ascii_case(b"ply")) {
        return Err("the file does not start with `ply`".into());
    }
    let mut elements: Vec<Element> = Vec::new();
    loop {
        let line =
            lines.next_line().ok_or("the file is truncated: the header has no `end_header`")?;
        let (text, whole_line) = (as_text(line), [line.trim_ascii_start(), b"\n"].concat());
        let words: Vec<&str> = text.split_ascii_whitespace().collect();
        let (length, kind, name) = match words[..] {
            ["end_header"] => return Ok(elements),
            ["comment" | "obj_info", ..] => {
                extras.comments.extend(whole_line);
                continue;
            }
            ["format", name, _] => {
                let found = ENCODINGS.iter().find(|(_, known)| *known == name);
                extras.encoding =
                    found.ok_or_else(|| lines.fault(format!("`{name}` is not a format of PLY")))?.0;
                continue;
            }
            ["element", name, rows] => {
                let rows = rows
                    .parse()
                    .map_err(|_| lines.fault("the element's count is not a whole number"))?;
                elements.push(Element {
                    name: name.into(),
                    rows: check_count(rows)?,
                    header: whole_line,
                    columns: Vec::new(),
                    lengths: Vec::new(),
                });
                continue;
            }
            ["property", "list", length, kind, name] => (Some(length), kind, name),
            ["property", kind, name] => (None, kind, name),
            _ => return Err(lines.fault("this is not a line of a PLY header")),
        };
        let element = elements
            .last_mut()
            .ok_or_else(|| lines.fault("a property stands before any element"))?;
        let shape = length.map_or(Shape::Fixed(1), |_| Shape::List(vec![0]));
        element.columns.push(Packed::new(
            name,
            scalar(kind).map_err(|cause| lines.fault(cause))?,
            shape,
        ));
        element.lengths.push(length.map(scalar).transpose().map_err(|cause| lines.fault(cause))?);
        element.header.extend(whole_line);
    }
}

impl Element {
    fn read_binary(&mut self, rest: &mut &[u8], encoding: Encoding) -> Result<(), String> {
        let truncated = |held| {
            format!(
                "the file is truncated: the header claims {} of `{}`, and it holds {held}",
                self.rows, self.name
            )
        };
        let least: usize = self
            .columns
            .iter()
            .zip(&self.lengths)
            .map(|(column, length)| length.unwrap_or(column.scalar).size())
            .sum();
        if self.rows * least > rest.len() {
            return Err(truncated(format!("at most {}", rest.len() / least)));
        }
        let mut length_bytes = Vec::new();
        for row in 0..self.rows {
            let mut take = |scalar: Scalar, count: usize, to: &mut Vec<u8>| {
                let bytes = rest
                    .split_off(..count.saturating_mul(scalar.size()))
                    .ok_or_else(|| truncated(row.to_string()));
                bytes.map(|bytes| push_numbers(bytes, scalar, encoding, to))
            };
            for (column, length) in self.columns.iter_mut().zip(&self.lengths) {
                let mut count = 1;
                if let (Some(length), Shape::List(starts)) = (*length, &mut column.shape) {
                    length_bytes.clear();
                    take(length, 1, &mut length_bytes)?;
                    count = length.read(&length_bytes) as u32 as usize;
                    starts.push(starts[starts.len() - 1] + count);
                }
                take(column.scalar, count, &mut column.bytes)?;
            }
        }
        Ok(())
    }
}

/// Copies numbers between the file's byte order and ours.
#[inline]
fn push_numbers(bytes: &[u8], scalar: Scalar, encoding: Encoding, to: &mut Vec<u8>) {
    match encoding {
        Encoding::Big => {
            to.extend(bytes.chunks(scalar.size()).flat_map(|number| number.iter().rev()))
        }
        _ => to.extend_from_slice(bytes),
    }
}

pub(super) fn parse(file: &[u8], warnings: &mut Vec<String>) -> Result<Content, String> {
    let (mut lines, mut extras, mut vertices) = (Lines::new(file), Extras::default(), None);
    for mut element in read_header(&mut lines, &mut extras)? {
        let (start, mut widened) = (lines.rest, Vec::new());
        match extras.encoding {
            _ if element.columns.is_empty() => {}
            Encoding::Ascii => widened = lines.read_rows(&mut element.columns, element.rows)?,
            encoding => element.read_binary(&mut lines.rest, encoding)?,
        }
        if element.name.eq_ignore_ascii_case("vertex") && vertices.is_none() {
            vertices = Some(element.columns);
            warnings.extend(widened);
            continue;
        }
        let side = usize::from(vertices.is_some());
        extras.headers[side].extend(element.header);
        let data = start[..start.len() - lines.rest.len()].iter();
        // The output's lines end in line feeds.
        let mends = extras.encoding == Encoding::Ascii && lines.has_bare_returns;
        extras.data[side]
            .extend(data.map(|&byte| if mends && byte == b'\r' { b'\n' } else { byte }));
        extras.elements.extend((element.rows > 0).then_some(element.name));
    }
    if !is_padding(lines.rest) {
        return Err(GOES_ON.into());
    }
    content(vertices.ok_or("the file has no element `vertex`")?, extras)
}

/// The pieces of a binary file that has only vertices, whose rows are equally long.
pub(super) fn pieces(file: Stored, most_rows: usize) -> Result<Option<Plain>, String> {
    let head = file.head()?;
    let (mut lines, mut extras) = (Lines::new(&head), Extras::default());
    let mut elements = read_header(&mut lines, &mut extras)?;
    elements.retain(|element| element.rows > 0);
    let Some(Element { name, rows, columns, lengths, .. }) = elements.pop() else {
        return Ok(None);
    };
    let is_plain = elements.is_empty()
        && extras.encoding != Encoding::Ascii
        && name.eq_ignore_ascii_case("vertex")
        && lengths.iter().all(Option::is_none);
    let (start, size): (_, usize) =
        (head.len() - lines.rest.len(), columns.iter().map(|it| it.scalar.size()).sum());
    drop(head);
    if !is_plain || size == 0 {
        return Ok(None);
    }
    file.expect_end(start + rows * size)?;
    Ok(Some(Box::new(file.rows(start, rows, size, most_rows)?.map(move |bytes| {
        let (bytes, columns, lengths) = (bytes?, columns.clone(), lengths.clone());
        let mut piece = Element {
            name: name.clone(),
            rows: bytes.len() / size,
            header: Vec::new(),
            columns,
            lengths,
        };
        piece.read_binary(&mut &bytes[..], extras.encoding)?;
        content(piece.columns, extras.clone())
    }))))
}

fn content(columns: Vec<Packed>, extras: Extras) -> Result<Content, String> {
    let columns = columns.into_iter().map(Packed::into_attribute);
    Ok(Content::Table(columns.collect::<Result<_, _>>()?, super::Extras::Ply(extras)))
}

impl Extras {
    /// All that comes before the vertices' rows.
    pub fn start(&self, columns: &[Packed], rows: usize) -> Vec<u8> {
        let encoding = ENCODINGS
            .iter()
            .find(|(encoding, _)| *encoding == self.encoding)
            .map_or("", |(_, name)| name);
        let mut header = format!("element vertex {rows}\n");
        for Packed { name, scalar, shape, .. } in columns {
            let list = if matches!(shape, Shape::List(_)) { "list uint " } else { "" };
            header += &format!("property {list}{} {name}\n", scalar.ply_names()[0]);
        }
        let (format, [before, after]) = (format!("ply\nformat {encoding} 1.0\n"), &self.headers);
        [
            format.as_bytes(),
            &self.comments,
            before,
            header.as_bytes(),
            after,
            b"end_header\n",
            &self.data[0],
        ]
        .concat()
    }

    pub fn rows(&self, columns: &[Packed], rows: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        for row in 0..rows {
            for column in columns {
                let length =
                    matches!(column.shape, Shape::List(_)).then(|| column.items(row).len() as u32);
                if self.encoding == Encoding::Ascii {
                    length.inspect(|length| bytes.extend(format!("{length} ").as_bytes()));
                    column.print(row, &mut bytes);
                } else {
                    length.inspect(|length| {
                        push_numbers(&length.to_le_bytes(), Scalar::U32, self.encoding, &mut bytes)
                    });
                    push_numbers(column.cell(row), column.scalar, self.encoding, &mut bytes);
                }
            }
            if self.encoding == Encoding::Ascii {
                bytes.pop();
                bytes.push(b'\n');
            }
        }
        bytes
    }

    /// All that comes after them.
    pub fn end(&self) -> &[u8] {
        &self.data[1]
    }
}
