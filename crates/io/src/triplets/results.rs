//! The tables of tracks and of residuals.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use hitcube_stages::triplets::{Residual, Track, Tracks};
use hitcube_truth::matching::Match;

use crate::error::Result;
use crate::events::{HitIds, Numbering};
use crate::parallel::both;
use crate::table::{ResultTable, Rows};

/// The floats that come before `event_id`. The stage's others follow it, in its own order.
const FIRST_FLOATS: [&str; 17] = [
    "x",
    "y",
    "z",
    "tx",
    "ty",
    "chi2",
    "var_x",
    "cov_x_tx",
    "var_tx",
    "end_x",
    "end_y",
    "end_z",
    "end_tx",
    "end_ty",
    "end_var_x",
    "end_cov_x_tx",
    "end_var_tx",
];
/// The errors in y, and the columns that they equal where tracks have none of their own.
const Y_ERRORS: [[&str; 2]; 6] = [
    ["var_y", "var_x"],
    ["cov_y_ty", "cov_x_tx"],
    ["var_ty", "var_tx"],
    ["end_var_y", "end_var_x"],
    ["end_cov_y_ty", "end_cov_x_tx"],
    ["end_var_ty", "end_var_tx"],
];

/// Each track, with what the output calls the hits of its event.
fn named<'a>(
    tracks: &'a Tracks,
    events: Numbering<'a>,
) -> impl Iterator<Item = (HitIds<'a>, Track<'a>)> {
    (0..tracks.event_count()).flat_map(move |event| {
        let ids = events.names.hit_ids(event);
        tracks.of_event(event).map(move |track| (ids, track))
    })
}

/// The optional columns that a run has even where it has no tracks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Promised {
    /// `outliers` and `test_hits`.
    pub is_smoothed: bool,
    /// `vertex`.
    pub has_vertices: bool,
}

/// Adds the `tracks` of some `events`.
pub fn write_tracks(
    table: &mut ResultTable,
    events: Numbering,
    tracks: &Arc<Tracks>,
    matches: Option<&[Match]>,
    promised: Promised,
) -> Result<()> {
    let all = || named(tracks, events);
    let add_floats = |rows: &mut Rows, name: &str, own: &'static str| {
        rows.shared_floats(name, tracks, move |tracks| tracks.column(own).unwrap_or_default());
    };
    let counts: Vec<usize> =
        (0..tracks.event_count()).map(|event| tracks.of_event(event).len()).collect();
    let is_smoothed = tracks.iter().next().is_some_and(|track| track.residuals().len() > 0);
    let (mut hits, mut last) = (Rows::default(), Rows::default());
    both(
        tracks.len(),
        || match is_smoothed {
            true => hits.lists::<Int64Type>(
                "hits",
                all().map(|(ids, it)| it.fitted_hits().map(move |hit| ids.get(hit))),
            ),
            false => hits.lists_with_room::<Int64Type>(
                "hits",
                tracks.iter().map(|it| it.hits().len()).sum(),
                all().map(|(ids, it)| it.hits().iter().map(move |&hit| ids.get(hit))),
            ),
        },
        || {
            let ndf: Vec<i64> = tracks.iter().map(|it| it.ndf().into()).collect();
            let counts: Vec<i64> = ndf.iter().map(|ndf| ndf / 2 + 2).collect();
            last.integers("ndf", ndf)
                .integers("n_hits", counts)
                .integers("backward", tracks.iter().map(|it| it.is_backward().into()));
        },
    );
    let mut rows = events.around(&counts, |rows| {
        rows.integers("track", counts.iter().flat_map(|&count| 0..count as i64)).append(hits);
        FIRST_FLOATS.into_iter().for_each(|name| add_floats(rows, name, name));
    });
    rows.append(last);
    ["eta", "phi"].into_iter().for_each(|name| add_floats(&mut rows, name, name));
    for [name, of_x] in Y_ERRORS {
        if tracks.column(name).is_some() {
            add_floats(&mut rows, name, name);
        } else if table.needs(name) {
            add_floats(&mut rows, name, of_x);
        }
    }
    if is_smoothed || promised.is_smoothed || table.needs("outliers") {
        for (name, is_test) in [("outliers", false), ("test_hits", true)] {
            let is_wanted =
                move |it: &Residual| if is_test { it.is_under_test() } else { it.is_outlier() };
            rows.lists::<Int64Type>(
                name,
                all().map(|(ids, it)| {
                    it.residuals().filter(is_wanted).map(move |it| hit_id(ids, &it))
                }),
            );
        }
    }
    if promised.has_vertices || tracks.vertices().event_count() > 0 {
        rows.integers(
            "vertex",
            tracks.iter().map(|it| it.vertex().map_or(-1, |vertex| vertex as i64)),
        );
    }
    table.add(rows.matches(matches))
}

fn hit_id(ids: HitIds, residual: &Residual) -> i64 {
    residual.hit().map_or(-1, |hit| ids.get(hit))
}

/// Adds their residuals.
pub fn write_residuals(table: &mut ResultTable, events: Numbering, tracks: &Tracks) -> Result<()> {
    let of_event = |event| tracks.of_event(event).map(|track| track.residuals().len());
    let counts: Vec<usize> = (0..tracks.event_count()).map(|event| of_event(event).sum()).collect();
    let all: Vec<Residual> = tracks.iter().flat_map(|track| track.residuals()).collect();
    table.add(&events.around(&counts, |rows| {
        rows.runs("track", (0..tracks.event_count()).flat_map(|event| (0..).zip(of_event(event))))
            .integers(
                "hit",
                named(tracks, events)
                    .flat_map(|(ids, track)| track.residuals().map(move |it| hit_id(ids, &it))),
            )
            .integers("module", all.iter().map(|it| it.module().into()))
            .integers("outlier", all.iter().map(|it| it.is_outlier().into()))
            .integers("under_test", all.iter().map(|it| it.is_under_test().into()));
        for (column, name) in Residual::column_names().enumerate() {
            rows.floats(name, all.iter().map(|it| it.value(column)));
        }
    }))
}
