//! The input in host memory.

use std::ops::Range;
use std::sync::Arc;

use hitcube_core::{Column, Error, Result};

use super::records::InputHit;

/// A hit's time, tube and row, by which hits are ordered.
pub(crate) type Entry = (i64, u32, u64);

/// A stretch of the stream, ordered by time, then tube, then row.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Hits {
    pub(crate) times: Arc<Vec<i64>>,
    pub(crate) rows: Arc<Vec<u64>>,
    /// The hits as the device takes them.
    pub(crate) words: Column<InputHit>,
    /// The hits whose tracks are wanted. The others are only there for those.
    pub(crate) owned: Range<usize>,
}

pub(crate) fn check_columns(
    tubes: &[u32],
    times: &[i64],
    first_row: usize,
    name_hit: impl Fn(usize) -> String,
) -> Result<()> {
    if tubes.len() != times.len() {
        let reason =
            format!("their lengths must be equal, and are {} and {}", tubes.len(), times.len());
        return Err(Error::input("the columns tube and time", reason));
    }
    match times.iter().position(|time| time.unsigned_abs() > Hits::MAX_TIME as u64) {
        Some(hit) => Err(Error::input(
            name_hit(hit),
            format!("the time is {}, and the limit is ±{}", times[hit], Hits::MAX_TIME),
        )
        .at_row(first_row + hit)),
        None => Ok(()),
    }
}

impl Hits {
    /// The limit on the absolute value of a time, in ns: 146 years.
    pub const MAX_TIME: i64 = 1 << 62;
    /// The most hits within one [`window`](crate::Config::window), since the work on them grows
    /// with their square and more.
    pub const MAX_IN_WINDOW: usize = 4096;
    /// The most of those on one tube, once there are more than a thousand in all. An electron
    /// that spirals in a tube can leave a hundred.
    pub const MAX_ON_TUBE: usize = 256;

    /// A whole stream, in any order. A hit is known by its *row*, its position in these columns.
    pub fn new(tubes: &[u32], times: &[i64]) -> Result<Self> {
        check_columns(tubes, times, 0, |row| format!("row {row}"))?;
        let mut entries: Vec<Entry> = (0..)
            .zip(tubes.iter().zip(times))
            .map(|(row, (&tube, &time))| (time, tube, row))
            .collect();
        entries.sort();
        Ok(Self::of_ordered(&entries, 0..entries.len()))
    }

    pub(crate) fn of_ordered(entries: &[Entry], owned: Range<usize>) -> Self {
        Self {
            times: Arc::new(entries.iter().map(|entry| entry.0).collect()),
            rows: Arc::new(entries.iter().map(|entry| entry.2).collect()),
            words: entries
                .iter()
                .map(|&(time, tube, _)| InputHit { tube, time: time as u32 })
                .collect(),
            owned,
        }
    }

    /// The number of hits.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    /// Whether there are no hits.
    pub fn is_empty(&self) -> bool {
        self.times.is_empty()
    }

    /// The hits from `margin` ns ahead of the first of `hits` to as long after the last.
    pub(crate) fn around(&self, hits: Range<usize>, margin: i64) -> Range<usize> {
        if hits.is_empty() {
            return hits;
        }
        let (from, to) = (self.times[hits.start] - margin, self.times[hits.end - 1] + margin);
        self.times.partition_point(|&time| time < from)
            ..self.times.partition_point(|&time| time <= to)
    }
}
