//! Finds the primary vertices of an event: peaks in the density of tracks along z, which an adaptive
//! fit then refines all at once.
//!
//! Tracks and vertices are both in the order of z. A lane has a track or a vertex, and adds up the
//! others in that order, so no sum depends on the number of lanes. A term past its reach is exactly 0.

#![expect(clippy::needless_range_loop, reason = "kernels unroll over ranges alone")]

mod steps;

use hitcube_core::lanes::{MAX_LANES, Quad};
use hitcube_core::prelude::*;
use hitcube_core::{Tuning, column_stride};
use hitcube_primitives::{KeyValue, Pair, Segments, SegmentsInternals, sort_segments};
use steps::{Scratch, VertexColumns};

use crate::constants::*;
use crate::vertices::VertexRecord;
use crate::{BeamTrack, BeamTrackLanes, DeviceVertices, Selection, check_track_count};

type Real<N> = Number<f32, N>;

/// Finds the vertices of `tracks`, of which `events` says which are whose.
pub fn find_vertices(
    engine: &Engine,
    events: &Segments,
    tracks: &Buffer<BeamTrack>,
    selection: &Selection,
) -> Result<DeviceVertices> {
    check_track_count(events.longest())?;
    let (count, block) = (tracks.len(), engine.tuning().medium_block);
    let keys = Buffer::<Pair>::uninit(engine, count)?;
    let of_tracks = Buffer::uninit(engine, count)?;
    // SAFETY: rows stay below `count`.
    unsafe {
        SelectTracks {
            block_length: block as u32,
            count: count as u32,
            min_ndf: selection.min_ndf,
            max_z_variance: selection.max_z_variance,
            beam_variance: selection.beam_variance,
            tracks: tracks.arg(),
            keys: keys.cast::<u32>().arg(),
            of_tracks: of_tracks.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    sort_segments(&keys, events, u32::BITS)?;
    let stride = column_stride(count + MAX_LANES);
    let scratch = Buffer::<u32>::uninit(engine, VertexColumns::WORDS as usize * stride)?;
    let (records, counts) =
        (Buffer::<VertexRecord>::uninit(engine, count)?, Buffer::uninit(engine, events.count())?);
    // SAFETY: an event uses only the rows of its own tracks, and has no more vertices than tracks.
    unsafe {
        FindVertices {
            stride: stride as u32,
            reach: selection.reach(),
            min_weight: selection.min_weight,
            min_distance: selection.min_distance,
            beam_variance: selection.beam_variance,
            beam_x: selection.beam[0],
            beam_y: selection.beam[1],
            centimetre: selection.centimetre,
            starts: events.starts().arg(),
            keys: keys.cast::<u32>().arg(),
            tracks: tracks.arg(),
            memory: scratch.arg(),
            records: records.cast::<u32>().arg(),
            counts: counts.arg(),
            of_tracks: of_tracks.arg(),
        }
        .launch(engine, LaunchGrid::of_width(events.count(), engine.tuning().layer_width));
    }
    Ok(DeviceVertices { events: events.clone(), records, counts, of_tracks })
}

const MAX_Z_BITS: u32 = MAX_Z0.to_bits();

/// Reads the `tracks`. Writes to `keys` the order of z0 of those that are selected, or `NONE`. Gives
/// each no vertex in `of_tracks`.
#[kernel]
fn select_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    min_ndf: u32,
    max_z_variance: f32,
    beam_variance: f32,
    tracks: &[Quad],
    keys: &mut [u32],
    of_tracks: &mut [u32],
) {
    let (team, pair, none, sign) =
        (work.team(), KeyValue::rows(0u32), words::<N>(NONE), words::<N>(0x8000_0000u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let it = BeamTrackLanes::<N>::gather(math, tracks, rows);
            let is_selected = it
                .ndf
                .greater_equal(&words::<N>(min_ndf))
                .vec_and(it.z0.abs_bits().less_than(&words::<N>(MAX_Z_BITS)))
                .vec_and(it.var_z0.less_than(max_z_variance))
                .vec_and(it.d0.square().less_than((it.var_d0 + beam_variance) * 9.0f32));
            // A float's bits rise with it, once these are flipped.
            let bits = lanes::bits::<N>(it.z0.lanes);
            let key = bits ^ select_many(bits.less_than(&sign), sign, none);
            pair.key.scatter::<N>(keys, rows, select_many(is_selected, key, none));
            pair.value.scatter::<N>(keys, rows, rows);
            lanes::scatter::<u32, N>(of_tracks, rows, none);
        }
        block = work.next_unshared(block);
    }
}

/// It stands for exp(-x / 2), and is 0 from x = 16 on.
#[cube]
pub fn bell<N: Size>(x: Real<N>) -> Real<N> {
    // The floor keeps its powers from becoming subnormal.
    let base = -x * comptime![1.0f32 / 16.0] + 1.0f32;
    base.or_zero(base.greater_than(BELL_FLOOR)).square().square().square()
}

/// Reads each event's `tracks` in the order of their `keys`. Writes its vertices to `records`, their
/// number to `counts`, and each track's vertex to `of_tracks`.
#[kernel]
fn find_vertices_kernel<N: Size>(
    work: &Work,
    math: &Math,
    stride: u32,
    reach: f32,
    min_weight: f32,
    min_distance: f32,
    beam_variance: f32,
    beam_x: f32,
    beam_y: f32,
    centimetre: f32,
    starts: &[u32],
    keys: &[u32],
    tracks: &[Quad],
    memory: &mut [u32],
    records: &mut [u32],
    counts: &mut [u32],
    of_tracks: &mut [u32],
) {
    work.allow_registers(Tuning::VERTEX_REGISTERS);
    let (team, pair, column) =
        (work.team(), KeyValue::rows(0u32), VertexColumns::columns(0u32, stride));
    let mut event = work.first();
    while event < work.items {
        let all = Rows::of_segment(starts, event);
        let mut selected = 0u32;
        for row in range_stepped(all.start + team.rank, all.end, team.width) {
            selected += u32::cast_from(pair.key.get(keys, row) != NONE);
        }
        let own = Rows { start: all.start, end: all.start + collective::total(team, selected) };
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let it = BeamTrackLanes::<N>::gather(math, tracks, pair.value.gather::<N>(keys, rows));
            let ((sin, cos), variance) = (it.phi.sin_cos(), it.var_z0.at_least(MIN_VARIANCE));
            column.z.scatter::<N>(memory, rows, it.z0.lanes);
            column.weight.scatter::<N>(memory, rows, variance.recip().lanes);
            column.sharpness.scatter::<N>(
                memory,
                rows,
                (variance + comptime![DENSITY_FLOOR * DENSITY_FLOOR]).sqrt().recip().lanes,
            );
            column.d0.scatter::<N>(memory, rows, it.d0.lanes);
            column.d0_weight.scatter::<N>(
                memory,
                rows,
                it.var_d0.at_least(MIN_VARIANCE).recip().lanes,
            );
            column.sin.scatter::<N>(memory, rows, sin.lanes);
            column.cos.scatter::<N>(memory, rows, cos.lanes);
            column.t.scatter::<N>(memory, rows, it.beam_tgl.lanes);
            column.pt2.scatter::<N>(memory, rows, it.pt.at_most(MAX_PT).square().lanes);
        }
        team.sync();

        let scratch = Scratch { team, column, tracks: own, reach };
        let mut count = scratch.find_peaks::<N>(math, memory);
        for round in 0..comptime![TEMPERATURES.len() as u32 + 1] {
            let mut temperature = 1.0f32;
            #[unroll]
            for known in 0..comptime![TEMPERATURES.len()] {
                temperature = select(
                    round == comptime![known as u32],
                    comptime![TEMPERATURES[known]].runtime(),
                    temperature,
                );
            }
            scratch.share_tracks::<N>(math, memory, count, temperature);
            if round < comptime![TEMPERATURES.len() as u32] {
                scratch.move_vertices::<N>(math, memory, count, temperature);
                let least =
                    select(round < STRICT_ROUND, comptime![FIRST_MIN_WEIGHT].runtime(), min_weight);
                count = scratch.prune_vertices::<N>(math, memory, count, least, min_distance);
            }
        }
        scratch.fit_vertices::<N>(
            math,
            &*memory,
            count,
            beam_variance,
            beam_x,
            beam_y,
            centimetre,
            records,
        );
        for row in range_stepped(own.start + team.rank, own.end, team.width) {
            of_tracks[pair.value.get(keys, row) as usize] = column.vertex.get(&*memory, row);
        }
        if team.rank == 0 {
            counts[event as usize] = count;
        }
        event = work.next(event);
    }
}
