//! Puts each list in the order of the input, checks its hits, and computes all that depends
//! on one hit alone, so that a pair needs no root, quotient or trigonometry.

use hitcube_core::column_stride;
use hitcube_core::lanes::Quad;
use hitcube_core::prelude::*;

use super::group::Grouped;
use super::hits::{EndcapCut, HitLanes, Threshold, quads_for};
use super::lists::{List, Packet, SCATTERED};
use super::tables::{Modules, Tables};
use crate::data::columns::InputHit;
use crate::data::terms::{ENDCAP, PackedModule, TILTED, UPPER_SETS_BEND, UPPER_STAYS};
use crate::{Config, DeviceEvents, Geometry};

/// Just short of half a turn, so that its sine is positive.
const WIDEST_THRESHOLD: f32 = std::f32::consts::PI - 1e-6;
const MAX_SENSOR_HITS: u32 = Geometry::MAX_SENSOR_HITS as u32;
/// Absolute values are compared by their bits, since a device may assume that no float is NaN.
const MAX_COORDINATE_BITS: u32 = Geometry::MAX_COORDINATE.to_bits();
const MIN_DISTANCE_BITS: u32 = Geometry::MIN_DISTANCE.to_bits();
const LEAST_NORMAL_BITS: u32 = f32::MIN_POSITIVE.to_bits();

pub struct Arranged {
    pub(super) events: usize,
    /// These three are those of [`Grouped`]. If the last list is not empty, nothing else is to be read.
    pub(super) lower_lists: usize,
    pub(super) lists: Buffer<List>,
    pub(super) packets: Buffer<Packet>,
    /// The row of the hit at each place, in lists of several runs.
    pub(super) rows: Buffer<u32>,
    /// The prepared hits of each packet.
    pub(super) hits: Buffer<[u32; 4]>,
}

pub fn arrange_hits(
    engine: &Engine,
    input: &DeviceEvents,
    grouped: Grouped,
    tables: &Tables,
    config: &Config,
) -> Result<Arranged> {
    let Grouped { lower_lists, lists, packets, rows: unordered } = grouped;
    let rows = Buffer::uninit(engine, unordered.len())?;
    let hits = Buffer::uninit(engine, quads_for(unordered.len(), engine.lanes()))?;
    let block = engine.tuning().packet_block;
    // SAFETY: a packet below the last list's start has been described, and its lanes are clamped
    // to its list's places. Those hold rows of the batch, or start a vector that ends in the input's
    // padding, and a rank is below the list's count.
    unsafe {
        ArrangeHits {
            block_length: block as u32,
            lower_lists: lower_lists as u32,
            stride: column_stride(input.hit_count()) as u32,
            bend_per_cm: config.bend_per_cm() as f32,
            max_sin_bend: config.max_sin_bend as f32,
            columns: input.hits.arg(),
            modules: tables.modules.arg(),
            packets: packets.arg(),
            unordered: unordered.arg(),
            lists: lists.arg(),
            ordered: rows.arg(),
            arranged: hits.arg(),
        }
        .launch(engine, packets.len().div_ceil(block));
    }
    Ok(Arranged { events: input.event_count(), lower_lists, lists, packets, rows, hits })
}

/// The lanes whose hit is too far away, not finite, or on an axis that the selection divides by.
#[cube]
fn is_invalid<N: Size>(x: Floats<N>, y: Floats<N>, z: Floats<N>, in_endcap: bool) -> Mask<N> {
    let transverse = max(lanes::abs_bits::<N>(x), lanes::abs_bits::<N>(y));
    let along_beam = lanes::abs_bits::<N>(z);
    // In the barrel z may be 0, so this bit makes it count as at least 2.
    let least = min(transverse, along_beam | words::<N>(select(in_endcap, 0u32, 0x4000_0000u32)));
    max(transverse, along_beam)
        .greater_than(&words::<N>(MAX_COORDINATE_BITS))
        .or(least.less_than(&words::<N>(MIN_DISTANCE_BITS)))
}

/// The `chord_v` of the hit that stays. `r` is the norm of `at`.
#[cube]
pub(super) fn chord_v<N: Size>(
    module: Modules<N>,
    at: Vec2<N>,
    z: Number<f32, N>,
    r: Number<f32, N>,
) -> Number<f32, N> {
    let step = module.step * r / module.have(ENDCAP).select(z.abs(), r + module.slope * z.abs());
    // The outward direction takes its signs from the hit, as in the original.
    // Some GPUs flush a subnormal number to zero, so it counts as zero on all.
    let on_axis = min(at.x.abs_bits(), at.y.abs_bits()).less_than(&words::<N>(LEAST_NORMAL_BITS));
    let abs_x = module.across_y.abs();
    let outward = Vec2::<N> {
        x: on_axis.or(at.x.less_than(0.0f32)).select(-abs_x, abs_x),
        y: on_axis.or(at.y.greater_than(0.0f32)).select(module.across_x, -module.across_x),
    };
    step * module.across().cross(outward)
}

#[cube]
fn prepare<N: Size>(
    module: Modules<N>,
    is_upper: bool,
    at: Vec2<N>,
    z: Number<f32, N>,
    bend_per_cm: f32,
    max_sin_bend: f32,
) -> HitLanes<N> {
    let (zero, r) = (z.constant(0.0f64), at.norm());
    let mut hits =
        HitLanes::<N> { u: at.x, v: at.y, z, chord_v: zero, cut_first: zero, cut_second: zero };
    hits.set_endcap_cut(EndcapCut::<N> { bend: zero, radius: r.or_zero(module.have(ENDCAP)) });
    if module.has(TILTED | ENDCAP) {
        hits.u = module.across().dot(at);
        hits.v = module.across().cross(at);
        if is_upper == module.has(UPPER_STAYS) {
            hits.chord_v = chord_v::<N>(module, at, z, r);
        }
    }
    if is_upper == module.has(UPPER_SETS_BEND) {
        let bend = (r * bend_per_cm).min(max_sin_bend).asin();
        if module.has(ENDCAP) {
            hits.set_endcap_cut(EndcapCut::<N> { bend, radius: r });
        } else {
            let allowance = (module.allowance_squared + module.tilt_factor * bend.square()).sqrt();
            let (sin, cos) = (bend + allowance).min(WIDEST_THRESHOLD).sin_cos();
            hits.set_threshold(Threshold::<N> { sin, cos });
        }
    }
    hits
}

/// Reads the input's `columns` through `packets` and the `unordered` rows. Writes the `arranged`
/// hits and their `ordered` rows. A bad hit makes the last of `lists` not empty.
#[allow(unused_assignments, reason = "a kernel's variable must have a first value")]
#[kernel]
fn arrange_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    lower_lists: u32,
    stride: u32,
    bend_per_cm: f32,
    max_sin_bend: f32,
    columns: &[u32],
    modules: &[Packed<PackedModule>],
    packets: &[Packed<Packet>],
    unordered: &[u32],
    lists: &mut [u32],
    ordered: &mut [u32],
    arranged: &mut [Quad],
) {
    let team = work.team();
    let (input, list) = (InputHit::columns(0u32, stride), List::rows(0u32));
    let faults = 2 * lower_lists;
    let packet_count = list.start.get(&*lists, faults) / lanes::count::<N>();
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, packet_count);
        for packet in range_stepped(own.start + team.rank, own.end, team.width) {
            let first = packet * lanes::count::<N>();
            let entry = Packet::load(packets, packet);
            let (first_row, bounds) = (entry.first_row, list.get(&*lists, entry.list));
            let (start, end) = (bounds.start, bounds.end);
            let module = Modules::<N>::broadcast(math, modules, entry.module);
            let mut rows = words::<N>(0);
            let mut x = floats::<N>(0.0);
            let mut y = floats::<N>(0.0);
            let mut z = floats::<N>(0.0);
            if first_row == SCATTERED {
                rows = lanes::gather::<u32, N>(unordered, lanes::rows::<N>(first, end));
                x = input.x.gather::<N>(columns, rows);
                y = input.y.gather::<N>(columns, rows);
                z = input.z.gather::<N>(columns, rows);
            } else {
                let (is_filled, filler) = (lanes::is_filled::<N>(first, end), floats::<N>(1.0));
                x = select_many(is_filled, input.x.load_unaligned::<N>(columns, first_row), filler);
                y = select_many(is_filled, input.y.load_unaligned::<N>(columns, first_row), filler);
                z = select_many(is_filled, input.z.load_unaligned::<N>(columns, first_row), filler);
            }
            if end - start > MAX_SENSOR_HITS
                || lanes::any::<N>(is_invalid::<N>(x, y, z, module.has(ENDCAP)))
            {
                let past_start = list.start.get(&*lists, faults) + 1;
                list.end.set(lists, faults, past_start);
            } else {
                let hits = prepare::<N>(
                    module,
                    entry.list >= lower_lists,
                    Vec2::<N>::of(math, x, y),
                    math.number::<f32, N>(z),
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
                    hits.store_at(arranged, places);
                    lanes::scatter::<u32, N>(ordered, places, rows);
                } else {
                    hits.store_packet(arranged, packet);
                }
            }
        }
        block = work.next_unshared(block);
    }
}
