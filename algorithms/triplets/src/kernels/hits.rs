//! Hits and straight lines in lanes.

use std::f32::consts::FRAC_PI_4;

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Words, floats, words};
use hitcube_core::maths::Math;

use crate::config::{ON_AXIS, UNITS_PER_RADIAN};

/// A hit in one load: the bits of x, y and z, and a tag.
pub type Record = lanes::Record;

/// The bits of a tag that hold the azimuth.
pub const AZIMUTH: u32 = 0xffff;
/// The bit of a tag that holds the side of the hit's module.
pub const SIDE_SHIFT: u32 = 16;
/// Always set in a tag, so that subtracting an azimuth never borrows from [`USED`].
pub const GUARD: u32 = 1 << 17;
/// Set in a tag once the hit is on a track of four or more.
pub const USED: u32 = 1 << 31;
/// Stands for no row.
pub const NONE: u32 = u32::MAX;

/// One hit in each lane.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Hits<N: Size> {
    pub x: Floats<N>,
    pub y: Floats<N>,
    pub z: Floats<N>,
    pub tag: Words<N>,
}

#[cube]
impl<N: Size> Hits<N> {
    /// The hit at each lane's row.
    pub fn gather(math: &Math, records: &[Record], rows: Words<N>) -> Hits<N> {
        let (x, y, z, tag) = lanes::gather_records::<N>(math, records, rows);
        Hits::<N> {
            x: Floats::<N>::reinterpret(x),
            y: Floats::<N>::reinterpret(y),
            z: Floats::<N>::reinterpret(z),
            tag,
        }
    }

    /// The hit at `row`, in every lane.
    pub fn broadcast(records: &[Record], row: u32) -> Hits<N> {
        let record = records[row as usize];
        Hits::<N> {
            x: floats::<N>(f32::reinterpret(record.extract(0usize))),
            y: floats::<N>(f32::reinterpret(record.extract(1usize))),
            z: floats::<N>(f32::reinterpret(record.extract(2usize))),
            tag: words::<N>(record.extract(3usize)),
        }
    }
}

#[cube]
pub fn is_used(records: &[Record], row: u32) -> bool {
    records[row as usize].extract(3usize) >= USED
}

/// Members may mark one hit at once, or read it meanwhile: all write the same
/// words, and no one heeds the mark before the next barrier.
#[cube]
pub fn mark_used(records: &mut [Record], row: u32) {
    let mut record = records[row as usize];
    record.insert(3usize, record.extract(3usize) | USED);
    records[row as usize] = record;
}

/// A straight line in each lane, through a point with slopes dx/dz and dy/dz.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Lines<N: Size> {
    pub from: Hits<N>,
    pub tx: Floats<N>,
    pub ty: Floats<N>,
}

#[cube]
impl<N: Size> Lines<N> {
    pub fn through(math: &Math, a: Hits<N>, b: Hits<N>) -> Lines<N> {
        let per_z = math.recip::<f32, N>(b.z - a.z);
        Lines::<N> {
            from: a,
            tx: math.mul::<f32, N>(b.x - a.x, per_z),
            ty: math.mul::<f32, N>(b.y - a.y, per_z),
        }
    }

    /// x and y after `dz`.
    pub fn after(&self, math: &Math, dz: Floats<N>) -> (Floats<N>, Floats<N>) {
        (
            self.from.x + math.mul::<f32, N>(self.tx, dz),
            self.from.y + math.mul::<f32, N>(self.ty, dz),
        )
    }

    /// By how much the lines miss `hits` in x and y, at the hits' own z.
    pub fn residuals(&self, math: &Math, hits: Hits<N>) -> (Floats<N>, Floats<N>) {
        let (x, y) = self.after(math, hits.z - self.from.z);
        (x - hits.x, y - hits.y)
    }
}

/// A cheap stand-in for the angle of (`x`, `y`), from 0 at -π to 65,535.
#[cube]
pub fn azimuth<N: Size>(math: &Math, x: Floats<N>, y: Floats<N>) -> Words<N> {
    let zero = floats::<N>(0.0);
    let height = y.abs();
    let size = x.abs() + height;
    let on_axis = size.less_than(&floats::<N>(ON_AXIS));
    let right = x.greater_than(&zero);
    let ratio = math.div::<f32, N>(
        select_many(right, x - height, x + height),
        select_many(on_axis, floats::<N>(1.0), size),
    );
    let diagonal =
        select_many(right, floats::<N>(FRAC_PI_4), floats::<N>(comptime![3.0 * FRAC_PI_4]));
    let angle = select_many(on_axis, zero, diagonal - math.scale::<f32, N>(ratio, FRAC_PI_4));
    let units =
        math.scale::<f32, N>(select_many(y.less_than(&zero), -angle, angle), UNITS_PER_RADIAN);
    (Words::<N>::reinterpret(Vector::<i32, N>::cast_from(units)) + words::<N>(0x8000))
        & words::<N>(AZIMUTH)
}
