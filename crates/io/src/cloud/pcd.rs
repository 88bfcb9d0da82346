//! PCD, as ASCII, binary or compressed. A file keeps its encoding, shape and viewpoint.

use std::collections::HashMap;

use super::lines::{Lines, is_padding};
use super::names::{AXES, NORMALS};
use super::packed::{Packed, Shape};
use super::scalar::{Scalar, first};
use super::stored::{GOES_ON, Plain, Stored};
use super::{Content, check_count};
use crate::table::as_text;

/// LZF makes at most 264 bytes of 3.
const MAX_LZF_RATIO: usize = 88;
const PLAIN_VIEWPOINT: [f64; 7] = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0];
const KEYS: [&str; 10] = [
    "VERSION",
    "FIELDS",
    "SIZE",
    "TYPE",
    "COUNT",
    "WIDTH",
    "HEIGHT",
    "VIEWPOINT",
    "POINTS",
    "DATA",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(super) enum Encoding {
    Ascii,
    #[default]
    Binary,
    Compressed,
}

const ENCODINGS: [(Encoding, &str); 3] = [
    (Encoding::Ascii, "ascii"),
    (Encoding::Binary, "binary"),
    (Encoding::Compressed, "binary_compressed"),
];

/// All of a file but its points.
#[derive(Debug, Clone, Default)]
pub(super) struct Extras {
    pub encoding: Encoding,
    /// The width and height of an organised cloud.
    pub image: Option<(u64, u64)>,
    pub viewpoint: Option<String>,
    /// Its lines of comment, but for the usual first one.
    pub comments: Vec<u8>,
    /// Whether the colour was declared a float. It is held as the integer of its bits.
    float_colour: bool,
}

/// The words of each line of the header, by its key.
struct Header(HashMap<String, Vec<String>>);

impl Header {
    fn read(lines: &mut Lines, comments: &mut Vec<u8>) -> Result<Self, String> {
        let mut header = HashMap::new();
        while !header.contains_key("DATA") {
            let line =
                lines.next_line().ok_or("the file is truncated: the header has no DATA line")?;
            let text = as_text(line);
            let mut words = text.split_ascii_whitespace().map(str::to_owned);
            let key = words.next().unwrap_or_default().to_uppercase().replace("COLUMNS", "FIELDS");
            if KEYS.contains(&&*key) {
                header.insert(key, words.collect());
            } else if !key.starts_with('#') {
                return Err(lines.fault("this is not a line of a PCD header"));
            } else if !line.starts_with(b"# .PCD") {
                comments.extend([line.trim_ascii_start(), b"\n"].concat());
            }
        }
        Ok(Self(header))
    }

    fn words(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn number(&self, key: &str) -> Result<Option<u64>, String> {
        self.words(key)
            .first()
            .map(|word| word.parse().map_err(|_| format!("{key} is not a whole number")))
            .transpose()
    }

    fn columns(&self) -> Result<Vec<Packed>, String> {
        let column = |(index, name): (usize, &String)| {
            let word = |key, usual| match self.words(key) {
                [] => Ok(usual),
                words => words
                    .get(index)
                    .map(String::as_str)
                    .ok_or_else(|| format!("{key} has nothing for the field `{name}`")),
            };
            let (size, letter) = (word("SIZE", "4")?, word("TYPE", "F")?);
            let scalar = Scalar::ALL.iter().find(|it| {
                it.size().to_string() == *size && it.pcd_letter().eq_ignore_ascii_case(letter)
            });
            let scalar = scalar.ok_or_else(|| {
                format!("the field `{name}` has TYPE {letter} and SIZE {size}, which PCD has not")
            })?;
            let count =
                word("COUNT", "1")?.parse::<std::num::NonZeroU16>().map(|count| count.get());
            let count = count
                .map_err(|_| format!("the COUNT of the field `{name}` must be from 1 to 65535"))?;
            Ok(Packed::new(name, *scalar, Shape::Fixed(count.into())))
        };
        let columns: Vec<Packed> =
            self.words("FIELDS").iter().enumerate().map(column).collect::<Result<_, String>>()?;
        if columns.is_empty() { Err("the header has no FIELDS".into()) } else { Ok(columns) }
    }
}

fn cell_bytes(column: &Packed) -> usize {
    column.items(0).len() * column.scalar.size()
}

/// The columns without any rows, the number of rows, and what else the file has.
fn describe(lines: &mut Lines) -> Result<(Vec<Packed>, usize, Extras), String> {
    let mut comments = Vec::new();
    let header = Header::read(lines, &mut comments)?;
    let columns = header.columns()?;
    let (width, height) = (header.number("WIDTH")?, header.number("HEIGHT")?.unwrap_or(1));
    let by_shape = width.map(|width| width.saturating_mul(height));
    let points =
        header.number("POINTS")?.or(by_shape).ok_or("the header has neither POINTS nor WIDTH")?;
    if let Some(by_shape) = by_shape.filter(|&by_shape| by_shape != points) {
        return Err(format!(
            "the header claims {points} POINTS, but WIDTH times HEIGHT is {by_shape}"
        ));
    }
    let rows = check_count(points)?;
    let name = header.words("DATA").join(" ").to_lowercase();
    let encoding = ENCODINGS
        .iter()
        .find(|(_, known)| *known == name)
        .ok_or_else(|| format!("DATA is {name:?}, and must be ascii, binary or binary_compressed"))?
        .0;
    let viewpoint = header.words("VIEWPOINT");
    let is_plain = viewpoint.is_empty()
        || viewpoint.iter().map(|word| word.parse().ok()).eq(PLAIN_VIEWPOINT.map(Some));
    let extras = Extras {
        encoding,
        image: width.zip((height > 1).then_some(height)),
        viewpoint: (!is_plain).then(|| viewpoint.join(" ")),
        comments,
        float_colour: false,
    };
    Ok((columns, rows, extras))
}

pub(super) fn parse(file: &[u8], warnings: &mut Vec<String>) -> Result<Content, String> {
    let mut lines = Lines::new(file);
    let (mut columns, rows, extras) = describe(&mut lines)?;
    match extras.encoding {
        Encoding::Ascii => {
            warnings.extend(lines.read_rows(&mut columns, rows)?);
            if !is_padding(lines.rest) {
                lines.next_line();
                return Err(lines.fault(format!("there are more than the header's {rows} points")));
            }
        }
        Encoding::Binary => read_binary(lines.rest, &mut columns, rows)?,
        Encoding::Compressed => read_compressed(lines.rest, &mut columns, rows)?,
    }
    content(columns, extras)
}

fn content(mut columns: Vec<Packed>, extras: Extras) -> Result<Content, String> {
    columns.retain(|column| column.name != "_");
    let float_colour =
        columns.iter().any(|column| column.is_packed_colour() && column.scalar == Scalar::F32);
    columns
        .iter_mut()
        .filter(|column| column.is_packed_colour() && float_colour)
        .for_each(|column| column.scalar = Scalar::U32);
    Ok(Content::Table(
        columns.into_iter().map(Packed::into_attribute).collect::<Result<_, _>>()?,
        super::Extras::Pcd(Extras { float_colour, ..extras }),
    ))
}

/// The pieces of a binary file.
pub(super) fn pieces(file: Stored, most_rows: usize) -> Result<Option<Plain>, String> {
    let head = file.head()?;
    let mut lines = Lines::new(&head);
    let (columns, rows, extras) = describe(&mut lines)?;
    let (start, size): (_, usize) =
        (head.len() - lines.rest.len(), columns.iter().map(cell_bytes).sum());
    drop(head);
    if extras.encoding != Encoding::Binary || rows == 0 {
        return Ok(None);
    }
    file.expect_end(start + rows * size)?;
    Ok(Some(Box::new(file.rows(start, rows, size, most_rows)?.map(move |bytes| {
        let (bytes, mut columns) = (bytes?, columns.clone());
        read_binary(&bytes, &mut columns, bytes.len() / size)?;
        content(columns, extras.clone())
    }))))
}

fn read_binary(body: &[u8], columns: &mut [Packed], rows: usize) -> Result<(), String> {
    let stride: usize = columns.iter().map(cell_bytes).sum();
    if body.len() / stride < rows {
        return Err(format!(
            "the file is truncated: the header claims {rows} points, and it holds {}",
            body.len() / stride
        ));
    }
    if !is_padding(&body[rows * stride..]) {
        return Err(GOES_ON.into());
    }
    let mut offset = 0;
    for column in columns {
        let size = cell_bytes(column);
        body.chunks_exact(stride)
            .take(rows)
            .for_each(|point| column.bytes.extend_from_slice(&point[offset..][..size]));
        offset += size;
    }
    Ok(())
}

/// The data unpacks field by field, and some writers leave the padding out of it.
fn read_compressed(body: &[u8], columns: &mut Vec<Packed>, rows: usize) -> Result<(), String> {
    if rows == 0 {
        return Ok(());
    }
    let truncated = "the file is truncated within its compressed data";
    let (sizes, rest) = body.split_at_checked(8).ok_or(truncated)?;
    let [packed, unpacked] = [0, 4].map(|at| u32::from_le_bytes(first(&sizes[at..])) as usize);
    let packed = rest.get(..packed).ok_or(truncated)?;
    let needed = |columns: &[Packed]| rows.saturating_mul(columns.iter().map(cell_bytes).sum());
    if needed(columns) != unpacked {
        columns.retain(|column| column.name != "_");
    }
    if needed(columns) != unpacked || unpacked > packed.len() * MAX_LZF_RATIO {
        return Err(format!(
            "the header claims {rows} points, which is not what the compressed data holds"
        ));
    }
    let data = lzf::decompress(packed, unpacked)
        .ok()
        .filter(|data| data.len() == unpacked)
        .ok_or("the compressed data is damaged")?;
    let mut rest = &data[..];
    for column in columns {
        column.bytes = rest.split_off(..rows * cell_bytes(column)).unwrap_or_default().to_vec();
    }
    Ok(())
}

impl Extras {
    /// Where the viewpoint is.
    pub fn position(&self) -> Result<[f64; 3], &'static str> {
        let mut words = self.viewpoint.as_deref().unwrap_or("0 0 0").split(' ');
        let mut next = || words.next()?.parse().ok().filter(|it: &f64| it.is_finite());
        let mut position = || Some([next()?, next()?, next()?]);
        position().ok_or("VIEWPOINT does not start with three numbers")
    }

    /// Gives the colour back the type that it was declared with, and normals the type of the
    /// coordinates, in which Open3D reads them.
    pub fn settle_types(&self, columns: &mut [Packed]) {
        let is_vector = |it: &Packed| {
            AXES.contains(&&*it.name) || NORMALS.iter().any(|normal| normal.1 == it.name)
        };
        let mut vectors: Vec<&mut Packed> = columns.iter_mut().filter(|it| is_vector(it)).collect();
        if vectors.len() > AXES.len() && vectors.iter().any(|it| it.scalar != Scalar::F32) {
            vectors.retain(|it| it.scalar != Scalar::F64);
            vectors.into_iter().for_each(|it| *it = it.clone().converted(Scalar::F64));
        }
        columns
            .iter_mut()
            .filter(|column| column.is_packed_colour() && self.float_colour)
            .for_each(|column| column.scalar = Scalar::F32);
    }

    pub fn header(&self, columns: &[Packed], rows: usize) -> Vec<u8> {
        let each =
            |word: fn(&Packed) -> String| columns.iter().map(word).collect::<Vec<_>>().join(" ");
        let (width, height) = self.image.unwrap_or((rows as u64, 1));
        let values = [
            "0.7".into(),
            each(|column| column.name.clone()),
            each(|column| column.scalar.size().to_string()),
            each(|column| column.scalar.pcd_letter().into()),
            each(|column| column.items(0).len().to_string()),
            width.to_string(),
            height.to_string(),
            self.viewpoint.clone().unwrap_or("0 0 0 1 0 0 0".into()),
            rows.to_string(),
            ENCODINGS
                .iter()
                .find(|(encoding, _)| *encoding == self.encoding)
                .map_or("", |(_, name)| name)
                .into(),
        ];
        let keys: String =
            KEYS.iter().zip(values).map(|(key, value)| format!("{key} {value}\n")).collect();
        [&b"# .PCD v0.7\n"[..], &self.comments, keys.as_bytes()].concat()
    }

    /// The data of `rows` points. Compressed, those must be all.
    pub fn rows(&self, columns: &[Packed], rows: usize) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        match self.encoding {
            Encoding::Binary => (0..rows).for_each(|row| {
                columns.iter().for_each(|column| bytes.extend_from_slice(column.cell(row)))
            }),
            Encoding::Ascii => (0..rows).for_each(|row| {
                columns.iter().for_each(|column| column.print(row, &mut bytes));
                bytes.pop();
                bytes.push(b'\n');
            }),
            Encoding::Compressed => {
                let plain =
                    columns.iter().map(|column| &column.bytes[..]).collect::<Vec<_>>().concat();
                // Data that does not shrink is stored as runs of literals.
                let literals = |_| {
                    plain
                        .chunks(32)
                        .flat_map(|run| {
                            [run.len() as u8 - 1].into_iter().chain(run.iter().copied())
                        })
                        .collect()
                };
                let packed: Vec<u8> = lzf::compress(&plain).unwrap_or_else(literals);
                for size in [packed.len(), plain.len()] {
                    bytes.extend(
                        u32::try_from(size)
                            .map_err(
                                |_| "compressed PCD holds at most 4 GiB; choose another format",
                            )?
                            .to_le_bytes(),
                    );
                }
                bytes.extend(packed);
            }
        }
        Ok(bytes)
    }
}
