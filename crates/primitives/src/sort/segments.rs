//! Sorting many short segments, one team each, in a single launch.

use hitcube_core::prelude::*;
use hitcube_core::views::View;
use hitcube_core::{Error, Tuning};

use super::KeyValue;
use super::Pair;
use super::buckets::sort_by_buckets;
use super::pass::{Digit, move_pairs, new_counters, plan_pass, radix_bits};

/// Neighbouring runs of rows, such as the hits of each event, known to be well formed.
#[derive(Debug, Clone)]
pub struct Segments {
    starts: Buffer<u32>,
    rows: usize,
    longest: usize,
}

impl Segments {
    /// Uploads `starts`: each segment's first row, rising from 0, and then the total.
    pub fn new(engine: &Engine, starts: Vec<u32>) -> Result<Self> {
        if starts.first() != Some(&0) || !starts.is_sorted() {
            return Err(Error::input("segments", "their starts must rise from 0"));
        }
        let longest = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(0) as usize;
        let rows = starts[starts.len() - 1] as usize;
        Ok(Self { starts: Buffer::from_vec(engine, starts)?, rows, longest })
    }

    /// Segments of `counts` rows each. The counts stay on the device.
    pub fn from_counts(counts: &Buffer<u32>) -> Result<Self> {
        // The caller may change its buffer between the reduction and the scan.
        let counts = &View::of(counts).to_buffer(counts.engine())?;
        let crate::Reduction { greatest, sum, .. } = crate::reduce(counts)?;
        if sum >= 1 << 31 {
            return Err(Error::input("segments", "their counts add up to 2³¹ or more"));
        }
        Ok(Self {
            starts: crate::exclusive_scan(counts)?,
            rows: sum as usize,
            longest: greatest as usize,
        })
    }

    /// Each segment's first row, and then the total, in a buffer of its own on the device.
    pub fn to_starts(&self) -> Result<Buffer<u32>> {
        View::of(&self.starts).to_buffer(self.starts.engine())
    }

    /// The number of segments.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The rows of all segments together.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The rows of the longest segment.
    pub fn longest(&self) -> usize {
        self.longest
    }
}

/// What only hitcube's own stages need from [`Segments`]. `hitcube` does not export this trait.
pub trait SegmentsInternals {
    /// [`Segments::to_starts`] without a copy. Unchecked kernels rely on it, so nothing may write it.
    fn starts(&self) -> &Buffer<u32>;

    /// Segments whose `starts` a kernel has written.
    ///
    /// # Safety
    /// They must rise from 0 to `rows` in steps of at most `longest`, and nothing may write them later.
    unsafe fn from_starts(starts: Buffer<u32>, rows: usize, longest: usize) -> Self;
}

impl SegmentsInternals for Segments {
    fn starts(&self) -> &Buffer<u32> {
        &self.starts
    }

    unsafe fn from_starts(starts: Buffer<u32>, rows: usize, longest: usize) -> Self {
        Self { starts, rows, longest }
    }
}

/// Sorts each segment of `pairs` in place by key, keeping equal keys in order.
/// Every key must be below 2 to the power `key_bits`.
pub fn sort_segments(pairs: &Buffer<Pair>, segments: &Segments, key_bits: u32) -> Result<()> {
    if segments.rows() != pairs.len() {
        let reason = format!("they cover {} rows of {}", segments.rows(), pairs.len());
        return Err(Error::input("segments", reason));
    }
    let engine = pairs.engine();
    engine.expect_own(segments.starts(), "the segments")?;
    let key_bits = key_bits.clamp(1, u32::BITS);
    let width = engine.tuning().segment_width;
    let round_trips = key_bits.div_ceil(2 * radix_bits(engine, width));
    let scratch = Scratch::new(
        engine,
        LaunchGrid::of_width(segments.count(), width),
        pairs.len(),
        segments.longest(),
    );
    let spare = Buffer::<Pair>::uninit(engine, scratch.rows)?;
    // SAFETY: the segments cover `pairs` exactly, and `spare` has the rows of each team.
    unsafe {
        SortSegments {
            round_trips,
            bits: key_bits.div_ceil(2 * round_trips),
            key_bits,
            scratch_stride: scratch.stride,
            starts: segments.starts().arg(),
            pairs: pairs.arg(),
            spare: spare.arg(),
        }
        .launch(engine, scratch.grid);
    }
    Ok(())
}

/// Sorts each segment of `pairs` in place. Each round trip sorts by two digits of `bits`, into
/// `spare` and back.
#[kernel]
fn sort_segments_kernel(
    work: &Work,
    round_trips: u32,
    bits: u32,
    key_bits: u32,
    scratch_stride: u32,
    starts: &[u32],
    pairs: &mut [Packed<KeyValue>],
    spare: &mut [Packed<KeyValue>],
) {
    work.allow_registers(Tuning::SEGMENT_REGISTERS);
    let team = work.team();
    let mut counters = new_counters(team);
    let mut segment = work.first();
    while segment < work.items {
        let home = Rows::of_segment(starts, segment);
        let start = team.scratch_row(home.start, scratch_stride);
        let away = Rows { start, end: start + home.count() };
        let mut trips = round_trips;
        if comptime![team.plane_width > 1] {
            let is_sorted =
                sort_by_buckets(team, key_bits, pairs, home, spare, start, &mut counters);
            trips = select(is_sorted, 0u32, trips);
        }
        for trip in 0..trips {
            team.sync();
            let low = Digit { shift: 2 * trip * bits, bits };
            plan_pass(team, low, &*pairs, home, away.start, &mut counters);
            move_pairs(team, low, &*pairs, home, &mut counters, spare, away.end - 1);
            team.sync();
            let high = Digit { shift: low.shift + bits, bits };
            plan_pass(team, high, &*spare, away, home.start, &mut counters);
            move_pairs(team, high, &*spare, away, &mut counters, pairs, home.end - 1);
        }
        segment = work.next(segment);
    }
}
