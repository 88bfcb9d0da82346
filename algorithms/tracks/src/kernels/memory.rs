//! The buffers that the passes of one batch share, and what is where in them.
//!
//! A hit's *place* is its row in the present index. Each segment keeps its run of places through all
//! passes, with its free hits at the start, in the order of their cells.

use hitcube_core::lanes::MAX_LANES;
use hitcube_core::prelude::*;
use hitcube_core::{Error, column_stride};
use hitcube_primitives::zeros;

use super::Grouped;
use crate::constants::{CELLS_PER_HIT, MAX_WORK, MIN_COLUMNS};
use crate::layout::Layout;

/// A hit at its place.
#[record(packed, lanes)]
pub struct Hit {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub r: f32,
    /// The bend of a track from the origin at the hit.
    pub bend: f32,
    /// The log of the free hits per cm² around it.
    pub density: f32,
    /// Its row in the batch.
    pub row: u32,
    /// [`LAYER`] and [`EVENT`].
    pub segment: u32,
}

pub const LAYER: BitField = BitField::lowest(8);
pub const EVENT: BitField = LAYER.then(24);

/// A segment's cells: rows along the layer, and columns of azimuth. These records follow the hits.
#[record(packed, lanes)]
pub struct Grid {
    /// The first place, and the number of free hits.
    pub first: u32,
    pub count: u32,
    pub rows: u32,
    pub columns: u32,
    pub rows_per_cm: f32,
    /// Where the first row starts along the layer.
    pub low: f32,
    /// The words of the index at which its cells' first places start, and its rows' densities.
    pub cells: u32,
    pub densities: u32,
}

/// The columns of the index, with a row for each place. Searches read whole vectors of the first four.
#[record]
pub struct Columns {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub r: f32,
    pub is_taken: u32,
    /// While the index is made: a hit's cell, its turn in that, and the old place for a new one.
    pub cell: u32,
    pub turn: u32,
    pub source: u32,
}

/// The columns of the lists, which are atomic. After them come the slots of the seeds to follow,
/// and then a count for each cell.
#[record]
pub struct Heads {
    /// The last seed that ends at the hit, and the last claim on it.
    pub seed: u32,
    pub claim: u32,
    /// The number of seeds that start at it.
    pub kept: u32,
}

/// A pair of places with a third hit. The slots of a first hit start at `keep` times its place.
#[record(packed, lanes)]
pub struct Seed {
    pub inner: u32,
    pub outer: u32,
    /// The curvature in the central field, and its variance.
    pub k: f32,
    pub k_variance: f32,
    /// The log odds of the pair alone, and with its third hit.
    pub prior: f32,
    pub worth: f32,
    /// The seed before it that ends at the same hit.
    pub next: u32,
    pub unused: u32,
}

/// What the hit in one row of the batch knows of its track. Only a track's first hit has a length.
#[record]
pub struct Thread {
    pub next: u32,
    pub length: u32,
    pub quality: f32,
    pub pass: u32,
}

/// The counts start with these for each event. Each pass then has its [`PassCounts`], and
/// [`EventPassCounts`] for each event.
#[record]
pub struct EventCounts {
    pub is_crowded: u32,
    pub tracks: u32,
    pub hits: u32,
    pub longest: u32,
}

#[record]
pub struct PassCounts {
    pub seeds: u32,
    /// The seeds that have been handed out.
    pub followed: u32,
    /// The claims that were asked for, whether or not there was memory.
    pub claims: u32,
}

#[record]
pub struct EventPassCounts {
    pub work: u32,
    pub candidates: u32,
}

/// The cells that a segment may have beyond those for its hits, with the end of the last.
pub const SPARE_CELLS: u32 = 2 * MIN_COLUMNS;

/// The shape of a batch's buffers in one pass.
#[derive(CubeType, CubeLaunch, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Shape {
    pub hit_count: u32,
    stride: u32,
    /// The words at which the index has its densities and its cells.
    pub densities: u32,
    pub cells: u32,
    /// Those at which the lists have their seeds and their counts of cells.
    pub pending: u32,
    pub cell_counts: u32,
    /// That of this pass's counts.
    pass_counts: u32,
}

#[cube]
impl Shape {
    pub fn columns(&self) -> ColumnsFields {
        Columns::columns(0u32, self.stride)
    }

    pub fn heads(&self) -> HeadsFields {
        Heads::columns(0u32, self.stride)
    }

    pub fn pass(&self) -> PassCountsFields {
        PassCounts::rows(self.pass_counts)
    }

    pub fn events(&self) -> EventPassCountsFields {
        EventPassCounts::rows(self.pass_counts + PassCounts::WORDS)
    }

    /// Whether `event` has used up the work of some pass.
    pub fn is_crowded(&self, counts: &[Atomic<u32>], event: u32) -> bool {
        counts[EventCounts::rows(0u32).is_crowded.index(event) as usize].load() != 0
    }

    /// Adds to the work of `event`. The sum does not depend on the order, so all devices refuse alike.
    pub fn charge(&self, counts: &[Atomic<u32>], event: u32, work: u32) {
        if counts[self.events().work.index(event) as usize].fetch_add(work) > MAX_WORK - work {
            counts[EventCounts::rows(0u32).is_crowded.index(event) as usize].store(1);
        }
    }
}

pub struct Memory {
    pub events: usize,
    pub segments: usize,
    pub hit_count: usize,
    /// The most seeds of one hit.
    pub keep: usize,
    pub claim_capacity: usize,
    /// [`Hit`]s and then [`Grid`]s. The next index is made in `spare_hits`.
    pub hits: Buffer<Hit>,
    pub spare_hits: Buffer<Hit>,
    /// [`Columns`], densities and cells.
    pub index: Buffer<u32>,
    pub lists: Buffer<u32>,
    pub seeds: Buffer<Seed>,
    /// Candidates, and then their claims.
    pub pool: Buffer<u32>,
    pub threads: Buffer<u32>,
    pub counts: Buffer<u32>,
}

/// What the passes have counted.
pub enum Totals {
    Found(Vec<EventCounts>),
    /// The position in the batch of an event that would take too long.
    Crowded(usize),
    /// The claims that the batch needs at least, which is more than it had.
    Overflow(usize),
}

impl Memory {
    pub fn new(layout: &Layout, grouped: Grouped, claim_capacity: usize) -> Result<Self> {
        let Grouped { hits, threads, starts } = grouped;
        let (engine, segments, keep) =
            (hits.engine().clone(), starts.len() - 1, layout.most_kept());
        let (hit_count, events) = (starts[segments] as usize, segments / layout.layers.len());
        let stride = column_stride(hit_count + MAX_LANES);
        let cells = CELLS_PER_HIT as usize * hit_count + SPARE_CELLS as usize * segments;
        let pool = super::candidates::pool_words(keep * hit_count, claim_capacity);
        let per_pass = PassCounts::WORDS as usize + events * EventPassCounts::WORDS as usize;
        if claim_capacity >= 1 << 30 {
            return Err(Error::out_of_memory("the candidates have more than 2³⁰ hits"));
        }
        Ok(Self {
            spare_hits: Buffer::uninit(&engine, hits.len())?,
            index: Buffer::uninit(
                &engine,
                Columns::WORDS as usize * stride + hit_count + segments + cells,
            )?,
            lists: Buffer::uninit(
                &engine,
                Heads::WORDS as usize * stride + keep * hit_count + cells,
            )?,
            seeds: Buffer::uninit(&engine, keep * hit_count)?,
            pool: Buffer::uninit(&engine, pool)?,
            counts: zeros(
                &engine,
                events * EventCounts::WORDS as usize + layout.plans.len() * per_pass,
            )?,
            events,
            segments,
            hit_count,
            keep,
            claim_capacity,
            hits,
            threads,
        })
    }

    fn pass_counts(&self, pass: usize) -> usize {
        let per_pass = PassCounts::WORDS as usize + self.events * EventPassCounts::WORDS as usize;
        self.events * EventCounts::WORDS as usize + pass * per_pass
    }

    pub fn shape(&self, pass: usize) -> ShapeLaunch {
        let stride = column_stride(self.hit_count + MAX_LANES);
        let (densities, pending) =
            (Columns::WORDS as usize * stride, Heads::WORDS as usize * stride);
        ShapeLaunch::new(
            self.hit_count as u32,
            stride as u32,
            densities as u32,
            (densities + self.hit_count + self.segments) as u32,
            pending as u32,
            (pending + self.keep * self.hit_count) as u32,
            self.pass_counts(pass) as u32,
        )
    }

    /// Waits for the `passes`, and reads their counts.
    pub fn totals(&self, passes: usize) -> Result<Totals> {
        self.counts.read_in_place(|counts| {
            let events: &[EventCounts] = bytemuck::cast_slice(&counts[..self.pass_counts(0)]);
            let claims = (0..passes)
                .map(|pass| counts[self.pass_counts(pass) + word_of!(PassCounts, claims)]);
            match (
                claims.max().unwrap_or(0) as usize,
                events.iter().position(|it| it.is_crowded != 0),
            ) {
                (claims, _) if claims > self.claim_capacity => Totals::Overflow(claims),
                (_, Some(event)) => Totals::Crowded(event),
                _ => Totals::Found(events.to_vec()),
            }
        })
    }
}
