//! Checks of loops, barriers and atomics.

use super::Check;
use crate::prelude::*;

const LOOP_SIDE: u32 = 300;
const ROWS: u32 = 1000;
const ROUNDS: u32 = 5;

#[record(packed)]
struct Turns {
    count: u32,
    mixed: u32,
}

/// Runs a double loop of `side` turns each way, and writes how many it made to `turns`.
#[kernel]
fn count_turns_kernel(work: &Work, side: u32, turns: &mut [Packed<Turns>]) {
    if work.first() == 0 && work.team().rank == 0 {
        let mut count = 0u32;
        let mut mixed = 1u32;
        for outer in 0..side {
            for inner in 0..side {
                count += 1;
                // Keeps a compiler from replacing the loops by their closed form.
                mixed = (mixed ^ inner) * 3 + outer;
            }
        }
        Turns { count, mixed }.store(turns, 0u32);
    }
}

pub(super) fn check_long_loops(engine: &Engine) -> Result<Check> {
    let turns = Buffer::from_vec(engine, vec![Turns { count: 0, mixed: 0 }])?;
    // SAFETY: the kernel writes one record.
    unsafe {
        CountTurns { side: LOOP_SIDE, turns: turns.arg() }.launch(engine, 1);
    }
    let (counted, expected) = (turns.read(|turns| turns[0].count)?, LOOP_SIDE * LOOP_SIDE);
    let failure = (counted != expected).then(|| format!("it ran {counted} of {expected} turns"));
    Ok(Check { name: "long loops", failure })
}

/// Each round every row is copied from its mirror image, which another member wrote.
#[kernel]
fn exchange_kernel(work: &Work, rows: u32, rounds: u32, values: &mut [u32], slots: &mut [u32]) {
    let team = work.team();
    let counter = Counter::new(team);
    let mut item = work.first();
    while item < work.items {
        let base = item * 2 * rows;
        counter.reset();
        team.sync();
        for row in range_stepped(team.rank, rows, team.width) {
            values[(base + row) as usize] = row;
            slots[(item * (rows + 1) + min(counter.take(1), rows - 1)) as usize] = row;
        }
        let taken = counter.total();
        for round in 0..rounds {
            let from = base + (round % 2) * rows;
            let to = base + (1 - round % 2) * rows;
            for row in range_stepped(team.rank, rows, team.width) {
                values[(to + row) as usize] = values[(from + rows - 1 - row) as usize] + 1;
            }
            team.sync();
        }
        if team.rank == 0 {
            slots[(item * (rows + 1) + rows) as usize] = taken;
        }
        item = work.next(item);
    }
}

pub(super) fn check_teams(engine: &Engine, items: usize) -> Result<[Check; 2]> {
    let rows = ROWS as usize;
    let values = Buffer::<u32>::from_vec(engine, vec![0; items * 2 * rows])?;
    let slots = Buffer::<u32>::from_vec(engine, vec![0; items * (rows + 1)])?;
    // SAFETY: each item touches its own `2 * ROWS` values and `ROWS + 1` slots.
    unsafe {
        Exchange { rows: ROWS, rounds: ROUNDS, values: values.arg(), slots: slots.arg() }
            .launch(engine, items);
    }
    let mirrored: Vec<u32> = (0..ROWS).rev().map(|row| row + ROUNDS).collect();
    let stale =
        values.read(|all| all.chunks(2 * rows).filter(|item| item[rows..] != mirrored).count())?;
    let mut slots = slots.to_vec()?;
    let miscounted = slots.chunks_mut(rows + 1).map(|item| {
        item.sort_unstable();
        usize::from(!item.iter().copied().eq(0..=ROWS))
    });
    let check = |name, wrong: usize, fault| Check {
        name,
        failure: (wrong > 0).then(|| format!("{wrong} of {items} teams {fault}")),
    };
    Ok([
        check("barriers", stale, "read stale values"),
        check("atomics", miscounted.sum(), "lost or repeated a slot"),
    ])
}
