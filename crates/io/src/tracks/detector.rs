//! A tracker as its TOML file describes it.

use std::path::{Path, PathBuf};

use hitcube_core::FormatVersion;
use hitcube_stages::fit::Layer;
use hitcube_stages::tracks::{Event, Field, Shape, Surface, Tracker, TrackerLayer};
use serde::{Deserialize, Serialize};

use crate::counted;
use crate::error::{Error, InFile, Result};
use crate::settings::{Settings, to_text};

type BuiltIn = (&'static str, fn() -> Tracker);
const BUILT_IN: [BuiltIn; 4] = [
    ("trackml", Tracker::trackml),
    ("acts", Tracker::trackml),
    ("its2", Tracker::its2),
    ("cms", Tracker::cms),
];

/// A tracker, of which some layers may have no place yet.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    #[serde(default)]
    format_version: FormatVersion,
    field: Field,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tubes: Vec<Layer>,
    layers: Vec<Entry>,
    /// Its file, or its name.
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    id: u32,
    shape: Option<Shape>,
    position: Option<f64>,
    half_depth: Option<f64>,
    range: Option<[f64; 2]>,
    resolution: [f64; 2],
    thickness: f64,
    areal_density: Option<f64>,
}

impl Entry {
    fn surface(&self) -> Option<Surface> {
        Some(Surface::new(self.shape?, self.position?, self.half_depth.unwrap_or(0.0), self.range?))
    }

    fn place(&mut self, Surface { shape, position, half_depth, range, .. }: Surface) {
        (self.shape, self.position, self.half_depth, self.range) =
            (Some(shape), Some(position), Some(half_depth), Some(range));
    }

    fn of(
        &TrackerLayer { id, surface, resolution, thickness, areal_density, .. }: &TrackerLayer,
    ) -> Self {
        let mut entry = Self {
            id,
            shape: None,
            position: None,
            half_depth: None,
            range: None,
            resolution,
            thickness,
            areal_density,
        };
        entry.place(surface);
        entry
    }
}

impl Description {
    /// The tracker that is built in under `name`, unless a file has that name.
    pub fn built_in(name: &Path) -> Option<Self> {
        let (name, make) = BUILT_IN
            .iter()
            .find(|(known, _)| name.as_os_str().eq_ignore_ascii_case(known) && !name.is_file())?;
        let tracker = make();
        Some(Self {
            format_version: FormatVersion,
            field: tracker.field().clone(),
            tubes: tracker.tubes().to_vec(),
            layers: tracker.layers().iter().map(Entry::of).collect(),
            path: name.into(),
        })
    }

    /// Reads settings with a `[field]`, `[[layers]]` and perhaps `[[tubes]]`, or takes a built-in's name.
    pub fn read(settings: &Settings) -> Result<Self> {
        if let Settings::File(path) = settings {
            if let Some(built_in) = Self::built_in(path) {
                return Ok(built_in);
            }
            if !path.is_file() && path.extension().is_none() && path.parent() == Some(Path::new(""))
            {
                let names = BUILT_IN.map(|(name, _)| name).join(", ");
                return Err(Error::new(
                    path,
                    format!("there is no such file, and the built-in detectors are {names}"),
                ));
            }
        }
        let description = Self { path: settings.path().to_owned(), ..settings.read()? };
        let is_half_placed = |it: &Entry| {
            it.surface().is_none()
                && (it.shape.is_some()
                    || it.position.is_some()
                    || it.half_depth.is_some()
                    || it.range.is_some())
        };
        match description.layers.iter().position(is_half_placed) {
            Some(index) => Err(Error::new(
                &description.path,
                format!(
                    "layers[{index}] needs `shape`, `position` and `range`, or else none of them nor `half_depth`, to be surveyed from hits"
                ),
            )),
            None => Ok(description),
        }
    }

    /// Its file, or its name.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The field at its centre, in kilogauss.
    pub fn bz(&self) -> f64 {
        self.field.bz
    }

    /// The ids of its layers, in order.
    pub fn ids(&self) -> impl Iterator<Item = u32> {
        self.layers.iter().map(|layer| layer.id)
    }

    /// Whether some layer has no place.
    pub fn needs_survey(&self) -> bool {
        self.layers.iter().any(|layer| layer.surface().is_none())
    }

    /// Places each such layer where `events` have its hits.
    pub fn survey<'a>(&mut self, events: impl Iterator<Item = Event<'a>>) -> Result<()> {
        let mut hits = vec![Vec::new(); self.layers.len()];
        for event in events {
            for (hit, &layer) in event.sensor().iter().enumerate() {
                let [x, y, z] = [event.x(), event.y(), event.z()].map(|axis| f64::from(axis[hit]));
                hits[layer as usize].push([(x * x + y * y).sqrt(), z]);
            }
        }
        for (layer, hits) in
            self.layers.iter_mut().zip(hits).filter(|(layer, _)| layer.surface().is_none())
        {
            let too_few = format!(
                "layer {} has {} in the first events, and a survey needs {}; give its `shape`, `position` and `range`",
                layer.id,
                counted(hits.len(), "hit"),
                Surface::SURVEY_HITS
            );
            layer.place(Surface::survey(&hits).ok_or(too_few).in_file(&self.path)?);
        }
        Ok(())
    }

    /// The tracker, in `field` if that is not its own.
    pub fn tracker(&self, field: Option<&Field>) -> Result<Tracker> {
        let layer = |entry: &Entry| {
            let unplaced = || {
                format!(
                    "layer {} has no `position`; `hitcube tracks` can survey it and write the detector",
                    entry.id
                )
            };
            let mut layer = TrackerLayer::new(
                entry.id,
                entry.surface().ok_or_else(unplaced)?,
                entry.resolution,
                entry.thickness,
            );
            layer.areal_density = entry.areal_density;
            Ok::<_, String>(layer)
        };
        let layers = self
            .layers
            .iter()
            .map(layer)
            .collect::<std::result::Result<_, _>>()
            .in_file(&self.path)?;
        Tracker::new(layers, self.tubes.clone(), field.unwrap_or(&self.field).clone())
            .in_file(&self.path)
    }

    /// The text of its file.
    pub fn to_text(&self) -> Result<String> {
        to_text(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_written_tracker_reads_back() {
        let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        for (name, make) in BUILT_IN {
            std::fs::write(
                &path,
                Description::built_in(Path::new(name)).unwrap().to_text().unwrap(),
            )
            .unwrap();
            assert_eq!(
                Description::read(&Settings::from(&path)).unwrap().tracker(None).unwrap(),
                make(),
                "{name}"
            );
        }
    }
}
