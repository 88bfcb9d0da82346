//! The description of a telescope.

use hitcube_stages::triplets::{Detector, Plane};
use serde::Deserialize;

use crate::error::{Error, InFile, Result};
use crate::settings::Settings;

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged, expecting = "a resolution is one number, or a list of one for x and one for y")]
enum Resolution {
    Both(f32),
    Each([f32; 2]),
}

impl From<Resolution> for [f32; 2] {
    fn from(resolution: Resolution) -> Self {
        match resolution {
            Resolution::Both(sigma) => [sigma; 2],
            Resolution::Each(sigmas) => sigmas,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    #[serde(default, rename = "format_version")]
    _version: hitcube_core::FormatVersion,
    module_z: Vec<f32>,
    modules_per_station: usize,
    /// This and the thickness hold for every module that has none of its own.
    resolution: Option<Resolution>,
    thickness: Option<f32>,
    #[serde(default)]
    planes: Vec<OwnPlane>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OwnPlane {
    module: usize,
    resolution: Option<Resolution>,
    thickness: Option<f32>,
    #[serde(default)]
    shift: [f32; 2],
    #[serde(default)]
    rotation: f32,
    #[serde(default)]
    under_test: bool,
}

/// Reads a detector from settings with `module_z`, `modules_per_station`, and perhaps `[[planes]]`.
pub fn read_detector(settings: impl Into<Settings>) -> Result<Detector> {
    let settings = settings.into();
    let Description {
        module_z, modules_per_station, resolution, thickness, planes: listed, ..
    } = settings.read()?;
    let detector = Detector::new(module_z, modules_per_station).in_file(settings.path())?;
    let mut usual = Plane::default();
    (usual.resolution, usual.thickness) = (resolution.map(Into::into), thickness);
    let mut planes = vec![usual; detector.module_z().len()];
    let (last, mut seen) = (planes.len() - 1, vec![false; planes.len()]);
    for own in listed {
        let refuse = |reason: &str| {
            Error::new(settings.path(), format!("`planes` has the module {}{reason}", own.module))
        };
        let plane = planes
            .get_mut(own.module)
            .ok_or_else(|| refuse(&format!(", and the modules are 0 to {last}")))?;
        if std::mem::replace(&mut seen[own.module], true) {
            return Err(refuse(" twice"));
        }
        (plane.resolution, plane.thickness) =
            (own.resolution.or(resolution).map(Into::into), own.thickness.or(thickness));
        (plane.shift, plane.rotation, plane.under_test) = (own.shift, own.rotation, own.under_test);
    }
    detector.with_planes(planes).in_file(settings.path())
}
