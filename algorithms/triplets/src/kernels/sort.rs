//! Sorts each event's hits by group, and then by azimuth or x. Ties keep the input's order.

use hitcube_core::prelude::*;
use hitcube_primitives::{KeyValue, Pair, sort_segments};

use super::grouping::{AZIMUTH_BITS, Grouping};
use super::hits::{azimuth, wrapped_x};
use crate::{DeviceEvents, Method};

/// The parts of a sort value: the side of the hit's module, and the hit's position in the input.
pub const SIDE: BitField = BitField::lowest(1);
pub const POSITION: BitField = SIDE.then(31);

/// Gives each row's sort key and value.
pub fn sort_hits(
    engine: &Engine,
    input: &DeviceEvents,
    grouping: Grouping,
) -> Result<Buffer<Pair>> {
    let hits = input.events.rows();
    let last_module = grouping.last_module();
    let block = engine.tuning().light_block;
    let order = Buffer::<Pair>::uninit(engine, hits)?;
    // SAFETY: all buffers have `hits` rows, and the last vector ends in their padding.
    unsafe {
        MakeKeys {
            block_length: block as u32,
            hits: hits as u32,
            side_bits: grouping.side_bits,
            units_per_mm: grouping.units_per_mm,
            last_module,
            module: input.module.arg(),
            x: input.x.arg(),
            y: input.y.arg(),
            order: order.arg(),
            method: grouping.method,
        }
        .launch(engine, hits.div_ceil(block));
    }
    if grouping.method == Method::Original {
        // x and the module do not fit one key, so a second stable sort brings in the module.
        sort_segments(&order, &input.events, u32::BITS)?;
        // SAFETY: every value in `order` holds the position of one of the `hits`.
        unsafe {
            KeyByModule {
                block_length: block as u32,
                hits: hits as u32,
                last_module,
                module: input.module.arg(),
                order: order.arg(),
            }
            .launch(engine, hits.div_ceil(block));
        }
    }
    let group_bits = grouping.groups.next_power_of_two().ilog2();
    sort_segments(&order, &input.events, group_bits + grouping.key_layout().0)?;
    Ok(order)
}

/// Bits that order as the floats do, with both zeros equal.
#[cube]
fn ordered_bits<N: Size>(value: Floats<N>) -> Words<N> {
    let middle = words::<N>(1 << 31);
    let bits = Words::<N>::reinterpret(value);
    let magnitude = lanes::abs_bits::<N>(value);
    select_many(bits.less_than(&middle), middle + magnitude, middle - magnitude)
}

/// Reads each hit's `module`, `x` and `y`, and writes its key and value to `order`.
///
/// The host has checked the modules, but in memory that its owner may have changed since. So
/// each is clamped, and every key is that of a real group.
#[kernel]
fn make_keys_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    hits: u32,
    side_bits: u32,
    units_per_mm: f32,
    last_module: u32,
    module: &[Words<N>],
    x: &[Floats<N>],
    y: &[Floats<N>],
    order: &mut [Packed<KeyValue>],
    #[comptime] method: Method,
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, hits);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = (first / lanes::count::<N>()) as usize;
            let keys = if comptime![method != Method::Original] {
                let station = min(module[at], words::<N>(last_module)) >> words::<N>(side_bits);
                let point = Vec2::<N>::of(math, x[at], y[at]);
                let low = if comptime![method == Method::Azimuth] {
                    azimuth(point)
                } else {
                    wrapped_x::<N>(point.x, units_per_mm)
                };
                (station << words::<N>(AZIMUTH_BITS)) | low
            } else {
                ordered_bits::<N>(x[at])
            };
            let values = POSITION.pack_lanes::<N>(lanes::rows::<N>(first, rows.end))
                | (module[at] & words::<N>(side_bits));
            #[unroll]
            for lane in 0..N::value() {
                KeyValue { key: keys.extract(lane), value: values.extract(lane) }
                    .store(order, first + lane as u32);
            }
        }
        block = work.next_unshared(block);
    }
}

/// Replaces each key in `order` by its hit's `module`, clamped likewise.
#[kernel]
fn key_by_module_kernel(
    work: &Work,
    block_length: u32,
    hits: u32,
    last_module: u32,
    module: &[u32],
    order: &mut [u32],
) {
    let team = work.team();
    let pair = KeyValue::rows(0u32);
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, hits);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let position = POSITION.get(pair.value.get(&*order, row));
            pair.key.set(order, row, min(module[position as usize], last_module));
        }
        block = work.next_unshared(block);
    }
}
