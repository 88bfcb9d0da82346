//! Residuals, outliers, and the matching of hits in stations under test.
//!
//! Each hit gets a smoother of its own. That takes no memory, and tracks are short.

use hitcube_core::prelude::*;
use hitcube_primitives::KeyValue;

use super::arrange::Arranged;
use super::details::{Clock, DetailLanes};
use super::grouping::Grouping;
use super::hits::{Hit, HitLanes, NONE};
use super::kalman::{Filter, Stop};
use super::lists::{Counts, EventList, Found, list_words_per_hit, share_of_event};
use super::sort::POSITION;
use super::walk::{DROPPED, Model, Walk, model};
use crate::config::LEAST_SQUARE;
use crate::data::columns::*;
use crate::data::planes::PlaneRecord;
use crate::setup::Setup;

/// The stations under test, and which of their hits match.
#[derive(CubeType, CubeLaunch)]
struct Tested {
    count: u32,
    /// The place of the first one's first module, and its first bin in an event.
    first_place: u32,
    first_bin: u32,
    modules_per_station: u32,
    bins_per_station: u32,
    max_squared_distance: f32,
    time_window: f32,
}

/// Gives the columns of residuals, end to end, and marks the outliers in the lists of `found`.
pub fn smooth_tracks(
    engine: &Engine,
    arranged: &Arranged,
    found: &Found,
    setup: &Setup,
    grouping: Grouping,
    planes: &Buffer<PlaneRecord>,
) -> Result<Buffer<u32>> {
    let (config, sides) = (&setup.config, setup.detector.modules_per_station());
    let rows = found.hits as usize + found.tracks as usize * setup.tested;
    let residuals = Buffer::uninit(engine, RESIDUAL_COLUMNS * rows)?;
    let bin_bits = grouping.key_layout().1;
    let tested = TestedLaunch {
        count: setup.tested as u32,
        first_place: (planes.len() - setup.tested * sides) as u32,
        first_bin: grouping.searched << bin_bits,
        modules_per_station: sides as u32,
        bins_per_station: grouping.stride << bin_bits,
        max_squared_distance: config.match_distance * config.match_distance,
        time_window: config.time_window.unwrap_or(f32::MAX),
    };
    // SAFETY: spare lanes repeat an event's last track and a track's last hit. A track has a row for
    // each of its hits and each station under test, whose rows come from the event's bins.
    unsafe {
        SmoothTracks {
            model: model(setup, arranged.events.rows()),
            tested,
            limit: config.outliers.unwrap_or(f32::MAX),
            nan_bits: f32::NAN.to_bits(),
            column_length: rows as u32,
            bins_per_event: grouping.bins_per_event() as u32,
            list_words_per_hit: list_words_per_hit(found.entries_per_hit),
            bins: arranged.bins.arg(),
            offsets: found.offsets.arg(),
            order: arranged.order.arg(),
            records: arranged.records.arg(),
            planes: planes.arg(),
            lists: found.lists.arg(),
            residuals: residuals.arg(),
        }
        .launch(engine, arranged.events.count());
    }
    Ok(residuals)
}

/// The row of `stop` against the state of the `other` hits. It is `nan` in the lanes without a `hit`.
#[cube]
fn against<N: Size>(
    others: &Filter<N>,
    stop: Stop<N>,
    hit: Words<N>,
    mark: Words<N>,
    nan: Number<f32, N>,
) -> ResidualColumnsLanes<N> {
    let (x, y) = (stop.x - others.x.position, stop.y - others.y.position);
    let (sigma_x, sigma_y) =
        ((others.x.variance + stop.var_x).sqrt(), (others.y.variance + stop.var_y).sqrt());
    let (pull_x, pull_y, has_hit) = (x / sigma_x, y / sigma_y, hit.not_equal(&words::<N>(NONE)));
    ResidualColumnsLanes::<N> {
        hit,
        mark,
        residual_x: has_hit.select(x, nan),
        residual_y: has_hit.select(y, nan),
        sigma_residual_x: has_hit.select(sigma_x, nan),
        sigma_residual_y: has_hit.select(sigma_y, nan),
        pull_x: has_hit.select(pull_x, nan),
        pull_y: has_hit.select(pull_y, nan),
        chi2: has_hit.select(pull_x.square() + pull_y.square(), nan),
    }
}

#[cube]
fn store_state<N: Size>(state: &Filter<N>, residuals: &mut [u32], length: u32, rows: Words<N>) {
    state.state().scatter(
        StateColumns::columns(SMOOTHED_STATE as u32 * length, length),
        residuals,
        rows,
    );
    state.y_errors().scatter(
        YColumns::columns(SMOOTHED_Y as u32 * length, length),
        residuals,
        rows,
    );
}

/// The row of the hit of `station` that is nearest to each lane's `state`, and in time; or [`NONE`].
#[cube]
fn nearest_hit<N: Size>(
    math: &Math,
    tested: &Tested,
    state: &Filter<N>,
    clock: Clock<N>,
    station: Rows,
    records: &[Packed<Hit>],
    first_detail: u32,
) -> Words<N> {
    let mut best = words::<N>(NONE);
    let mut least = math.splat::<f32, N>(tested.max_squared_distance);
    for row in station.start..station.end {
        let hit = HitLanes::<N>::broadcast(math, records, row);
        let dz = hit.z - state.z;
        let (dx, dy) = (
            state.x.position + state.x.slope * dz - hit.x,
            state.y.position + state.y.slope * dz - hit.y,
        );
        let distance = (dx * dx + dy * dy).at_least(LEAST_SQUARE);
        let detail = DetailLanes::<N>::broadcast(math, records, first_detail + row);
        let is_nearer =
            distance.less_than(least).vec_and(clock.allows(detail, hit.z, tested.time_window));
        best = select_many(is_nearer, words::<N>(row), best);
        least = is_nearer.select(distance, least);
    }
    best
}

/// Reads the events' `lists`, their `offsets` and `bins`, the sorted `records` with their `order`, and
/// the `planes`. Writes the columns of `residuals`, and marks outliers in `lists`.
#[kernel]
fn smooth_tracks_kernel<N: Size>(
    work: &Work,
    math: &Math,
    model: Model,
    tested: &Tested,
    limit: f32,
    nan_bits: u32,
    column_length: u32,
    bins_per_event: u32,
    list_words_per_hit: u32,
    bins: &[u32],
    offsets: &[u32],
    order: &[u32],
    records: &[Packed<Hit>],
    planes: &[u32],
    lists: &mut [u32],
    residuals: &mut [u32],
) {
    let (team, one, nothing) = (work.team(), words::<N>(1), words::<N>(NONE));
    let (counts, plane) = (Counts::columns(0u32, work.items), PlaneRecord::rows(0u32));
    let (columns, sorted) =
        (ResidualColumns::columns(0u32, column_length), KeyValue::rows(0u32).value);
    // WGSL refuses a NaN that it can see, so the bits come from outside.
    let nan = math.number::<f32, N>(lanes::from_bits::<N>(words::<N>(nan_bits)));
    let mut event = work.first();
    while event < work.items {
        let index = event * bins_per_event;
        let rows =
            Rows { start: bins[index as usize], end: bins[(index + bins_per_event - 1) as usize] };
        let list = EventList::new(rows, list_words_per_hit);
        let tracks = share_of_event(offsets, counts.tracks, event);
        let rows_before =
            share_of_event(offsets, counts.hits, event).start + tracks.start * tested.count;
        for first in range_stepped(team.first_row::<N>(), tracks.count(), team.stride::<N>()) {
            let track = lanes::rows::<N>(first, tracks.count());
            let walk = Walk::<N>::new(math, model, list, track, &*lists, records, true);
            let first_row = words::<N>(rows_before) + walk.start + track * words::<N>(tested.count);
            let mut used = walk.count;
            loop {
                let mut worst = math.splat::<f32, N>(limit);
                let mut worst_position = words::<N>(NONE);
                for taken in 0..lanes::greatest::<N>(walk.count) {
                    let position = min(words::<N>(taken), walk.count - one);
                    let stop = walk.stop(math, &*lists, records, planes, position);
                    let mut state = walk.smoothed(
                        math,
                        &*lists,
                        records,
                        planes,
                        stop.z,
                        position + one,
                        position,
                    );
                    let row = lanes::gather::<u32, N>(&*lists, walk.head_at + position)
                        & words::<N>(DROPPED - 1);
                    let hit = POSITION.get_lanes::<N>(sorted.gather::<N>(order, row))
                        - words::<N>(rows.start);
                    let mark =
                        stop.module | OUTLIER.pack_lanes::<N>(one - lanes::ones::<N>(stop.is_used));
                    let residual = against::<N>(&state, stop, hit, mark, nan);
                    residual.scatter(columns, residuals, first_row + position);
                    state.update(stop, stop.is_used);
                    store_state::<N>(&state, residuals, column_length, first_row + position);
                    let is_worse = stop.is_used.vec_and(residual.chi2.greater_than(worst));
                    worst = is_worse.select(residual.chi2, worst);
                    worst_position = select_many(is_worse, position, worst_position);
                }
                let drops =
                    worst_position.not_equal(&nothing).vec_and(used.greater_than(&words::<N>(3)));
                if !lanes::any::<N>(drops) {
                    break;
                }
                let word = walk.head_at + select_many(drops, worst_position, words::<N>(0));
                let listed = lanes::gather::<u32, N>(&*lists, word);
                lanes::scatter::<u32, N>(
                    lists,
                    word,
                    select_many(drops, listed | words::<N>(DROPPED), listed),
                );
                used -= lanes::ones::<N>(drops);
            }

            let head_row = lanes::gather::<u32, N>(&*lists, walk.head_at) & words::<N>(DROPPED - 1);
            let head =
                DetailLanes::<N>::gather(math, records, head_row + words::<N>(model.first_detail));
            let clock = Clock::<N>::new(walk.head, head, walk.chord, model.is_parallel == 1);
            for station in 0..tested.count {
                let module = plane
                    .placed
                    .get(planes, tested.first_place + station * tested.modules_per_station);
                let z = math.splat::<f32, N>(plane.z.get(planes, module));
                let above = walk.above(math, &*lists, records, planes, z);
                let mut state = walk.smoothed(math, &*lists, records, planes, z, above, nothing);
                let bin = index + tested.first_bin + station * tested.bins_per_station;
                let own = Rows {
                    start: bins[bin as usize],
                    end: bins[(bin + tested.bins_per_station) as usize],
                };
                let best =
                    nearest_hit::<N>(math, tested, &state, clock, own, records, model.first_detail);
                let has_hit = best.not_equal(&nothing);
                let row = select_many(has_hit, best, head_row);
                let at = HitLanes::<N>::gather(math, records, row);
                let detail =
                    DetailLanes::<N>::gather(math, records, row + words::<N>(model.first_detail));
                state.noise = z.constant(0.0f64);
                state.predict(at.z, has_hit, true);
                let stop = Stop::<N> {
                    x: at.x,
                    y: at.y,
                    z: at.z,
                    var_x: detail.var_x,
                    var_y: detail.var_y,
                    noise: state.noise,
                    module: select_many(
                        has_hit,
                        MODULE.get_lanes::<N>(detail.tag),
                        words::<N>(module),
                    ),
                    is_used: has_hit,
                };
                let hit = POSITION.get_lanes::<N>(sorted.gather::<N>(order, row))
                    - words::<N>(rows.start);
                let (mark, to) = (
                    stop.module | UNDER_TEST.pack_lanes::<N>(one),
                    first_row + walk.count + words::<N>(station),
                );
                against::<N>(&state, stop, select_many(has_hit, hit, nothing), mark, nan)
                    .scatter(columns, residuals, to);
                store_state::<N>(&state, residuals, column_length, to);
            }
        }
        event = work.next_unshared(event);
    }
}
