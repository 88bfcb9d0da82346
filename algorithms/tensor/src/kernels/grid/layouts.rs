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

/// The element of a buffer of points. With one lane, each is a point and one word of padding,
/// which takes one load. With more, the points follow each other without padding.
pub type Points<C> = Vector<C, Const<4>>;

/// The coordinates of the point at `place`, in every lane.
#[cube]
pub fn load_point<C: Numeric, N: Size>(points: &[Points<C>], place: u32) -> Sequence<Vector<C, N>> {
    let mut position = Sequence::<Vector<C, N>>::new();
    let lanes = N::value();
    #[unroll]
    for axis in 0..3u32 {
        position.push(if comptime![lanes == 1] {
            Vector::<C, N>::new(points[place as usize].extract(axis as usize))
        } else {
            Point::<C>::rows(0u32)
                .position
                .at(axis)
                .broadcast::<N>(lanes::unpacked::<C>(points), place)
        });
    }
    position
}

/// The coordinates of each lane's point.
#[cube]
pub fn gather_points<C: Numeric, N: Size>(
    points: &[Points<C>],
    places: Words<N>,
) -> Sequence<Vector<C, N>> {
    let lanes = N::value();
    if comptime![lanes == 1] {
        load_point::<C, N>(points, places.extract(0usize))
    } else {
        let mut position = Sequence::<Vector<C, N>>::new();
        #[unroll]
        for axis in 0..3u32 {
            position.push(
                Point::<C>::rows(0u32)
                    .position
                    .at(axis)
                    .gather::<N>(lanes::unpacked::<C>(points), places),
            );
        }
        position
    }
}

pub const X: u32 = 0;
pub const Y: u32 = 1;
pub const Z: u32 = 2;

/// A cell that has points.
#[record(packed)]
pub struct Cell {
    /// A search reads these two with one load.
    pub x: u32,
    pub row: u32,
    /// The place of its first point.
    pub first: u32,
    pub padding: u32,
}

/// The places of the points in three neighbouring cells of one row.
#[record(packed)]
pub struct Run {
    pub start: u32,
    pub end: u32,
}
