//! The cuts of the selection.

use hitcube_core::{FormatVersion, Result, within};
use serde::{Deserialize, Serialize};

use crate::Field;

/// The settings of [`Doublets`](crate::Doublets). The defaults are those of CMS.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// The transverse momentum of the softest wanted track, in GeV.
    pub pt_cut: f64,
    /// Whether tilted modules shift their pixel hit, as the original did by mistake, in
    /// place of their strip hit.
    pub original_tilt: bool,
    /// What to compute beyond `dz`, `dphi` and `dphichange`.
    #[serde(deserialize_with = "fields")]
    pub fields: Vec<Field>,
    /// The magnetic field along the beam, in kilogauss. Its sign does not matter.
    pub bz: f64,
    /// The limit on the sine of the angle by which the softest track has bent.
    pub max_sin_bend: f64,
    /// How far along the beam a track may start from z = 0, in cm.
    pub luminous_half_length: f64,
    /// How far across the beam a track may start from it, in cm.
    pub vertex_offset: f64,
    /// The length of a pixel along the strips, in cm.
    pub pixel_length: f64,
    /// Half the length of a strip in a module without pixels, in cm.
    pub strip_half_length: f64,
    /// The limit on |dz| in a module with pixels, in cm.
    pub pixel_window: f64,
    /// The limit on |dz| in a module without, in cm.
    pub strip_window: f64,
    /// The limit on |dz| for a barrel pair whose upper hit is nearer z = 0, in cm.
    pub inward_window: f64,
    /// The limit on the distance in z between the hits of an endcap pair, in cm.
    pub endcap_z_window: f64,
}

fn fields<'de, D: serde::Deserializer<'de>>(names: D) -> Result<Vec<Field>, D::Error> {
    hitcube_core::some_or_all(names, Field::ALL)
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format_version: FormatVersion,
            pt_cut: 0.8,
            original_tilt: false,
            fields: Vec::new(),
            bz: 38.0,
            max_sin_bend: 0.95,
            luminous_half_length: 15.0,
            vertex_offset: 0.1,
            pixel_length: 0.15,
            strip_half_length: 2.5,
            pixel_window: 2.0,
            strip_window: 10.0,
            inward_window: 2.0,
            endcap_z_window: 1.0,
        }
    }
}

/// The curvature of a track of 1 GeV in 1 kG, in cm⁻¹.
const CURVATURE_PER_KILOGAUSS: f64 = 0.299_792_458e-3;

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        within("pt_cut", self.pt_cut, 1e-3..=1e6)?;
        within("bz", self.bz, -1e3..=1e3)?;
        within("max_sin_bend", self.max_sin_bend, 0.0..=0.999)?;
        [
            ("luminous_half_length", self.luminous_half_length),
            ("vertex_offset", self.vertex_offset),
            ("pixel_length", self.pixel_length),
            ("strip_half_length", self.strip_half_length),
            ("pixel_window", self.pixel_window),
            ("strip_window", self.strip_window),
            ("inward_window", self.inward_window),
            ("endcap_z_window", self.endcap_z_window),
        ]
        .into_iter()
        .try_for_each(|(key, length)| within(key, length, 0.0..=100.0))
    }

    /// The sine of the softest track's bend, for each cm of radius.
    pub(crate) fn bend_per_cm(&self) -> f64 {
        CURVATURE_PER_KILOGAUSS * self.bz.abs() / 2.0 / self.pt_cut
    }

    /// The names of the output's columns of floats, in order.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.groups().into_iter().flat_map(Field::column_names).copied()
    }

    /// The groups of columns to compute, each once, in the order of the output.
    pub(crate) fn groups(&self) -> Vec<Field> {
        let is_wanted = |field: &Field| *field == Field::Angles || self.fields.contains(field);
        Field::ALL.iter().copied().filter(is_wanted).collect()
    }
}
