//! What a telescope's description says of each module, beside its z.

use hitcube_core::maths::trigonometry::host::{ln, sin_cos};
use hitcube_core::prelude::*;
use hitcube_core::{Error, within};

use crate::{Config, Detector};

/// The limits on a hit's standard deviations, in mm.
pub(crate) const SIGMAS: std::ops::RangeInclusive<f32> = 1e-5..=1e3;

/// A module's errors, material and alignment, and its part in the fit.
///
/// A hit's x and y are in its module's own frame. They are turned by `rotation` about that frame's
/// origin, and then moved by `shift`. All results are in the global frame.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
#[non_exhaustive]
pub struct Plane {
    /// A hit's standard deviations along the module's own x and y, in mm. The default is that of
    /// [`Config::hit_weight`].
    pub resolution: Option<[f32; 2]>,
    /// In radiation lengths. With [`FitConfig::momentum`](crate::FitConfig::momentum) it gives the
    /// scattering, in place of [`FitConfig::noise`](crate::FitConfig::noise).
    pub thickness: Option<f32>,
    /// In mm.
    pub shift: [f32; 2],
    /// Anticlockwise about z, in radians.
    pub rotation: f32,
    /// Whether its hits are only matched to tracks, and take no part in finding or fitting them.
    pub under_test: bool,
}

impl Plane {
    pub(crate) fn validate(&self, module: usize) -> Result<()> {
        let key = |name: &str| format!("{name} of module {module}");
        self.resolution
            .into_iter()
            .flatten()
            .try_for_each(|it| within(&key("resolution"), it, SIGMAS))?;
        self.thickness.map_or(Ok(()), |it| within(&key("thickness"), it, 0.0..=10.0))?;
        self.shift.into_iter().try_for_each(|it| within(&key("shift"), it, -1e4..=1e4))?;
        within(&key("rotation"), self.rotation, -7.0..=7.0)
    }

    /// The width of its scattering angle in x or y, for a unit charge whose β p is `momentum` in GeV.
    /// It is Highland's, in the form of Lynch and Dahl (NIM B 58 (1991) 6).
    pub fn scattering(&self, momentum: f32) -> Option<f32> {
        let angle = |x: f32| 0.0136 / momentum * x.sqrt() * (1.0 + 0.038 * ln(x.max(1e-9)));
        self.thickness.map(angle)
    }
}

/// A module as kernels read it.
#[record(lanes)]
pub struct PlaneRecord {
    pub z: f32,
    /// The variance that it adds to a slope, or -1 for that of the config.
    pub noise: f32,
    pub var_u: f32,
    pub var_v: f32,
    pub shift_x: f32,
    pub shift_y: f32,
    pub sin: f32,
    pub cos: f32,
    /// Its *place*: its number once the modules under test have been moved to the end.
    pub place: u32,
    /// The module whose place is this row.
    pub placed: u32,
}

pub fn plane_records(detector: &Detector, config: &Config) -> Result<Vec<PlaneRecord>> {
    let (planes, momentum) = (detector.planes(), config.fit.momentum);
    if momentum.is_none() && planes.iter().any(|plane| plane.thickness.is_some_and(|it| it > 0.0)) {
        return Err(Error::config(
            "fit.momentum",
            "is needed, since the detector has a `thickness`",
        ));
    } else if momentum.is_some() && planes.iter().all(|plane| plane.thickness.is_none()) {
        return Err(Error::config(
            "fit.momentum",
            "has no effect, since the detector has no `thickness`",
        ));
    }
    let record = |(plane, &z): (&Plane, &f32)| {
        let [var_u, var_v] =
            plane.resolution.map_or([1.0 / config.hit_weight; 2], |it| it.map(|it| it * it));
        let ([shift_x, shift_y], (sin, cos)) = (plane.shift, sin_cos(plane.rotation));
        let noise = plane
            .scattering(momentum.unwrap_or(1.0))
            .map_or(-1.0, |angle| (angle * angle).min(1.0));
        PlaneRecord { z, noise, var_u, var_v, shift_x, shift_y, sin, cos, place: 0, placed: 0 }
    };
    let mut records: Vec<_> = planes.iter().zip(detector.module_z()).map(record).collect();
    let mut modules: Vec<usize> = (0..planes.len()).collect();
    modules.sort_by_key(|&module| planes[module].under_test);
    for (place, module) in modules.into_iter().enumerate() {
        (records[module].place, records[place].placed) = (place as u32, module as u32);
    }
    Ok(records)
}
