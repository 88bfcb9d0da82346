//! The chunks of compressed points in LAZ.

use std::io::Cursor;
use std::ops::Range;

use laz::laszip::{ChunkTable, ChunkTableEntry};
use laz::record::{RecordDecompressor, SequentialPointRecordDecompressor};
use laz::{LazItem, LazItemRecordBuilder, LazItemType, LazVlr, par_decompress};
use rayon::prelude::*;

use super::layout::standard_size;
use super::read::{holds_fewer, holds_more, number, truncated};
use crate::cloud::stored::Stored;
use crate::codec::without_panic;

/// The first point format whose chunks state their number of points, and have layers.
const FIRST_LAYERED_FORMAT: u8 = 6;
/// The oldest compressor, which makes one chunk without a table.
const UNCHUNKED: usize = 1;
/// The bytes of a table of chunks at most: this, and as many again for each chunk.
const TABLE_BYTES: usize = 16;

pub(super) const DAMAGED: &str = "the compressed points are damaged";

/// Where a file's compressed points are.
pub(super) struct Chunks {
    start: usize,
    laszip: LazVlr,
    is_layered: bool,
    /// The points that the header claims.
    count: usize,
    chunks: Vec<ChunkTableEntry>,
}

fn cut_short() -> String {
    truncated("its compressed points")
}

fn expect_room(count: usize, laszip: &LazVlr) -> Result<usize, String> {
    Some(count * laszip.items_size() as usize)
        .filter(|&size| hitcube_core::host::has_room(size))
        .ok_or_else(|| format!("there is no memory for the {count} points that the header claims"))
}

/// The table whose place stands at `start`, if it can be read.
fn read_table(file: &Stored, start: usize, laszip: &LazVlr) -> Option<Vec<ChunkTableEntry>> {
    let long = |at: usize| number::<8>(&file.get(at, 8)?, 0);
    // A writer that could not seek leaves the table's place at the end of the file.
    let place = long(start).filter(|&place| place != usize::MAX).or_else(|| long(file.len() - 8));
    let place = place.filter(|&place| place >= start + 8)?;
    let count = number::<4>(&file.get(place, 8)?, 4).filter(|&chunks| chunks <= file.len() / 8)?;
    let table = file.get(place, (file.len() - place).min(TABLE_BYTES * (count + 4)))?;
    let table = ChunkTable::read(&mut Cursor::new(table), laszip.uses_variable_size_chunks());
    Some(table.ok()?.as_ref().to_vec())
}

/// Fills `points` from a chunk without layers, and gives the bytes that this took.
fn decode(chunk: &[u8], points: &mut [u8], laszip: &LazVlr) -> laz::Result<usize> {
    let mut decoder = SequentialPointRecordDecompressor::new(Cursor::new(chunk));
    decoder.set_fields_from(laszip.items())?;
    decoder.decompress_many(points)?;
    Ok(decoder.get().position() as usize)
}

impl Chunks {
    fn point_size(&self) -> usize {
        self.laszip.items_size() as usize
    }

    /// What the chunk with layers at `at` says of its points and its bytes.
    fn stated(&self, file: &Stored, at: usize) -> Option<ChunkTableEntry> {
        let layers = |item: &LazItem| match item.item_type() {
            LazItemType::Point14 => 9,
            LazItemType::RGBNIR14 => 2,
            LazItemType::RGB14 | LazItemType::WavePacket14 => 1,
            LazItemType::Byte14(count) => usize::from(count),
            _ => 0,
        };
        // The count and the layers' sizes follow the first point.
        let words = 1 + self.laszip.items().iter().map(layers).sum::<usize>();
        let head = file.get(at + self.point_size(), 4 * words)?;
        let sizes: Option<usize> = (1..words).map(|word| number::<4>(&head, 4 * word)).sum();
        let byte_count = (self.point_size() + head.len() + sizes?) as u64;
        Some(ChunkTableEntry { point_count: number::<4>(&head, 0)? as u64, byte_count })
    }

    /// Finds the chunks up to `end` without a table. One without layers ends where decoding it does.
    fn walk(&mut self, file: &Stored, end: usize) -> Result<(), String> {
        let (mut at, mut left) = (self.start, self.count);
        while left > 0 {
            let chunk = if self.is_layered {
                self.stated(file, at).filter(|it| it.point_count > 0).ok_or_else(cut_short)?
            } else if self.laszip.uses_variable_size_chunks() {
                return Err(truncated("its compressed points: their table of chunks is missing"));
            } else {
                let count = left.min(self.laszip.chunk_size() as usize);
                let mut points = hitcube_core::host::zeros(expect_room(count, &self.laszip)?);
                // No coding is anywhere near twice as long as its points.
                let bytes = file
                    .get(at, end.saturating_sub(at).min(2 * points.len() + 64))
                    .ok_or_else(cut_short)?;
                let byte_count =
                    decode(&bytes, &mut points, &self.laszip).map_err(|_| cut_short())? as u64;
                ChunkTableEntry { point_count: count as u64, byte_count }
            };
            (at, left) =
                (at + chunk.byte_count as usize, left.saturating_sub(chunk.point_count as usize));
            self.chunks.push(chunk);
        }
        match end.checked_sub(at).ok_or_else(cut_short)? > TABLE_BYTES * (self.chunks.len() + 1) {
            true => Err(holds_more(self.count)),
            false => Ok(()),
        }
    }

    /// Gives each chunk its number of points, which must add up to the header's.
    fn count_points(&mut self, file: &Stored) -> Result<(), String> {
        let (mut at, mut held, mut chunks) = (self.start, 0, std::mem::take(&mut self.chunks));
        for chunk in &mut chunks {
            let size = chunk.byte_count as usize;
            let end =
                at.checked_add(size).filter(|&end| end <= file.len()).ok_or_else(cut_short)?;
            // Some writers end with an empty chunk.
            if size < self.point_size()
                || self.laszip.uses_variable_size_chunks() && chunk.point_count == 0
            {
                chunk.point_count = 0;
            } else if self.is_layered {
                // The decoder makes room for the layers unseen.
                let stated = self.stated(file, at).filter(|it| it.byte_count <= chunk.byte_count);
                let damaged = || format!("{DAMAGED} in the chunk at byte {at}");
                chunk.point_count = stated.ok_or_else(damaged)?.point_count;
            } else if !self.laszip.uses_variable_size_chunks() {
                let most = (self.laszip.chunk_size() as usize).min(self.count - held);
                chunk.point_count = most.max(1) as u64;
            }
            (at, held) = (end, held.saturating_add(chunk.point_count as usize));
            if held > self.count {
                return Err(holds_more(self.count));
            }
        }
        chunks
            .truncate(chunks.iter().rposition(|it| it.point_count > 0).map_or(0, |last| last + 1));
        self.chunks = chunks;
        if held < self.count {
            Err(holds_fewer(self.count, format!("at most {held}")))
        } else {
            Ok(())
        }
    }

    /// Those of `count` points in the bytes `within`, which the LASzip `record` describes.
    pub fn list(
        file: &Stored,
        within: Range<usize>,
        record: &[u8],
        (format, point_size): (u8, usize),
        count: usize,
        warnings: &mut Vec<String>,
    ) -> Result<Self, String> {
        let laszip = LazVlr::from_buffer(record)
            .map_err(|cause| format!("the LASzip record cannot be read ({cause})"))?;
        let extra_bytes = (point_size - standard_size(format)) as u16;
        let usual = LazItemRecordBuilder::default_for_point_format_id(format, extra_bytes);
        let parts = |items: &[LazItem]| {
            items.iter().map(|it| (it.item_type(), it.size())).collect::<Vec<_>>()
        };
        if !usual.is_ok_and(|usual| parts(&usual) == parts(laszip.items())) {
            return Err(format!(
                "the LASzip record is not that of the header's points, of format {format} and {point_size} bytes"
            ));
        }
        let is_layered = format >= FIRST_LAYERED_FORMAT;
        let mut all =
            Self { start: within.start + 8, laszip, is_layered, count, chunks: Vec::new() };
        if number::<2>(record, 0) == Some(UNCHUNKED) && !is_layered {
            let whole =
                ChunkTableEntry { point_count: count as u64, byte_count: within.len() as u64 };
            return Ok(Self { start: within.start, chunks: vec![whole], ..all });
        }
        match read_table(file, within.start, &all.laszip) {
            Some(chunks) => all.chunks = chunks,
            None => {
                all.walk(file, within.end)?;
                warnings.push("its table of chunks is missing, as when its writer broke off; all points that the header counts are there".into());
            }
        }
        all.count_points(file).map(|()| all)
    }

    /// The points, in runs of chunks with at most `most_rows`, unless one chunk has more.
    pub fn points(
        self,
        file: Stored,
        most_rows: usize,
    ) -> impl Iterator<Item = Result<Vec<u8>, String>> + Send {
        let (mut groups, mut at, mut rows) = (vec![(0..0, self.start)], self.start, 0);
        for (index, chunk) in self.chunks.iter().enumerate() {
            if rows > 0 && rows + chunk.point_count as usize > most_rows {
                groups.push((index..index, at));
                rows = 0;
            }
            groups.last_mut().into_iter().for_each(|group| group.0.end += 1);
            (at, rows) = (at + chunk.byte_count as usize, rows + chunk.point_count as usize);
        }
        groups.into_iter().map(move |(own, at)| self.decompress(&file, at, &self.chunks[own]))
    }

    fn decompress(
        &self,
        file: &Stored,
        at: usize,
        chunks: &[ChunkTableEntry],
    ) -> Result<Vec<u8>, String> {
        let total = |of: fn(&ChunkTableEntry) -> u64| chunks.iter().map(of).sum::<u64>() as usize;
        let size = expect_room(total(|chunk| chunk.point_count), &self.laszip)?;
        let packed = file.get(at, total(|chunk| chunk.byte_count)).ok_or_else(cut_short)?;
        let mut points = hitcube_core::host::zeros(size);
        let damaged = |cause| {
            format!("{DAMAGED}, or fewer than the {} that the header claims ({cause})", self.count)
        };
        let decode_all = || {
            if self.is_layered {
                return par_decompress(&packed, &mut points, &self.laszip, chunks).map_err(damaged);
            }
            let (mut packed, mut points) = (&packed[..], &mut points[..]);
            let split = |chunk: &ChunkTableEntry| {
                let own = points.split_off_mut(..chunk.point_count as usize * self.point_size())?;
                Some((packed.split_off(..chunk.byte_count as usize)?, own))
            };
            let parts: Vec<_> =
                chunks.iter().filter_map(split).filter(|it| !it.1.is_empty()).collect();
            parts.into_par_iter().try_for_each(|(chunk, points)| {
                // Only its bytes tell how many points the last chunk has.
                let is_last = points.len() < self.laszip.chunk_size() as usize * self.point_size();
                match decode(chunk, points, &self.laszip).map_err(damaged)? {
                    taken if is_last && taken < chunk.len() => Err(holds_more(self.count)),
                    _ => Ok(()),
                }
            })
        };
        without_panic(decode_all).ok_or(DAMAGED)??;
        Ok(points)
    }
}
