//! Each track's χ², its direction, and its states at the beam and at the end.

use hitcube_core::Tuning;
use hitcube_core::prelude::*;
use hitcube_primitives::SegmentsInternals;

use super::arrange::Arranged;
use super::hits::{Hit, NONE};
use super::kalman::Filter;
use super::lists::{Counts, EventList, Found, list_words_per_hit, share_of_event};
use super::walk::{Model, Walk, model};
use crate::config::{LEAST_SQUARE, MIN_SLOPE_SQUARED};
use crate::data::columns::*;
use crate::data::planes::PlaneRecord;
use crate::setup::Setup;

/// Gives the columns of floats, end to end, and each track's outcome.
pub fn fit_tracks(
    engine: &Engine,
    arranged: &Arranged,
    found: &Found,
    setup: &Setup,
    planes: &Buffer<PlaneRecord>,
    own_errors: bool,
) -> Result<(Buffer<f32>, Buffer<u32>)> {
    let writes_y = setup.has_y_errors(own_errors);
    let columns = if writes_y { FIT_COLUMNS } else { BEAM_Y };
    let fits = Buffer::uninit(engine, columns * found.tracks as usize)?;
    let outcomes = Buffer::uninit(engine, found.tracks as usize)?;
    // SAFETY: spare lanes repeat an event's last track, and each lane stays within its
    // track's hits. The offsets end at `found.tracks`, the length of a column.
    unsafe {
        FitTracks {
            model: model(setup, arranged.events.rows()),
            end_z: setup.config.fit.end_z,
            writes_y: writes_y.into(),
            column_length: found.tracks,
            list_words_per_hit: list_words_per_hit(found.entries_per_hit),
            starts: arranged.events.starts().arg(),
            offsets: found.offsets.arg(),
            lists: found.lists.arg(),
            records: arranged.records.arg(),
            planes: planes.arg(),
            fits: fits.arg(),
            outcomes: outcomes.arg(),
            is_detailed: setup.is_detailed(own_errors),
        }
        .launch(engine, arranged.events.count());
    }
    Ok((fits, outcomes))
}

/// The z at which the line is closest to the z axis.
#[cube]
fn closest_z<N: Size>(line: &Filter<N>) -> Number<f32, N> {
    let slope_squared = line.x.slope.square() + line.y.slope.square();
    let is_parallel = slope_squared.less_than(MIN_SLOPE_SQUARED);
    let dz = (line.x.position * line.x.slope + line.y.position * line.y.slope)
        / is_parallel.select(line.z.constant(1.0f64), slope_squared);
    is_parallel.select(line.z, line.z - dz)
}

#[cube]
fn direction<N: Size>(
    line: &Filter<N>,
    is_backward: Mask<N>,
    chi2: Number<f32, N>,
) -> TrackColumnsLanes<N> {
    let (tx, ty) = (line.x.slope.copy(), line.y.slope.copy());
    let slope_squared = (tx.square() + ty.square()).at_least(LEAST_SQUARE);
    let eta = (((slope_squared + 1.0f32).sqrt() + 1.0f32) / slope_squared.sqrt()).ln();
    let phi = is_backward.select(-ty, ty).atan2(is_backward.select(-tx, tx));
    TrackColumnsLanes::<N> {
        chi2,
        eta: is_backward.select(-eta, eta),
        phi: phi.or_zero(slope_squared.greater_than(LEAST_SQUARE)),
    }
}

/// Reads the events' `lists`, their `offsets`, the sorted `records` and the `planes`. Writes the
/// columns of `fits`, and the `outcomes`.
#[kernel]
fn fit_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    model: Model,
    end_z: f32,
    writes_y: u32,
    column_length: u32,
    list_words_per_hit: u32,
    starts: &[u32],
    offsets: &[u32],
    lists: &[u32],
    records: &[Packed<Hit>],
    planes: &[u32],
    fits: &mut [u32],
    outcomes: &mut [u32],
    #[comptime] is_detailed: bool,
) {
    work.allow_registers(comptime![Tuning::LINE_REGISTERS[usize::from(is_detailed)]]);
    let (team, nothing) = (work.team(), words::<N>(NONE));
    let (counts, all) = (Counts::columns(0u32, work.items), nothing.equal(&nothing));
    let is_parallel = words::<N>(model.is_parallel).equal(&words::<N>(1));
    let first_z = math.splat::<f32, N>(PlaneRecord::rows(0u32).z.get(planes, 0u32));
    let mut event = work.first();
    while event < work.items {
        let list = EventList::new(Rows::of_segment(starts, event), list_words_per_hit);
        let tracks = share_of_event(offsets, counts.tracks, event);
        for first in range_stepped(team.first_row::<N>(), tracks.count(), team.stride::<N>()) {
            let track = lanes::rows::<N>(first, tracks.count());
            let walk = Walk::<N>::new(math, model, list, track, lists, records, is_detailed);
            let (head, tail, row) = (walk.head, walk.tail, words::<N>(tracks.start) + track);
            let is_backward = (tail.x * tail.x + tail.y * tail.y)
                .greater_than((head.x * head.x + head.y * head.y).at_least(LEAST_SQUARE))
                .vec_and(lanes::not::<N>(is_parallel));

            // Against the particle, to where it came from.
            let mut state =
                walk.filter(math, lists, records, planes, is_backward, walk.count, nothing);
            let mut z = is_parallel.select(first_z, closest_z::<N>(&state));
            let mut is_passed =
                lanes::ones::<N>(is_backward.select(state.z - z, z - state.z).greater_than(0.0f32));
            walk.travel(&mut state, planes, z, nothing, is_backward, all);
            let ndf = state.hits + state.hits - words::<N>(4);
            let outcome = state.hits
                | NDF.pack_lanes::<N>(ndf)
                | BACKWARD.pack_lanes::<N>(lanes::ones::<N>(is_backward));
            lanes::scatter::<u32, N>(outcomes, row, outcome);

            // The two states are turns of one loop, so that the smoother is compiled once.
            for turn in 0..2u32 {
                if lanes::greatest::<N>(is_passed) > 0 {
                    let above = walk.above(math, lists, records, planes, z);
                    let smoothed = walk.smoothed(math, lists, records, planes, z, above, nothing);
                    state.replace(smoothed, is_passed.equal(&words::<N>(1)));
                }
                let start = select(turn == 0, BEAM_STATE as u32, END_STATE as u32) * column_length;
                state.state().scatter(StateColumns::columns(start, column_length), fits, row);
                if comptime![is_detailed].runtime() && writes_y == 1 {
                    let start = select(turn == 0, BEAM_Y as u32, END_Y as u32) * column_length;
                    state.y_errors().scatter(YColumns::columns(start, column_length), fits, row);
                }
                if turn == 0 {
                    let columns =
                        TrackColumns::columns(TRACK as u32 * column_length, column_length);
                    direction::<N>(&state, is_backward, state.chi2).scatter(columns, fits, row);
                }
                z = math.splat::<f32, N>(end_z);
                is_passed = words::<N>(1);
            }
        }
        event = work.next_unshared(event);
    }
}
