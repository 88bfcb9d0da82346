//! The columns of the input and of the results.

use hitcube_core::prelude::*;

/// The columns of a batch's hits.
#[record(lanes)]
pub struct InputHit {
    pub detid: u32,
    pub x: f32,
    pub y: f32,
    pub z: f32,
}

/// The integers of a pair. An event's rows rise in these.
#[record]
pub struct Keys {
    /// [`UPPER_IS_THE_ANCHOR`] and [`MODULE`].
    pub module: u32,
    /// The positions of the hits in their event.
    pub lower: u32,
    pub upper: u32,
    /// The id of the lower sensor.
    pub detid: u32,
}

pub const UPPER_IS_THE_ANCHOR: BitField = BitField::lowest(1);
/// The module's position in the geometry.
pub const MODULE: BitField = UPPER_IS_THE_ANCHOR.then(31);
pub const KEY_COLUMNS: usize = Keys::WORDS as usize;

/// The columns of [`Field::Angles`](crate::Field::Angles).
#[record(lanes)]
pub struct Angles {
    pub dz: f32,
    pub dphi: f32,
    pub dphichange: f32,
}

/// The columns of [`Field::Shifted`](crate::Field::Shifted).
#[record(lanes)]
pub struct Shifted {
    pub shifted_x: f32,
    pub shifted_y: f32,
    pub shifted_z: f32,
}

/// The columns of [`Field::Noshift`](crate::Field::Noshift).
#[record(lanes)]
pub struct Noshift {
    pub noshift_dphi: f32,
    pub noshift_dphichange: f32,
}

/// The columns of the anchor, or of the outer hit, without the start of their names.
#[record(lanes)]
pub struct Position {
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub r: f32,
    pub phi: f32,
    pub eta: f32,
}

/// The columns of [`Field::Edges`](crate::Field::Edges).
#[record(lanes)]
pub struct Edges {
    pub anchor_high_x: f32,
    pub anchor_high_y: f32,
    pub anchor_low_x: f32,
    pub anchor_low_y: f32,
    pub outer_high_x: f32,
    pub outer_high_y: f32,
    pub outer_low_x: f32,
    pub outer_low_y: f32,
    pub anchor_high_phi: f32,
    pub anchor_low_phi: f32,
}
