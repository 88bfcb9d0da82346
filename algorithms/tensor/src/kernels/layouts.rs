//! The layouts that several steps share.

use hitcube_core::prelude::*;

/// The columns of the points' positions on the lattice, as 64-bit integers for x, y and z. They
/// count steps from the edge of the fragment's keys.
#[record]
pub struct Steps {
    pub low: [u32; 3],
    pub high: [u32; 3],
}

/// A point at its place, in the type whose differences are taken.
#[record]
pub struct Point<C> {
    pub position: [C; 3],
}

pub const X: u32 = 0;
pub const Y: u32 = 1;
pub const Z: u32 = 2;

/// A cell that has points.
#[record(packed)]
pub struct Cell {
    /// The place of its first point.
    pub first: u32,
    pub x: u32,
    pub row: u32,
    pub padding: u32,
}

/// The places of the points in three neighbouring cells of one row.
#[record(packed)]
pub struct Run {
    pub start: u32,
    pub end: u32,
}
