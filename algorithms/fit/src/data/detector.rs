//! The layers and their material.

use hitcube_core::{Error, Result, within};
use serde::{Deserialize, Serialize};

use crate::{Config, Shape, Tracker};

/// The areal density of one radiation length of silicon, in g/cm².
const SILICON: f64 = 9.36 * 2.33;

/// A cylinder of material around the z axis. Start from [`Layer::new`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Layer {
    /// The mean radius, in cm. It places the material for a track without a hit here.
    pub radius: f64,
    /// The thickness, in radiation lengths.
    pub thickness: f64,
    /// The areal density, in g/cm². Without it, the layer counts as silicon.
    #[serde(default)]
    pub areal_density: Option<f64>,
    /// A hit's standard deviations across the beam and along it, in cm, for files that have none.
    #[serde(default)]
    pub resolution: Option<[f64; 2]>,
}

impl Layer {
    /// A layer of silicon.
    pub fn new(radius: f64, thickness: f64) -> Self {
        Self { radius, thickness, areal_density: None, resolution: None }
    }

    /// The areal density in effect, in g/cm².
    pub fn areal_density(&self) -> f64 {
        self.areal_density.unwrap_or(SILICON * self.thickness)
    }

    pub(crate) fn validate(&self, name: &str, inner_radius: f64) -> Result<()> {
        within(&format!("{name}.radius"), self.radius, 0.01..=1e4)?;
        if self.radius <= inner_radius {
            let reason = format!(
                "is {}, and must be above the {inner_radius} of what lies inside it",
                self.radius
            );
            return Err(Error::config(format!("{name}.radius"), reason));
        }
        within(&format!("{name}.thickness"), self.thickness, 0.0..=1.0)?;
        within(&format!("{name}.areal_density"), self.areal_density(), 0.0..=100.0)?;
        self.resolution
            .into_iter()
            .flatten()
            .try_for_each(|it| within(&format!("{name}.resolution"), it, 1e-6..=100.0))
    }
}

/// A barrel of layers, and the beam pipe inside them; or a [`Tracker`].
#[derive(Debug, Clone, PartialEq)]
pub struct Detector {
    layers: Vec<Layer>,
    pipe: Option<Layer>,
    tracker: Option<Tracker>,
}

/// What a track meets at a radius, or in a tracker also at a z.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Shell {
    /// The radius, or the z of a disk.
    pub position: f64,
    pub thickness: f64,
    pub density: f64,
    pub is_disk: bool,
    /// In a tracker, its extent in z, or in r for a disk.
    pub range: [f64; 2],
    /// In a tracker, the standard deviations of a hit without its own.
    pub sigmas: [f64; 2],
}

/// Shell 0 is the beam line, shell 1 the pipe, and this one the first layer. A tracker's tubes
/// follow its layers.
pub(crate) const FIRST_LAYER_SHELL: u32 = 2;

impl Detector {
    /// The most layers.
    pub const MAX_LAYERS: usize = 32;

    /// A detector of `layers`, from the inside out.
    pub fn new(layers: Vec<Layer>, pipe: Option<Layer>) -> Result<Self> {
        if !(2..=Self::MAX_LAYERS).contains(&layers.len()) {
            return Err(Error::config(
                "layers",
                format!("has {}, and must have from 2 to {}", layers.len(), Self::MAX_LAYERS),
            ));
        }
        pipe.map_or(Ok(()), |pipe| pipe.validate("pipe", 0.0))?;
        let mut inner_radius = pipe.map_or(0.0, |pipe| pipe.radius);
        for (index, layer) in layers.iter().enumerate() {
            layer.validate(&format!("layers[{index}]"), inner_radius)?;
            inner_radius = layer.radius;
        }
        Ok(Self { layers, pipe, tracker: None })
    }

    /// A detector of barrels and disks. The fit takes the shape of the field from it, and the
    /// field at the centre from [`Config::bz`].
    pub fn of_tracker(tracker: &Tracker) -> Self {
        let layers = tracker.layers().iter().map(|layer| {
            let [low, high] = layer.surface.range;
            let is_barrel = layer.surface.shape == Shape::Barrel;
            Layer {
                radius: if is_barrel { layer.surface.position } else { low.midpoint(high) },
                thickness: layer.thickness,
                areal_density: layer.areal_density,
                resolution: Some(layer.sigmas()),
            }
        });
        Self { layers: layers.collect(), pipe: None, tracker: Some(tracker.clone()) }
    }

    /// The tracker that it was made of, if any.
    pub fn tracker(&self) -> Option<&Tracker> {
        self.tracker.as_ref()
    }

    /// The second Inner Tracking System of ALICE.
    pub fn its2() -> Self {
        let layer = |radius: f64| Layer {
            resolution: Some([5e-4; 2]),
            ..Layer::new(radius, if radius < 10.0 { 0.005 } else { 0.01 })
        };
        Self {
            layers: [2.33959, 3.14076, 3.91924, 19.6213, 24.5597, 34.388, 39.3329]
                .map(layer)
                .to_vec(),
            pipe: Some(Layer { areal_density: Some(0.148), ..Layer::new(1.86, 0.00227) }),
            tracker: None,
        }
    }

    /// The layers, from the inside out. A tracker's are in its own order, and a disk has its
    /// middle radius here.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The beam pipe.
    pub fn pipe(&self) -> Option<&Layer> {
        self.pipe.as_ref()
    }

    /// The beam line, the pipe and the layers. A track of unknown momentum loses no energy.
    pub(crate) fn shells(&self, config: &Config) -> Vec<Shell> {
        let shell = |layer: &Layer| Shell {
            position: layer.radius,
            range: [-1e5, 1e5],
            is_disk: false,
            sigmas: layer.resolution.unwrap_or_default(),
            thickness: if config.material { layer.thickness } else { 0.0 },
            density: if config.material && config.bz != 0.0 { layer.areal_density() } else { 0.0 },
        };
        let mut shells = vec![Shell::default(), self.pipe.as_ref().map(shell).unwrap_or_default()];
        shells.extend(self.layers.iter().map(shell));
        if let Some(tracker) = &self.tracker {
            for (shell, layer) in
                shells[FIRST_LAYER_SHELL as usize..].iter_mut().zip(tracker.layers())
            {
                (shell.position, shell.range) = (layer.surface.position, layer.surface.range);
                shell.is_disk = layer.surface.shape == Shape::Disk;
            }
            shells.extend(tracker.tubes().iter().map(shell));
        }
        shells
    }
}

impl Default for Detector {
    fn default() -> Self {
        Self::its2()
    }
}
