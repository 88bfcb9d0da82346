//! Points whose coordinates are each the sum of two `f32`.
//!
//! That keeps 48 bits, and needs no origin. So the distance of two points depends on them alone,
//! whatever else is in the cloud.

use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use crate::kernels::Viewpoints;

/// Adding and subtracting this rounds to 2⁻⁶⁰, so that no difference has a subnormal square.
pub const SNAP: f32 = 1.5 / (1u64 << 37) as f32;
/// The tag of a point that is not finite.
pub const VOID: u32 = 1 << 31;

/// Kernels read it as two [`Quad`]s.
#[record]
pub struct Located {
    pub high: [f32; 3],
    /// Its position in the upload.
    pub position: u32,
    pub low: [f32; 3],
    /// [`VOID`] or 0. In an [`Index`](super::Index), a target adds the number of sites before it.
    pub tag: u32,
}

/// A [`Located`] in each lane.
#[derive(CubeType)]
pub struct Spot<N: Size> {
    pub high: Sequence<Floats<N>>,
    pub low: Sequence<Floats<N>>,
    pub position: Words<N>,
    pub tag: Words<N>,
}

/// One word of a quad, in every lane.
#[cube]
fn broadcast<N: Size>(quads: &[Quad], quad: u32, #[comptime] word: usize) -> Words<N> {
    let lanes = N::value();
    if comptime![lanes == 1] {
        words::<N>(quads[quad as usize].extract(word))
    } else {
        words::<N>(lanes::unpacked::<u32>(quads)[4 * quad as usize + word])
    }
}

#[cube]
impl<N: Size> Spot<N> {
    /// The point at `index`, in every lane.
    pub fn load(points: &[Quad], index: u32) -> Spot<N> {
        let (mut high, mut low) = (Sequence::<Floats<N>>::new(), Sequence::<Floats<N>>::new());
        #[unroll]
        for axis in 0..3usize {
            high.push(lanes::from_bits::<N>(broadcast::<N>(points, 2 * index, axis)));
            low.push(lanes::from_bits::<N>(broadcast::<N>(points, 2 * index + 1, axis)));
        }
        let position = broadcast::<N>(points, 2 * index, 3usize);
        Spot::<N> { high, low, position, tag: broadcast::<N>(points, 2 * index + 1, 3usize) }
    }

    pub fn gather(math: &Math, points: &[Quad], index: Words<N>) -> Spot<N> {
        // Both quads take the same indices, which then leave their lanes only once.
        let first = index + index;
        let (x, y, z, position) = lanes::gather_quads::<N>(math, points, first);
        let (low_x, low_y, low_z, tag) = lanes::gather_quads::<N>(math, &points[1..], first);
        let high = triple::<N>(x, y, z);
        Spot::<N> { high, low: triple::<N>(low_x, low_y, low_z), position, tag }
    }

    /// How far this is past `other` along `axis`.
    pub fn past(&self, math: &Math, other: &Spot<N>, #[comptime] axis: usize) -> Number<f32, N> {
        (math.number::<f32, N>(self.high[axis]) - math.number::<f32, N>(other.high[axis]))
            + (math.number::<f32, N>(self.low[axis]) - math.number::<f32, N>(other.low[axis]))
    }

    pub fn offset_from(&self, math: &Math, other: &Spot<N>) -> Sequence<Number<f32, N>> {
        let mut offset = Sequence::<Number<f32, N>>::new();
        #[unroll]
        for axis in 0..3usize {
            offset.push(self.past(math, other, axis));
        }
        offset
    }
}

/// The terms of a [`Rank`].
const TERMS: usize = 7;

/// What orders points at the same distance: x, then y, then z, and then the position.
#[derive(CubeType)]
pub struct Rank<N: Size> {
    /// Both parts of each coordinate, and the position. Each is a word that orders as its value does.
    terms: Array<Words<N>>,
}

#[cube]
fn ordered<N: Size>(value: Floats<N>) -> Words<N> {
    let (size, middle) = (lanes::abs_bits::<N>(value), words::<N>(1 << 31));
    select_many(lanes::bits::<N>(value).less_than(&middle), middle + size, middle - size)
}

#[cube]
impl<N: Size> Rank<N> {
    /// One that follows every point's.
    pub fn last() -> Rank<N> {
        let mut terms = Array::<Words<N>>::new(TERMS);
        #[unroll]
        for term in 0..TERMS {
            terms[term] = words::<N>(u32::MAX);
        }
        Rank::<N> { terms }
    }

    pub fn of(spot: &Spot<N>) -> Rank<N> {
        let mut terms = Array::<Words<N>>::new(TERMS);
        #[unroll]
        for axis in 0..3usize {
            terms[2 * axis] = ordered::<N>(spot.high[axis]);
            terms[2 * axis + 1] = ordered::<N>(spot.low[axis]);
        }
        terms[TERMS - 1] = spot.position;
        Rank::<N> { terms }
    }

    /// Takes `other` in the lanes of `mask`.
    pub fn replace(&mut self, mask: Mask<N>, other: &Rank<N>) {
        #[unroll]
        for term in 0..TERMS {
            self.terms[term] = select_many(mask, other.terms[term], self.terms[term]);
        }
    }

    pub fn precedes(&self, other: &Rank<N>) -> Mask<N> {
        let mut precedes = self.terms[TERMS - 1].less_than(&other.terms[TERMS - 1]);
        #[unroll]
        for later in 1..TERMS {
            let (ours, theirs) = (self.terms[TERMS - 1 - later], other.terms[TERMS - 1 - later]);
            precedes = ours.less_than(&theirs).or(ours.equal(&theirs).vec_and(precedes));
        }
        precedes
    }
}

#[cube]
fn triple<N: Size>(x: Words<N>, y: Words<N>, z: Words<N>) -> Sequence<Floats<N>> {
    let mut triple = Sequence::<Floats<N>>::new();
    triple.push(lanes::from_bits::<N>(x));
    triple.push(lanes::from_bits::<N>(y));
    triple.push(lanes::from_bits::<N>(z));
    triple
}

/// The points of columns that are already on the device, and their directions to a `viewpoint`.
pub fn locate_points(
    position: [&Buffer<f32>; 3],
    viewpoint: Option<[f64; 3]>,
) -> Result<(Buffer<Located>, Option<Viewpoints>)> {
    let (engine, len) = (position[0].engine(), position[0].len());
    let (points, offsets) = (Buffer::uninit(engine, len)?, Buffer::uninit(engine, 3 * len)?);
    let block = engine.tuning().light_block;
    for (axis, coordinates) in position.into_iter().enumerate() {
        // SAFETY: all buffers have `len` rows.
        unsafe {
            LocatePoints {
                block_length: block as u32,
                len: len as u32,
                axis: axis as u32,
                snap: SNAP,
                coordinates: coordinates.arg(),
                points: points.arg(),
                offsets: offsets.arg(),
            }
            .launch(engine, len.div_ceil(block));
        }
    }
    let seen = |point: [f64; 3]| Viewpoints { origin: crate::data::narrowed(point), offsets };
    Ok((points, viewpoint.map(seen)))
}

/// Reads the `coordinates` along one `axis`, and writes that axis of `points` and of `offsets`.
#[kernel]
fn locate_points_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    len: u32,
    axis: u32,
    snap: f32,
    coordinates: &[f32],
    points: &mut [u32],
    offsets: &mut [f32],
) {
    let (team, point) = (work.team(), Located::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, len);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let given = math.number::<f32, N>(lanes::gather::<f32, N>(coordinates, row));
            let high = given + snap - snap;
            point.high.at(axis).scatter::<N>(points, row, high.lanes);
            point.low.at(axis).scatter::<N>(points, row, (given - high + snap - snap).lanes);
            point.position.scatter::<N>(points, row, row);
            point.tag.scatter::<N>(points, row, words::<N>(0));
            lanes::scatter::<f32, N>(offsets, row * words::<N>(3) + words::<N>(axis), given.lanes);
        }
        block = work.next_unshared(block);
    }
}
