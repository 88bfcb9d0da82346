//! Events from a table in memory. Columns that are in order, and of the stage's types, are not copied.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use arrow_buffer::{ArrowNativeType, ScalarBuffer};
use hitcube_stages::triplets::{Event, Events};
use rayon::prelude::*;

use super::{HitIds, Names, RUN_POSITION};
use crate::error::{Error, InFile, Result};
use crate::parallel::{both, least_columns};
use crate::table::{Frame, FrameColumns, Wanted};

/// A frame's events, in the order of their first rows.
pub struct FrameEvents {
    /// The hits.
    pub events: Events,
    path: PathBuf,
    starts: Vec<usize>,
    /// Each event's number and its run, where the table has those.
    keys: [Vec<i64>; 2],
    /// Each hit's row, unless every event's rows stand together.
    rows: Option<ScalarBuffer<i64>>,
    hit_ids: Option<ScalarBuffer<i64>>,
}

/// What becomes of a column of sensors that already has the stage's type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sensors {
    /// It stays in the caller's memory.
    Lent,
    /// It is copied, so that another thread cannot change an index after it was checked.
    Copied,
}

/// How many of `values` equal the first. Blocks of them are passed over with vector instructions.
fn equal_to_first(values: &[i64]) -> usize {
    let is_all_own =
        |block: &&[i64]| block.iter().fold(0, |all, other| all | (other ^ values[0])) == 0;
    let known = 64 * values.chunks_exact(64).take_while(is_all_own).count();
    known + values[known..].iter().take_while(|&&other| other == values[0]).count()
}

fn starts_of(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let ends = lengths.scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

/// The events' numbers and runs, their starts, and the order of rows that makes those true if one is needed.
type Grouping = ([Vec<i64>; 2], Vec<usize>, Option<ScalarBuffer<i64>>);

/// That of `rows` with these `columns` of events and runs. One that the table lacks is empty.
fn group(columns: [&[i64]; 2], rows: usize) -> Grouping {
    let (mut keys, mut stretches, mut positions) =
        (<[Vec<i64>; 2]>::default(), Vec::<Vec<_>>::new(), HashMap::new());
    let (mut start, mut ends) = (0, [0; 2]);
    while start < rows {
        for (end, column) in ends.iter_mut().zip(columns).filter(|it| *it.0 == start) {
            *end = if column.is_empty() {
                rows
            } else {
                start + equal_to_first(&column[start..]).max(1)
            };
        }
        let (key, end) = (columns.map(|column| column.get(start).copied()), ends[0].min(ends[1]));
        let position = *positions.entry(key).or_insert(stretches.len());
        if position == stretches.len() {
            keys.iter_mut().zip(key).for_each(|(all, own)| all.extend(own));
            stretches.push(Vec::new());
        }
        stretches[position].push(start..end);
        start = end;
    }
    let starts =
        starts_of(stretches.iter().map(|own| own.iter().map(ExactSizeIterator::len).sum()));
    let is_interleaved = stretches.iter().any(|own| own.len() > 1);
    let rows = is_interleaved
        .then(|| stretches.into_iter().flatten().flatten().map(|row| row as i64).collect());
    (keys, starts, rows)
}

fn grouping_of(found: &FrameColumns) -> Result<Grouping> {
    if let Some(lengths) = found.groups() {
        let keys = [found.keys(0)?, found.keys(RUN_POSITION)?];
        return Ok((keys, starts_of(lengths.iter().copied()), None));
    }
    let integers =
        |column: usize| found.get(column).map(|it| Ok::<_, Error>(it.values()?.0)).transpose();
    Ok(match [integers(0)?, integers(RUN_POSITION)?] {
        [None, None] => (Default::default(), vec![0, found.len()], None),
        columns => {
            group(columns.each_ref().map(|it| it.as_deref().unwrap_or_default()), found.len())
        }
    })
}

fn ordered<T: ArrowNativeType>(
    values: ScalarBuffer<T>,
    rows: Option<&ScalarBuffer<i64>>,
) -> ScalarBuffer<T> {
    rows.map(|rows| rows.iter().map(|&row| values[row as usize]).collect()).unwrap_or(values)
}

impl FrameEvents {
    /// The `wanted` columns are those of [`TableEvents::open`](super::TableEvents::open).
    pub(crate) fn new(frame: &Frame, wanted: Wanted, sensors: Sensors) -> Result<Self> {
        let found = frame.find(&wanted.lenient())?;
        let rows = found.len();
        let needed = |column: usize| found.get(column).expect("the column is required");
        let axes = || {
            [2, 3, 4]
                .par_iter()
                .with_min_len(least_columns(rows))
                .map(|&axis| needed(axis).floats())
                .collect::<Result<Vec<_>>>()
        };
        let ids = || match sensors {
            Sensors::Lent => needed(1).ids(),
            Sensors::Copied => needed(1).copied_ids().map(ScalarBuffer::from),
        };
        let keys = || Ok::<_, Error>((grouping_of(&found)?, ids()?));
        let (keys, axes) = both(rows, keys, axes);
        let (((keys, starts, rows), sensor), axes) = (keys?, axes?);
        let axes = [0, 1, 2].map(|axis| ordered(axes[axis].clone(), rows.as_ref()));
        let events = Events::from_columns(starts.clone(), ordered(sensor, rows.as_ref()), axes);
        let hit_ids = found.get(5).map(|it| it.values()).transpose()?;
        let hit_ids = hit_ids.map(|(ids, _)| ordered(ids, rows.as_ref()));
        let path = frame.path().to_owned();
        let all = Self { events: events.in_file(&path)?, path, starts, keys, rows, hit_ids };
        all.refuse_equal_ids().map(|()| all)
    }

    fn row(&self, position: usize) -> i64 {
        self.rows.as_ref().map_or(position as i64, |rows| rows[position])
    }

    fn refuse_equal_ids(&self) -> Result<()> {
        let Some(ids) = &self.hit_ids else { return Ok(()) };
        let events = self.starts.windows(2).enumerate();
        for (event, own) in
            events.filter(|(_, own)| !ids[own[0]..own[1]].is_sorted_by(|a, b| a < b))
        {
            let mut seen = HashSet::with_capacity(own[1] - own[0]);
            if let Some(again) = (own[0]..own[1]).find(|&hit| !seen.insert(ids[hit])) {
                let reason = format!(
                    "row {}: an earlier hit of its event has the same id, {}",
                    self.row(again),
                    ids[again]
                );
                return Err(Error::new(&self.path, reason).in_event(event).at_row(again - own[0]));
            }
        }
        Ok(())
    }

    /// Checks each event with `check`, which is given a way to name a hit by its row.
    pub fn check(
        &self,
        check: impl Fn(Event<'_>, &dyn Fn(usize) -> String) -> hitcube_core::Result<()>,
    ) -> Result<()> {
        for (position, (event, start)) in self.events.iter().zip(&self.starts).enumerate() {
            check(event, &|hit| format!("row {}", self.row(start + hit)))
                .map_err(|cause| Error::of_stage(&self.path, &cause).in_event(position))?;
        }
        Ok(())
    }
}

impl Names for FrameEvents {
    fn event_id(&self, event: usize) -> Option<i64> {
        self.keys[0].get(event).copied()
    }

    fn run(&self, event: usize) -> Option<i64> {
        self.keys[1].get(event).copied()
    }

    fn hit_ids(&self, event: usize) -> HitIds<'_> {
        let start = self.starts[event];
        let listed = self.hit_ids.as_ref().or(self.rows.as_ref());
        listed.map_or(HitIds::From(start as i64), |ids| HitIds::Listed(&ids[start..]))
    }
}
