//! The layout and the cuts, as one buffer of words.

use hitcube_core::prelude::*;

use crate::layout::{BINS, FAN, Layout, RANGES};
use crate::{Config, SkewletSearch, TubeSearch};

/// The cuts on the candidates of one pair of pivot rows. The buffer starts with those of each pair.
#[record]
pub struct PairCuts {
    pub min_cosine: f32,
    pub min_hits: u32,
    pub min_coverage: f32,
    pub min_skewlets: u32,
}

/// The word at which the sheets start.
pub const SHEETS: u32 = 3 * PairCuts::WORDS;
pub const SECTORS: u32 = crate::data::tubes::SECTORS as u32;
pub const BINS_PER_SHEET: u32 = BINS as u32;
pub const ALL_BINS: u32 = RANGES as u32 * SECTORS * BINS_PER_SHEET;
pub const MEMBERS: u32 = FAN as u32;

/// The words at which the other tables of the [`Layout`] start, their sizes, and the config's
/// single values.
#[derive(CubeType, CubeLaunch, Debug, Clone)]
pub struct Setup {
    pub tubes: u32,
    pub roles: u32,
    pub axial_places: u32,
    pub skewed_places: u32,
    pub links: u32,
    pub links_per_tube: u32,
    pub coarse: u32,
    pub coarse_blocks: u32,
    pub fine: u32,
    pub fine_blocks: u32,
    pub axial: u32,
    pub axial_blocks: u32,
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
        let cuts: [PairCuts; 3] = std::array::from_fn(|pair| PairCuts {
            min_cosine: config.min_cosines()[pair],
            min_hits: selection.min_hits[pair],
            min_coverage: selection.min_coverage[pair],
            min_skewlets: selection.min_skewlets[pair],
        });
        let mut words: Vec<u32> =
            [bytemuck::cast_slice(&cuts), bytemuck::cast_slice(&layout.sheets)].concat();
        // Each table starts on a whole vector.
        let mut add = |table: &[u32]| {
            words.resize(words.len().next_multiple_of(FAN), 0);
            words.extend(table);
            (words.len() - table.len()) as u32
        };
        let setup = Setup {
            tubes: layout.roles.len() as u32,
            coarse: add(bytemuck::cast_slice(&layout.coarse)),
            coarse_blocks: layout.coarse.len() as u32,
            fine: add(bytemuck::cast_slice(&layout.fine)),
            fine_blocks: layout.fine.len() as u32,
            axial: add(bytemuck::cast_slice(&layout.axial)),
            axial_blocks: layout.axial.len() as u32,
            bins: add(bytemuck::cast_slice(&layout.bins)),
            roles: add(&layout.roles),
            axial_places: add(bytemuck::cast_slice(&layout.axial_places)),
            skewed_places: add(bytemuck::cast_slice(&layout.skewed_places)),
            links: add(&layout.links),
            links_per_tube: layout.links_per_tube as u32,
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
        SetupLaunch {
            tubes: it.tubes,
            roles: it.roles,
            axial_places: it.axial_places,
            skewed_places: it.skewed_places,
            links: it.links,
            links_per_tube: it.links_per_tube,
            coarse: it.coarse,
            coarse_blocks: it.coarse_blocks,
            fine: it.fine,
            fine_blocks: it.fine_blocks,
            axial: it.axial,
            axial_blocks: it.axial_blocks,
            bins: it.bins,
            first_bin_u: it.first_bin_u,
            bins_per_cm: it.bins_per_cm,
            window: it.window,
            time_spread: it.time_spread,
            miss_penalty: it.miss_penalty,
            road_width: it.road_width,
            max_skewlet_offset: it.max_skewlet_offset,
            skewlet_margin: it.skewlet_margin,
            tests_all_tubes: it.tests_all_tubes,
            tests_all_skewlets: it.tests_all_skewlets,
        }
    }
}

#[cube]
impl Setup {
    /// One of the links of each lane's tube.
    pub fn link<N: Size>(&self, tables: &[u32], tubes: Words<N>, number: u32) -> Words<N> {
        lanes::gather::<u32, N>(
            tables,
            words::<N>(self.links + number) + tubes * words::<N>(self.links_per_tube),
        )
    }
}
