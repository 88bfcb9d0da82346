//! The detector: a table of modules.

use std::sync::Arc;

use hitcube_core::{Error, Result, within};

use super::lookup::Lookup;
use crate::Event;

/// How a module stands in the detector, which decides its selection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Placement {
    /// Parallel to the beam.
    #[default]
    Flat,
    /// In the barrel, but leaning towards the collisions.
    Tilted,
    /// At right angles to the beam.
    Endcap,
}

/// One of a module's two sensors.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    /// The one nearer the collisions, unless the module is [`flipped`](Module::flipped).
    Lower,
    /// The other one.
    Upper,
}

/// Two parallel sensors. Start from [`Module::new`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Module {
    /// The id that the lower sensor's hits have.
    pub lower: u32,
    /// The id that the upper sensor's hits have.
    pub upper: u32,
    /// How it stands.
    pub placement: Placement,
    /// The sensor that has pixels, if one has. Any other has strips.
    pub pixel: Option<Side>,
    /// The distance between the sensors, in cm.
    pub gap: f64,
    /// The azimuth of the plane that holds the beam and is parallel to the strips, in radians.
    pub phi: f64,
    /// For a tilted module, the angle between its strips and the beam, in radians.
    pub tilt: f64,
    /// Whether the lower sensor is the one farther from the collisions. Only a tilted
    /// module may be so.
    pub flipped: bool,
    /// The allowance for multiple scattering at 3 GeV, in radians.
    pub scattering: f64,
    /// The distance over which a vertex's offset turns into an angle, in cm: the radius of
    /// the layer, or the |z| of the disk.
    pub lever: f64,
}

impl Module {
    /// A flat module of two strip sensors at azimuth 0, with no allowance for scattering.
    pub fn new(lower: u32, upper: u32, gap: f64, lever: f64) -> Self {
        Self {
            lower,
            upper,
            placement: Placement::Flat,
            pixel: None,
            gap,
            phi: 0.0,
            tilt: 0.0,
            flipped: false,
            scattering: 0.0,
            lever,
        }
    }

    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        within("gap", self.gap, 1e-3..=10.0)?;
        within("phi", self.phi, -6.3..=6.3)?;
        within("scattering", self.scattering, 0.0..=1.0)?;
        within("lever", self.lever, 0.1..=1e4)?;
        match self.placement {
            Placement::Tilted => within("tilt", self.tilt, -1.57..=1.57),
            _ if self.flipped => Err(Error::config("flipped", "is only for a tilted module")),
            _ => Ok(()),
        }
    }

    /// The sensor whose hit is a pair's anchor.
    pub(crate) fn anchor(&self) -> Side {
        self.pixel.unwrap_or(Side::Lower)
    }
}

/// The modules of a detector. Clones share them.
#[derive(Debug, Clone, PartialEq)]
pub struct Geometry {
    modules: Arc<[Module]>,
    pub(crate) lookup: Arc<Lookup>,
}

impl Geometry {
    /// The most modules.
    pub const MAX_MODULES: usize = 1_000_000;
    /// The most hits of one event on one sensor. A module's work grows with their square.
    pub const MAX_SENSOR_HITS: usize = 16_384;
    /// The limit on each coordinate's size, in cm.
    pub const MAX_COORDINATE: f32 = 1e4;
    /// The least distance of a hit from the beam, and of an endcap's hit from z = 0, in cm.
    pub const MIN_DISTANCE: f32 = 1e-3;

    /// A detector of `modules`, whose order is that of the output. No two sensors may share an id.
    pub fn new(modules: Vec<Module>) -> Result<Self> {
        if !(1..=Self::MAX_MODULES).contains(&modules.len()) {
            let reason = format!(
                "it has {} modules, and must have from 1 to {}",
                modules.len(),
                Self::MAX_MODULES
            );
            return Err(Error::input("the geometry", reason));
        }
        for (index, module) in modules.iter().enumerate() {
            module.validate().map_err(|cause| {
                Error::input(format!("module {index}"), cause.to_string()).at_row(index)
            })?;
        }
        let ids: Vec<u32> =
            modules.iter().flat_map(|module| [module.lower, module.upper]).collect();
        let mut sorted = ids.clone();
        sorted.sort_unstable();
        if let Some(same) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::input(
                "the geometry",
                format!("two sensors have the id {}", same[0]),
            ));
        }
        Ok(Self { modules: modules.into(), lookup: Arc::new(Lookup::new(&ids)) })
    }

    /// The modules.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// What an event of `hits` counts for in a batch. It takes memory for a list on each sensor, or
    /// if it is small, for a bit on each module.
    pub(crate) fn weight(&self, hits: usize) -> usize {
        let modules = self.modules().len();
        hits + (modules / 2).min(4 * hits + modules / 128) + 1
    }

    /// The position of the module that has the sensor `id`, and which of its sensors that is.
    #[inline]
    pub fn find(&self, id: u32) -> Option<(usize, Side)> {
        let sensor = self.lookup.sensor(id)?;
        Some((sensor / 2, if sensor % 2 == 0 { Side::Lower } else { Side::Upper }))
    }

    /// Checks that every hit of `event` has a sensor of this detector and coordinates within
    /// the limits, and that no sensor has too many. `name_hit` words the place of a hit from
    /// its position in the event.
    pub fn check(&self, event: Event<'_>, name_hit: impl Fn(usize) -> String) -> Result<()> {
        let may_be_crowded = event.len() > Self::MAX_SENSOR_HITS;
        let mut counts = vec![0; if may_be_crowded { 2 * self.modules.len() } else { 0 }];
        for (hit, &id) in event.sensor().iter().enumerate() {
            let refuse = |reason| Err(Error::input(name_hit(hit), reason).at_row(hit));
            let Some(sensor) = self.lookup.sensor(id) else {
                return refuse(format!("the detid {id} is not in the geometry"));
            };
            let position = [event.x()[hit], event.y()[hit], event.z()[hit]];
            if !is_plain(position)
                && let Some(reason) = fault(position, self.modules[sensor / 2].placement)
            {
                return refuse(reason);
            }
            if let Some(count) = counts.get_mut(sensor) {
                *count += 1;
                if *count > Self::MAX_SENSOR_HITS {
                    return refuse(format!(
                        "the sensor {id} has more than {} hits in one event, which is the limit",
                        Self::MAX_SENSOR_HITS
                    ));
                }
            }
        }
        Ok(())
    }
}

/// Whether a hit is sound in any module, which spares looking at its own.
#[inline]
fn is_plain(position: [f32; 3]) -> bool {
    position.iter().fold(true, |all, value| {
        all & (Geometry::MIN_DISTANCE..=Geometry::MAX_COORDINATE).contains(&value.abs())
    })
}

fn fault([x, y, z]: [f32; 3], placement: Placement) -> Option<String> {
    for (name, value) in [("x", x), ("y", y), ("z", z)] {
        if !value.is_finite() {
            return Some(format!("{name} is {value}, and must be finite"));
        } else if value.abs() > Geometry::MAX_COORDINATE {
            return Some(format!(
                "{name} is {value} cm, and the limit is {}",
                Geometry::MAX_COORDINATE
            ));
        }
    }
    if x.abs().max(y.abs()) < Geometry::MIN_DISTANCE {
        Some(format!("x is {x} and y is {y}, so the hit is on the beam axis, and has no azimuth"))
    } else if placement == Placement::Endcap && z.abs() < Geometry::MIN_DISTANCE {
        Some(format!("z is {z}, but the hit's sensor is in an endcap"))
    } else {
        None
    }
}
