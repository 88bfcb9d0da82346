//! A road's plan, as the two steps hand it over.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Mask, Words, words};
use hitcube_core::{Buffer, Engine, Result};

use crate::Status;
use crate::data::TILE;

/// A slot has a hit's row, or this bit and a layer.
pub const HOLE: u32 = 1 << 31;
/// The columns of an [`Outline`], which stand before the slots.
pub const OUTLINE_COLUMNS: u32 = 7;

pub struct Plans {
    pub columns: usize,
    pub words: Buffer<u32>,
}

impl Plans {
    pub fn new(engine: &Engine, roads: usize, slots: usize) -> Result<Self> {
        let columns = OUTLINE_COLUMNS as usize + slots;
        Ok(Self { columns, words: Buffer::uninit(engine, roads.next_multiple_of(TILE) * columns)? })
    }
}

/// Where a vector of roads has its columns, in a buffer of tiles.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Tiled {
    /// The word of the first lane's first column.
    pub first: u32,
}

#[cube]
impl Tiled {
    pub fn new(road: u32, columns: u32) -> Tiled {
        let tile = comptime![TILE as u32];
        Tiled { first: road / tile * tile * columns + road % tile }
    }

    /// The word of the first lane's `column`.
    pub fn word(&self, column: u32) -> u32 {
        self.first + column * comptime![TILE as u32]
    }

    /// The word of each lane's own column.
    pub fn words<N: Size>(&self, columns: Words<N>) -> Words<N> {
        lanes::rows::<N>(self.first, self.first + lanes::count::<N>())
            + columns * words::<N>(comptime![TILE as u32])
    }

    /// The index of the vector of `column`.
    pub fn vector<N: Size>(&self, column: u32) -> u32 {
        self.word(column) / lanes::count::<N>()
    }

    pub fn load<N: Size>(&self, tiles: &[u32], column: u32) -> Words<N> {
        lanes::load::<u32, N>(tiles, self.vector::<N>(column))
    }

    pub fn store<N: Size>(&self, tiles: &mut [u32], column: u32, values: Words<N>) {
        lanes::store::<u32, N>(tiles, self.vector::<N>(column), values);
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

/// If a road has a status, the rest of its outline means nothing.
#[derive(CubeType)]
pub struct Outline<N: Size> {
    pub status: Words<N>,
    pub hits: Words<N>,
    pub first_layer: Words<N>,
    /// The slots of the first hit, of the seed's first two, and of the last hit, which is the seed's third.
    pub first: Words<N>,
    pub seed_inner: Words<N>,
    pub seed_middle: Words<N>,
    pub last: Words<N>,
}

#[cube]
impl<N: Size> Outline<N> {
    pub fn empty() -> Outline<N> {
        let zero = words::<N>(0);
        Outline::<N> {
            status: zero,
            hits: zero,
            first_layer: zero,
            first: zero,
            seed_inner: zero,
            seed_middle: zero,
            last: zero,
        }
    }

    pub fn load(plans: &[u32], at: Tiled) -> Outline<N> {
        Outline::<N> {
            status: at.load::<N>(plans, 0u32),
            hits: at.load::<N>(plans, 1u32),
            first_layer: at.load::<N>(plans, 2u32),
            first: at.load::<N>(plans, 3u32),
            seed_inner: at.load::<N>(plans, 4u32),
            seed_middle: at.load::<N>(plans, 5u32),
            last: at.load::<N>(plans, 6u32),
        }
    }

    /// Stores the outline, with a status if it has too few hits.
    pub fn store(&self, plans: &mut [u32], at: Tiled) {
        at.store::<N>(
            plans,
            0u32,
            first_failure::<N>(
                self.status,
                self.hits.less_than(&words::<N>(3)),
                Status::TooFewHits,
            ),
        );
        at.store::<N>(plans, 1u32, self.hits);
        at.store::<N>(plans, 2u32, self.first_layer);
        at.store::<N>(plans, 3u32, self.first);
        at.store::<N>(plans, 4u32, self.seed_inner);
        at.store::<N>(plans, 5u32, self.seed_middle);
        at.store::<N>(plans, 6u32, self.last);
    }
}
