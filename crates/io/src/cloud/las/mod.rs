//! LAS 1.0 to 1.5 in point formats 0 to 10, and LAZ.
//!
//! The header, the records beside the points and the points themselves are kept as bytes,
//! and only what new fields change is patched. The `las` crate rebuilds all three from its
//! own model, which would not give unknown parts back as they were.

mod chunks;
mod convert;
mod layout;
mod read;
mod write;

use std::ops::Range;

use arrow_array::Float64Array;

use super::Attribute;
use super::packed::{Packed, Shape};
use super::scalar::{Scalar, first};
pub(super) use layout::MAX_NAME_BYTES;
use layout::{ExtraField, Slot};
pub(super) use write::LasSink;

/// Where the header has what.
mod at {
    pub const GLOBAL_ENCODING: usize = 6;
    pub const VERSION: usize = 24;
    pub const HEADER_SIZE: usize = 94;
    pub const POINTS_START: usize = 96;
    pub const RECORD_COUNT: usize = 100;
    pub const POINT_FORMAT: usize = 104;
    pub const POINT_SIZE: usize = 105;
    pub const LEGACY_POINT_COUNT: usize = 107;
    pub const LEGACY_COUNTS_BY_RETURN: usize = 111;
    pub const SCALE: usize = 131;
    pub const OFFSET: usize = 155;
    pub const BOUNDS: usize = 179;
    pub const WAVEFORM_START: usize = 227;
    pub const EXTENDED_START: usize = 235;
    pub const EXTENDED_COUNT: usize = 243;
    pub const POINT_COUNT: usize = 247;
    pub const COUNTS_BY_RETURN: usize = 255;
    pub const TIME_OFFSET: usize = 391;
}

/// The header's size up to version 1.2, and in 1.3, 1.4 and 1.5.
const HEADER_SIZES: [usize; 4] = [227, 235, 375, 393];
/// The bit of the point format that marks LAZ.
const COMPRESSED: u8 = 0x80;

/// The bit of the global encoding that marks adjusted standard GPS time.
const STANDARD_TIME: u8 = 1;
/// That of LAS 1.5 which says that the header has an offset for it.
const OFFSET_TIME: u8 = 1 << 6;

/// The field of the formats from 6 that counts steps of so many thousandths of a degree.
const SCAN_ANGLE: (&str, f64) = ("scan_angle", 6.0);

type Key = (&'static str, u16);
const WKT: Key = ("LASF_Projection", 2112);
const GEO_KEYS: Key = ("LASF_Projection", 34735);
const EXTRA_BYTES: Key = ("LASF_Spec", 4);
const WAVEFORMS: Key = ("LASF_Spec", 65535);
const LASZIP: Key = ("laszip encoded", 22204);

/// A variable-length record, before the points or after them.
#[derive(Debug, Clone)]
struct Record {
    /// The reserved word, the user id and the record id.
    label: [u8; 20],
    description: [u8; 32],
    data: Vec<u8>,
    is_extended: bool,
}

/// The text of a field that is padded with zeros.
fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
        .trim()
        .to_owned()
}

fn put(bytes: &mut [u8], at: usize, value: &[u8]) {
    bytes[at..][..value.len()].copy_from_slice(value);
}

impl Record {
    fn new((user, id): Key, data: Vec<u8>) -> Self {
        let mut label = [0; 20];
        put(&mut label, 2, user.as_bytes());
        put(&mut label, 18, &id.to_le_bytes());
        Self { label, description: [0; 32], data, is_extended: false }
    }

    fn user(&self) -> String {
        text(&self.label[2..18])
    }

    fn id(&self) -> u16 {
        u16::from_le_bytes(first(&self.label[18..]))
    }

    fn is(&self, (user, id): Key) -> bool {
        self.id() == id && self.user() == user
    }
}

#[derive(Clone)]
pub(super) struct LasFile {
    header: Vec<u8>,
    /// All but those that describe the compression, the octree and the extra bytes.
    records: Vec<Record>,
    /// What stands between the records and the points.
    gap: Vec<u8>,
    format: u8,
    point_size: usize,
    /// They cover all of a point's bytes after those of its format.
    extras: Vec<ExtraField>,
    points: Vec<u8>,
}

impl LasFile {
    pub fn len(&self) -> usize {
        self.points.len() / self.point_size
    }

    fn record(&self, key: Key) -> Option<&Record> {
        self.records.iter().find(|record| record.is(key))
    }

    pub fn crs_wkt(&self) -> Option<String> {
        self.record(WKT).map(|record| text(&record.data)).filter(|wkt| !wkt.is_empty())
    }

    pub fn has_standard_time(&self) -> bool {
        self.header[at::GLOBAL_ENCODING] & STANDARD_TIME != 0
    }

    /// The millions of seconds that have been taken off its times, if it says.
    pub fn time_offset(&self) -> Option<u16> {
        let has_one = self.header[at::VERSION + 1] >= 5
            && self.header[at::GLOBAL_ENCODING] & OFFSET_TIME != 0;
        has_one.then(|| u16::from_le_bytes(first(&self.header[at::TIME_OFFSET..])))
    }

    pub fn scale(&self, axis: usize) -> f64 {
        self.header_float(at::SCALE, axis)
    }

    pub fn has_crs(&self) -> bool {
        self.crs_wkt().is_some() || self.record(GEO_KEYS).is_some()
    }

    /// Its directory of GeoTIFF keys, which may be empty.
    pub fn geo_keys(&self) -> &[u8] {
        self.record(GEO_KEYS).map_or(&[], |record| &record.data)
    }

    /// The names of the records that are not about the coordinate system, if there are any.
    pub fn other_records(&self) -> Option<String> {
        let others = self.records.iter().filter(|record| record.user() != WKT.0);
        let names: Vec<String> =
            others.map(|record| format!("{:?} {}", record.user(), record.id())).collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn header_float(&self, at: usize, axis: usize) -> f64 {
        Scalar::F64.read(&self.header[at + 8 * axis..])
    }

    /// The attributes of some points whose positions are `wanted`. x, y and z are the first.
    pub fn attributes(&self, rows: Range<usize>, wanted: impl Fn(usize) -> bool) -> Vec<Attribute> {
        let points = self.points[rows.start * self.point_size..rows.end * self.point_size]
            .chunks_exact(self.point_size);
        let coordinate = |(axis, name): (usize, &str)| {
            let (scale, offset) =
                (self.header_float(at::SCALE, axis), self.header_float(at::OFFSET, axis));
            // A division gives the float nearest to a decimal coordinate, and a product may not.
            let per_unit = scale.recip().round();
            let is_decimal =
                (per_unit * scale - 1.0).abs() < 1e-15 && (offset * per_unit).fract() == 0.0;
            let steps = points
                .clone()
                .map(|point| f64::from(i32::from_le_bytes(first(&point[4 * axis..]))));
            let values = steps.map(|steps| {
                if is_decimal {
                    (steps + offset * per_unit) / per_unit
                } else {
                    steps * scale + offset
                }
            });
            Attribute::new(name, Float64Array::from_iter_values(values))
        };
        let mut attributes: Vec<Attribute> = ["x", "y", "z"]
            .into_iter()
            .enumerate()
            .filter(|&(position, _)| wanted(position))
            .map(coordinate)
            .collect();

        let standard = layout::standard_fields(self.format).into_iter().map(|slot| (slot, None));
        let extras = self.extras.iter().map(|extra| (extra.slot.clone(), Some(extra)));
        let slots = (3..).zip(standard.chain(extras).filter(|it| it.0.count > 0));
        for (_, (Slot { name, scalar, count, offset, bits }, extra)) in
            slots.filter(|it| wanted(it.0))
        {
            let mut packed = Packed::new(name, scalar, Shape::Fixed(count));
            match bits {
                Some((shift, width)) => packed.bytes.extend(
                    points.clone().map(|point| point[offset] >> shift & ((1 << width) - 1)),
                ),
                None => points.clone().for_each(|point| {
                    packed.bytes.extend_from_slice(&point[offset..][..count * scalar.size()])
                }),
            }
            attributes.extend(match extra {
                Some(extra) => extra.meaning_of(packed),
                None if packed.name == SCAN_ANGLE.0 => {
                    let degrees = packed.numbers().map(|steps| steps * SCAN_ANGLE.1 / 1e3);
                    Ok(Attribute::new(SCAN_ANGLE.0, Float64Array::from_iter_values(degrees)))
                }
                None => packed.into_attribute(),
            });
        }
        attributes
    }
}
