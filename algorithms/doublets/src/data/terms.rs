//! What the selection needs of each module, under one config.

use crate::{Config, Module, Placement, Side};

/// The bits of a module's first word on the device.
pub const TILTED: u32 = 1;
pub const ENDCAP: u32 = 2;
pub const HAS_PIXELS: u32 = 4;
/// Which roles the upper sensor's hit has.
pub const UPPER_IS_ANCHOR: u32 = 8;
pub const UPPER_STAYS: u32 = 16;
pub const UPPER_SETS_BEND: u32 = 32;
/// The pixel hit is the one that slides, so `dphi` is no longer bounded by `dphichange`.
pub const PIXEL_SLIDES: u32 = 64;

/// The records of four words that a module takes on the device.
pub const RECORDS_PER_MODULE: u32 = 3;

/// The momentum at which [`Module::scattering`] holds, in GeV.
const SCATTERING_MOMENTUM: f64 = 3.0;

#[derive(Debug, Clone, Copy)]
pub struct Terms {
    pub module: Module,
    /// The hit that stays where it is, while the other slides along its strip.
    pub stays: Side,
    /// The hit whose radius sets the bend of the softest track.
    pub sets_bend: Side,
    /// The unit vector across the strips, with an x that is not negative.
    pub across: [f64; 2],
    /// The tangent of the tilt, without its sign.
    pub slope: f64,
    /// The gap, negative if the hit that slides is the one nearer the collisions.
    pub signed_gap: f64,
    /// The square of the angle allowed for scattering and the vertex's offset.
    pub allowance_squared: f64,
    /// The factor on the bend's square that allows for the length of a tilted pixel.
    pub tilt_spread: f64,
    /// The limit on |dz|.
    pub window: f64,
}

impl Terms {
    pub fn new(module: &Module, config: &Config) -> Self {
        let is_tilted = module.placement == Placement::Tilted;
        let stays = match module.pixel {
            Some(Side::Lower) if is_tilted && config.original_tilt => Side::Upper,
            Some(Side::Upper) if is_tilted && config.original_tilt => Side::Lower,
            _ => module.anchor(),
        };
        let (sin, cos) = module.phi.sin_cos();
        let slope = if is_tilted { module.tilt.tan().abs() } else { 0.0 };
        Self {
            module: *module,
            stays,
            sets_bend: module.pixel.unwrap_or(Side::Upper),
            across: if sin > 0.0 { [sin, -cos] } else { [-sin, cos] },
            slope,
            signed_gap: if (stays == Side::Upper) == module.flipped {
                module.gap
            } else {
                -module.gap
            },
            allowance_squared: (SCATTERING_MOMENTUM * module.scattering / config.pt_cut).powi(2)
                + (config.vertex_offset / module.lever).powi(2),
            // The original divides by the gap where the units call for its square, and so do we.
            tilt_spread: (config.pixel_length / 2.0 * slope).powi(2)
                / ((1.0 + slope * slope) * module.gap),
            window: if module.pixel.is_some() { config.pixel_window } else { config.strip_window },
        }
    }

    /// Whether the pixel hit is the one that slides.
    pub fn pixel_slides(&self) -> bool {
        self.stays != self.module.anchor()
    }

    /// From a hit to the high end of its strip.
    pub fn edge_offset(&self, config: &Config) -> [f64; 2] {
        let has_edges = self.module.placement == Placement::Endcap && self.module.pixel.is_none();
        let length = if has_edges { config.strip_half_length } else { 0.0 };
        [length * self.module.phi.cos(), length * self.module.phi.sin()]
    }

    /// The module on the device, as `kernels::module::Modules` reads it.
    pub fn records(&self, config: &Config) -> [[u32; 4]; RECORDS_PER_MODULE as usize] {
        let flags = [
            (TILTED, self.module.placement == Placement::Tilted),
            (ENDCAP, self.module.placement == Placement::Endcap),
            (HAS_PIXELS, self.module.pixel.is_some()),
            (UPPER_IS_ANCHOR, self.module.anchor() == Side::Upper),
            (UPPER_STAYS, self.stays == Side::Upper && self.module.placement != Placement::Flat),
            (UPPER_SETS_BEND, self.sets_bend == Side::Upper),
            (PIXEL_SLIDES, self.pixel_slides()),
        ];
        let flags = flags.iter().map(|&(bit, is_set)| bit * u32::from(is_set)).sum();
        let bits = |value: f64| (value as f32).to_bits();
        let [edge_x, edge_y] = self.edge_offset(config);
        let step = self.signed_gap * self.slope.hypot(1.0);
        [
            [flags, bits(self.across[0]), bits(self.across[1]), bits(self.window)],
            [self.allowance_squared, step, self.slope, self.tilt_spread].map(bits),
            [self.module.lower, bits(edge_x), bits(edge_y), 0],
        ]
    }
}
