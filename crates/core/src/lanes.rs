//! Lanes: vectors of `N` values, 8 or 16 on a CPU and 1 on a GPU.
//!
//! The CPU backend does not vectorise by itself, so hot loops use these.
#![expect(missing_docs, reason = "CubeCL's macro makes undocumented items")]

use cubecl::intrinsic;
use cubecl::ir::types::ArrayType;
use cubecl::prelude::*;

use crate::maths::Math;

/// The most lanes that an engine asks for. Buffers are padded to it.
pub const MAX_LANES: usize = 16;

/// The least [`abs_bits()`] of a float that is not finite.
pub const INFINITY_BITS: u32 = f32::INFINITY.to_bits();

/// A float in each lane.
pub type Floats<N> = Vector<f32, N>;
/// An unsigned integer in each lane.
pub type Words<N> = Vector<u32, N>;
/// A truth value in each lane.
pub type Mask<N> = Vector<bool, N>;

/// The number of lanes.
#[cube]
pub fn count<N: Size>() -> u32 {
    let lanes = N::value();
    comptime![lanes as u32].runtime()
}

/// `value` in every lane.
#[cube]
pub fn floats<N: Size>(value: f32) -> Floats<N> {
    Vector::new(value)
}

/// `value` in every lane.
#[cube]
pub fn words<N: Size>(value: u32) -> Words<N> {
    Vector::new(value)
}

/// The constant `value` in every lane, in any precision.
#[cube]
pub fn splat<F: Float, N: Size>(#[comptime] value: f32) -> Vector<F, N> {
    Vector::new(F::new(value))
}

/// The constant `value` in every lane, with all the digits that the precision holds.
#[cube]
pub fn constant<F: Float, N: Size>(#[comptime] value: f64) -> Vector<F, N> {
    Vector::<F, N>::cast_from(comptime![value])
}

/// `len` uninitialised values of a unit's own.
///
/// `Array::new` would fill the values with zeros, which takes LLVM a time that grows
/// with the square of their number: 0.3 s for 2,048.
#[cube]
pub fn local<T: CubePrimitive>(#[comptime] len: usize) -> Box<[T]> {
    intrinsic!(|scope| {
        let array = ArrayType::get(scope.ctx(), T::__expand_as_type(scope), len);
        let values = scope.create_local_mut(array, None);
        let (start, len) = (0usize.into_expand(scope), len.into_expand(scope));
        from_raw_parts::<T>(scope, values, start, len).expand.into()
    })
}

/// Each lane's own number, from 0.
#[cube]
pub fn numbers<N: Size>() -> Words<N> {
    let mut steps = words::<N>(0);
    #[unroll]
    for lane in 0..N::value() {
        steps.insert(lane, lane as u32);
    }
    steps
}

/// The rows from `first`, one in each lane. Lanes at or past `end` repeat the last
/// row, so all are safe to load; `first` must be below `end`.
#[cube]
pub fn rows<N: Size>(first: u32, end: u32) -> Words<N> {
    min(words::<N>(first) + numbers::<N>(), words::<N>(end - 1))
}

/// How many lanes of [`rows()`] hold a row of their own.
#[cube]
pub fn filled<N: Size>(first: u32, end: u32) -> usize {
    min(end - first, count::<N>()) as usize
}

/// The lanes of [`rows()`] that hold a row of their own.
#[cube]
pub fn is_filled<N: Size>(first: u32, end: u32) -> Mask<N> {
    rows::<N>(first, end + 1).less_than(&words::<N>(end))
}

/// Loads `values[index]` for each lane's index.
#[cube]
pub fn gather<T: Scalar, N: Size>(values: &[T], index: Words<N>) -> Vector<T, N> {
    let mut gathered = Vector::<T, N>::new(values[index.extract(0usize) as usize]);
    #[unroll]
    for lane in 1..N::value() {
        gathered.insert(lane, values[index.extract(lane) as usize]);
    }
    gathered
}

/// Four words that are loaded as one.
pub type Quad = Vector<u32, Const<4>>;

/// The values of `quads`, one by one. Only the CPU can do this.
#[cube]
pub fn unpacked<T: Scalar>(quads: &[Vector<T, Const<4>>]) -> &[T] {
    quads.with_vector_size::<Const<1>>().downcast::<T>()
}

/// [`unpacked()`], for writing.
#[cube]
pub fn unpacked_mut<T: Scalar>(quads: &mut [Vector<T, Const<4>>]) -> &mut [T] {
    quads.with_vector_size_mut::<Const<1>>().downcast_mut::<T>()
}

/// Within each four lanes, two words of `a` from `from` in turn with the same two of `b`.
#[cube]
fn interleave<N: Size>(a: Words<N>, b: Words<N>, #[comptime] from: usize) -> Words<N> {
    let mut mixed = words::<N>(0);
    let lanes = N::value();
    #[unroll]
    for pair in 0..comptime![lanes / 2] {
        let source = comptime![pair / 2 * 4 + from + pair % 2];
        mixed.insert(comptime![2 * pair], a.extract(source));
        mixed.insert(comptime![2 * pair + 1], b.extract(source));
    }
    mixed
}

/// The quads of lanes `first`, `first + 4` and so on, end to end.
#[cube]
fn every_fourth<N: Size>(quads: &[Quad], index: Words<N>, #[comptime] first: usize) -> Words<N> {
    let mut joined = words::<N>(0);
    let lanes = N::value();
    #[unroll]
    for block in 0..comptime![lanes / 4] {
        let quad = quads[index.extract(comptime![4 * block + first]) as usize];
        #[unroll]
        for word in 0..4usize {
            joined.insert(comptime![4 * block + word], quad.extract(word));
        }
    }
    joined
}

/// Loads `quads[index]` for each lane's index, and gives their first words, their
/// second words, and so on. `N` must be 1 or a multiple of 4.
#[cube]
pub fn gather_quads<N: Size>(
    math: &Math,
    quads: &[Quad],
    index: Words<N>,
) -> (Words<N>, Words<N>, Words<N>, Words<N>) {
    let lanes = N::value();
    if comptime![lanes == 1] {
        let quad = quads[index.extract(0usize) as usize];
        (
            words::<N>(quad.extract(0usize)),
            words::<N>(quad.extract(1usize)),
            words::<N>(quad.extract(2usize)),
            words::<N>(quad.extract(3usize)),
        )
    } else {
        // Without an optimisation barrier after each round of the transposition, LLVM merges
        // the rounds into one and builds that from three times as many shuffles.
        let a = math.opaque::<N>(every_fourth::<N>(quads, index, 0usize));
        let b = math.opaque::<N>(every_fourth::<N>(quads, index, 1usize));
        let c = math.opaque::<N>(every_fourth::<N>(quads, index, 2usize));
        let d = math.opaque::<N>(every_fourth::<N>(quads, index, 3usize));
        let ac_low = math.opaque::<N>(interleave::<N>(a, c, 0usize));
        let bd_low = math.opaque::<N>(interleave::<N>(b, d, 0usize));
        let ac_high = math.opaque::<N>(interleave::<N>(a, c, 2usize));
        let bd_high = math.opaque::<N>(interleave::<N>(b, d, 2usize));
        (
            interleave::<N>(ac_low, bd_low, 0usize),
            interleave::<N>(ac_low, bd_low, 2usize),
            interleave::<N>(ac_high, bd_high, 0usize),
            interleave::<N>(ac_high, bd_high, 2usize),
        )
    }
}

/// The `N` values from `first` on, which must start a whole vector. Knowing that, LLVM makes it
/// one load.
#[cube]
pub fn load<T: Scalar, N: Size>(values: &[T], first: u32) -> Vector<T, N> {
    load_unaligned::<T, N>(values, first / count::<N>() * count::<N>())
}

/// The `N` values from `first` on, which need not start a whole vector.
#[cube]
pub fn load_unaligned<T: Scalar, N: Size>(values: &[T], first: u32) -> Vector<T, N> {
    let first = first as usize;
    let mut loaded = Vector::<T, N>::new(values[first]);
    #[unroll]
    for lane in 1..N::value() {
        loaded.insert(lane, values[first + lane]);
    }
    loaded
}

/// Stores what [`load()`] loads.
#[cube]
pub fn store<T: Scalar, N: Size>(values: &mut [T], first: u32, lanes: Vector<T, N>) {
    let first = (first / count::<N>() * count::<N>()) as usize;
    #[unroll]
    for lane in 0..N::value() {
        values[first + lane] = lanes.extract(lane);
    }
}

/// A word with a bit for each lane in which `mask` holds, from the lowest.
#[cube]
pub fn as_bits<N: Size>(mask: Mask<N>) -> u32 {
    let mut weights = words::<N>(0);
    #[unroll]
    for lane in 0..N::value() {
        weights.insert(lane, 1u32 << lane as u32);
    }
    sum::<N>(select_many(mask, weights, words::<N>(0)))
}

/// The bits of each lane's float.
#[cube]
pub fn bits<N: Size>(values: Floats<N>) -> Words<N> {
    Words::<N>::reinterpret(values)
}

/// The bits of each lane's absolute value. They order as those values do, with infinity and NaN
/// last, even on a device that assumes that no float is NaN.
#[cube]
pub fn abs_bits<N: Size>(values: Floats<N>) -> Words<N> {
    bits::<N>(values) & words::<N>(0x7fff_ffff)
}

/// The float of each lane's bits.
#[cube]
pub fn from_bits<N: Size>(bits: Words<N>) -> Floats<N> {
    Floats::<N>::reinterpret(bits)
}

/// Stores each lane at its index. Lanes that share an index must share a value.
#[cube]
pub fn scatter<T: Scalar, N: Size>(values: &mut [T], index: Words<N>, lanes: Vector<T, N>) {
    #[unroll]
    for lane in 0..N::value() {
        values[index.extract(lane) as usize] = lanes.extract(lane);
    }
}

/// The greatest value in any lane.
#[cube]
pub fn greatest<N: Size>(values: Words<N>) -> u32 {
    let mut most = values.extract(0usize);
    #[unroll]
    for lane in 1..N::value() {
        most = max(most, values.extract(lane));
    }
    most
}

/// The least value in any lane.
#[cube]
pub fn least<N: Size>(values: Words<N>) -> u32 {
    let mut fewest = values.extract(0usize);
    #[unroll]
    for lane in 1..N::value() {
        fewest = min(fewest, values.extract(lane));
    }
    fewest
}

/// The wrapping sum of the lanes.
#[cube]
pub fn sum<N: Size>(values: Words<N>) -> u32 {
    let mut total = values.extract(0usize);
    #[unroll]
    for lane in 1..N::value() {
        total += values.extract(lane);
    }
    total
}

/// 1 in the lanes where `mask` holds, and 0 in the others.
#[cube]
pub fn ones<N: Size>(mask: Mask<N>) -> Words<N> {
    select_many(mask, words::<N>(1), words::<N>(0))
}

/// The lanes in which `mask` does not hold.
#[cube]
pub fn not<N: Size>(mask: Mask<N>) -> Mask<N> {
    ones::<N>(mask).equal(&words::<N>(0))
}

/// Whether `mask` holds in any lane.
#[cube]
pub fn any<N: Size>(mask: Mask<N>) -> bool {
    let mut found = mask.extract(0usize);
    #[unroll]
    for lane in 1..N::value() {
        found |= mask.extract(lane);
    }
    found
}
