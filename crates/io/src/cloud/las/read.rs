//! Reading LAS and LAZ. No count or offset is trusted until it is held against the file's size.

use std::io::Cursor;

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr, par_decompress};

use super::layout::{ExtraField, FORMATS, standard_size};
use super::{COMPRESSED, EXTRA_BYTES, HEADER_SIZES, LASZIP, LasFile, Record, at};
use crate::cloud::check_count;
use crate::cloud::scalar::first;
use crate::codec::without_panic;

/// The first point format whose LAZ chunks state their number of points.
const FIRST_LAYERED_FORMAT: u8 = 6;

/// The unsigned number of `N` bytes at `at`.
fn number<const N: usize>(file: &[u8], at: usize) -> Option<usize> {
    let bytes = file.get(at..)?.first_chunk::<N>()?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn truncated(within: &str) -> String {
    format!("the file is truncated within {within}")
}

/// Reads `count` records from `at`, and moves that past them.
fn read_records(
    file: &[u8],
    at: &mut usize,
    count: usize,
    is_extended: bool,
) -> Result<Vec<Record>, String> {
    let record = |_| {
        let rest = file.get(*at..)?;
        let (length, head) =
            if is_extended { (number::<8>(rest, 20)?, 60) } else { (number::<2>(rest, 20)?, 54) };
        let data = rest.get(head..)?.get(..length)?.to_vec();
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

impl LasFile {
    pub fn parse(mut file: Vec<u8>) -> Result<Self, String> {
        if !file.starts_with(b"LASF") {
            return Err("the file does not start as LAS does".into());
        }
        let header_size = number::<2>(&file, at::HEADER_SIZE)
            .filter(|&size| size <= file.len())
            .ok_or_else(|| truncated("its header"))?;
        let version = [file[at::VERSION], file[at::VERSION + 1]];
        let least = match version {
            [1, minor @ 0..=4] => HEADER_SIZES[usize::from(minor.saturating_sub(2))],
            [major, minor] => {
                return Err(format!("it is LAS {major}.{minor}, and 1.0 to 1.4 can be read"));
            }
        };
        if header_size < least {
            return Err(format!(
                "the header has {header_size} bytes, and that of its version has {least}"
            ));
        }
        let header = file[..header_size].to_vec();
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
        let count = check_count(if long(at::POINT_COUNT) > 0 {
            long(at::POINT_COUNT)
        } else {
            word(at::LEGACY_POINT_COUNT)
        } as u64)?;
        let mut records_end = header_size;
        let mut records = read_records(&file, &mut records_end, word(at::RECORD_COUNT), false)?;
        let gap = file.get(records_end..points_start).ok_or_else(|| format!("the points cannot start at byte {points_start}, as the header says; is the file truncated?"))?.to_vec();

        let (mut extended_start, extended) =
            match (word(at::EXTENDED_COUNT), long(at::WAVEFORM_START)) {
                (0, 0) => (file.len(), 0),
                (0, waveforms) => (waveforms, 1),
                (count, _) => (long(at::EXTENDED_START), count),
            };
        let points_end = extended_start.clamp(points_start, file.len());
        records.extend(read_records(&file, &mut extended_start, extended, true)?);

        let points = if header[at::POINT_FORMAT] & COMPRESSED == 0 || count == 0 {
            let held = (points_end - points_start) / point_size;
            // A writer that broke off leaves its points uncounted, and they must not vanish.
            let is_whole = (points_end - points_start).is_multiple_of(point_size);
            if held > count && (is_whole || count == 0) {
                return Err(format!(
                    "the header claims {count} points, but the file holds more; mend its count"
                ));
            }
            if held < count {
                return Err(format!(
                    "the file is truncated: the header claims {count} points, and it holds {held}"
                ));
            }
            file.truncate(points_start + count * point_size);
            file.drain(..points_start);
            file
        } else {
            let laszip = records
                .iter()
                .find(|record| record.is(LASZIP))
                .ok_or("the points are compressed, but no LASzip record says how")?;
            let unpack =
                || decompress(&file, points_start, &laszip.data, (format, point_size), count);
            without_panic(unpack).ok_or("the compressed points are damaged")??
        };

        let descriptors: Vec<u8> = records
            .extract_if(.., |record| record.is(EXTRA_BYTES))
            .flat_map(|record| record.data)
            .collect();
        // An octree's offsets mean nothing once the points are written anew.
        records.retain(|record| !record.is(LASZIP) && record.user() != "copc");
        let extras = ExtraField::cover(&descriptors, standard_size(format), point_size);
        let las = Self { header, records, gap, format, point_size, extras, points };
        match (0..3).all(|axis| {
            las.header_float(at::SCALE, axis).is_normal()
                && las.header_float(at::OFFSET, axis).is_finite()
        }) {
            true => Ok(las),
            false => {
                Err("the header has a scale of zero, or a scale or offset that is not finite"
                    .into())
            }
        }
    }
}

/// The chunks of the points that start at `start`, by the table that follows them.
fn chunk_table(file: &[u8], start: usize, laszip: &LazVlr) -> Result<Vec<ChunkTableEntry>, String> {
    let missing = || truncated("its compressed points: their table of chunks is missing");
    // A writer that could not seek leaves the table's place at the end of the file.
    let place = number::<8>(file, start)
        .filter(|&place| place != usize::MAX)
        .or_else(|| number::<8>(file, file.len() - 8));
    let table = place
        .filter(|&place| place >= start + 8)
        .and_then(|place| file.get(place..))
        .ok_or_else(missing)?;
    number::<4>(table, 4).filter(|&chunks| chunks <= file.len() / 8).ok_or_else(missing)?;
    let table = ChunkTable::read(&mut Cursor::new(table), laszip.uses_variable_size_chunks())
        .map_err(|_| missing())?;
    Ok(table.as_ref().to_vec())
}

/// Whether the layers that a `chunk` lists fit in it. The decoder makes room for them unseen.
fn holds_its_layers(chunk: &[u8], laszip: &LazVlr) -> bool {
    let layers = |item: &LazItem| match item.item_type() {
        LazItemType::Point14 => 9,
        LazItemType::RGBNIR14 => 2,
        LazItemType::RGB14 | LazItemType::WavePacket14 => 1,
        LazItemType::Byte14(count) => usize::from(count),
        _ => 0,
    };
    // Their sizes follow the first point and the count.
    let size = |layer| number::<4>(chunk, laszip.items_size() as usize + 4 + 4 * layer);
    let total: Option<usize> = (0..laszip.items().iter().map(layers).sum()).map(size).sum();
    total.is_some_and(|total| total <= chunk.len())
}

fn decompress(
    file: &[u8],
    start: usize,
    laszip: &[u8],
    (format, point_size): (u8, usize),
    count: usize,
) -> Result<Vec<u8>, String> {
    let laszip = LazVlr::from_buffer(laszip)
        .map_err(|cause| format!("the LASzip record cannot be read ({cause})"))?;
    let usual = LazItemRecordBuilder::default_for_point_format_id(
        format,
        (point_size - standard_size(format)) as u16,
    );
    let parts =
        |items: &[LazItem]| items.iter().map(|it| (it.item_type(), it.size())).collect::<Vec<_>>();
    if !usual.is_ok_and(|usual| parts(&usual) == parts(laszip.items())) {
        return Err(format!(
            "the LASzip record is not that of the header's points, of format {format} and {point_size} bytes"
        ));
    }
    let mut chunks = chunk_table(file, start, &laszip)?;
    let (mut at, mut held) = (start + 8, 0);
    for chunk in &mut chunks {
        let bytes = file
            .get(at..)
            .and_then(|rest| rest.get(..chunk.byte_count as usize))
            .ok_or_else(|| truncated("its compressed points"))?;
        let stated = number::<4>(bytes, point_size).filter(|_| format >= FIRST_LAYERED_FORMAT);
        let by_table = if laszip.uses_variable_size_chunks() {
            chunk.point_count
        } else {
            laszip.chunk_size().into()
        };
        chunk.point_count = stated.unwrap_or(by_table as usize).min(count - held) as u64;
        if chunk.point_count > 0 && !holds_its_layers(bytes, &laszip) {
            return Err(format!("the compressed points are damaged in the chunk at byte {at}"));
        }
        (at, held) = (at + bytes.len(), held + chunk.point_count as usize);
    }
    if held < count {
        return Err(format!("the header claims {count} points, and the file holds at most {held}"));
    }
    let (size, used) = (
        count * point_size,
        chunks.iter().rposition(|chunk| chunk.point_count > 0).map_or(0, |last| last + 1),
    );
    if !hitcube_core::host::has_room(size) {
        return Err(format!("there is no memory for the {count} points that the header claims"));
    }
    let mut points = hitcube_core::host::zeros(size);
    let damaged = |cause| {
        format!(
            "the compressed points are damaged, or fewer than the {count} that the header claims ({cause})"
        )
    };
    par_decompress(&file[start + 8..], &mut points, &laszip, &chunks[..used]).map_err(damaged)?;
    Ok(points)
}
