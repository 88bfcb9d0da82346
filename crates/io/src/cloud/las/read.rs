//! Reading LAS and LAZ. No count or offset is trusted until it is held against the file's size.

use std::io::Cursor;
use std::ops::Range;

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr, par_decompress};

use super::layout::{ExtraField, FORMATS, standard_size};
use super::{COMPRESSED, EXTRA_BYTES, HEADER_SIZES, LASZIP, LasFile, Record, at};
use crate::cloud::check_count;
use crate::cloud::scalar::first;
use crate::cloud::stored::Stored;
use crate::codec::without_panic;

/// The first point format whose LAZ chunks state their number of points.
const FIRST_LAYERED_FORMAT: u8 = 6;

const DAMAGED: &str = "the compressed points are damaged";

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
    Compressed { start: usize, laszip: LazVlr, chunks: Vec<ChunkTableEntry> },
}

impl LasFile {
    /// The file in pieces of `most_rows`, or of whole chunks of LAZ that come nearest to that.
    pub fn pieces(
        file: Stored,
        most_rows: usize,
    ) -> Result<impl Iterator<Item = Result<Self, String>> + Send, String> {
        let (empty, body) = Self::describe(&file)?;
        let points: Box<dyn Iterator<Item = _> + Send> = match body {
            Body::Plain { start, count } => {
                Box::new(file.rows(start, count, empty.point_size, most_rows)?)
            }
            Body::Compressed { start, laszip, chunks } => {
                let groups = grouped(&chunks, start, most_rows).into_iter();
                Box::new(groups.map(move |(own, at)| decompress(&file, at, &laszip, &chunks[own])))
            }
        };
        Ok(points.map(move |points| Ok(Self { points: points?, ..empty.clone() })))
    }

    /// All of the file but its points.
    fn describe(file: &Stored) -> Result<(Self, Body), String> {
        let head = file.head()?;
        if !head.starts_with(b"LASF") {
            return Err("the file does not start as LAS does".into());
        }
        let header_size = number::<2>(&head, at::HEADER_SIZE)
            .filter(|&size| size <= head.len())
            .ok_or_else(|| truncated("its header"))?;
        let version = [head[at::VERSION], head[at::VERSION + 1]];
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
        let count = check_count(if long(at::POINT_COUNT) > 0 {
            long(at::POINT_COUNT)
        } else {
            word(at::LEGACY_POINT_COUNT)
        } as u64)?;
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
                return Err(format!(
                    "the header claims {count} points, but the file holds more; mend its count"
                ));
            }
            if held < count {
                return Err(format!(
                    "the file is truncated: the header claims {count} points, and it holds {held}"
                ));
            }
            Body::Plain { start: points_start, count }
        } else {
            let laszip = records
                .iter()
                .find(|record| record.is(LASZIP))
                .ok_or("the points are compressed, but no LASzip record says how")?;
            let unpack =
                || list_chunks(file, points_start, &laszip.data, (format, point_size), count);
            without_panic(unpack).ok_or(DAMAGED)??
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

/// The chunks of the points that start at `start`, by the table that follows them.
fn chunk_table(
    file: &Stored,
    start: usize,
    laszip: &LazVlr,
) -> Result<Vec<ChunkTableEntry>, String> {
    let missing = || truncated("its compressed points: their table of chunks is missing");
    let long = |at: usize| number::<8>(&file.get(at, 8)?, 0);
    // A writer that could not seek leaves the table's place at the end of the file.
    let place = long(start).filter(|&place| place != usize::MAX).or_else(|| long(file.len() - 8));
    let place = place.filter(|&place| place >= start + 8).ok_or_else(missing)?;
    let count = file.get(place, 8).and_then(|head| number::<4>(&head, 4));
    let count = count.filter(|&chunks| chunks <= file.len() / 8).ok_or_else(missing)?;
    let table = file.get(place, (file.len() - place).min(64 + 16 * count)).ok_or_else(missing)?;
    let table = ChunkTable::read(&mut Cursor::new(table), laszip.uses_variable_size_chunks())
        .map_err(|_| missing())?;
    Ok(table.as_ref().to_vec())
}

/// Whether the layers that a chunk's `head` lists fit in its `size`. The decoder makes room for them unseen.
fn holds_its_layers(head: &[u8], size: usize, laszip: &LazVlr) -> bool {
    let layers = |item: &LazItem| match item.item_type() {
        LazItemType::Point14 => 9,
        LazItemType::RGBNIR14 => 2,
        LazItemType::RGB14 | LazItemType::WavePacket14 => 1,
        LazItemType::Byte14(count) => usize::from(count),
        _ => 0,
    };
    // Their sizes follow the first point and the count.
    let stated = |layer| number::<4>(head, laszip.items_size() as usize + 4 + 4 * layer);
    let total: Option<usize> = (0..laszip.items().iter().map(layers).sum()).map(stated).sum();
    total.is_some_and(|total| total <= size)
}

/// The chunks that hold the first `count` points, each with its number of those.
fn list_chunks(
    file: &Stored,
    start: usize,
    laszip: &[u8],
    (format, point_size): (u8, usize),
    count: usize,
) -> Result<Body, String> {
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
        let size = chunk.byte_count as usize;
        // The first point, the count, and the sizes of the layers, of which each byte has at most one.
        let head = file.get(at, size.min(5 * point_size + 4)).filter(|_| size <= file.len() - at);
        let head = &head.ok_or_else(|| truncated("its compressed points"))?;
        let stated = number::<4>(head, point_size).filter(|_| format >= FIRST_LAYERED_FORMAT);
        let by_table = if laszip.uses_variable_size_chunks() {
            chunk.point_count
        } else {
            laszip.chunk_size().into()
        };
        chunk.point_count = stated.unwrap_or(by_table as usize).min(count - held) as u64;
        if chunk.point_count > 0 && !holds_its_layers(head, size, &laszip) {
            return Err(format!("the compressed points are damaged in the chunk at byte {at}"));
        }
        (at, held) = (at + size, held + chunk.point_count as usize);
    }
    if held < count {
        return Err(format!("the header claims {count} points, and the file holds at most {held}"));
    }
    chunks.truncate(
        chunks.iter().rposition(|chunk| chunk.point_count > 0).map_or(0, |last| last + 1),
    );
    Ok(Body::Compressed { start: start + 8, laszip, chunks })
}

/// Runs of `chunks` with at most `most_rows`, unless one chunk has more, each with its first byte.
fn grouped(
    chunks: &[ChunkTableEntry],
    mut at: usize,
    most_rows: usize,
) -> Vec<(Range<usize>, usize)> {
    let (mut groups, mut rows) = (vec![(0..0, at)], 0);
    for (index, chunk) in chunks.iter().enumerate() {
        if rows > 0 && rows + chunk.point_count as usize > most_rows {
            groups.push((index..index, at));
            rows = 0;
        }
        groups.last_mut().into_iter().for_each(|group| group.0.end += 1);
        (at, rows) = (at + chunk.byte_count as usize, rows + chunk.point_count as usize);
    }
    groups
}

fn decompress(
    file: &Stored,
    at: usize,
    laszip: &LazVlr,
    chunks: &[ChunkTableEntry],
) -> Result<Vec<u8>, String> {
    let total = |of: fn(&ChunkTableEntry) -> u64| chunks.iter().map(of).sum::<u64>() as usize;
    let (count, bytes) = (total(|chunk| chunk.point_count), total(|chunk| chunk.byte_count));
    let size = count * laszip.items_size() as usize;
    if !hitcube_core::host::has_room(size) {
        return Err(format!("there is no memory for the {count} points that the header claims"));
    }
    let packed = file.get(at, bytes).ok_or_else(|| truncated("its compressed points"))?;
    let mut points = hitcube_core::host::zeros(size);
    without_panic(|| par_decompress(&packed, &mut points, laszip, chunks))
        .ok_or(DAMAGED)?
        .map_err(|cause| format!("{DAMAGED}, or fewer than the header claims ({cause})"))?;
    Ok(points)
}
