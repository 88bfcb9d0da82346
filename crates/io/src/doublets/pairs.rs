//! The table of pairs.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use hitcube_stages::doublets::{Config, Field, Pair, Pairs};

use crate::error::Result;
use crate::events::{Names, Positions};
use crate::parallel::both;
use crate::table::{Rows, TableWriter};

/// The rows that are made at a time, since an event may have any number.
const ROWS_AT_ONCE: usize = 1 << 18;

/// Starts a table of pairs with the columns of `config`, at `path` or without one in memory.
pub fn create_pairs<'a>(path: impl Into<Option<&'a Path>>, config: &Config) -> Result<TableWriter> {
    TableWriter::start(path, &rows(config, 0, &Positions, &Arc::default(), &[]))
}

/// Adds the `pairs` of `events`, the first of which is at `first_event` in the input.
pub fn write_pairs(
    table: &mut TableWriter,
    config: &Config,
    first_event: usize,
    events: &impl Names,
    pairs: &Arc<Pairs>,
) -> Result<()> {
    let (mut part, mut held) = (Vec::new(), 0);
    for event in 0..pairs.event_count() {
        let (mut start, end) = (0, pairs.of_event(event).len());
        while start < end {
            let taken = (end - start).min(ROWS_AT_ONCE - held);
            part.push((event, start..start + taken));
            (start, held) = (start + taken, held + taken);
            if held == ROWS_AT_ONCE {
                table.add(&rows(config, first_event, events, pairs, &std::mem::take(&mut part)))?;
                held = 0;
            }
        }
    }
    table.add(&rows(config, first_event, events, pairs, &part))
}

/// Neighbouring pairs, as events and which of each one's pairs.
type Part = [(usize, Range<usize>)];

fn column<G: Fn(Pair) -> i64>(
    pairs: &Pairs,
    part: &Part,
    for_event: impl Fn(usize) -> G,
) -> Vec<i64> {
    let mut values = Vec::with_capacity(part.iter().map(|(_, own)| own.len()).sum());
    for (event, own) in part {
        values.extend(pairs.of_event(*event).take(own.end).skip(own.start).map(for_event(*event)));
    }
    values
}

fn rows(
    config: &Config,
    first_event: usize,
    names: &impl Names,
    pairs: &Arc<Pairs>,
    part: &Part,
) -> Rows {
    let position = |event: usize| (first_event + event) as i64;
    let hit_ids = |hit: fn(&Pair) -> u32| {
        column(pairs, part, |event| {
            let ids = names.hit_ids(event);
            move |pair| ids.get(hit(&pair))
        })
    };
    let (mut rows, mut last) = (Rows::default(), Rows::default());
    let (detids, _) = both(
        pairs.len(),
        || {
            last.integers("module", column(pairs, part, |_| |pair| pair.module() as i64)).runs(
                "event_id",
                part.iter().map(|(event, own)| {
                    (names.event_id(*event).unwrap_or(position(*event)), own.len())
                }),
            );
            column(pairs, part, |_| |pair| pair.detid().into())
        },
        || {
            rows.runs("event", part.iter().map(|(event, own)| (position(*event), own.len())))
                .integers("lower", hit_ids(|pair| pair.lower()))
                .integers("upper", hit_ids(|pair| pair.upper()))
        },
    );
    let first = part
        .first()
        .and_then(|(event, own)| Some(pairs.of_event(*event).next()?.row() + own.start))
        .unwrap_or(0);
    let end = first + detids.len();
    rows.integers("detid", detids);
    for name in config.column_names() {
        rows.shared_floats(name, pairs, move |pairs| {
            &pairs.column(name).unwrap_or_default()[first..end]
        });
    }
    if config.fields.contains(&Field::Anchor) {
        rows.integers("anchor", hit_ids(|pair| pair.anchor()));
    }
    if config.fields.contains(&Field::Outer) {
        rows.integers("outer", hit_ids(|pair| pair.outer()));
    }
    rows.append(last);
    rows
}
