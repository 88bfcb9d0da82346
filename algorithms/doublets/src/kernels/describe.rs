//! The columns of the selected pairs. Each group is a launch of its own, so one that is not
//! asked for is neither compiled nor run.

use std::f32::consts::PI;

use cubecl::prelude::*;
use hitcube_core::lanes::{self, Floats, Record, Words, floats, from_bits, words};
use hitcube_core::maths::Math;
use hitcube_core::maths::powers::ln;
use hitcube_core::maths::trigonometry::atan2;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, Result, column_stride, launch_with_lanes};
use hitcube_primitives::block_length;

use super::arrange::height;
use super::group::SCATTERED;
use super::module::Modules;
use super::point::Point;
use super::{Arranged, Tables};
use crate::data::pairs::KEY_COLUMNS;
use crate::data::terms::{
    ENDCAP, HAS_PIXELS, RECORDS_PER_MODULE, TILTED, UPPER_IS_ANCHOR, UPPER_STAYS,
};
use crate::{DeviceEvents, Field};

/// The keys, which come with [`Field::Angles`], and then the columns of all `groups`.
pub fn describe_pairs(
    input: &DeviceEvents,
    arranged: &Arranged,
    listed: &Buffer<[u32; 2]>,
    groups: &[Field],
    tables: &Tables,
) -> Result<Buffer<u32>> {
    let engine = listed.engine();
    let (stride, block) = (column_stride(listed.len()), block_length(engine) / 32);
    let floats: usize = groups.iter().map(|group| group.column_names().len()).sum();
    let columns = Buffer::uninit(engine, (KEY_COLUMNS + floats) * stride)?;
    let mut first_column = KEY_COLUMNS;
    for &group in groups {
        // SAFETY: `listed` holds places of hits, and each column has room for its last vector.
        unsafe {
            launch_with_lanes!(
                engine,
                listed.len().div_ceil(block),
                describe_pairs_kernel(
                    engine.math(),
                    block as u32,
                    listed.len() as u32,
                    column_stride(input.hit_count()) as u32,
                    (stride / engine.lanes()) as u32,
                    first_column as u32,
                    input.event_starts_on_device.arg(),
                    input.hits.arg(),
                    tables.modules.arg(),
                    arranged.packets.arg(),
                    arranged.rows.arg(),
                    listed.arg(),
                    columns.arg(),
                    group,
                )
            );
        }
        first_column += group.column_names().len();
    }
    Ok(columns)
}

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Hit<N: Size> {
    row: Words<N>,
    at: Point<N>,
    z: Floats<N>,
}

#[cube]
impl<N: Size> Hit<N> {
    fn gather(input: &[f32], stride: u32, row: Words<N>) -> Hit<N> {
        let x = lanes::gather::<f32, N>(input, row + words::<N>(stride));
        let y = lanes::gather::<f32, N>(input, row + words::<N>(2 * stride));
        let z = lanes::gather::<f32, N>(input, row + words::<N>(3 * stride));
        Hit::<N> { row, at: Point::<N> { x, y }, z }
    }
}

/// The row of the hit at each lane's place.
#[cube]
fn row_at<N: Size>(packets: &[u32], rows_of_places: &[u32], places: Words<N>) -> Words<N> {
    let lanes = words::<N>(lanes::count::<N>());
    let first_row =
        lanes::gather::<u32, N>(packets, ((places / lanes) << words::<N>(2)) + words::<N>(2));
    let is_scattered = first_row.equal(&words::<N>(SCATTERED));
    let mut rows = first_row + places % lanes;
    if lanes::any::<N>(is_scattered) {
        rows = select_many(is_scattered, lanes::gather::<u32, N>(rows_of_places, places), rows);
    }
    rows
}

/// Where one vector of pairs goes in a group's columns.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Cursor {
    first: u32,
    stride: u32,
}

#[cube]
impl Cursor {
    fn put<N: Size>(&self, columns: &mut [Words<N>], column: u32, values: Floats<N>) {
        columns[(self.first + column * self.stride) as usize] = lanes::bits::<N>(values);
    }

    fn put_point<N: Size>(&self, columns: &mut [Words<N>], column: u32, point: Point<N>) {
        self.put::<N>(columns, column, point.x);
        self.put::<N>(columns, column + 1, point.y);
    }

    fn put_position<N: Size>(
        &self,
        math: &Math,
        columns: &mut [Words<N>],
        point: Point<N>,
        z: Floats<N>,
    ) {
        let square = point.square(math);
        let r = math.sqrt::<f32, N>(square);
        let distance = math.sqrt::<f32, N>(square + math.mul::<f32, N>(z, z));
        let negative_eta = ln::<f32, N>(math, math.div::<f32, N>(r, distance + z.abs()));
        self.put_point::<N>(columns, 0u32, point);
        self.put::<N>(columns, 2u32, z);
        self.put::<N>(columns, 3u32, r);
        self.put::<N>(columns, 4u32, atan2::<N>(math, point.y, point.x));
        self.put::<N>(
            columns,
            5u32,
            select_many(z.less_than(&floats::<N>(0.0)), negative_eta, negative_eta.abs()),
        );
    }
}

/// The change of azimuth along `chord`, which starts at `start`.
#[cube]
fn azimuth_along<N: Size>(math: &Math, start: Point<N>, chord: Point<N>) -> Floats<N> {
    atan2::<N>(math, start.cross(math, chord), start.dot(math, start.plus(chord)))
}

/// `dphichange`, for a pair whose `chord` starts at `start`.
#[cube]
fn turn<N: Size>(
    math: &Math,
    module: Modules<N>,
    lower: Hit<N>,
    upper: Hit<N>,
    start: Point<N>,
    chord: Point<N>,
    dphi: Floats<N>,
) -> Floats<N> {
    let zero = floats::<N>(0.0);
    let in_endcap = module.have(ENDCAP);
    let cross = start.cross(math, chord);
    let dot = start.dot(math, chord);
    let from_inner = select_many(module.have(TILTED), max(dot, -dot - chord.square(math)), dot);
    let in_barrel =
        atan2::<N>(math, select_many(from_inner.equal(&dot), cross, -cross), from_inner);
    let has_chord = chord.x.not_equal(&zero).or(chord.y.not_equal(&zero));
    let depth = select_many(
        in_endcap,
        select_many(module.have(HAS_PIXELS), module.step, lower.z - upper.z).abs(),
        floats::<N>(1.0),
    );
    let leverage = math.div::<f32, N>(lower.z.abs() + depth, depth);
    select_many(
        in_endcap,
        math.mul::<f32, N>(dphi, leverage),
        select_many(has_chord, in_barrel, floats::<N>(PI)),
    )
}

#[cube(launch_unchecked)]
fn describe_pairs_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    pairs: u32,
    input_stride: u32,
    stride: u32,
    first_column: u32,
    event_starts: &[u32],
    input: &[f32],
    modules: &[Record],
    packets: &[u32],
    rows_of_places: &[u32],
    listed: &[u32],
    columns: &mut [Words<N>],
    #[comptime] group: Field,
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, pairs);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let at = first / lanes::count::<N>();
            let cursor = Cursor { first: first_column * stride + at, stride };
            let entries = lanes::rows::<N>(first, rows.end) << words::<N>(1);
            let lower_place = lanes::gather::<u32, N>(listed, entries);
            let upper_place = lanes::gather::<u32, N>(listed, entries + words::<N>(1));
            let lower = Hit::<N>::gather(
                input,
                input_stride,
                row_at::<N>(packets, rows_of_places, lower_place),
            );
            let upper = Hit::<N>::gather(
                input,
                input_stride,
                row_at::<N>(packets, rows_of_places, upper_place),
            );
            let packet = (lower_place / words::<N>(lanes::count::<N>())) << words::<N>(2);
            let index = lanes::gather::<u32, N>(packets, packet + words::<N>(1));
            let module = Modules::<N>::gather(math, modules, index);
            let (detid, edge_x, edge_y, _) = lanes::gather_records::<N>(
                math,
                modules,
                index * words::<N>(RECORDS_PER_MODULE) + words::<N>(2),
            );

            let upper_is_anchor = module.have(UPPER_IS_ANCHOR);
            let anchor = Point::<N>::either(upper_is_anchor, upper.at, lower.at);
            let outer = Point::<N>::either(upper_is_anchor, lower.at, upper.at);
            let outer_z = select_many(upper_is_anchor, lower.z, upper.z);
            let is_shifted = module.have(TILTED | ENDCAP);
            let upper_stays = module.have(UPPER_STAYS);
            let stays = Point::<N>::either(upper_stays, upper.at, lower.at);
            let apart = Point::<N>::either(upper_stays, lower.at, upper.at).less(stays);
            let stays_z = select_many(upper_stays, upper.z, lower.z);
            let height = height::<N>(math, module, stays.x, stays.y, stays_z, stays.length(math));
            let along = math.dot::<f32, N>(apart.x, apart.y, module.across_x, module.across_y);
            let shifted_chord = Point::<N> {
                x: math.cross::<f32, N>(along, height, module.across_y, module.across_x),
                y: math.dot::<f32, N>(along, height, module.across_y, module.across_x),
            };
            let chord = Point::<N>::either(is_shifted, shifted_chord, apart);

            if comptime![group == Field::Angles] {
                columns[at as usize] = index + index + lanes::ones::<N>(upper_is_anchor);
                let event_start = lanes::gather::<u32, N>(
                    event_starts,
                    lanes::gather::<u32, N>(packets, packet + words::<N>(3)),
                );
                columns[(at + stride) as usize] = lower.row - event_start;
                columns[(at + 2 * stride) as usize] = upper.row - event_start;
                columns[(at + 3 * stride) as usize] = detid;
                let start = Point::<N>::either(is_shifted, anchor, stays);
                let from_start = azimuth_along::<N>(math, start, chord.less(start.less(stays)));
                let dphi =
                    select_many(upper_is_anchor.vec_and(is_shifted), -from_start, from_start);
                let dz = select_many(
                    module.have(ENDCAP),
                    lower.at.length(math) - upper.at.length(math),
                    lower.z - upper.z,
                );
                cursor.put::<N>(columns, 0u32, dz);
                cursor.put::<N>(columns, 1u32, dphi);
                cursor.put::<N>(
                    columns,
                    2u32,
                    turn::<N>(math, module, lower, upper, stays, chord, dphi),
                );
            } else if comptime![group == Field::Shifted] {
                let zero = floats::<N>(0.0);
                cursor.put_point::<N>(
                    columns,
                    0u32,
                    Point::<N>::either(
                        is_shifted,
                        stays.plus(chord),
                        Point::<N> { x: zero, y: zero },
                    ),
                );
                cursor.put::<N>(columns, 2u32, select_many(is_shifted, outer_z, zero));
            } else if comptime![group == Field::Noshift] {
                let unshifted = upper.at.less(lower.at);
                let dphi = azimuth_along::<N>(math, lower.at, unshifted);
                cursor.put::<N>(columns, 0u32, dphi);
                cursor.put::<N>(
                    columns,
                    1u32,
                    turn::<N>(math, module, lower, upper, lower.at, unshifted, dphi),
                );
            } else if comptime![group == Field::Anchor] {
                cursor.put_position::<N>(
                    math,
                    columns,
                    anchor,
                    select_many(upper_is_anchor, upper.z, lower.z),
                );
            } else if comptime![group == Field::Outer] {
                cursor.put_position::<N>(math, columns, outer, outer_z);
            } else {
                let to_edge = Point::<N> { x: from_bits::<N>(edge_x), y: from_bits::<N>(edge_y) };
                let high = anchor.plus(to_edge);
                let low = anchor.less(to_edge);
                cursor.put_point::<N>(columns, 0u32, high);
                cursor.put_point::<N>(columns, 2u32, low);
                cursor.put_point::<N>(columns, 4u32, outer.plus(to_edge));
                cursor.put_point::<N>(columns, 6u32, outer.less(to_edge));
                cursor.put::<N>(columns, 8u32, atan2::<N>(math, high.y, high.x));
                cursor.put::<N>(columns, 9u32, atan2::<N>(math, low.y, low.x));
            }
        }
        block = work.next(block);
    }
}
