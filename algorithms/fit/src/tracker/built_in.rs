//! The trackers that are built in.

use super::{Coil, Field, Shape, Surface, Tracker, TrackerLayer};
use crate::{Detector, Layer};

fn barrel(radius: f64, half_depth: f64, range: [f64; 2]) -> Surface {
    Surface::new(Shape::Barrel, radius, half_depth, range)
}

fn disk(z: f64, half_depth: f64, range: [f64; 2]) -> Surface {
    Surface::new(Shape::Disk, z, half_depth, range)
}

/// The thickness that scatters in the fit as `real` radiation lengths do with Highland's logarithm.
/// It is rounded, so that it is the same on every machine.
fn scattering_thickness(real: f64) -> f64 {
    (1e4 * real * (1.0 + 0.038 * real.ln()).powi(2)).round() / 1e4
}

impl Tracker {
    /// The tracker of the TrackML challenge (arXiv:1904.06778), which is also the generic detector
    /// of ACTS. A layer's id is 100 times its volume plus its number there.
    ///
    /// Its field is that of a centred coil. The challenge's own is not quite symmetric, so in its
    /// events a fitted momentum at |η| > 1.6 is off by 5 to 30%, depending on the side and the azimuth.
    pub fn trackml() -> Self {
        const PIXEL_DISKS: &[f64] = &[60.0, 70.0, 82.0, 96.0, 110.0, 130.0, 150.0];
        const STRIP_DISKS: &[f64] = &[122.0, 150.0, 180.0, 215.0, 255.0, 295.0];
        let mut layers = Vec::new();
        // A barrel's volume lies between those of its two ends. Each has a length of silicon in cm.
        let mut add = |volume: u32,
                       resolution,
                       silicon: [f64; 2],
                       barrels: Vec<Surface>,
                       disks: Vec<Surface>| {
            let mirrored = disks.iter().rev().map(|it| Surface { position: -it.position, ..*it });
            for (volume, surfaces) in (volume - 1..).zip([mirrored.collect(), barrels, disks]) {
                for (number, surface) in (1..).zip(surfaces) {
                    let silicon = silicon[usize::from(surface.shape == Shape::Disk)];
                    let thickness = scattering_thickness(silicon / 9.57);
                    let layer = TrackerLayer::new(
                        100 * volume + 2 * number,
                        surface,
                        resolution,
                        thickness,
                    );
                    layers.push(TrackerLayer {
                        areal_density: Some((2330.0 * silicon).round() / 1e3),
                        ..layer
                    });
                }
            }
        };
        let barrels = |radii: &[f64], half_depth, half_length: f64| {
            radii
                .iter()
                .map(|&radius| barrel(radius, half_depth, [-half_length, half_length]))
                .collect()
        };
        let disks = |places: &[f64], half_depth, range| {
            places.iter().map(|&z| disk(z, half_depth, range)).collect()
        };
        add(
            8,
            [0.0013; 2],
            [0.165; 2],
            barrels(&[3.29, 7.25, 11.63, 17.22], 0.15, 49.1),
            disks(PIXEL_DISKS, 0.25, [3.02, 17.62]),
        );
        add(
            13,
            [0.0023, 0.035],
            [0.225, 0.275],
            barrels(&[26.11, 36.08, 50.05, 66.04], 0.5, 108.4),
            disks(STRIP_DISKS, 0.45, [24.06, 70.04]),
        );
        add(
            17,
            [0.0035, 0.31],
            [0.285, 0.385],
            barrels(&[82.03, 102.03], 0.5, 107.9),
            disks(STRIP_DISKS, 0.55, [75.5, 101.75]),
        );
        let tubes =
            [(1.9, 0.00227, 0.148), (20.0, 0.0051, 0.333)].map(|(radius, thickness, density)| {
                Layer {
                    areal_density: Some(density),
                    ..Layer::new(radius, scattering_thickness(thickness))
                }
            });
        let field = Field { coil: Some(Coil::new(262.5, 124.7)), ..Field::constant(20.0) };
        Self::new(layers, tubes.to_vec(), field).expect("the layers are sound")
    }

    /// The second Inner Tracking System of ALICE. The ids of its layers are 0 to 6.
    pub fn its2() -> Self {
        const HALF_LENGTHS: [f64; 7] = [16.333, 16.333, 16.333, 42.14, 42.14, 73.745, 73.745];
        const STAVES: [f64; 7] = [12.0, 16.0, 20.0, 24.0, 30.0, 42.0, 48.0];
        let its = Detector::its2();
        let layers = (0..7).zip(its.layers()).map(|(index, layer)| {
            // A flat stave's edges are farther from the axis than its middle.
            let half_angle = std::f64::consts::PI / STAVES[index];
            let half_depth = (layer.radius * half_angle * half_angle * 250.0).ceil() / 1e3;
            let surface = barrel(
                layer.radius + half_depth,
                half_depth,
                [-HALF_LENGTHS[index], HALF_LENGTHS[index]],
            );
            TrackerLayer::new(
                index as u32,
                surface,
                layer.resolution.unwrap_or_default(),
                layer.thickness,
            )
        });
        Self::new(
            layers.collect(),
            its.pipe().into_iter().copied().collect(),
            Field::constant(-5.0),
        )
        .expect("the layers are sound")
    }

    /// The Phase-2 outer tracker of CMS. Its hits are the anchors of mini-doublets. A layer's id has
    /// three digits: 1 for a flat barrel, 2 for a tilted one, 3 for a disk's modules with pixels
    /// or 4 for those without; then 0 for the middle, 1 for negative z or 2 for positive z; and then
    /// its number from 1.
    pub fn cms() -> Self {
        const PIXELS: [f64; 2] = [0.003, 0.043];
        const STRIPS: [f64; 2] = [0.003, 1.45];
        /// A tilted module's errors, as they look on a cylinder.
        const TILTED: [f64; 2] = [0.01, 0.12];
        let mut layers = Vec::new();
        let mut add =
            |id, surface, resolution| layers.push(TrackerLayer::new(id, surface, resolution, 0.02));
        let flat = [
            (23.51, 1.89, 15.2),
            (36.32, 1.72, 24.7),
            (51.5, 1.73, 33.9),
            (68.77, 1.97, 115.2),
            (86.06, 1.95, 115.2),
            (108.35, 1.94, 115.2),
        ];
        for (number, (radius, half_depth, half_length)) in (1..).zip(flat) {
            add(
                100 + number,
                barrel(radius, half_depth, [-half_length, half_length]),
                if number <= 3 { PIXELS } else { STRIPS },
            );
        }
        for (side, sign) in [(10, -1.0), (20, 1.0)] {
            for (number, (radius, start)) in (1..).zip([(25.56, 15.7), (37.62, 25.3), (52.8, 34.7)])
            {
                let range = if sign < 0.0 { [-120.0, -start] } else { [start, 120.0] };
                add(200 + side + number, barrel(radius, 2.5, range), TILTED);
            }
            for (number, z) in (1..).zip([131.18, 155.0, 185.3, 221.6, 265.0]) {
                let [inner, outer] = if number <= 2 {
                    [[23.7, 65.6], [66.4, 105.0]]
                } else {
                    [[33.2, 62.7], [63.9, 105.0]]
                };
                add(300 + side + number, disk(sign * z, 2.55, inner), PIXELS);
                add(400 + side + number, disk(sign * z, 2.55, outer), STRIPS);
            }
        }
        Self::new(layers, Vec::new(), Field::constant(38.0)).expect("the layers are sound")
    }
}
