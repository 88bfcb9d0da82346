//! The table of pairs.

use std::path::Path;

use hitcube::doublets::{Config, Field, Pair, Pairs};

use super::EventRecord;
use crate::error::Result;
use crate::table::{Rows, TableWriter};

/// The rows that are made at a time, since an event may have any number.
const ROWS_AT_ONCE: usize = 1 << 18;

/// Starts a table of pairs at `path`, with the columns of `config`.
pub fn create_pairs(path: &Path, config: &Config) -> Result<TableWriter> {
    TableWriter::start(path, &rows(config, 0, &[], &Pairs::default(), &[]))
}

/// Adds the `pairs` of `events`, the first of which is at `first_event` in the input.
pub fn write_pairs(
    table: &mut TableWriter,
    config: &Config,
    first_event: usize,
    events: &[EventRecord],
    pairs: &Pairs,
) -> Result<()> {
    let mut left = pairs.iter();
    loop {
        let part: Vec<Pair> = left.by_ref().take(ROWS_AT_ONCE).collect();
        if part.is_empty() {
            return Ok(());
        }
        table.add(&rows(config, first_event, events, pairs, &part))?;
    }
}

fn rows(
    config: &Config,
    first_event: usize,
    events: &[EventRecord],
    pairs: &Pairs,
    part: &[Pair],
) -> Rows {
    let position = |pair: &Pair| (first_event + pair.event()) as i64;
    let hit_ids =
        |hit: fn(&Pair) -> u32| part.iter().map(move |pair| events[pair.event()].hit_id(hit(pair)));
    let mut rows = Rows::default();
    rows.integers("event", part.iter().map(position))
        .integers("lower", hit_ids(|pair| pair.lower()))
        .integers("upper", hit_ids(|pair| pair.upper()))
        .integers("detid", part.iter().map(|pair| pair.detid().into()));
    for name in config.columns() {
        let values = pairs.column(name).unwrap_or_default();
        rows.floats(name, part.iter().map(|pair| values[pair.row()]));
    }
    if config.fields.contains(&Field::Anchor) {
        rows.integers("anchor", hit_ids(|pair| pair.anchor()));
    }
    if config.fields.contains(&Field::Outer) {
        rows.integers("outer", hit_ids(|pair| pair.outer()));
    }
    rows.integers("module", part.iter().map(|pair| pair.module() as i64)).integers(
        "event_id",
        part.iter().map(|pair| events[pair.event()].id.unwrap_or_else(|| position(pair))),
    );
    rows
}
