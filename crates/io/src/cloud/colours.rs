//! Colours, for which each format has its own range: 16 bits in LAS, 8 in PLY, and three times 8 in
//! one word in PCD.

use arrow_array::{UInt8Array, UInt16Array, UInt32Array};
use arrow_schema::DataType;

use super::packed::Packed;
use super::{Attribute, CloudFile, CloudFormat, chunks};
use crate::Message;

pub(super) const CHANNELS: [&str; 3] = ["red", "green", "blue"];
const NAMES: [[&str; 3]; 3] =
    [CHANNELS, ["r", "g", "b"], ["diffuse_red", "diffuse_green", "diffuse_blue"]];
/// The first points, by which a packed colour is known.
const TELLING_POINTS: usize = 1000;
const BYTE: f64 = 255.0;
const WORD: f64 = 65_535.0;

/// How colours are stored.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Form {
    /// As three attributes that run from 0 to this.
    Channels(f64),
    Packed,
}

impl Form {
    fn describe(self) -> String {
        match self {
            Self::Channels(full) => format!("red, green and blue from 0 to {full}"),
            Self::Packed => "one packed `rgb`".into(),
        }
    }
}

/// The greatest value of a channel so far, among integers and among floats.
#[derive(Debug, Clone, Copy, Default)]
pub struct Brightest([f64; 2]);

impl Brightest {
    /// Takes in those of a piece on its way to `format`.
    pub fn add(&mut self, piece: &CloudFile, format: CloudFormat, scales_colours: bool) {
        // A table has no range of its own.
        let has_range = !matches!(format, CloudFormat::Table(_));
        if has_range && Colours::are_judged(piece, format, scales_colours) {
            channels_of(piece).and_then(|positions| self.with(piece, positions));
        }
    }

    /// Takes in the channels at `positions`, and gives the greatest value of their kind.
    fn with(&mut self, source: &CloudFile, positions: [usize; 3]) -> Option<f64> {
        let is_float = source.rows(0..0)[positions[0]].values.data_type().is_floating();
        let most = &mut self.0[usize::from(is_float)];
        for (rows, at) in
            chunks(source.len()).flat_map(|rows| positions.map(|it| (rows.clone(), it)))
        {
            let values = source.numbers_at(at, rows).ok()?.into_iter();
            *most =
                values.map(|it| if it < 0.0 { f64::INFINITY } else { it }).fold(*most, f64::max);
        }
        Some(*most)
    }
}

fn channels_of(source: &CloudFile) -> Option<[usize; 3]> {
    NAMES.iter().find_map(|names| {
        let [red, green, blue] = names.map(|name| source.position_of(name).ok());
        Some([red?, green?, blue?])
    })
}

/// Each word of a packed colour, unless it is missing or is none. Other formats widen its type.
fn words_in(column: &Attribute) -> Option<Vec<Option<u32>>> {
    let packed = Packed::of(column).filter(|it| it.is_single() && it.has_name_of_colour())?;
    let word = |it: f64| Some(it as u32).filter(|&word| f64::from(word) == it);
    match packed.scalar.size() {
        4 => Some(
            packed.bytes.as_chunks().0.iter().map(|it| Some(u32::from_le_bytes(*it))).collect(),
        ),
        8 => Some(packed.numbers().map(word).collect()),
        _ => None,
    }
}

/// A cloud's colours, where they are not as readers of the output's format expect.
#[derive(Debug, Clone, Copy)]
pub(super) struct Colours {
    /// The attributes of the channels, or three times the packed one.
    positions: [usize; 3],
    from: Form,
    to: Form,
    /// Whether all are black, which is the same in every form.
    is_black: bool,
}

impl Colours {
    /// Colours that stay in their format are as their readers know them.
    pub fn are_judged(source: &CloudFile, format: CloudFormat, scales_colours: bool) -> bool {
        scales_colours || !source.is_in(format)
    }

    /// Those of `source` on their way to `format`. Their range is the least usual one that holds them.
    pub fn of(source: &CloudFile, format: CloudFormat, mut brightest: Brightest) -> Option<Self> {
        let to = match format {
            CloudFormat::Las { .. } => Form::Channels(WORD),
            CloudFormat::Pcd => Form::Packed,
            CloudFormat::Ply | CloudFormat::Table(_) => Form::Channels(BYTE),
        };
        let columns = source.rows(0..source.len().min(TELLING_POINTS));
        let is_packed = |column: &Attribute| {
            let values =
                || words_in(column).into_iter().flatten().zip(column.numbers().unwrap_or_default());
            words_in(column).is_some()
                && values().all(|(word, value)| word.is_some() || value.is_nan())
        };
        let packed = columns.iter().position(is_packed);
        let Some(positions) = channels_of(source) else {
            let colours = Self { positions: [packed?; 3], from: Form::Packed, to, is_black: false };
            let is_word = Packed::of(&columns[packed?])?.is_packed_colour();
            return (to != Form::Packed || !is_word).then_some(colours);
        };
        // A table has no range of its own.
        if matches!(format, CloudFormat::Table(_)) || to == Form::Packed && packed.is_some() {
            return None;
        }
        let most = brightest.with(source, positions)?;
        let kind = columns[positions[0]].values.data_type();
        let full = match kind {
            DataType::UInt16 if most == 0.0 => WORD,
            _ if kind.is_floating() && most <= 1.0 => 1.0,
            _ => [BYTE, WORD].into_iter().find(|&full| most <= full)?,
        };
        let is_expected = Form::Channels(full) == to
            && columns[positions[0]].is_called(CHANNELS[0])
            && (format != CloudFormat::Ply || *kind == DataType::UInt8);
        (!is_expected).then_some(Self {
            positions,
            from: Form::Channels(full),
            to,
            is_black: most == 0.0,
        })
    }

    /// What the user is told if they stay as they are.
    pub fn warning(self) -> Option<Message> {
        let (from, to) = (self.from.describe(), self.to.describe());
        let fact = match self.from == self.to {
            true => format!(
                "the colours keep their names and types, which readers of the output may not take for {to}; "
            ),
            false => format!("the colours stay {from}, and readers of the output expect {to}; "),
        };
        (!self.is_black).then(|| Message::new(fact).option("scale_colours").text(" converts them"))
    }

    /// Converts them among `columns`, which are all attributes of some points. It says whether all were in range.
    pub fn convert(self, columns: &mut Vec<Attribute>) -> bool {
        let mut new = Vec::new();
        let (channels, full): ([Vec<f64>; 3], _) = match self.from {
            Form::Channels(full) => (
                self.positions.map(|at| {
                    columns[at]
                        .numbers()
                        .unwrap_or_else(|| vec![f64::NAN; columns[at].values.len()])
                }),
                full,
            ),
            Form::Packed => {
                let column = &columns[self.positions[0]];
                let words = words_in(column).unwrap_or_else(|| vec![None; column.values.len()]);
                let byte =
                    |at: usize| words.iter().map(move |it| it.map(|it| it.to_le_bytes()[at]));
                let has_alpha = columns[self.positions[0]].is_called("rgba");
                new.extend(has_alpha.then(|| {
                    Attribute::new(
                        "alpha",
                        UInt8Array::from_iter_values(byte(3).map(Option::unwrap_or_default)),
                    )
                }));
                (
                    [2, 1, 0].map(|at| byte(at).map(|it| it.map_or(f64::NAN, f64::from)).collect()),
                    BYTE,
                )
            }
        };
        let target = if let Form::Channels(target) = self.to { target } else { BYTE };
        let is_in_range = channels.iter().flatten().all(|value| (0.0..=full).contains(value));
        let scaled = channels.map(|all| {
            all.iter()
                .map(|it| (it.clamp(0.0, full) * target / full).round() as u16)
                .collect::<Vec<_>>()
        });
        let channel = |(name, values): (&str, Vec<u16>)| match target == BYTE {
            true => Attribute::new(
                name,
                UInt8Array::from_iter_values(values.iter().map(|&it| it as u8)),
            ),
            false => Attribute::new(name, UInt16Array::from(values)),
        };
        if self.to == Form::Packed {
            let word = |row: usize| {
                scaled.iter().fold(0, |word, channel| word << 8 | u32::from(channel[row]))
            };
            new.push(Attribute::new(
                "rgb",
                UInt32Array::from_iter_values((0..scaled[0].len()).map(word)),
            ));
        } else {
            new.splice(..0, CHANNELS.into_iter().zip(scaled).map(channel));
        }
        let (first, mut positions) = (self.positions.into_iter().min().unwrap_or(0), 0..);
        columns.retain(|_| positions.next().is_some_and(|at| !self.positions.contains(&at)));
        columns.splice(first..first, new);
        is_in_range
    }
}
