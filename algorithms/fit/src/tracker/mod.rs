//! A silicon tracker of barrels and disks, with its field. The fit and the track finder share it.

mod built_in;
mod field;

use std::sync::Arc;

use hitcube_core::{Error, Result, within};
use serde::{Deserialize, Serialize};

pub use field::{Coil, Field, FieldGrid, FieldMap};

use crate::Layer;

/// A disk module's strips are parallel, so most are not radial. This is their typical angle to the radius.
const STRIP_FAN: f64 = 0.08;
/// The share of a layer's hits that a survey leaves outside its thickness, on each side.
const SURVEY_TAIL: f64 = 0.002;

/// How a layer stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Shape {
    /// A cylinder around the z axis. A section of tilted modules counts as a thick one.
    Barrel,
    /// A ring at right angles to the z axis.
    Disk,
}

/// Where a layer's sensors are, in cm. Start from [`Surface::new`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Surface {
    /// How it stands.
    pub shape: Shape,
    /// The radius of a barrel, or the z of a disk.
    pub position: f64,
    /// How far its sensors are from that position, at most.
    pub half_depth: f64,
    /// Its extent in z for a barrel, or in r for a disk.
    pub range: [f64; 2],
}

impl Surface {
    /// The fewest hits that [`Surface::survey`] takes.
    pub const SURVEY_HITS: usize = 20;

    /// A surface of these fields.
    pub fn new(shape: Shape, position: f64, half_depth: f64, range: [f64; 2]) -> Self {
        Self { shape, position, half_depth, range }
    }

    /// The surface that some hits, each as r and z, lie on. It is a barrel if they span less in r
    /// than in z. There must be at least [`Surface::SURVEY_HITS`].
    pub fn survey(hits: &[[f64; 2]]) -> Option<Self> {
        let last = hits.len().checked_sub(1).filter(|_| hits.len() >= Self::SURVEY_HITS)?;
        let [r, z] = [0, 1].map(|axis| {
            let mut values: Vec<f64> = hits.iter().map(|hit| hit[axis]).collect();
            values.sort_by(f64::total_cmp);
            values
        });
        let is_barrel = r[last] - r[0] < z[last] - z[0];
        let (shape, across, along) =
            if is_barrel { (Shape::Barrel, r, z) } else { (Shape::Disk, z, r) };
        let tail = (SURVEY_TAIL * hits.len() as f64) as usize;
        let (low, high) = (across[tail], across[last - tail]);
        // A written detector is easier to read in whole micrometres.
        let round = |length: f64| (length * 1e4).round() / 1e4;
        let range = [along[0], along[last]].map(round);
        Some(Self::new(shape, round(low.midpoint(high)), round((high - low) / 2.0), range))
    }

    /// How far the point at `r` and `z` is from the sensors.
    pub fn distance(&self, r: f64, z: f64) -> f64 {
        let (across, along) = if self.shape == Shape::Barrel { (r, z) } else { (z, r) };
        let beyond = (self.range[0] - along).max(along - self.range[1]).max(0.0);
        ((across - self.position).abs() - self.half_depth).max(0.0) + beyond
    }

    fn validate(&self, name: &str) -> Result<()> {
        let key = |key: &str| format!("{name}.{key}");
        let (across, along) = if self.shape == Shape::Barrel { (0.1, -1e4) } else { (-1e4, 0.0) };
        within(&key("position"), self.position, across..=1e4)?;
        if self.position.abs() < 0.1 {
            return Err(Error::config(
                key("position"),
                "is 0, and a disk must be to one side of the collisions",
            ));
        }
        within(&key("half_depth"), self.half_depth, 0.0..=self.position.abs() / 2.0)?;
        within(&key("range"), self.range[0], along..=1e4)?;
        within(&key("range"), self.range[1], self.range[0] + 0.01..=1e4)
    }
}

/// A layer of a [`Tracker`]. Start from [`TrackerLayer::new`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct TrackerLayer {
    /// What tables call it. In memory, a hit has its layer's position in the tracker instead.
    pub id: u32,
    /// Where it is.
    pub surface: Surface,
    /// A hit's standard deviations in cm: along the azimuth, and along z in a barrel or r in a disk.
    pub resolution: [f64; 2],
    /// The material of one crossing at right angles, in radiation lengths.
    pub thickness: f64,
    /// The areal density, in g/cm². Without it, the layer counts as silicon.
    pub areal_density: Option<f64>,
}

impl TrackerLayer {
    /// A layer of silicon.
    pub fn new(id: u32, surface: Surface, resolution: [f64; 2], thickness: f64) -> Self {
        Self { id, surface, resolution, thickness, areal_density: None }
    }

    /// The errors of a hit whose module is not known. On a disk, the first is more than the resolution.
    #[doc(hidden)]
    pub fn sigmas(&self) -> [f64; 2] {
        let [across, along] = self.resolution;
        let fan = if self.surface.shape == Shape::Disk { STRIP_FAN * along } else { 0.0 };
        [(across * across + fan * fan).sqrt(), along]
    }
}

/// Barrels and disks in a solenoid. Clones share them.
#[derive(Debug, Clone, PartialEq)]
pub struct Tracker(Arc<Parts>);

#[derive(Debug, PartialEq)]
struct Parts {
    layers: Vec<TrackerLayer>,
    tubes: Vec<Layer>,
    field: Field,
    grid: FieldGrid,
}

impl Tracker {
    /// The most layers, and the most tubes.
    pub const MAX_LAYERS: usize = 255;

    /// A tracker of `layers` in any order, and of `tubes`: cylinders without sensors, such as the beam pipe.
    pub fn new(layers: Vec<TrackerLayer>, tubes: Vec<Layer>, field: Field) -> Result<Self> {
        for (key, count, least) in [("layers", layers.len(), 3), ("tubes", tubes.len(), 0)] {
            if !(least..=Self::MAX_LAYERS).contains(&count) {
                let reason =
                    format!("has {count}, and must have from {least} to {}", Self::MAX_LAYERS);
                return Err(Error::config(key, reason));
            }
        }
        let (mut reach_r, mut reach_z) = (0.0f64, 0.0f64);
        for (index, layer) in layers.iter().enumerate() {
            let (name, Surface { shape, position, half_depth, range }) =
                (format!("layers[{index}]"), layer.surface);
            if let Some(earlier) = layers[..index].iter().position(|other| other.id == layer.id) {
                let reason = format!("is {}, as is that of layers[{earlier}]", layer.id);
                return Err(Error::config(format!("{name}.id"), reason));
            }
            layer.surface.validate(&name)?;
            let TrackerLayer { thickness, areal_density, resolution, .. } = *layer;
            Layer { radius: 1.0, thickness, areal_density, resolution: Some(resolution) }
                .validate(&name, 0.0)?;
            let (across, along) = (position.abs() + half_depth, range[0].abs().max(range[1].abs()));
            let (r, z) = if shape == Shape::Barrel { (across, along) } else { (along, across) };
            (reach_r, reach_z) = (reach_r.max(r), reach_z.max(z));
        }
        (0..)
            .zip(&tubes)
            .try_for_each(|(index, tube)| tube.validate(&format!("tubes[{index}]"), 0.0))?;
        let grid = field.grid(reach_r, reach_z)?;
        Ok(Self(Arc::new(Parts { layers, tubes, field, grid })))
    }

    /// The layers.
    pub fn layers(&self) -> &[TrackerLayer] {
        &self.0.layers
    }

    /// The position among them of the layer `id`.
    pub fn find(&self, id: u32) -> Option<usize> {
        self.layers().iter().position(|layer| layer.id == id)
    }

    /// The cylinders without sensors.
    pub fn tubes(&self) -> &[Layer] {
        &self.0.tubes
    }

    /// The field.
    pub fn field(&self) -> &Field {
        &self.0.field
    }

    /// The field's shape, as kernels read it.
    #[doc(hidden)]
    pub fn field_grid(&self) -> &FieldGrid {
        &self.0.grid
    }
}
