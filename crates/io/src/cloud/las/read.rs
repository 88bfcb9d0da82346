//! Reading LAS and LAZ. No count or offset is trusted until it is held against the file's size.

use super::chunks::{Chunks, DAMAGED};
use super::layout::{ExtraField, FORMATS, standard_size};
use super::{COMPRESSED, EXTRA_BYTES, HEADER_SIZES, LASZIP, LasFile, Record, at};
use crate::cloud::check_count;
use crate::cloud::scalar::first;
use crate::cloud::stored::Stored;
use crate::codec::without_panic;

/// The unsigned number of `N` bytes at `at`.
pub(super) fn number<const N: usize>(file: &[u8], at: usize) -> Option<usize> {
    let bytes = file.get(at..)?.first_chunk::<N>()?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

pub(super) fn holds_more(count: usize) -> String {
    format!("the header claims {count} points, but the file holds more; mend its count")
}

pub(super) fn holds_fewer(count: usize, held: impl std::fmt::Display) -> String {
    format!("the file is truncated: the header claims {count} points, and it holds {held}")
}

pub(super) fn truncated(within: &str) -> String {
    format!("the file is truncated within {within}")
}

/// Reads `count` records from `at`, and moves that past them.
fn read_records(
    file: &Stored,
    at: &mut usize,
    count: usize,
    is_extended: bool,
) -> Result<Vec<Record>, String> {
    let record = |_| {
        let head = if is_extended { 60 } else { 54 };
        let rest = &file.get(*at, head)?;
        let length = if is_extended { number::<8>(rest, 20)? } else { number::<2>(rest, 20)? };
        let data = file.get(*at + head, length)?.into_owned();
        *at += head + length;
        Some(Record {
            label: first(rest),
            description: first(&rest[head - 32..]),
            data,
            is_extended,
        })
    };
    (0..count)
        .map(record)
        .collect::<Option<_>>()
        .ok_or_else(|| truncated("its variable-length records"))
}

/// Where a file has its points.
enum Body {
    Plain { start: usize, count: usize },
    Compressed(Chunks),
}

impl LasFile {
    /// The file in pieces of `most_rows`, or of whole chunks of LAZ that come nearest to that.
    pub fn pieces(
        file: Stored,
        most_rows: usize,
        warnings: &mut Vec<String>,
    ) -> Result<impl Iterator<Item = Result<Self, String>> + Send + use<>, String> {
        let (empty, body) = Self::describe(&file, warnings)?;
        let points: Box<dyn Iterator<Item = _> + Send> = match body {
            Body::Plain { start, count } => {
                Box::new(file.rows(start, count, empty.point_size, most_rows)?)
            }
            Body::Compressed(chunks) => Box::new(chunks.points(file, most_rows)),
        };
        Ok(points.map(move |points| Ok(Self { points: points?, ..empty.clone() })))
    }

    /// All of the file but its points.
    fn describe(file: &Stored, warnings: &mut Vec<String>) -> Result<(Self, Body), String> {
        let head = file.head()?;
        if !head.starts_with(b"LASF") {
            return Err("the file does not start as LAS does".into());
        }
        let header_size = number::<2>(&head, at::HEADER_SIZE)
            .filter(|&size| size <= head.len())
            .ok_or_else(|| truncated("its header"))?;
        let version = [head[at::VERSION], head[at::VERSION + 1]];
        let least = match version {
            [1, minor @ 0..=5] => HEADER_SIZES[usize::from(minor.saturating_sub(2))],
            [major, minor] => {
                return Err(format!("it is LAS {major}.{minor}, and 1.0 to 1.5 can be read"));
            }
        };
        if header_size < least {
            return Err(format!(
                "the header has {header_size} bytes, and that of its version has {least}"
            ));
        }
        let header = head[..header_size].to_vec();
        // A field that the version lacks reads as 0.
        let known = &header[..least];
        let (short, word, long) = (
            |at| number::<2>(known, at).unwrap_or(0),
            |at| number::<4>(known, at).unwrap_or(0),
            |at| number::<8>(known, at).unwrap_or(0),
        );

        let (format, point_size, points_start) =
            (header[at::POINT_FORMAT] & 0x3f, short(at::POINT_SIZE), word(at::POINTS_START));
        if usize::from(format) >= FORMATS.len() || point_size < standard_size(format) {
            return Err(format!("points of format {format} and {point_size} bytes are not LAS"));
        }
        let (legacy, by_return) = (
            word(at::LEGACY_POINT_COUNT),
            (0..5).map(|it| word(at::LEGACY_COUNTS_BY_RETURN + 4 * it)),
        );
        let count =
            check_count(Some(long(at::POINT_COUNT)).filter(|&it| it > 0).unwrap_or(legacy) as u64)?;
        let by_return = (0..15)
            .map(|it| long(at::COUNTS_BY_RETURN + 8 * it))
            .fold(0, usize::saturating_add)
            .max(by_return.sum());
        // Not every point need have a return's number, so only a larger sum is telling.
        if let Some(other) =
            [legacy, by_return.max(count)].into_iter().find(|&it| it != 0 && it != count)
        {
            warnings.push(format!(
                "the header counts {count} points, and in another place {other}; the first is used"
            ));
        }
        let mut records_end = header_size;
        let mut records = read_records(file, &mut records_end, word(at::RECORD_COUNT), false)?;
        let gap = points_start.checked_sub(records_end).and_then(|size| file.get(records_end, size)).ok_or_else(|| format!("the points cannot start at byte {points_start}, as the header says; is the file truncated?"))?.into_owned();

        let (mut extended_start, extended) =
            match (word(at::EXTENDED_COUNT), long(at::WAVEFORM_START)) {
                (0, 0) => (file.len(), 0),
                (0, waveforms) => (waveforms, 1),
                (count, _) => (long(at::EXTENDED_START), count),
            };
        let points_end = extended_start.clamp(points_start, file.len());
        records.extend(read_records(file, &mut extended_start, extended, true)?);

        let body = if header[at::POINT_FORMAT] & COMPRESSED == 0 || count == 0 {
            let held = (points_end - points_start) / point_size;
            // A writer that broke off leaves its points uncounted, and they must not vanish.
            let is_whole = (points_end - points_start).is_multiple_of(point_size);
            if held > count && (is_whole || count == 0) {
                return Err(holds_more(count));
            } else if held < count {
                return Err(holds_fewer(count, held));
            } else if held > count {
                warnings.push(format!(
                    "the header counts {count} points, and there is room for {held}; the first is used"
                ));
            }
            Body::Plain { start: points_start, count }
        } else {
            let laszip = records
                .iter()
                .find(|record| record.is(LASZIP))
                .ok_or("the points are compressed, but no LASzip record says how")?;
            let list = || {
                Chunks::list(
                    file,
                    points_start..points_end,
                    &laszip.data,
                    (format, point_size),
                    count,
                    warnings,
                )
            };
            Body::Compressed(without_panic(list).ok_or(DAMAGED)??)
        };

        let descriptors: Vec<u8> = records
            .extract_if(.., |record| record.is(EXTRA_BYTES))
            .flat_map(|record| record.data)
            .collect();
        // An octree's offsets mean nothing once the points are written anew.
        records.retain(|record| !record.is(LASZIP) && record.user() != "copc");
        let extras = ExtraField::cover(&descriptors, standard_size(format), point_size);
        let las = Self { header, records, gap, format, point_size, extras, points: Vec::new() };
        match (0..3).all(|axis| {
            las.header_float(at::SCALE, axis).is_normal()
                && las.header_float(at::OFFSET, axis).is_finite()
        }) {
            true => Ok((las, body)),
            false => {
                Err("the header has a scale of zero, or a scale or offset that is not finite"
                    .into())
            }
        }
    }
}
