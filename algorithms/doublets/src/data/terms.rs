//! What the selection needs of each module, under one config.

use hitcube_core::prelude::*;

use crate::{Config, Module, Placement, Side};

/// The bits of [`PackedModule::flags`].
pub const TILTED: u32 = 1;
pub const ENDCAP: u32 = 2;
pub const HAS_PIXELS: u32 = 4;
/// Which roles the upper sensor's hit has.
pub const UPPER_IS_ANCHOR: u32 = 8;
pub const UPPER_STAYS: u32 = 16;
pub const UPPER_SETS_BEND: u32 = 32;
/// The pixel hit is the one that slides, so `dphi` is no longer bounded by `dphichange`.
pub const PIXEL_SLIDES: u32 = 64;

/// [`Terms`] as kernels read them.
#[record(packed, lanes)]
pub struct PackedModule {
    pub flags: u32,
    pub across_x: f32,
    pub across_y: f32,
    pub window: f32,
    pub allowance_squared: f32,
    /// The signed gap over the cosine of the tilt.
    pub step: f32,
    pub slope: f32,
    pub tilt_factor: f32,
    /// The id of the lower sensor.
    pub detid: u32,
    /// [`Terms::edge_offset`].
    pub edge_x: f32,
    pub edge_y: f32,
    pub padding: u32,
}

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
    pub tilt_factor: f64,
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
            tilt_factor: (config.pixel_length / 2.0 * slope).powi(2)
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

    pub fn packed(&self, config: &Config) -> PackedModule {
        let flags = [
            (TILTED, self.module.placement == Placement::Tilted),
            (ENDCAP, self.module.placement == Placement::Endcap),
            (HAS_PIXELS, self.module.pixel.is_some()),
            (UPPER_IS_ANCHOR, self.module.anchor() == Side::Upper),
            (UPPER_STAYS, self.stays == Side::Upper && self.module.placement != Placement::Flat),
            (UPPER_SETS_BEND, self.sets_bend == Side::Upper),
            (PIXEL_SLIDES, self.pixel_slides()),
        ];
        let [across_x, across_y] = self.across.map(|it| it as f32);
        let [edge_x, edge_y] = self.edge_offset(config).map(|it| it as f32);
        PackedModule {
            flags: flags.iter().map(|&(bit, is_set)| bit * u32::from(is_set)).sum(),
            across_x,
            across_y,
            window: self.window as f32,
            allowance_squared: self.allowance_squared as f32,
            step: (self.signed_gap * self.slope.hypot(1.0)) as f32,
            slope: self.slope as f32,
            tilt_factor: self.tilt_factor as f32,
            detid: self.module.lower,
            edge_x,
            edge_y,
            padding: 0,
        }
    }
}
