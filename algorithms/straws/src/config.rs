//! The cuts of the search, and its strategies.

use hitcube_core::{Error, FormatVersion, Result, within};
use serde::{Deserialize, Serialize};

/// How the axial tubes on a circle's road are found. Both give the same tracks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TubeSearch {
    /// The road is drawn on coarse patches and then on fine ones, and only their tubes are tested.
    #[default]
    Raster,
    /// Every tube is tested.
    All,
}

/// How the skewlets on a circle's road are found. Both give the same tracks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SkewletSearch {
    /// Only those in the bins that the road touches are tested.
    #[default]
    Bins,
    /// Every skewlet of the bunch is tested.
    All,
}

/// Which candidates become tracks. Each list has a value for each pair of pivot rows: inner
/// and middle, inner and outer, middle and outer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Selection {
    /// How far from the circle a tube or skewlet may be, in cm.
    pub road_width: f32,
    /// The time within which a track's axial hits must all lie, in ns. Of the hits on its road
    /// it keeps the most that do. From twice [`Config::window`] on, that is all of them.
    pub time_spread: u32,
    /// The fewest axial hits.
    pub min_hits: [u32; 3],
    /// The least share of the axial tubes on the road that must have a hit.
    pub min_coverage: [f32; 3],
    /// The fewest skewlets.
    pub min_skewlets: [u32; 3],
    /// The share of its axial hits that a better track must hold, for a track to be its clone.
    pub clone_share: f32,
    /// What each tube on the road without a hit takes off a track's rank, where a hit adds 4.
    pub miss_penalty: u32,
}

impl Selection {
    /// The selection by the number of hits alone, which has more ghosts where events overlap.
    pub fn plain() -> Self {
        Self {
            road_width: 0.6,
            time_spread: 2 * MAX_WINDOW,
            min_hits: [7, 12, 10],
            min_coverage: [0.0; 3],
            min_skewlets: [0; 3],
            clone_share: 0.5,
            miss_penalty: 0,
        }
    }
}

impl Default for Selection {
    /// Tuned on simulated events 50 ns and 2,000 ns apart.
    fn default() -> Self {
        Self {
            road_width: 0.5,
            time_spread: 200,
            min_hits: [6, 7, 10],
            min_coverage: [0.3, 0.6, 0.6],
            min_skewlets: [0; 3],
            clone_share: 0.33,
            miss_penalty: 8,
        }
    }
}

/// The field, the target and the errors that the fit assumes. They change no track's hits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FitConfig {
    /// The field along the beam, in kilogauss.
    pub bz: f32,
    /// The z at which tracks start, in cm.
    pub vertex_z: f32,
    /// The standard deviation of a track's distance from the wire of a hit, in cm.
    pub hit_error: f32,
    /// That of a skewlet's z, in cm.
    pub z_error: f32,
}

impl Default for FitConfig {
    /// PANDA's full field. A track crosses a tube anywhere within its diameter of 1 cm.
    fn default() -> Self {
        Self { bz: 20.0, vertex_z: 0.0, hit_error: 0.29, z_error: 3.0 }
    }
}

/// The settings of [`Straws`](crate::Straws). The defaults suit PANDA.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// How long after its event a hit may arrive, in ns.
    pub window: u32,
    /// The time that a bunch owns, in ns, and the most that a stream's hit may be late.
    pub bunch_length: u32,
    /// A bunch goes on by whole lengths until it owns this many hits, which saves work.
    pub min_bunch_hits: u32,
    /// How axial tubes are found.
    pub tube_search: TubeSearch,
    /// How skewlets are found.
    pub skewlet_search: SkewletSearch,
    /// The axial rows whose hits start triplets, from the inside out.
    pub pivot_rows: [u32; 3],
    /// For each pair of those rows, the most that two triplets may differ in azimuth, in degrees.
    pub max_azimuth_degrees: [f32; 3],
    /// How far apart along their rows a skewlet's two halves may be, in cm.
    pub max_skewlet_offset: f32,
    /// How far past their ends they may cross, in cm.
    pub skewlet_margin: f32,
    /// Which candidates become tracks.
    pub selection: Selection,
    /// The constants of the fit.
    pub fit: FitConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format_version: FormatVersion,
            window: 245,
            bunch_length: 2000,
            min_bunch_hits: 4096,
            tube_search: TubeSearch::default(),
            skewlet_search: SkewletSearch::default(),
            pivot_rows: [1, 6, 17],
            max_azimuth_degrees: [10.0, 45.0, 25.0],
            max_skewlet_offset: 10.0,
            skewlet_margin: 20.0,
            selection: Selection::default(),
            fit: FitConfig::default(),
        }
    }
}

const MAX_WINDOW: u32 = 10_000;

/// The pivot rows of each pair.
pub(crate) const PAIRS: [[usize; 2]; 3] = [[0, 1], [0, 2], [1, 2]];
/// What a hit adds to a track's rank, and the rank of a track without hits or misses.
pub(crate) const HIT_CREDIT: u32 = 4;
pub(crate) const RANK_BASE: u32 = 1 << 24;
/// Skewlets are as near as each other within one part in this many of a cm.
pub(crate) const STEPS_PER_CM: f32 = 20.0;
/// What a patch's test allows for rounding, in cm.
pub(crate) const PATCH_SLACK: f32 = 0.01;
/// The limits on a track's direction at a skewlet: outwards, and along the row over that.
pub(crate) const MIN_OUTWARD: f32 = 1e-6;
pub(crate) const MAX_SLANT: f32 = 2.0;
/// The pT of a track that turns by 1 rad in 1 cm of 1 kG, in GeV.
pub(crate) const KICK: f32 = 0.299_792_46e-3;
/// The fit takes a smaller curvature, in cm⁻¹, or sine of half an arc's angle, for these.
pub(crate) const LEAST_CURVATURE: f32 = 1e-9;
pub(crate) const LEAST_HALF_TURN: f32 = 1e-4;
/// The least determinant of its equations, as a share of the product of their diagonal.
pub(crate) const MIN_PIVOT: f32 = 1e-5;

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        within("window", self.window, 1..=MAX_WINDOW)?;
        within("bunch_length", self.bunch_length, 1..=100_000_000)?;
        within("min_bunch_hits", self.min_bunch_hits, 0..=100_000)?;
        if !self.pivot_rows.is_sorted_by(|a, b| a < b) {
            return Err(Error::config("pivot_rows", "must rise"));
        }
        within("max_skewlet_offset", self.max_skewlet_offset, 0.0..=1e3)?;
        within("skewlet_margin", self.skewlet_margin, 0.0..=1e3)?;
        within("the size of fit.bz", self.fit.bz.abs(), 0.01..=200.0)?;
        within("fit.vertex_z", self.fit.vertex_z, -1e3..=1e3)?;
        within("fit.hit_error", self.fit.hit_error, 1e-3..=10.0)?;
        within("fit.z_error", self.fit.z_error, 1e-3..=1e3)?;
        let selection = &self.selection;
        within("selection.road_width", selection.road_width, 0.01..=5.0)?;
        within("selection.time_spread", selection.time_spread, 1..=2 * MAX_WINDOW)?;
        within("selection.clone_share", selection.clone_share, 0.01..=1.0)?;
        within("selection.miss_penalty", selection.miss_penalty, 0..=100)?;
        (0..PAIRS.len()).try_for_each(|pair| {
            within("max_azimuth_degrees", self.max_azimuth_degrees[pair], 0.0..=90.0)?;
            within("selection.min_hits", selection.min_hits[pair], 1..=1000)?;
            within("selection.min_coverage", selection.min_coverage[pair], 0.0..=1.0)?;
            within("selection.min_skewlets", selection.min_skewlets[pair], 0..=3)
        })
    }

    /// The least cosine of the angle between the triplets of each pair.
    pub(crate) fn min_cosines(&self) -> [f32; 3] {
        self.max_azimuth_degrees.map(|degrees| f64::from(degrees).to_radians().cos() as f32)
    }
}
