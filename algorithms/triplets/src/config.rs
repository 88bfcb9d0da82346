//! The cuts of the search and the constants of the fit.

use hitcube_core::{Error, FormatVersion, Result, within};
use serde::{Deserialize, Serialize};

/// How seeds are found and tracks extended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Station by station, with hits sorted by azimuth. It finds more, and faster.
    #[default]
    Azimuth,
    /// Module by module, with hits sorted by x, as the first OpenCL kernel did.
    Original,
    /// Station by station, with hits sorted by x, for a beam along z.
    Parallel,
}

impl Method {
    /// The most hits of one event in one module. The work on a module grows with the
    /// square of its hits, or with the cube for [`Method::Original`].
    pub fn max_module_hits(self) -> usize {
        match self {
            Self::Azimuth | Self::Parallel => 16_384,
            Self::Original => 2_048,
        }
    }
}

/// The settings of [`Triplets`](crate::Triplets). The defaults suit the LHCb VELO.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// The search to run.
    #[serde(alias = "preset")]
    pub method: Method,
    /// One over the variance of a hit's x or y, in mm⁻².
    pub hit_weight: f32,
    /// The fewest hits of a track.
    pub min_hits: u32,
    /// The stations that a seed may skip. The default is 2 for [`Method::Parallel`]. For
    /// [`Method::Azimuth`] it is 1 if a station is one module, and otherwise 0.
    pub seed_gaps: Option<u32>,
    /// Whether tracks are also extended towards higher z. By default they are wherever seeds skip
    /// stations by default, and with a `time_window`.
    pub both_ways: Option<bool>,
    /// How far a hit's time may be from that of its neighbour on a track, beyond the time of flight,
    /// in ns. Without it, times are ignored.
    pub time_window: Option<f32>,
    /// Whether to run the smoother, which gives [`Track::residuals`](crate::Track::residuals). It
    /// changes no other result.
    pub smooth: bool,
    /// The most that a hit may add to the χ² of its track's other hits. While one adds more, the worst
    /// is dropped from the fit, down to three hits. It turns the smoother on.
    pub outliers: Option<f32>,
    /// How far from a track a hit in a module under test may be, in mm.
    pub match_distance: f32,
    /// The cuts of [`Method::Azimuth`].
    pub azimuth: AzimuthConfig,
    /// The cuts of [`Method::Original`].
    pub original: OriginalConfig,
    /// The constants of the Kalman fit.
    pub fit: FitConfig,
    /// The cuts of [`Method::Parallel`].
    pub parallel: ParallelConfig,
    /// Whether and how primary vertices are found.
    pub vertices: VertexConfig,
}

/// The cuts of [`Method::Parallel`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ParallelConfig {
    /// The limit on a hit's distance from its prediction, in mm.
    pub tolerance: f32,
    /// The limit on a seed's slope in x and in y.
    pub max_slope: f32,
    /// The partners tried for each middle hit of a seed.
    pub candidates: u32,
    /// The stations in a row that a track may miss.
    pub max_misses: u32,
}

/// Whether and how primary vertices are found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct VertexConfig {
    /// Whether to find them.
    pub find: bool,
    /// The fewest hits of a track that takes part.
    pub min_hits: u32,
    /// The limit on the standard deviation of the z at which it meets the beam, in mm.
    pub max_z0_error: f32,
    /// The fewest tracks of a vertex, by their weights.
    pub min_tracks: u32,
    /// The least distance between two vertices, in mm. Soft tracks scatter more than the fit assumes,
    /// and would else make vertices of their own beside a true one.
    pub min_distance: f32,
    /// The beam's x and y, in mm.
    pub beam: [f32; 2],
    /// The standard deviation of the collisions across the beam, in mm.
    pub beam_width: f32,
}

/// The cuts of [`Method::Azimuth`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AzimuthConfig {
    /// How far in azimuth a hit may lie from its prediction, in radians.
    pub window: f32,
    /// The limit on a hit's squared distance from its prediction, in mm².
    pub max_scatter: f32,
    /// The partners tried for each middle hit of a seed.
    pub candidates: u32,
    /// The same in the first step, where no hit is used yet.
    pub first_candidates: u32,
    /// The stations in a row that a track may miss.
    pub max_misses: u32,
    /// The limit on χ² per degree of freedom for a track of three hits.
    pub max_three_hit_chi2: f32,
}

/// The cuts of [`Method::Original`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct OriginalConfig {
    /// The limit on a seed's slope in x and in y.
    pub max_slope: f32,
    /// The limit on a hit's distance from its prediction in x and in y, in mm.
    pub tolerance: f32,
    /// How much the window for a seed's third hit is widened, in mm.
    pub window_margin: f32,
    /// The limit on the squared kink in slope.
    pub max_scatter: f32,
    /// The modules in a row, of either side, that a track may miss.
    pub max_misses: u32,
    /// The lowest modules in which no seed ends. The first kernel left out two by
    /// mistake, so the default is 2 for the VELO's 52 modules, and 0 for any other detector.
    pub unseeded_modules: Option<u32>,
}

/// The constants of the Kalman fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FitConfig {
    /// The variance that scattering adds to a slope at each module, for a track along z.
    pub noise: f32,
    /// What is added to that for each unit of tx² + ty².
    pub slope_noise: f32,
    /// The beam's momentum times its β, in GeV, for modules with a [thickness](crate::Plane::thickness).
    pub momentum: Option<f32>,
    /// Where the end state is given, in mm.
    pub end_z: f32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format_version: FormatVersion,
            method: Method::default(),
            hit_weight: 6400.0,
            min_hits: 3,
            seed_gaps: None,
            both_ways: None,
            time_window: None,
            smooth: false,
            outliers: None,
            match_distance: 0.2,
            parallel: ParallelConfig::default(),
            vertices: VertexConfig::default(),
            azimuth: AzimuthConfig::default(),
            original: OriginalConfig::default(),
            fit: FitConfig::default(),
        }
    }
}

impl Default for AzimuthConfig {
    fn default() -> Self {
        Self {
            window: 0.045,
            max_scatter: 0.08,
            candidates: 4,
            first_candidates: 8,
            max_misses: 1,
            max_three_hit_chi2: 20.0,
        }
    }
}

impl Default for OriginalConfig {
    fn default() -> Self {
        Self {
            max_slope: 0.7,
            tolerance: 0.6,
            window_margin: 0.6,
            max_scatter: 1.6e-5,
            max_misses: 4,
            unseeded_modules: None,
        }
    }
}

impl Default for ParallelConfig {
    fn default() -> Self {
        Self { tolerance: 0.3, max_slope: 0.01, candidates: 16, max_misses: 2 }
    }
}

impl Default for VertexConfig {
    fn default() -> Self {
        Self {
            find: false,
            min_hits: 3,
            max_z0_error: 2.0,
            min_tracks: 4,
            min_distance: 1.5,
            beam: [0.0; 2],
            beam_width: 0.03,
        }
    }
}

impl Default for FitConfig {
    fn default() -> Self {
        Self { noise: 1e-8, slope_noise: 7e-6, momentum: None, end_z: 770.0 }
    }
}

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        let Self { azimuth, original, parallel, fit, vertices, .. } = self;
        within("hit_weight", self.hit_weight, 1e-6..=1e10)?;
        within("min_hits", self.min_hits, 3..=1024)?;
        within("seed_gaps", self.seed_gaps.unwrap_or(0), 0..=4)?;
        within("time_window", self.time_window.unwrap_or(1.0), 1e-6..=1e12)?;
        within("outliers", self.outliers.unwrap_or(1.0), 1.0..=1e12)?;
        within("match_distance", self.match_distance, 1e-4..=1e3)?;
        let extensions = [
            ("seed_gaps", self.seed_gaps.is_some_and(|gaps| gaps > 0)),
            ("both_ways", self.both_ways == Some(true)),
            ("time_window", self.time_window.is_some()),
        ];
        if let Some((key, _)) =
            extensions.iter().find(|(_, is_on)| *is_on && self.method == Method::Original)
        {
            return Err(Error::config(*key, "needs the method azimuth or parallel"));
        }
        if vertices.find && self.method == Method::Parallel {
            return Err(Error::config(
                "vertices.find",
                "is on, but a parallel beam has no vertices",
            ));
        }
        within("parallel.tolerance", parallel.tolerance, 1e-4..=1e3)?;
        within("parallel.max_slope", parallel.max_slope, 0.0..=1e3)?;
        within("parallel.candidates", parallel.candidates, 1..=64)?;
        within("parallel.max_misses", parallel.max_misses, 0..=64)?;
        within("vertices.min_hits", vertices.min_hits, 3..=64)?;
        within("vertices.max_z0_error", vertices.max_z0_error, 1e-3..=100.0)?;
        within("vertices.min_tracks", vertices.min_tracks, 2..=1000)?;
        within("vertices.min_distance", vertices.min_distance, 0.0..=1e3)?;
        within("vertices.beam_width", vertices.beam_width, 1e-4..=100.0)?;
        vertices.beam.iter().try_for_each(|&it| within("vertices.beam", it, -1e3..=1e3))?;
        within("fit.momentum", fit.momentum.unwrap_or(1.0), 1e-3..=1e5)?;
        within("azimuth.window", azimuth.window, 0.0..=3.0)?;
        within("azimuth.max_scatter", azimuth.max_scatter, 0.0..=1e6)?;
        within("azimuth.candidates", azimuth.candidates, 1..=64)?;
        within("azimuth.first_candidates", azimuth.first_candidates, 1..=64)?;
        within("azimuth.max_misses", azimuth.max_misses, 0..=64)?;
        within("azimuth.max_three_hit_chi2", azimuth.max_three_hit_chi2, 0.0..=1e12)?;
        within("original.max_slope", original.max_slope, 0.0..=1e3)?;
        within("original.tolerance", original.tolerance, 0.0..=1e3)?;
        within("original.window_margin", original.window_margin, 0.0..=1e3)?;
        within("original.max_scatter", original.max_scatter, 0.0..=1e6)?;
        within("original.max_misses", original.max_misses, 0..=64)?;
        within("fit.noise", fit.noise, 0.0..=1.0)?;
        within("fit.slope_noise", fit.slope_noise, 0.0..=1.0)?;
        within("fit.end_z", fit.end_z, -1e5..=1e5)
    }

    pub(crate) fn max_misses(&self) -> u32 {
        match self.method {
            Method::Azimuth => self.azimuth.max_misses,
            Method::Original => self.original.max_misses,
            Method::Parallel => self.parallel.max_misses,
        }
    }
}

/// Azimuths are 16-bit integers, which wrap for free and compare exactly.
pub(crate) const UNITS_PER_RADIAN: f32 = 32_768.0 / std::f32::consts::PI;
/// Closer to the beam axis than this, in mm, a point has azimuth 0.
pub(crate) const ON_AXIS: f32 = 1e-12;
/// Some GPUs flush subnormal numbers to zero, so nothing near those may decide. A squared distance
/// counts as at least this, in mm².
pub(crate) const LEAST_SQUARE: f32 = ON_AXIS * ON_AXIS;
/// Likewise, a y counts as negative only below this.
pub(crate) const LEAST_NEGATIVE: f32 = -1e-30;
/// Hits closer in z than this, in mm, never follow each other on a track.
pub(crate) const MIN_Z_STEP: f32 = 1e-3;
/// A track with a smaller tx² + ty² is parallel to the beam, and has no closest approach.
pub(crate) const MIN_SLOPE_SQUARED: f32 = 1e-12;
/// The variance of the slope after one hit. It is too great to matter.
pub(crate) const START_VARIANCE: f32 = 1e4;
/// In a parallel beam, x takes the place of the azimuth. The tolerance is so many of its units, and
/// the window is wider, since it is taken at a module's nominal z.
pub(crate) const PARALLEL_UNITS: f32 = 384.0;
pub(crate) const PARALLEL_WINDOW: u32 = 480;
/// The most units that fit a signed word.
pub(crate) const MOST_UNITS: f32 = 2e9;
/// In mm/ns.
pub(crate) const LIGHT_SPEED: f32 = 299.792_46;
pub(crate) const MM_PER_CM: f32 = 10.0;

impl OriginalConfig {
    pub(crate) fn unseeded(&self, modules: usize) -> u32 {
        self.unseeded_modules.unwrap_or(if modules == crate::data::detector::VELO_Z.len() {
            2
        } else {
            0
        })
    }
}

impl AzimuthConfig {
    pub(crate) fn window_units(&self) -> u32 {
        (self.window * UNITS_PER_RADIAN) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_window_is_469_units() {
        assert_eq!(AzimuthConfig::default().window_units(), 469);
    }

    #[test]
    fn a_value_out_of_range_is_named() {
        let mut config = Config::default();
        assert!(config.validate().is_ok());
        config.azimuth.window = f32::NAN;
        let message = config.validate().unwrap_err().to_string();
        assert_eq!(message, "`azimuth.window` is NaN, and must be from 0 to 3");
    }
}
