//! Resolved roads, as the first step hands them to the second.

use hitcube_core::prelude::*;

use crate::Status;
use crate::data::TILE;

/// A slot has a hit's row, or this bit and a layer.
pub const HOLE: u32 = 1 << 31;
/// In a tracker, this bit of a hit's slot says that the next hit has their layer's material.
pub const OVERLAPPED: u32 = 1 << 30;
/// This bit marks an outlier. The track still goes to its plane and through its material.
pub const DROPPED: u32 = 1 << 29;
/// The bits of a hit's slot that hold its row.
pub const ROW: u32 = DROPPED - 1;

/// What stands before a road's slots. If it has a status, the rest means nothing.
#[record(lanes)]
pub struct Header {
    pub status: u32,
    /// The number of hits, without outliers.
    pub hits: u32,
    /// Those of them that measure only one coordinate.
    pub strips: u32,
    pub first_layer: u32,
    /// The slot of the first hit.
    pub first: u32,
    /// The slot of the seed's first hit.
    pub seed_inner: u32,
    /// The slot of the seed's second hit.
    pub seed_middle: u32,
    /// The slot of the seed's third hit.
    pub seed_outer: u32,
    /// The slot of the last hit.
    pub last: u32,
    /// 0, [`ON_TRIAL`] or [`TRIED`].
    pub trial: u32,
}

/// An outlier among close inner hits can throw the outward pass off the detector. So a road that has
/// failed is fitted once *on trial*, without those hits until the last pass, to name the outlier.
pub const ON_TRIAL: u32 = 1;
pub const TRIED: u32 = 2;

/// Each road's [`Header`] and slots, in tiles.
pub struct Resolved {
    /// The slots of each road.
    pub slots: u32,
    /// Whether the roads are in a tracker.
    pub is_tracker: bool,
    pub words: Buffer<u32>,
}

impl Resolved {
    pub fn new(engine: &Engine, roads: usize, slots: usize) -> Result<Self> {
        let len = roads.next_multiple_of(TILE) * (Header::WORDS as usize + slots);
        Ok(Self { slots: slots as u32, is_tracker: false, words: Buffer::uninit(engine, len)? })
    }
}

const TILE_ROADS: u32 = TILE as u32;

/// Where one vector of roads is in [`Resolved::words`].
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Tiled {
    /// The first word of the first lane's road.
    first: u32,
}

#[cube]
impl Tiled {
    pub fn new(road: u32, slots: u32) -> Tiled {
        let tile_start = road / TILE_ROADS * TILE_ROADS * (slots + Header::WORDS);
        Tiled { first: tile_start + road % TILE_ROADS }
    }

    fn slot_start(&self, slot: u32) -> u32 {
        self.first + (slot + Header::WORDS) * TILE_ROADS
    }

    /// The word of each lane's own slot.
    pub fn slot_words<N: Size>(&self, slots: Words<N>) -> Words<N> {
        words::<N>(self.slot_start(0u32))
            + lanes::rows::<N>(0u32, lanes::count::<N>())
            + slots * words::<N>(TILE_ROADS)
    }

    pub fn load_slot<N: Size>(&self, resolved: &[u32], slot: u32) -> Words<N> {
        lanes::load::<u32, N>(resolved, self.slot_start(slot))
    }

    pub fn store_slot<N: Size>(&self, resolved: &mut [u32], slot: u32, values: Words<N>) {
        lanes::store::<u32, N>(resolved, self.slot_start(slot), values);
    }

    pub fn load_header<N: Size>(&self, resolved: &[u32]) -> HeaderLanes<N> {
        HeaderLanes::<N>::load(Header::columns(self.first, TILE_ROADS), resolved, 0u32)
    }

    /// Stores `header`, with a status if it has too few hits.
    pub fn store_header<N: Size>(&self, resolved: &mut [u32], header: &mut HeaderLanes<N>) {
        let has_too_few = header.hits.less_than(&words::<N>(3));
        header.status = first_failure::<N>(header.status, has_too_few, Status::TooFewHits);
        header.seed_outer = header.last;
        self.update_header::<N>(resolved, &*header);
    }

    pub fn update_header<N: Size>(&self, resolved: &mut [u32], header: &HeaderLanes<N>) {
        header.store(Header::columns(self.first, TILE_ROADS), resolved, 0u32);
    }
}

/// `statuses`, with `status` in the lanes of `failed` that had none.
#[cube]
pub fn first_failure<N: Size>(
    statuses: Words<N>,
    failed: Mask<N>,
    #[comptime] status: Status,
) -> Words<N> {
    select_many(
        failed.vec_and(statuses.equal(&words::<N>(0))),
        words::<N>(comptime![status as u32]),
        statuses,
    )
}

#[cube]
impl<N: Size> HeaderLanes<N> {
    pub fn empty() -> HeaderLanes<N> {
        let zero = words::<N>(0);
        HeaderLanes::<N> {
            status: zero,
            hits: zero,
            strips: zero,
            first_layer: zero,
            first: zero,
            seed_inner: zero,
            seed_middle: zero,
            seed_outer: zero,
            last: zero,
            trial: zero,
        }
    }

    /// The lanes without a status whose road spans `slot`.
    pub fn spans(&self, slot: u32) -> Mask<N> {
        self.status
            .equal(&words::<N>(0))
            .vec_and(self.first.less_equal(&words::<N>(slot)))
            .vec_and(self.last.greater_equal(&words::<N>(slot)))
    }
}
