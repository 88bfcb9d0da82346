//! A small tracker of stacked sensors, with every kind of module.

use std::f64::consts::{FRAC_PI_2, TAU};

use hitcube_stages::doublets::{Geometry, Module, Placement, Side};

/// The sizes of a sensor and of its cells, in cm: across the strips, and along them.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sensor {
    pub size: [f64; 2],
    pub cell: [f64; 2],
}

const PIXELS: Sensor = Sensor { size: [9.6, 4.8], cell: [0.01, 0.15] };
const SHORT_STRIPS: Sensor = Sensor { size: [9.6, 4.8], cell: [0.01, 2.4] };
const LONG_STRIPS: Sensor = Sensor { size: [9.0, 10.0], cell: [0.009, 5.0] };

/// Equal modules around the beam.
#[derive(Debug, Clone, Copy)]
pub(super) struct Ring {
    pub r: f64,
    pub z: f64,
    /// The angle by which the sensors' normal leans from the radial direction towards +z.
    pub lean: f64,
    pub first_module: usize,
    pub count: usize,
}

/// Three barrel layers with pixels and tilted ends, three without, and three disks on each side.
#[derive(Debug, Clone)]
pub struct Tracker {
    pub(super) rings: Vec<Ring>,
    geometry: Geometry,
}

pub(super) fn sensor(module: &Module, side: Side) -> Sensor {
    match module.pixel {
        Some(pixel) if pixel == side => PIXELS,
        Some(_) => SHORT_STRIPS,
        None => LONG_STRIPS,
    }
}

impl Tracker {
    /// The one tracker that there is.
    #[expect(clippy::new_without_default, reason = "building it is real work")]
    pub fn new() -> Self {
        let (mut rings, mut modules) = (Vec::new(), Vec::new());
        let mut add = |placement, has_pixels: bool, r: f64, z: f64, lean: f64, gap: f64| {
            let count = (TAU * r / 9.0).ceil() as usize;
            rings.push(Ring { r, z, lean, first_module: modules.len(), count });
            for number in 0..count {
                let id = 1000 + 2 * modules.len() as u32;
                let lever = if placement == Placement::Endcap { z.abs() } else { r };
                let mut module = Module::new(id, id + 1, gap, lever);
                (module.placement, module.phi, module.scattering) =
                    (placement, TAU * number as f64 / count as f64, 0.004);
                module.pixel = has_pixels.then_some([Side::Lower, Side::Upper][number % 2]);
                if placement == Placement::Tilted {
                    (module.tilt, module.flipped) = (lean.abs(), z < 0.0);
                }
                modules.push(module);
            }
        };
        for (r, gap) in [(25.0, 0.26), (37.0, 0.16), (52.0, 0.16)] {
            (-4..=4)
                .for_each(|step| add(Placement::Flat, true, r, 4.8 * f64::from(step), 0.0, gap));
            let mut z = 25.0;
            while z < 115.0 {
                let lean = libm::atan2(z, r);
                [-1.0, 1.0]
                    .into_iter()
                    .for_each(|side| add(Placement::Tilted, true, r, side * z, side * lean, 0.4));
                z += 4.8 / libm::cos(lean);
            }
        }
        for r in [68.0, 86.0, 108.0] {
            (-11..=11)
                .for_each(|step| add(Placement::Flat, false, r, 10.0 * f64::from(step), 0.0, 0.18));
        }
        for z in [-220.0, -170.0, -131.0, 131.0, 170.0, 220.0] {
            let lean = FRAC_PI_2.copysign(z);
            (0..8).for_each(|step| {
                add(Placement::Endcap, true, 27.0 + 4.8 * f64::from(step), z, lean, 0.4)
            });
            (0..5).for_each(|step| {
                add(Placement::Endcap, false, 68.0 + 10.0 * f64::from(step), z, lean, 0.18)
            });
        }
        Self { rings, geometry: Geometry::new(modules).expect("the modules are sound") }
    }

    /// Its modules, as the stage takes them.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }
}
