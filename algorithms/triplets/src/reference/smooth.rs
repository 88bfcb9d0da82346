//! Residuals, outliers, and the matching of hits in stations under test.

use super::details::Details;
use super::kalman::{Filter, Stop, Walk};
use super::{Groups, Hit};
use crate::config::LEAST_SQUARE;
use crate::data::columns::*;

type Row = [u32; RESIDUAL_COLUMNS];

/// The row of `stop` against the state of the `others`, and its χ².
fn row(others: &Filter, stop: Option<&Stop>, mark: u32) -> (Row, f32) {
    let against = |axis: usize| {
        let Some(Stop { hit, variances, .. }) = stop else { return [f32::NAN; 3] };
        let residual = [hit.x, hit.y][axis] - others.axes[axis].position;
        let sigma = (others.axes[axis].variance + variances[axis]).sqrt();
        [residual, sigma, residual / sigma]
    };
    let [[residual_x, sigma_residual_x, pull_x], [residual_y, sigma_residual_y, pull_y]] =
        [0, 1].map(against);
    let (hit, chi2) =
        (stop.map_or(u32::MAX, |stop| stop.hit.position), pull_x * pull_x + pull_y * pull_y);
    let own = ResidualColumns {
        hit,
        mark,
        residual_x,
        residual_y,
        sigma_residual_x,
        sigma_residual_y,
        pull_x,
        pull_y,
        chi2,
    };
    let mut smoothed = *others;
    stop.iter().filter(|stop| stop.is_used).for_each(|stop| _ = smoothed.update(stop));
    let ((state, y), mut row) = (smoothed.state(), [0; RESIDUAL_COLUMNS]);
    row[..SMOOTHED_STATE].copy_from_slice(bytemuck::cast_slice(&[own]));
    row[SMOOTHED_STATE..SMOOTHED_Y].copy_from_slice(bytemuck::cast_slice(&[state]));
    row[SMOOTHED_Y..].copy_from_slice(bytemuck::cast_slice(&[y]));
    (row, chi2)
}

/// Drops the outliers of `walk`, and gives a row for each of its hits.
pub(super) fn smooth(walk: &mut Walk) -> Vec<Row> {
    loop {
        let (mut worst, mut worst_position) =
            (walk.setup.config.outliers.unwrap_or(f32::MAX), None);
        let mut rows = Vec::new();
        for (position, stop) in walk.stops.iter().enumerate() {
            let others = walk.smoothed(stop.hit.z, position + 1, Some(position));
            let (own, chi2) =
                row(&others, Some(stop), stop.module | OUTLIER.pack((!stop.is_used).into()));
            rows.push(own);
            if stop.is_used && chi2 > worst {
                (worst, worst_position) = (chi2, Some(position));
            }
        }
        match worst_position.filter(|_| walk.stops.iter().filter(|stop| stop.is_used).count() > 3) {
            Some(position) => walk.stops[position].is_used = false,
            None => return rows,
        }
    }
}

/// The row of the `station`-th station under test, whose groups follow those that are searched.
pub(super) fn test(
    walk: &Walk,
    groups: &Groups,
    stride: usize,
    details: &Details,
    station: usize,
) -> Row {
    let (setup, first) = (walk.setup, groups.searched + station * stride);
    let module = setup.planes[first / stride * setup.detector.modules_per_station()].placed;
    let mut state = walk.at(setup.planes[module as usize].z);
    let (mut least, mut best) =
        (setup.config.match_distance * setup.config.match_distance, None::<Hit>);
    for hit in &groups.hits[groups.starts[first]..groups.starts[first + stride]] {
        let [dx, dy] = [(0, hit.x), (1, hit.y)].map(|(axis, at)| {
            state.axes[axis].position + state.axes[axis].slope * (hit.z - state.z) - at
        });
        let distance = (dx * dx + dy * dy).max(LEAST_SQUARE);
        if distance < least && details.is_in_time(&walk.stops[0].hit, &walk.chord, hit) {
            (least, best) = (distance, Some(*hit));
        }
    }
    let stop = best.map(|hit| Stop { is_used: false, ..details.stop(hit) });
    state.noise = 0.0;
    best.iter().for_each(|hit| state.predict(hit.z));
    row(&state, stop.as_ref(), stop.map_or(module, |stop| stop.module) | UNDER_TEST.pack(1)).0
}
