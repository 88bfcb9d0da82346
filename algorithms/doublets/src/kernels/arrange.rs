//! Puts each list in the order of the input, checks its hits, and works out all that depends
//! on one hit alone, so that a pair needs no root, quotient or trigonometry.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Mask, Record, Words, floats, from_bits, words};
use hitcube_core::maths::Math;
use hitcube_core::maths::trigonometry::{asin, sin_cos};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, column_stride, launch_with_lanes};

use super::group::{Grouped, SCATTERED};
use super::hits::{COLUMNS, Hits};
use super::module::Modules;
use super::{Tables, packets_per_block};
use crate::data::terms::{ENDCAP, TILTED, UPPER_SETS_BEND, UPPER_STAYS};
use crate::{Config, DeviceEvents, Geometry};

/// Just short of half a turn, so that its sine is positive.
const WIDEST_THRESHOLD: f32 = std::f32::consts::PI - 1e-6;
const MAX_SENSOR_HITS: u32 = Geometry::MAX_SENSOR_HITS as u32;
/// Sizes are compared by their bits, since a device need not compare NaNs rightly.
const MAX_COORDINATE_BITS: u32 = Geometry::MAX_COORDINATE.to_bits();
const MIN_DISTANCE_BITS: u32 = Geometry::MIN_DISTANCE.to_bits();

pub struct Arranged {
    pub(super) events: usize,
    /// These three are those of [`Grouped`]. If the last list is not empty, nothing else is to be read.
    pub(super) lower_lists: usize,
    pub(super) lists: Buffer<[u32; 2]>,
    pub(super) packets: Buffer<[u32; 4]>,
    /// The row of the hit at each place, in lists of several runs.
    pub(super) rows: Buffer<u32>,
    /// Each packet, as [`Hits`] reads it.
    pub(super) hits: Buffer<f32>,
}

pub fn arrange_hits(
    input: &DeviceEvents,
    grouped: Grouped,
    tables: &Tables,
    config: &Config,
) -> Result<Arranged> {
    let engine = input.hits.engine();
    let Grouped { lower_lists, lists, packets, rows: unordered } = grouped;
    let rows = Buffer::uninit(engine, unordered.len())?;
    let hits = Buffer::uninit(engine, COLUMNS as usize * unordered.len())?;
    let block = packets_per_block(engine);
    // SAFETY: a packet below the last list's start has been described, and its lanes are held
    // to its list's places. Those hold rows of the batch, or start a vector that ends in the input's
    // padding, and a rank is below the list's count.
    unsafe {
        launch_with_lanes!(
            engine,
            packets.len().div_ceil(block),
            arrange_hits_kernel(
                engine.math(),
                block as u32,
                lower_lists as u32,
                column_stride(input.hit_count()) as u32,
                config.bend_per_cm() as f32,
                config.max_sin_bend as f32,
                input.hits.arg(),
                tables.modules.arg(),
                packets.arg(),
                unordered.arg(),
                lists.arg(),
                rows.arg(),
                hits.arg(),
            )
        );
    }
    Ok(Arranged { events: input.event_count(), lower_lists, lists, packets, rows, hits })
}

#[cube]
fn is_unsound<N: Size>(x: Words<N>, y: Words<N>, z: Words<N>, in_endcap: bool) -> Mask<N> {
    let size = words::<N>(0x7fff_ffff);
    let across = max(x & size, y & size);
    let least = min(across, (z & size) | words::<N>(select(in_endcap, 0u32, 0x4000_0000u32)));
    max(across, z & size)
        .greater_than(&words::<N>(MAX_COORDINATE_BITS))
        .or(least.less_than(&words::<N>(MIN_DISTANCE_BITS)))
}

/// [`Hits::height`], for the hit that stays.
#[cube]
pub(super) fn height<N: Size>(
    math: &Math,
    module: Modules<N>,
    x: Floats<N>,
    y: Floats<N>,
    z: Floats<N>,
    r: Floats<N>,
) -> Floats<N> {
    let zero = floats::<N>(0.0);
    let run =
        select_many(module.have(ENDCAP), z.abs(), r + math.mul::<f32, N>(module.slope, z.abs()));
    let step = math.div::<f32, N>(math.mul::<f32, N>(module.step, r), run);
    // The outward direction takes its signs from the hit, as in the original.
    let on_axis = x.equal(&zero).or(y.equal(&zero));
    let size_x = module.across_y.abs();
    let outward_x = select_many(on_axis.or(x.less_than(&zero)), -size_x, size_x);
    let outward_y =
        select_many(on_axis.or(y.greater_than(&zero)), module.across_x, -module.across_x);
    math.mul::<f32, N>(
        step,
        math.cross::<f32, N>(module.across_x, module.across_y, outward_x, outward_y),
    )
}

#[cube]
fn prepare<N: Size>(
    math: &Math,
    module: Modules<N>,
    is_upper: bool,
    x: Floats<N>,
    y: Floats<N>,
    z: Floats<N>,
    bend_per_cm: f32,
    max_sin_bend: f32,
) -> Hits<N> {
    let zero = floats::<N>(0.0);
    let r = math.sqrt::<f32, N>(math.norm_squared::<f32, N>(x, y));
    let mut hits = Hits::<N> {
        a: x,
        b: y,
        z,
        height: zero,
        opening: zero,
        cosine_or_radius: select_many(module.have(ENDCAP), r, zero),
    };
    if module.has(TILTED | ENDCAP) {
        hits.a = math.dot::<f32, N>(module.across_x, module.across_y, x, y);
        hits.b = math.cross::<f32, N>(module.across_x, module.across_y, x, y);
        if is_upper == module.has(UPPER_STAYS) {
            hits.height = height::<N>(math, module, x, y, z, r);
        }
    }
    if is_upper == module.has(UPPER_SETS_BEND) {
        let bend =
            asin::<N>(math, min(math.scale::<f32, N>(r, bend_per_cm), floats::<N>(max_sin_bend)));
        hits.opening = bend;
        if !module.has(ENDCAP) {
            let spread = math.mul::<f32, N>(module.tilt_spread, math.mul::<f32, N>(bend, bend));
            let threshold = bend + math.sqrt::<f32, N>(module.allowance_squared + spread);
            let (sine, cosine) = sin_cos::<N>(math, min(threshold, floats::<N>(WIDEST_THRESHOLD)));
            hits.opening = sine;
            hits.cosine_or_radius = cosine;
        }
    }
    hits
}

#[allow(unused_assignments, reason = "a kernel's variable must have a first value")]
#[cube(launch_unchecked)]
fn arrange_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    lower_lists: u32,
    stride: u32,
    bend_per_cm: f32,
    max_sin_bend: f32,
    columns: &[u32],
    modules: &[Record],
    packets: &[Record],
    unordered: &[u32],
    lists: &mut [u32],
    ordered: &mut [u32],
    arranged: &mut [f32],
) {
    let team = work.team();
    let faults = 4 * lower_lists as usize;
    let packet_count = lists[faults] / lanes::count::<N>();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, packet_count);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let first = packet * lanes::count::<N>();
            let entry = packets[packet as usize];
            let list = entry.extract(0usize);
            let first_row = entry.extract(2usize);
            let start = lists[2 * list as usize];
            let end = lists[2 * list as usize + 1];
            let module = Modules::<N>::one(modules, entry.extract(1usize));
            let own_places = lanes::rows::<N>(first, end);
            let mut rows = words::<N>(0);
            let mut x = words::<N>(0);
            let mut y = words::<N>(0);
            let mut z = words::<N>(0);
            if first_row == SCATTERED {
                rows = lanes::gather::<u32, N>(unordered, own_places);
                x = lanes::gather::<u32, N>(columns, rows + words::<N>(stride));
                y = lanes::gather::<u32, N>(columns, rows + words::<N>(2 * stride));
                z = lanes::gather::<u32, N>(columns, rows + words::<N>(3 * stride));
            } else {
                let is_filled = lanes::rows::<N>(first, end + 1).less_than(&words::<N>(end));
                let filler = lanes::bits::<N>(floats::<N>(1.0));
                x = select_many(
                    is_filled,
                    lanes::load_from::<u32, N>(columns, first_row + stride),
                    filler,
                );
                y = select_many(
                    is_filled,
                    lanes::load_from::<u32, N>(columns, first_row + 2 * stride),
                    filler,
                );
                z = select_many(
                    is_filled,
                    lanes::load_from::<u32, N>(columns, first_row + 3 * stride),
                    filler,
                );
            }
            if end - start > MAX_SENSOR_HITS
                || lanes::any::<N>(is_unsound::<N>(x, y, z, module.has(ENDCAP)))
            {
                lists[faults + 1] = lists[faults] + 1;
            } else {
                let hits = prepare::<N>(
                    math,
                    module,
                    list >= lower_lists,
                    from_bits::<N>(x),
                    from_bits::<N>(y),
                    from_bits::<N>(z),
                    bend_per_cm,
                    max_sin_bend,
                );
                if first_row == SCATTERED {
                    let mut places = words::<N>(start);
                    for other in start..end {
                        places += lanes::ones::<N>(
                            words::<N>(unordered[other as usize]).less_than(&rows),
                        );
                    }
                    hits.scatter(arranged, places);
                    lanes::scatter::<u32, N>(ordered, places, rows);
                } else {
                    hits.store(arranged, packet);
                }
            }
        }
        block = work.next(block);
    }
}
