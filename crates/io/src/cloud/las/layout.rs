//! Where a LAS point has what.

use super::{put, text};
use crate::cloud::Attribute;
use crate::cloud::packed::Packed;
use crate::cloud::scalar::Scalar::{self, F32, F64, I8, I16, U8, U16, U32, U64};

/// A field of a point.
#[derive(Debug, Clone)]
pub struct Slot {
    pub name: String,
    pub scalar: Scalar,
    pub count: usize,
    pub offset: usize,
    /// For a part of a byte, its lowest bit and its number of bits.
    pub bits: Option<(u8, u8)>,
}

impl Slot {
    pub fn size(&self) -> usize {
        self.count * self.scalar.size()
    }
}

/// The bytes of x, y and z, which every point starts with.
const XYZ_BYTES: usize = 12;

/// A field's name, type and bits, with 0 bits for a whole number.
type Fields = &'static [(&'static str, Scalar, u8)];

const LEGACY: Fields = &[
    ("intensity", U16, 0),
    ("return_number", U8, 3),
    ("number_of_returns", U8, 3),
    ("scan_direction_flag", U8, 1),
    ("edge_of_flight_line", U8, 1),
    ("classification", U8, 5),
    ("synthetic", U8, 1),
    ("key_point", U8, 1),
    ("withheld", U8, 1),
    ("scan_angle_rank", I8, 0),
    ("user_data", U8, 0),
    ("point_source_id", U16, 0),
];
const MODERN: Fields = &[
    ("intensity", U16, 0),
    ("return_number", U8, 4),
    ("number_of_returns", U8, 4),
    ("synthetic", U8, 1),
    ("key_point", U8, 1),
    ("withheld", U8, 1),
    ("overlap", U8, 1),
    ("scanner_channel", U8, 2),
    ("scan_direction_flag", U8, 1),
    ("edge_of_flight_line", U8, 1),
    ("classification", U8, 0),
    ("user_data", U8, 0),
    ("scan_angle", I16, 0),
    ("point_source_id", U16, 0),
];
const TIME: Fields = &[("gps_time", F64, 0)];
const COLOUR: Fields = &[("red", U16, 0), ("green", U16, 0), ("blue", U16, 0)];
const INFRARED: Fields = &[("nir", U16, 0)];
const WAVE: Fields = &[
    ("wavepacket_index", U8, 0),
    ("wavepacket_offset", U64, 0),
    ("wavepacket_size", U32, 0),
    ("return_point_wave_location", F32, 0),
    ("x_t", F32, 0),
    ("y_t", F32, 0),
    ("z_t", F32, 0),
];

/// The parts of point formats 0 to 10.
pub const FORMATS: [&[Fields]; 11] = [
    &[LEGACY],
    &[LEGACY, TIME],
    &[LEGACY, COLOUR],
    &[LEGACY, TIME, COLOUR],
    &[LEGACY, TIME, WAVE],
    &[LEGACY, TIME, COLOUR, WAVE],
    &[MODERN, TIME],
    &[MODERN, TIME, COLOUR],
    &[MODERN, TIME, COLOUR, INFRARED],
    &[MODERN, TIME, WAVE],
    &[MODERN, TIME, COLOUR, INFRARED, WAVE],
];

/// The fields of a point format after x, y and z.
pub fn standard_fields(format: u8) -> Vec<Slot> {
    let mut bit = 8 * XYZ_BYTES;
    let slot = |&(name, scalar, width): &(&str, Scalar, u8)| {
        let slot = Slot {
            name: name.into(),
            scalar,
            count: 1,
            offset: bit / 8,
            bits: (width > 0).then_some(((bit % 8) as u8, width)),
        };
        bit += if width > 0 { usize::from(width) } else { 8 * scalar.size() };
        slot
    };
    FORMATS[usize::from(format)].iter().copied().flatten().map(slot).collect()
}

/// The bytes of a point format, without extra ones.
pub fn standard_size(format: u8) -> usize {
    standard_fields(format).last().map_or(XYZ_BYTES, |slot| slot.offset + slot.size())
}

pub const DESCRIPTOR_BYTES: usize = 192;
const TYPE: usize = 2;
const OPTIONS: usize = 3;
pub const MAX_NAME_BYTES: usize = 32;
const NAME: std::ops::Range<usize> = 4..4 + MAX_NAME_BYTES;
/// Where a descriptor has its marks of no data, its scales and its offsets,
/// and the bits of its options that say so.
const NO_DATA: (usize, u8) = (40, 1);
const SCALES: (usize, u8) = (112, 1 << 3);
const OFFSETS: (usize, u8) = (136, 1 << 4);

/// A field among the extra bytes, with its descriptor as the file has it.
#[derive(Debug, Clone)]
pub struct ExtraField {
    pub slot: Slot,
    pub descriptor: [u8; DESCRIPTOR_BYTES],
}

impl ExtraField {
    /// Type 0 is bytes of no type, and 11 to 30 are arrays of two or three.
    fn parse(descriptor: [u8; DESCRIPTOR_BYTES], offset: usize) -> Option<Self> {
        let (scalar, count) = match usize::from(descriptor[TYPE]) {
            0 => (U8, usize::from(descriptor[OPTIONS])),
            code @ 1..=30 => (Scalar::ALL[(code - 1) % 10], (code - 1) / 10 + 1),
            _ => return None,
        };
        Some(Self {
            slot: Slot { name: text(&descriptor[NAME]), scalar, count, offset, bits: None },
            descriptor,
        })
    }

    /// One number at `offset`, or with `untyped_bytes` that many bytes. The name is cut to fit.
    pub fn new(name: &str, scalar: Scalar, untyped_bytes: Option<u8>, offset: usize) -> Self {
        let name = &name[..name.floor_char_boundary(NAME.len())];
        let mut descriptor = [0; DESCRIPTOR_BYTES];
        descriptor[TYPE] = untyped_bytes.map_or(scalar as u8 + 1, |_| 0);
        descriptor[OPTIONS] = untyped_bytes.unwrap_or(0);
        put(&mut descriptor, NAME.start, name.as_bytes());
        Self {
            slot: Slot {
                name: name.into(),
                scalar,
                count: untyped_bytes.unwrap_or(1).into(),
                offset,
                bits: None,
            },
            descriptor,
        }
    }

    /// The same field, whose integers count steps of `scale`, or are `no_data`.
    pub fn scaled(mut self, scale: f64, no_data: i64) -> Self {
        self.descriptor[OPTIONS] = NO_DATA.1 | SCALES.1 | OFFSETS.1;
        put(&mut self.descriptor, NO_DATA.0, &no_data.to_le_bytes());
        put(&mut self.descriptor, SCALES.0, &scale.to_le_bytes());
        self
    }

    /// The fields of the bytes from `start` to `end`: those that `descriptors` account
    /// for, and then the rest without a type.
    pub fn cover(descriptors: &[u8], mut start: usize, end: usize) -> Vec<Self> {
        let mut fields = Vec::new();
        for &descriptor in descriptors.as_chunks().0 {
            let Some(field) =
                Self::parse(descriptor, start).filter(|field| start + field.slot.size() <= end)
            else {
                break;
            };
            start += field.slot.size();
            fields.push(field);
        }
        for (number, offset) in (start..end).step_by(u8::MAX.into()).enumerate() {
            let bytes = u8::try_from(end - offset).unwrap_or(u8::MAX);
            fields.push(Self::new(&format!("undescribed_{number}"), U8, Some(bytes), offset));
        }
        fields
    }

    /// The 8 bytes that the descriptor has at one of its places for the number `part`, if it has any.
    fn option(&self, (at, bit): (usize, u8), part: usize) -> Option<&[u8]> {
        let is_set = self.descriptor[TYPE] != 0 && self.descriptor[OPTIONS] & bit != 0;
        is_set.then(|| &self.descriptor[at + 8 * part..][..8])
    }

    /// What its `stored` numbers stand for. One that marks no data is missing, or NaN if it is scaled.
    pub fn meaning_of(&self, stored: Packed) -> Result<Attribute, String> {
        let Slot { scalar, count, .. } = self.slot;
        let cells = || stored.bytes.chunks_exact(scalar.size()).zip((0..count).cycle());
        let has_data = |(cell, part): (&[u8], usize)| {
            self.option(NO_DATA, part).is_none_or(|mark| match scalar {
                F32 => F32.read(cell) as f32 != F64.read(mark) as f32,
                _ => *cell != mark[..cell.len()],
            })
        };
        if self.option(SCALES, 0).or(self.option(OFFSETS, 0)).is_none() {
            let nulls = self.option(NO_DATA, 0).map(|_| cells().map(has_data).collect());
            return stored.with_nulls(nulls);
        }
        let value = |(cell, part): (&[u8], usize)| {
            let [scale, offset] =
                [SCALES, OFFSETS].map(|place| self.option(place, part).map(|it| F64.read(it)));
            let value = scalar.read(cell) * scale.unwrap_or(1.0) + offset.unwrap_or(0.0);
            if has_data((cell, part)) { value } else { f64::NAN }
        };
        let bytes = cells().flat_map(|cell| value(cell).to_le_bytes()).collect();
        Packed { scalar: F64, bytes, ..stored }.into_attribute()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cloud::packed::Shape;

    #[test]
    fn point_formats_have_the_sizes_of_the_specification() {
        assert_eq!(
            (0..=10).map(standard_size).collect::<Vec<_>>(),
            [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67]
        );
    }

    #[test]
    fn a_mark_of_no_data_is_never_a_value() {
        let mut field = ExtraField::new("height", I16, None, 20).scaled(0.25, -9999);
        let numbers = |field: &ExtraField| {
            let bytes = [-9999i16, 6].iter().flat_map(|it| it.to_le_bytes()).collect();
            let stored = Packed { bytes, ..Packed::new("height", I16, Shape::Fixed(1)) };
            format!("{:?}", field.meaning_of(stored).unwrap().numbers().unwrap())
        };
        assert_eq!(numbers(&field), "[NaN, 1.5]");
        field.descriptor[OPTIONS] = NO_DATA.1;
        assert_eq!(numbers(&field), "[NaN, 6.0]");
    }

    #[test]
    fn bytes_without_a_descriptor_get_one() {
        let described = ExtraField::new("height", F32, None, 20).descriptor;
        let sizes: Vec<usize> =
            ExtraField::cover(&described, 20, 324).iter().map(|field| field.slot.size()).collect();
        assert_eq!(sizes, [4, 255, 45]);
    }
}
