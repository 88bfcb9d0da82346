//! A table with a row for each hit of each candidate.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use hitcube_stages::fit::{Detector, Hit};
use hitcube_truth::fit::Truth;
use rayon::prelude::*;

use super::truth::{add_truths, truths, with_truth};
use super::{HitNames, Input, MAX_ROWS, Owners, Tracks, group_rows};
use crate::error::{Error, Result};
use crate::events::{EVENT_NAMES, HIT_COLUMNS, RUN_COLUMN, owners_in};
use crate::parallel::LEAST_ROWS;
use crate::table::{
    Column, Fallback, Groups, Kind, Roles, Rows, Table, TableSource, TableWriter, in_unit,
};
use crate::{LengthUnit, Lookup};

pub(super) const COLUMNS: &[Column] = &with_truth::<30>(&[
    Column::required("track|track_id|road", Kind::Integer).grouping(),
    Column::required("layer", Kind::Integer),
    Column::required("gx>x", Kind::CM).asked_for_as("x"),
    Column::required("gy>y", Kind::CM).asked_for_as("y"),
    Column::required("gz>z", Kind::CM).asked_for_as("z"),
    Column::optional("alpha", Kind::RADIANS).or_else(&Fallback::ALPHA),
    Column::optional("sigma_y|sigma_rphi|sigma_u", Kind::CM)
        .or_else(&Fallback::ERRORS.unless("cov_yy")),
    Column::optional("sigma_z|sigma_v", Kind::CM),
    Column::optional("cov_yy", Kind::CM).squared(),
    Column::optional("cov_yz|cov_zy", Kind::CM).squared(),
    Column::optional("cov_zz", Kind::CM).squared(),
    Column::optional("correlation", Kind::FLOAT).or_else(&Fallback::CORRELATION.unless("cov_yz")),
    Column::optional(EVENT_NAMES, Kind::Integer).or_else(&Fallback::EVENT),
    RUN_COLUMN,
    Column::optional("sigma_x", Kind::CM),
    HIT_COLUMNS[0],
    HIT_COLUMNS[1],
    HIT_COLUMNS[2],
]);

/// What is wrong with a table that has other columns of errors.
pub const ERRORS_NEEDED: &str = "errors are in the sensor's plane, across the beam and along it: give sigma_y and sigma_z, or else cov_yy and cov_zz, and no others";
/// The tracks that are written at a time.
const TRACKS_AT_ONCE: usize = 1 << 14;

/// The stage's columns among the `names` of a `table` on a device.
pub fn roles(table: &str, names: &[String], lookup: &Lookup) -> Result<Roles> {
    Roles::find(table, names, &lookup.wants(COLUMNS))
}

pub(super) fn read_lists(
    source: TableSource,
    detector: &Detector,
    unit: Option<LengthUnit>,
    lookup: &Lookup,
) -> Result<Input> {
    lists_of(&Table::read(source, lookup.wants(in_unit!(COLUMNS, unit)), MAX_ROWS)?, detector)
}

/// A table of lists that is read a part at a time.
pub struct ListStream(Groups);

impl ListStream {
    /// None if the table is short, or has to be read whole because a track's rows are apart.
    pub fn open(path: &Path, unit: Option<LengthUnit>, lookup: &Lookup) -> Result<Option<Self>> {
        Ok(Groups::open(path, &lookup.wants(in_unit!(COLUMNS, unit)))?.map(Self))
    }

    /// The next candidates, or `None` at the end.
    pub fn next_part(&mut self, detector: &Detector) -> Result<Option<Input>> {
        self.0.next_part()?.map(|table| lists_of(&table, detector)).transpose()
    }
}

fn lists_of(table: &Table, detector: &Detector) -> Result<Input> {
    let path = table.path();
    let given = ["sigma_y", "sigma_z", "cov_yy", "cov_zz"].map(|name| table.has(name));
    if !matches!(
        given,
        [true, true, false, false] | [false, false, true, true] | [false, false, false, false]
    ) || table.has("sigma_x")
    {
        return Err(Error::new(path, ERRORS_NEEDED));
    }
    let layers = table.integers("layer");
    let [x, y, z, alpha, sigma_y, sigma_z, yy, yz, zz, correlation] = [
        "gx",
        "gy",
        "gz",
        "alpha",
        "sigma_y",
        "sigma_z",
        "cov_yy",
        "cov_yz",
        "cov_zz",
        "correlation",
    ]
    .map(|name| table.floats(name));
    let hit = |row: usize| {
        let (layer, count) = (layers[row], detector.layers().len());
        let position = match detector.tracker() {
            Some(tracker) => u32::try_from(layer).ok().and_then(|id| tracker.find(id)),
            None => usize::try_from(layer).ok().filter(|&layer| layer < count),
        };
        let unknown = || {
            let known = if detector.tracker().is_some() {
                "have other ids".into()
            } else {
                format!("are 0 to {}", count - 1)
            };
            table.fault(row, format!("`layer` is {layer}, and the detector's layers {known}; describe yours with ")).option("detector")
        };
        let position = position.ok_or_else(unknown)?;
        let resolution = detector.layers()[position].resolution;
        let variances =
            match (sigma_y.get(row), yy.get(row), resolution) {
                (Some(sigma_y), ..) => [sigma_y, sigma_z.at(row)].map(|sigma| sigma * sigma.abs()),
                (_, Some(yy), _) => [yy, zz.at(row)],
                (.., Some(resolution)) => resolution.map(|sigma| sigma * sigma),
                _ => return Err(table.fault(
                    row,
                    format!(
                        "the table has no sigma_y and sigma_z, and layer {layer} has no resolution"
                    ),
                )),
            };
        let correlated = correlation
            .get(row)
            .map(|correlation| correlation * (variances[0] * variances[1]).sqrt());
        let covariance = [variances[0], yz.get(row).or(correlated).unwrap_or(0.0), variances[1]];
        Ok(Hit::from_global(
            position as u32,
            alpha.get(row),
            [x, y, z].map(|axis| axis.at(row)),
            covariance.map(|it| it as f32),
        ))
    };

    let (ids, lengths, order) = match table.lists("track") {
        Some((ids, lengths)) => (ids.to_vec(), lengths.to_vec(), None),
        None => group_tracks(table.integers("track")),
    };
    let row_at = |position: usize| order.as_ref().map_or(position, |order| order[position]);
    let (keys, mut first_rows, mut start) =
        (["event", "run"].map(|it| (it, table.integers(it))), Vec::new(), 0);
    for (id, &length) in ids.iter().zip(&lengths) {
        let first = (length > 0).then(|| row_at(start));
        for (name, keys) in keys {
            let Some(&own) = first.and_then(|row| keys.get(row)) else { continue };
            if let Some(row) = (start..start + length).map(row_at).find(|&row| keys[row] != own) {
                let other = keys[row];
                let reason = format!(
                    "track {id} is in the {name}s {own} and {other}; give each track a number of its own"
                );
                return Err(table.fault(row, reason));
            }
        }
        first_rows.push(first);
        start += length;
    }
    let first_fault = AtomicUsize::new(usize::MAX);
    let hit_or_blank = |at: usize| {
        hit(row_at(at)).unwrap_or_else(|_| {
            first_fault.fetch_min(at, Ordering::Relaxed);
            Hit::new(0, 0.0, [0.0; 3], [0.0; 3])
        })
    };
    let mut hits = hitcube_core::host::with_capacity(table.len());
    (0..table.len())
        .into_par_iter()
        .with_min_len(LEAST_ROWS)
        .map(hit_or_blank)
        .collect_into_vec(&mut hits);
    if let Some(at) = Some(first_fault.into_inner()).filter(|&at| at < hits.len()) {
        hit(row_at(at))?;
    }
    let note = "the table has no sigma_y and sigma_z, so each hit has its layer's resolution";
    let in_order = |values: &[i64]| (0..table.len()).map(|at| values[row_at(at)]).collect();
    let hit_ids = match &order {
        _ if table.has("hit_id") => HitNames::Listed(in_order(table.integers("hit_id"))),
        Some(order) => {
            HitNames::Listed(order.iter().map(|row| (table.first_row() + row) as i64).collect())
        }
        None => HitNames::From(table.first_row()),
    };
    let of_tracks = |keys: &[i64]| {
        let own = first_rows.iter().map(|row| row.map_or(0, |row| keys[row]));
        if keys.is_empty() { Vec::new() } else { own.collect() }
    };
    let owners = owners_in(table).map(|all| Owners {
        particles: in_order(&all),
        events: of_tracks(keys[0].1),
        runs: of_tracks(keys[1].1),
        listed: Vec::new(),
    });
    Ok(Input {
        hit_ids,
        owners,
        tracks: Tracks::Lists(hits, lengths),
        truths: truths(table, first_rows.into_iter()),
        ids,
        files: vec![path.to_owned()],
        notes: (given == [false; 4])
            .then(|| note.into())
            .into_iter()
            .chain(table.notes())
            .collect(),
    })
}

/// The tracks' ids and lengths, and their rows in order unless each one's stand together.
fn group_tracks(tracks: &[i64]) -> (Vec<i64>, Vec<usize>, Option<Vec<usize>>) {
    let (ids, lengths): (Vec<i64>, _) =
        tracks.chunk_by(i64::eq).map(|run| (run[0], run.len())).unzip();
    if ids.is_sorted() {
        return (ids, lengths, None);
    }
    let (ids, groups) = group_rows(tracks.iter().copied().enumerate());
    (ids, groups.iter().map(Vec::len).collect(), Some(groups.concat()))
}

fn rows(first_track: usize, lists: &[Vec<Hit>], truths: &[Truth]) -> Rows {
    let hits = || {
        lists.iter().enumerate().flat_map(|(track, hits)| hits.iter().map(move |hit| (track, hit)))
    };
    let mut rows = Rows::default();
    rows.integers("track", hits().map(|(track, _)| (first_track + track) as i64))
        .integers("layer", hits().map(|(_, hit)| hit.layer.into()));
    for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
        rows.doubles(name, hits().map(|(_, hit)| hit.global()[axis]));
    }
    rows.floats("alpha", hits().map(|(_, hit)| hit.alpha));
    for (element, name) in ["cov_yy", "cov_yz", "cov_zz"].into_iter().enumerate() {
        rows.floats(name, hits().map(|(_, hit)| hit.covariance[element]));
    }
    add_truths(&mut rows, hits().map(|(track, _)| &truths[track]));
    rows
}

/// Writes simulated candidates with their truth.
pub fn write_lists(path: &Path, lists: &[Vec<Hit>], truths: &[Truth]) -> Result<()> {
    let mut table = TableWriter::start(path, &rows(0, &[], &[]))?;
    for (part, (lists, truths)) in
        lists.chunks(TRACKS_AT_ONCE).zip(truths.chunks(TRACKS_AT_ONCE)).enumerate()
    {
        table.add(&rows(part * TRACKS_AT_ONCE, lists, truths))?;
    }
    table.finish()
}
