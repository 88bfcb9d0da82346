//! The columns of the selected pairs. Each group is a launch of its own, so one that is not
//! asked for is neither compiled nor run.

use std::f32::consts::PI;

use hitcube_core::column_stride;
use hitcube_core::prelude::*;

use super::arrange::{Arranged, chord_v};
use super::lists::{Packet, SCATTERED};
use super::tables::{Modules, Tables};
use crate::data::columns::{
    AnglesLanes, EdgesLanes, InputHit, InputHitFields, KEY_COLUMNS, Keys, MODULE, NoshiftLanes,
    PositionLanes, ShiftedLanes, UPPER_IS_THE_ANCHOR,
};
use crate::data::terms::{ENDCAP, HAS_PIXELS, PackedModule, TILTED, UPPER_IS_ANCHOR, UPPER_STAYS};
use crate::{DeviceEvents, Field};

/// Fills the `columns` of `count` listed pairs: the keys, and then those of all `groups`.
pub fn describe_pairs(
    engine: &Engine,
    input: &DeviceEvents,
    arranged: &Arranged,
    columns: &Buffer<u32>,
    count: usize,
    groups: &[Field],
    tables: &Tables,
) {
    let (stride, block) = (column_stride(count), engine.tuning().heavy_block);
    // The keys come with the first group, and replace the places that the others need.
    assert_eq!(groups[0], Field::Angles);
    for (position, &group) in groups.iter().enumerate().rev() {
        let first_column = KEY_COLUMNS
            + groups[..position].iter().map(|it| it.column_names().len()).sum::<usize>();
        // SAFETY: the listed places are of hits, and each column ends on a whole vector.
        unsafe {
            DescribePairs {
                block_length: block as u32,
                pairs: count as u32,
                input_stride: column_stride(input.hit_count()) as u32,
                stride: (stride / engine.lanes()) as u32,
                first_column: first_column as u32,
                event_starts: input.event_starts_on_device.arg(),
                input: input.hits.arg(),
                modules: tables.modules.arg(),
                packets: arranged.packets.arg(),
                rows_of_places: arranged.rows.arg(),
                columns: columns.arg(),
                group,
            }
            .launch(engine, count.div_ceil(block));
        }
    }
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Hit<N: Size> {
    row: Words<N>,
    at: Vec2<N>,
    z: Number<f32, N>,
}

#[cube]
impl<N: Size> Hit<N> {
    fn gather(math: &Math, fields: InputHitFields, input: &[u32], row: Words<N>) -> Hit<N> {
        let x = math.number::<f32, N>(fields.x.gather::<N>(input, row));
        let y = math.number::<f32, N>(fields.y.gather::<N>(input, row));
        let z = math.number::<f32, N>(fields.z.gather::<N>(input, row));
        Hit::<N> { row, at: Vec2::<N> { x, y }, z }
    }
}

/// The lanes that are not filled repeat the first.
#[cube]
fn or_first<N: Size>(is_filled: Mask<N>, places: Words<N>) -> Words<N> {
    select_many(is_filled, places, words::<N>(places.extract(0usize)))
}

/// The row of the hit at each lane's place.
#[cube]
fn row_at<N: Size>(packets: &[u32], rows_of_places: &[u32], places: Words<N>) -> Words<N> {
    let lanes = words::<N>(lanes::count::<N>());
    let first_row = Packet::rows(0u32).first_row.gather::<N>(packets, places / lanes);
    let is_scattered = first_row.equal(&words::<N>(SCATTERED));
    let mut rows = first_row + places % lanes;
    if lanes::any::<N>(is_scattered) {
        rows = select_many(is_scattered, lanes::gather::<u32, N>(rows_of_places, places), rows);
    }
    rows
}

/// Stores a vector of each of a group's columns, which are `stride` vectors apart.
#[cube]
fn store_group<N: Size>(
    columns: &mut [Words<N>],
    first: u32,
    stride: u32,
    values: Sequence<Number<f32, N>>,
) {
    #[unroll]
    for column in 0..values.len() {
        columns[(first + stride * column as u32) as usize] =
            lanes::bits::<N>(values.index(column).lanes);
    }
}

#[cube]
fn position<N: Size>(at: Vec2<N>, z: Number<f32, N>) -> PositionLanes<N> {
    let r_squared = at.norm_squared();
    let (r, distance) = (r_squared.sqrt(), (r_squared + z * z).sqrt());
    let negative_eta = (r / (distance + z.abs())).ln_of_fraction();
    let eta = z.less_than(0.0f32).select(negative_eta, negative_eta.abs());
    PositionLanes::<N> { x: at.x, y: at.y, z, r, phi: at.y.atan2(at.x), eta }
}

/// The change of azimuth along `chord`, which starts at `start`.
#[cube]
fn azimuth_along<N: Size>(start: Vec2<N>, chord: Vec2<N>) -> Number<f32, N> {
    start.cross(chord).atan2(start.dot(start.plus(chord)))
}

/// The angle from the radial direction to a pair's `chord`, which starts at `start`.
#[cube]
fn dphichange<N: Size>(
    module: Modules<N>,
    lower: Hit<N>,
    upper: Hit<N>,
    start: Vec2<N>,
    chord: Vec2<N>,
    dphi: Number<f32, N>,
) -> Number<f32, N> {
    let in_endcap = module.have(ENDCAP);
    let (cross, dot) = (start.cross(chord), start.dot(chord));
    let from_inner = module.have(TILTED).select(dot.max(-dot - chord.norm_squared()), dot);
    let in_barrel = from_inner.equal(dot).select(cross, -cross).atan2(from_inner);
    let has_chord = chord.x.not_equal(0.0f32).or(chord.y.not_equal(0.0f32));
    let gap = module.have(HAS_PIXELS).select(module.step, lower.z - upper.z).abs();
    let depth = in_endcap.select(gap, gap.constant(1.0f64));
    let leverage = (lower.z.abs() + depth) / depth;
    in_endcap.select(dphi * leverage, has_chord.select(in_barrel, dphi.with(floats::<N>(PI))))
}

/// Reads the pairs' places in `columns`, and their hits in `input`. Writes those of one `group`, from
/// `first_column` on. Each column is `stride` vectors long.
#[kernel]
fn describe_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    pairs: u32,
    input_stride: u32,
    stride: u32,
    first_column: u32,
    event_starts: &[u32],
    input: &[u32],
    modules: &[Packed<PackedModule>],
    packets: &[u32],
    rows_of_places: &[u32],
    columns: &mut [Words<N>],
    #[comptime] group: Field,
) {
    let team = work.team();
    let (hit, packet) = (InputHit::columns(0u32, input_stride), Packet::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, pairs);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = first / lanes::count::<N>();
            let (keys, is_filled) =
                (Keys::columns(at, stride), lanes::is_filled::<N>(first, rows.end));
            let lower_place = or_first::<N>(is_filled, columns[keys.lower.index(0u32) as usize]);
            let upper_place = or_first::<N>(is_filled, columns[keys.upper.index(0u32) as usize]);
            let lower = Hit::<N>::gather(
                math,
                hit,
                input,
                row_at::<N>(packets, rows_of_places, lower_place),
            );
            let upper = Hit::<N>::gather(
                math,
                hit,
                input,
                row_at::<N>(packets, rows_of_places, upper_place),
            );
            let lower_packet = lower_place / words::<N>(lanes::count::<N>());
            let index = packet.module.gather::<N>(packets, lower_packet);
            let module = Modules::<N>::gather(math, modules, index);

            let upper_is_anchor = module.have(UPPER_IS_ANCHOR);
            let anchor = Vec2::<N>::select(upper_is_anchor, upper.at, lower.at);
            let outer = Vec2::<N>::select(upper_is_anchor, lower.at, upper.at);
            let outer_z = upper_is_anchor.select(lower.z, upper.z);
            let is_shifted = module.have(TILTED | ENDCAP);
            let upper_stays = module.have(UPPER_STAYS);
            let stays = Vec2::<N>::select(upper_stays, upper.at, lower.at);
            let apart = Vec2::<N>::select(upper_stays, lower.at, upper.at).minus(stays);
            let u = apart.dot(module.across());
            let v = chord_v::<N>(module, stays, upper_stays.select(upper.z, lower.z), stays.norm());
            let shifted_chord = Vec2::<N> {
                x: u * module.across_x - v * module.across_y,
                y: u * module.across_y + v * module.across_x,
            };
            let chord = Vec2::<N>::select(is_shifted, shifted_chord, apart);

            let values = if comptime![group == Field::Angles] {
                let event = packet.event.gather::<N>(packets, lower_packet);
                let event_start = lanes::gather::<u32, N>(event_starts, event);
                columns[keys.module.index(0u32) as usize] = MODULE.pack_lanes::<N>(index)
                    | UPPER_IS_THE_ANCHOR.pack_lanes::<N>(lanes::ones::<N>(upper_is_anchor));
                columns[keys.lower.index(0u32) as usize] = lower.row - event_start;
                columns[keys.upper.index(0u32) as usize] = upper.row - event_start;
                columns[keys.detid.index(0u32) as usize] = module.detid;

                let start = Vec2::<N>::select(is_shifted, anchor, stays);
                let from_start = azimuth_along::<N>(start, chord.minus(start.minus(stays)));
                let dphi = upper_is_anchor.vec_and(is_shifted).select(-from_start, from_start);
                let dz = module
                    .have(ENDCAP)
                    .select(lower.at.norm() - upper.at.norm(), lower.z - upper.z);
                let dphichange = dphichange::<N>(module, lower, upper, stays, chord, dphi);
                AnglesLanes::<N> { dz, dphi, dphichange }.in_order()
            } else if comptime![group == Field::Shifted] {
                let shifted = stays.plus(chord);
                let point = ShiftedLanes::<N> {
                    shifted_x: shifted.x.or_zero(is_shifted),
                    shifted_y: shifted.y.or_zero(is_shifted),
                    shifted_z: outer_z.or_zero(is_shifted),
                };
                point.in_order()
            } else if comptime![group == Field::Noshift] {
                let unshifted = upper.at.minus(lower.at);
                let noshift_dphi = azimuth_along::<N>(lower.at, unshifted);
                let noshift_dphichange =
                    dphichange::<N>(module, lower, upper, lower.at, unshifted, noshift_dphi);
                NoshiftLanes::<N> { noshift_dphi, noshift_dphichange }.in_order()
            } else if comptime![group == Field::Anchor] {
                position::<N>(anchor, upper_is_anchor.select(upper.z, lower.z)).in_order()
            } else if comptime![group == Field::Outer] {
                position::<N>(outer, outer_z).in_order()
            } else {
                let to_edge = Vec2::<N> { x: module.edge_x, y: module.edge_y };
                let (high, low) = (anchor.plus(to_edge), anchor.minus(to_edge));
                let (outer_high, outer_low) = (outer.plus(to_edge), outer.minus(to_edge));
                let edges = EdgesLanes::<N> {
                    anchor_high_x: high.x,
                    anchor_high_y: high.y,
                    anchor_low_x: low.x,
                    anchor_low_y: low.y,
                    outer_high_x: outer_high.x,
                    outer_high_y: outer_high.y,
                    outer_low_x: outer_low.x,
                    outer_low_y: outer_low.y,
                    anchor_high_phi: high.y.atan2(high.x),
                    anchor_low_phi: low.y.atan2(low.x),
                };
                edges.in_order()
            };
            store_group::<N>(columns, first_column * stride + at, stride, values);
        }
        block = work.next_unshared(block);
    }
}
