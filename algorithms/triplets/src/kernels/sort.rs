//! Sorts each event's hits by group, and then by azimuth or x. Ties keep the input's order.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Words, words};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, launch, launch_with_lanes};
use hitcube_primitives::{Pair, block_length, sort_segments};

use super::hits::azimuth;
use super::{AZIMUTH_BITS, Grouping};
use crate::{DeviceEvents, Method};

/// For each row, its sort key and a value: twice the hit's position in the input, plus its side.
pub fn sort_hits(input: &DeviceEvents, grouping: Grouping) -> Result<Buffer<Pair>> {
    let engine = input.x.engine();
    let hits = input.events.rows();
    let block = block_length(engine);
    let order = Buffer::<Pair>::uninit(engine, hits)?;
    // SAFETY: all buffers have `hits` rows, and the last vector ends in their padding.
    unsafe {
        launch_with_lanes!(
            engine,
            hits.div_ceil(block),
            make_keys_kernel(
                engine.math(),
                block as u32,
                hits as u32,
                grouping.side_bits,
                input.module.arg(),
                input.x.arg(),
                input.y.arg(),
                order.arg(),
                grouping.method,
            )
        );
    }
    if grouping.method == Method::Original {
        // x and the module do not fit one key, so a second stable sort brings in the module.
        sort_segments(&order, &input.events, u32::BITS)?;
        // SAFETY: every value in `order` holds the position of one of the `hits`.
        unsafe {
            launch!(
                engine,
                hits.div_ceil(block),
                key_by_module_kernel(block as u32, hits as u32, input.module.arg(), order.arg(),)
            );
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
    let size = bits & words::<N>(0x7fff_ffff);
    select_many(bits.less_than(&middle), middle + size, middle - size)
}

#[cube(launch_unchecked)]
fn make_keys_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    hits: u32,
    side_bits: u32,
    module: &[Words<N>],
    x: &[Floats<N>],
    y: &[Floats<N>],
    order: &mut [Vector<u32, Const<2>>],
    #[comptime] method: Method,
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, hits);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = (first / lanes::count::<N>()) as usize;
            let keys = if comptime![method == Method::Azimuth] {
                let station = module[at] >> words::<N>(side_bits);
                (station << words::<N>(AZIMUTH_BITS)) | azimuth::<N>(math, x[at], y[at])
            } else {
                ordered_bits::<N>(x[at])
            };
            let values = (lanes::rows::<N>(first, rows.end) << words::<N>(1))
                | (module[at] & words::<N>(side_bits));
            #[unroll]
            for lane in 0..N::value() {
                let mut pair = Vector::<u32, Const<2>>::new(keys.extract(lane));
                pair.insert(1usize, values.extract(lane));
                order[first as usize + lane] = pair;
            }
        }
        block = work.next(block);
    }
}

#[cube(launch_unchecked)]
fn key_by_module_kernel(
    work: &Work,
    block_length: u32,
    hits: u32,
    module: &[u32],
    order: &mut [u32],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, hits);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            let key = 2 * row as usize;
            order[key] = module[(order[key + 1] >> 1) as usize];
        }
        block = work.next(block);
    }
}
