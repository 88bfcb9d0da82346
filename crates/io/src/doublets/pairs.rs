//! The table of pairs.

use std::ops::Range;
use std::sync::Arc;

use hitcube_stages::doublets::{Config, Field, Pair, Pairs};
use hitcube_truth::matching::Match;

use crate::error::Result;
use crate::events::Numbering;
use crate::parallel::both;
use crate::table::{ResultTable, Rows};

/// The rows that are made at a time, since an event may have any number.
const ROWS_AT_ONCE: usize = 1 << 18;

/// Adds the `pairs` of some `events`, with the columns of `config`.
pub fn write_pairs(
    table: &mut ResultTable,
    config: &Config,
    events: Numbering,
    pairs: &Arc<Pairs>,
    matches: Option<&[Match]>,
) -> Result<()> {
    let (mut part, mut held) = (Vec::new(), 0);
    for event in 0..pairs.event_count() {
        let (mut start, end) = (0, pairs.of_event(event).len());
        while start < end {
            let taken = (end - start).min(ROWS_AT_ONCE - held);
            part.push((event, start..start + taken));
            (start, held) = (start + taken, held + taken);
            if held == ROWS_AT_ONCE {
                table.add(&rows(config, events, pairs, matches, &std::mem::take(&mut part)))?;
                held = 0;
            }
        }
    }
    table.add(&rows(config, events, pairs, matches, &part))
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
    events: Numbering,
    pairs: &Arc<Pairs>,
    matches: Option<&[Match]>,
    part: &Part,
) -> Rows {
    let names = || part.iter().map(|(event, own)| (events.of(*event), own.len()));
    let hit_ids = |hit: fn(&Pair) -> u32| {
        column(pairs, part, |event| {
            let ids = events.names.hit_ids(event);
            move |pair| ids.get(hit(&pair))
        })
    };
    let (mut rows, mut last) = (Rows::default(), Rows::default());
    let (detids, _) = both(
        pairs.len(),
        || {
            last.integers("module", column(pairs, part, |_| |pair| pair.module() as i64))
                .event_ids(names());
            column(pairs, part, |_| |pair| pair.detid().into())
        },
        || {
            rows.runs("event", names().map(|(name, rows)| (name.position, rows)))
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
    rows.matches(matches.map(|all| &all[first..end]));
    rows
}
