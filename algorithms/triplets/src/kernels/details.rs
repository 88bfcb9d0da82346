//! What a telescope needs of a hit beside its position: alignment, errors and time.

use hitcube_core::prelude::*;
use hitcube_primitives::KeyValue;

use super::arrange::Arranged;
use super::hits::{HitLanes, Lines};
use super::sort::POSITION;
use crate::DeviceEvents;
use crate::config::{LEAST_NEGATIVE, LIGHT_SPEED};
use crate::data::columns::MODULE;
use crate::data::planes::{PlaneRecord, PlaneRecordLanes};

/// The details of the sorted hits follow those in their buffer, since kernels have no binding to spare.
#[record(packed, lanes)]
pub struct Detail {
    /// 0 unless the hit is [`TIMED`].
    pub time: f32,
    pub var_x: f32,
    pub var_y: f32,
    /// Its [`MODULE`], and whether it is [`TIMED`].
    pub tag: u32,
}

const TIMED: BitField = MODULE.then(1);

/// The time at which tracks passed a hit, and how it changes along them.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Clock<N: Size> {
    at: DetailLanes<N>,
    z: Number<f32, N>,
    ns_per_mm: Number<f32, N>,
}

#[cube]
impl<N: Size> Clock<N> {
    /// Particles fly at the speed of light: away from the z axis, or in a parallel beam towards higher z.
    pub fn new(
        hit: HitLanes<N>,
        at: DetailLanes<N>,
        lines: Lines<N>,
        is_parallel: bool,
    ) -> Clock<N> {
        let pace =
            (lines.tx.square() + lines.ty.square() + 1.0f32).sqrt() * comptime![1.0 / LIGHT_SPEED];
        let is_backward = (hit.x * lines.tx + hit.y * lines.ty)
            .less_than(LEAST_NEGATIVE)
            .vec_and(words::<N>(u32::cast_from(is_parallel)).equal(&words::<N>(0)));
        Clock::<N> { at, z: hit.z, ns_per_mm: is_backward.select(-pace, pace) }
    }

    /// The lanes in which a hit at `z` is in time, or in which either hit has no time.
    pub fn allows(&self, other: DetailLanes<N>, z: Number<f32, N>, window: f32) -> Mask<N> {
        let delay = other.time - self.at.time - self.ns_per_mm * (z - self.z);
        TIMED
            .get_lanes::<N>(other.tag & self.at.tag)
            .equal(&words::<N>(0))
            .or(delay.abs().less_equal(window))
    }
}

/// The same hits in the global frame, with their modules' places for their modules.
pub fn align_hits(
    engine: &Engine,
    input: &DeviceEvents,
    planes: &Buffer<PlaneRecord>,
) -> Result<DeviceEvents> {
    let (hits, block) = (input.events.rows(), engine.tuning().light_block);
    let (x, y) = (Buffer::uninit(engine, hits)?, Buffer::uninit(engine, hits)?);
    let aligned = DeviceEvents { module: Buffer::uninit(engine, hits)?, x, y, ..input.clone() };
    // SAFETY: rows stay below `hits`, and a module is clamped before it is looked up.
    unsafe {
        AlignHits {
            block_length: block as u32,
            hits: hits as u32,
            last_module: planes.len() as u32 - 1,
            planes: planes.arg(),
            module: input.module.arg(),
            u: input.x.arg(),
            v: input.y.arg(),
            places: aligned.module.arg(),
            x: aligned.x.arg(),
            y: aligned.y.arg(),
        }
        .launch(engine, hits.div_ceil(block));
    }
    Ok(aligned)
}

/// Reads each hit's `module` among the `planes`, and its own `u` and `v`. Writes `places`, `x` and `y`.
#[kernel]
fn align_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    hits: u32,
    last_module: u32,
    planes: &[u32],
    module: &[u32],
    u: &[f32],
    v: &[f32],
    places: &mut [u32],
    x: &mut [f32],
    y: &mut [f32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, hits);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let modules = min(lanes::gather::<u32, N>(module, rows), words::<N>(last_module));
            let plane =
                PlaneRecordLanes::<N>::gather(math, PlaneRecord::rows(0u32), planes, modules);
            let at = Vec2::<N>::of(
                math,
                lanes::gather::<f32, N>(u, rows),
                lanes::gather::<f32, N>(v, rows),
            );
            lanes::scatter::<u32, N>(places, rows, plane.place);
            lanes::scatter::<f32, N>(
                x,
                rows,
                (at.x * plane.cos - at.y * plane.sin + plane.shift_x).lanes,
            );
            lanes::scatter::<f32, N>(
                y,
                rows,
                (at.x * plane.sin + at.y * plane.cos + plane.shift_y).lanes,
            );
        }
        block = work.next_unshared(block);
    }
}

/// Writes the details of the `arranged` hits. `input` is from before any alignment.
pub fn describe_hits(
    engine: &Engine,
    input: &DeviceEvents,
    arranged: &Arranged,
    planes: &Buffer<PlaneRecord>,
) {
    let (hits, block) = (input.events.rows(), engine.tuning().light_block);
    let or_any = |column: Option<&Buffer<f32>>| column.unwrap_or(&input.x).arg();
    // SAFETY: `order` permutes the rows, a module is clamped, and the records have room for the details.
    unsafe {
        DescribeHits {
            block_length: block as u32,
            hits: hits as u32,
            last_module: planes.len() as u32 - 1,
            has_times: input.time.is_some().into(),
            has_errors: input.errors.is_some().into(),
            planes: planes.arg(),
            order: arranged.order.arg(),
            module: input.module.arg(),
            time: or_any(input.time.as_ref()),
            sigma_u: or_any(input.errors.as_ref().map(|it| &it[0])),
            sigma_v: or_any(input.errors.as_ref().map(|it| &it[1])),
            records: arranged.records.arg(),
        }
        .launch(engine, hits.div_ceil(block));
    }
}

/// The values at `rows`, or 0; and the lanes in which the column `exists` and has a number.
#[cube]
fn optional<N: Size>(
    math: &Math,
    column: &[f32],
    exists: u32,
    rows: Words<N>,
) -> (Number<f32, N>, Mask<N>) {
    let bits = lanes::bits::<N>(lanes::gather::<f32, N>(column, rows));
    let is_given =
        (bits & words::<N>(0x7fff_ffff)).less_than(&words::<N>(lanes::INFINITY_BITS * exists));
    (
        math.number::<f32, N>(lanes::from_bits::<N>(select_many(is_given, bits, words::<N>(0)))),
        is_given,
    )
}

/// Reads the `module`, `time` and errors of each hit in the sorted `order`. Writes its details to `records`.
#[kernel]
fn describe_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    hits: u32,
    last_module: u32,
    has_times: u32,
    has_errors: u32,
    planes: &[u32],
    order: &[u32],
    module: &[u32],
    time: &[f32],
    sigma_u: &[f32],
    sigma_v: &[f32],
    records: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, hits);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let from = POSITION.get_lanes::<N>(KeyValue::rows(0u32).value.gather::<N>(order, rows));
            let modules = min(lanes::gather::<u32, N>(module, from), words::<N>(last_module));
            let plane =
                PlaneRecordLanes::<N>::gather(math, PlaneRecord::rows(0u32), planes, modules);
            let (at, is_timed) = optional::<N>(math, time, has_times, from);
            let (own_u, has_u) = optional::<N>(math, sigma_u, has_errors, from);
            let (own_v, has_v) = optional::<N>(math, sigma_v, has_errors, from);
            let var_u = has_u.select(own_u.square(), plane.var_u);
            let var_v = has_v.select(own_v.square(), plane.var_v);
            let (along, across) = (plane.cos.square(), plane.sin.square());
            let is_round = var_u.equal(var_v);
            let detail = DetailLanes::<N> {
                time: at,
                var_x: is_round.select(var_u, var_u * along + var_v * across),
                var_y: is_round.select(var_v, var_u * across + var_v * along),
                tag: modules | TIMED.pack_lanes::<N>(lanes::ones::<N>(is_timed)),
            };
            detail.scatter(Detail::rows(0u32), records, rows + words::<N>(hits));
        }
        block = work.next_unshared(block);
    }
}
