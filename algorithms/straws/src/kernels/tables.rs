//! The layout and the cuts, as one buffer of words.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Words, from_bits, words};
use hitcube_core::{Buffer, Engine, Result};

use crate::layout::{BINS, Block, FAN, Layout, RANGES};
use crate::{Config, SkewletSearch, TubeSearch};

/// Three words each, one for each pair of pivot rows.
pub const MIN_COSINE: u32 = 0;
pub const MIN_HITS: u32 = 3;
pub const MIN_COVERAGE: u32 = 6;
pub const MIN_SKEWLETS: u32 = 9;
/// The fields of each `Sheet` in turn.
const SHEETS: u32 = 12;
const SHEET_WORDS: u32 = 5;
pub const SIN: u32 = 0;
pub const COS: u32 = 1;
pub const V: u32 = 2;
pub const Z_PER_OFFSET: u32 = 3;
pub const Z_PER_SLANT: u32 = 4;

pub const SECTORS: u32 = crate::data::tubes::SECTORS as u32;
pub const BINS_PER_SHEET: u32 = BINS as u32;
pub const ALL_BINS: u32 = RANGES as u32 * SECTORS * BINS_PER_SHEET;
pub const MEMBERS: u32 = FAN as u32;
pub const BLOCK_WORDS: u32 = 3 * MEMBERS;

/// Where the tables start in the buffer, and the config's single values.
#[derive(CubeType, CubeLaunch, Debug, Clone)]
pub struct Setup {
    pub tubes: u32,
    pub roles: u32,
    pub places: u32,
    pub links: u32,
    pub links_per_tube: u32,
    pub coarse: u32,
    pub fine: u32,
    pub axial: u32,
    pub bins: u32,
    pub first_bin_u: f32,
    pub bins_per_cm: f32,
    pub window: u32,
    pub time_spread: u32,
    pub miss_penalty: u32,
    pub road_width: f32,
    pub max_skewlet_offset: f32,
    pub skewlet_margin: f32,
    pub tests_all_tubes: u32,
    pub tests_all_skewlets: u32,
}

#[derive(Debug, Clone)]
pub struct Tables {
    pub(super) words: Buffer<u32>,
    pub(super) setup: Setup,
}

impl Tables {
    pub fn new(engine: &Engine, layout: &Layout, config: &Config) -> Result<Self> {
        let selection = &config.selection;
        let by_pair = [
            config.min_cosines().map(f32::to_bits),
            selection.min_hits,
            selection.min_coverage.map(f32::to_bits),
            selection.min_skewlets,
        ];
        let mut words = by_pair.as_flattened().to_vec();
        let sheets = layout.sheets.as_flattened().iter();
        words.extend(
            sheets
                .flat_map(|it| [it.sin, it.cos, it.v, it.z_per_offset, it.z_per_slant])
                .map(f32::to_bits),
        );
        let mut add = |table: &[u32]| {
            words.resize(words.len().next_multiple_of(FAN), 0);
            words.extend(table);
            (words.len() - table.len()) as u32
        };
        // The levels stand end to end, so each one's start tells the size of the last.
        let blocks: [&[Block]; 4] =
            [&layout.levels[0], &layout.levels[1], &layout.levels[2], &layout.bins];
        let [coarse, fine, axial, bins] = blocks.map(|blocks| add(bytemuck::cast_slice(blocks)));
        let setup = Setup {
            tubes: layout.roles.len() as u32,
            roles: add(&layout.roles),
            places: add(bytemuck::cast_slice(&layout.places)),
            links: add(&layout.links),
            links_per_tube: layout.links_per_tube as u32,
            coarse,
            fine,
            axial,
            bins,
            first_bin_u: layout.first_bin_u,
            bins_per_cm: layout.bins_per_cm,
            window: config.window,
            time_spread: selection.time_spread,
            miss_penalty: selection.miss_penalty,
            road_width: selection.road_width,
            max_skewlet_offset: config.max_skewlet_offset,
            skewlet_margin: config.skewlet_margin,
            tests_all_tubes: (config.tube_search == TubeSearch::All).into(),
            tests_all_skewlets: (config.skewlet_search == SkewletSearch::All).into(),
        };
        Ok(Self { words: Buffer::from_vec(engine, words)?, setup })
    }

    pub(super) fn setup_arg(&self) -> SetupLaunch {
        let it = &self.setup;
        SetupLaunch::new(
            it.tubes,
            it.roles,
            it.places,
            it.links,
            it.links_per_tube,
            it.coarse,
            it.fine,
            it.axial,
            it.bins,
            it.first_bin_u,
            it.bins_per_cm,
            it.window,
            it.time_spread,
            it.miss_penalty,
            it.road_width,
            it.max_skewlet_offset,
            it.skewlet_margin,
            it.tests_all_tubes,
            it.tests_all_skewlets,
        )
    }
}

#[cube]
impl Setup {
    /// One of the four words of each lane's tube in `Layout::places`.
    pub fn place<N: Size>(&self, tables: &[u32], tubes: Words<N>, word: u32) -> Floats<N> {
        from_bits::<N>(lanes::gather::<u32, N>(
            tables,
            words::<N>(self.places + word) + (tubes << words::<N>(2)),
        ))
    }

    /// One of the links of each lane's tube.
    pub fn link<N: Size>(&self, tables: &[u32], tubes: Words<N>, number: u32) -> Words<N> {
        lanes::gather::<u32, N>(
            tables,
            words::<N>(self.links + number) + tubes * words::<N>(self.links_per_tube),
        )
    }
}

/// One of the fields of each lane's sheet.
#[cube]
pub fn of_sheet<N: Size>(tables: &[u32], sheets: Words<N>, field: u32) -> Floats<N> {
    from_bits::<N>(lanes::gather::<u32, N>(
        tables,
        words::<N>(SHEETS + field) + sheets * words::<N>(SHEET_WORDS),
    ))
}
