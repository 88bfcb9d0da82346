//! The passes of the finder, the beam, and the choice of tracks for vertices.

use hitcube_core::{Error, FormatVersion, Result, within};
use hitcube_fit::Tracker;
use serde::{Deserialize, Serialize};

/// How many of the passes run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preset {
    /// All of them.
    #[default]
    Full,
    /// The first four. With the default passes, that leaves out tracks from far off the beam line,
    /// and the shortest.
    Fast,
}

/// One pass of the finder over the hits that are still free. Start from [`Pass::default`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Pass {
    /// The least and the most layers that a track crosses before the first hit of its seed.
    pub depths: [u32; 2],
    /// Whether a seed may skip a layer between its two hits.
    pub skip: bool,
    /// The least transverse momentum of a seed, in GeV.
    pub pt: f64,
    /// The spread of the tracks' origins across the beam, in cm.
    pub d0: f64,
    /// Their spread along the beam beyond [`Config::beam_z`], in cm.
    pub z0: f64,
    /// The log odds that a seed and its third hit must exceed.
    pub cut: f64,
    /// The most seeds that one hit may start, and the most that it may end.
    pub keep: u32,
    /// The log odds that a track must exceed.
    pub quality: f64,
    /// The fewest layers on which a track has hits.
    pub layers: u32,
}

const fn pass(
    depths: [u32; 2],
    pt: f64,
    d0: f64,
    cut: f64,
    keep: u32,
    quality: f64,
    layers: u32,
) -> Pass {
    Pass { depths, skip: false, pt, d0, z0: 0.0, cut, keep, quality, layers }
}

const FOR_HITS: &[Pass] = &[
    pass([1, 1], 0.25, 0.005, 0.0, 1, 20.0, 5),
    pass([0, 1], 0.3, 0.005, 0.0, 1, 15.0, 4),
    pass([1, 1], 0.14, 0.01, -3.0, 3, 10.0, 4),
    pass([0, 3], 0.16, 0.3, -4.0, 2, 4.0, 3),
    Pass { z0: 5.0, ..pass([1, 6], 0.25, 8.0, -3.0, 2, 4.0, 3) },
    Pass { skip: true, ..pass([0, 1], 0.13, 0.01, -3.0, 2, 0.0, 3) },
];

const FOR_DOUBLETS: &[Pass] = &[
    pass([0, 1], 0.8, 0.005, -2.0, 2, 15.0, 5),
    pass([0, 2], 0.7, 0.005, -4.0, 3, 8.0, 4),
    Pass { skip: true, ..pass([0, 3], 0.7, 0.02, -6.0, 3, 7.0, 3) },
];

const FAST_PASSES: usize = 4;

impl Default for Pass {
    /// The first of [`Pass::for_hits`].
    fn default() -> Self {
        FOR_HITS[0]
    }
}

impl Pass {
    /// The most passes.
    pub const MAX_PASSES: usize = 64;
    /// The limit on [`Pass::keep`].
    pub const MAX_KEEP: u32 = 8;

    /// The default passes.
    pub fn for_hits() -> Vec<Self> {
        FOR_HITS.to_vec()
    }

    /// Those for the anchors of mini-doublets, which softer tracks do not leave.
    pub fn for_doublets() -> Vec<Self> {
        FOR_DOUBLETS.to_vec()
    }

    fn validate(&self, name: &str) -> Result<()> {
        let key = |key: &str| format!("{name}.{key}");
        within(&key("depths"), self.depths[1], 0..=60)?;
        within(&key("depths"), self.depths[0], 0..=self.depths[1])?;
        within(&key("pt"), self.pt, 0.01..=100.0)?;
        within(&key("d0"), self.d0, 0.0..=100.0)?;
        within(&key("z0"), self.z0, 0.0..=1000.0)?;
        within(&key("cut"), self.cut, -20.0..=100.0)?;
        within(&key("keep"), self.keep, 1..=Self::MAX_KEEP)?;
        within(&key("quality"), self.quality, -20.0..=1000.0)?;
        within(&key("layers"), self.layers, 3..=60)
    }
}

/// Which tracks take part in finding vertices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct VertexConfig {
    /// The fewest hits of such a track.
    pub min_hits: u32,
    /// The limit on the standard deviation of its z0, in cm.
    pub max_z0_error: f64,
}

impl Default for VertexConfig {
    fn default() -> Self {
        Self { min_hits: 5, max_z0_error: 0.1 }
    }
}

/// The settings of [`Reconstruction`](crate::Reconstruction) and of its parts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// How many of the passes run.
    pub preset: Preset,
    /// The field along the beam at the origin, in kilogauss, if it is not the tracker's own.
    pub bz: Option<f64>,
    /// The particles' mass, in GeV.
    pub mass: f64,
    /// The beam line's x and y, in cm.
    pub beam: [f64; 2],
    /// The standard deviation of the collisions along the beam, in cm. Too great a value costs
    /// time, and few tracks.
    pub beam_z: f64,
    /// Their standard deviation in x and in y, in cm.
    pub beam_width: f64,
    /// Which tracks make vertices.
    pub vertices: VertexConfig,
    /// The passes, if they are not those of [`Pass::for_hits`] or [`Pass::for_doublets`].
    pub passes: Option<Vec<Pass>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format_version: FormatVersion,
            preset: Preset::default(),
            bz: None,
            mass: hitcube_fit::Config::default().mass,
            beam: [0.0; 2],
            beam_z: 5.5,
            beam_width: 0.0015,
            vertices: VertexConfig::default(),
            passes: None,
        }
    }
}

/// The weakest field in which the finder can tell a momentum, in kilogauss.
const WEAKEST_FIELD: f64 = 0.1;

fn check_field(key: &str, bz: f64) -> Result<f64> {
    within(key, bz, -200.0..=200.0)?;
    if bz.abs() < WEAKEST_FIELD {
        let reason = format!(
            "is {bz}, and must be at least {WEAKEST_FIELD} kG in size, since the finder needs each track's momentum; `triplets` finds straight tracks"
        );
        return Err(Error::config(key, reason));
    }
    Ok(bz)
}

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        self.bz.map(|bz| check_field("bz", bz)).transpose()?;
        within("mass", self.mass, 1e-4..=100.0)?;
        self.beam.iter().try_for_each(|&position| within("beam", position, -1.0..=1.0))?;
        within("beam_z", self.beam_z, 1e-3..=100.0)?;
        within("beam_width", self.beam_width, 1e-5..=10.0)?;
        within("vertices.min_hits", self.vertices.min_hits, 3..=64)?;
        within("vertices.max_z0_error", self.vertices.max_z0_error, 1e-4..=10.0)?;
        let Some(passes) = &self.passes else { return Ok(()) };
        if !(1..=Pass::MAX_PASSES).contains(&passes.len()) {
            let reason =
                format!("has {}, and must have from 1 to {}", passes.len(), Pass::MAX_PASSES);
            return Err(Error::config("passes", reason));
        }
        (0..).zip(passes).try_for_each(|(index, pass)| pass.validate(&format!("passes[{index}]")))
    }

    /// The field at the origin of `tracker` under this config, in kilogauss.
    pub fn field_in(&self, tracker: &Tracker) -> Result<f64> {
        self.bz
            .map_or_else(|| check_field("field.bz", tracker.field().bz), |bz| check_field("bz", bz))
    }

    /// The config of the fit that goes with this one in `tracker`.
    pub fn fit_config(&self, tracker: &Tracker) -> Result<hitcube_fit::Config> {
        let mut config = hitcube_fit::Config::default();
        (config.bz, config.mass, config.beam) = (self.field_in(tracker)?, self.mass, self.beam);
        Ok(config)
    }

    pub(crate) fn passes_to_run(&self) -> &[Pass] {
        let all = self.passes.as_deref().unwrap_or(FOR_HITS);
        if self.preset == Preset::Fast { &all[..all.len().min(FAST_PASSES)] } else { all }
    }
}
