//! Prints a device's memory bandwidth and its rate of strict vector arithmetic, as JSON.
//! `cargo xtask bench` works out each stage's floor from them.

use std::time::Instant;

use cubecl::prelude::*;
use hitcube::{Engine, EngineOptions, Result};
use hitcube_core::EngineInternals;
use hitcube_core::lanes::{self, Floats, floats};
use hitcube_core::maths::Math;
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, EngineExt, launch_with_lanes};
use hitcube_primitives::zeros;

/// Several times any last-level cache.
const COPIED_WORDS: usize = 1 << 25;
/// Chains of products, and as many of sums: enough to keep every unit of a core busy.
const CHAINS: usize = 7;
const ROUNDS: usize = 1 << 12;
const PASSES: usize = 9;

#[cube(launch_unchecked)]
fn copy_kernel<N: Size>(
    work: &Work,
    block_length: u32,
    vectors: u32,
    from: &[Floats<N>],
    to: &mut [Floats<N>],
) {
    let team = work.team();
    let mut block = work.first();
    while block < work.items {
        let rows = Rows::of_block(block, block_length, vectors);
        for row in range_stepped(rows.start + team.rank, rows.end, team.width) {
            to[row as usize] = from[row as usize];
        }
        block = work.next(block);
    }
}

#[cube(launch_unchecked)]
fn arithmetic_kernel<N: Size>(work: &Work, math: &Math, rounds: u32, one: f32, ends: &mut [f32]) {
    let team = work.team();
    let mut item = work.first();
    while item < work.items {
        let own = item * team.width + team.rank;
        let mut chains = Array::<Floats<N>>::new(2 * CHAINS);
        #[unroll]
        for chain in 0..2 * CHAINS {
            chains[chain] = Floats::<N>::cast_from(lanes::rows::<N>(own + chain as u32, u32::MAX));
        }
        for _ in 0..rounds {
            #[unroll]
            for chain in 0..CHAINS {
                chains[chain] = math.scale::<f32, N>(chains[chain], one);
                chains[comptime![CHAINS + chain]] += floats::<N>(one);
            }
        }
        let mut total = floats::<N>(0.0);
        #[unroll]
        for chain in 0..2 * CHAINS {
            total += chains[chain];
        }
        lanes::store::<f32, N>(ends, own, total);
        item = work.next(item);
    }
}

fn least_seconds(engine: &Engine, launch: impl Fn()) -> Result<f64> {
    (0..PASSES).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        launch();
        engine.wait().map(|()| least.min(start.elapsed().as_secs_f64()))
    })
}

/// Bytes read and written in a second.
fn bandwidth(engine: &Engine) -> Result<f64> {
    let (from, to) = (zeros(engine, COPIED_WORDS)?, zeros(engine, COPIED_WORDS)?);
    let (vectors, block) = (COPIED_WORDS / engine.lanes(), engine.tuning().light_block);
    // SAFETY: both buffers hold `vectors`.
    let seconds = least_seconds(engine, || unsafe {
        launch_with_lanes!(
            engine,
            vectors.div_ceil(block),
            copy_kernel(block as u32, vectors as u32, from.arg(), to.arg())
        )
    })?;
    Ok((2 * COPIED_WORDS * size_of::<u32>()) as f64 / seconds)
}

/// Products and sums of one lane in a second.
fn operation_rate(engine: &Engine) -> Result<f64> {
    let items = 1 << 12;
    let ends = Buffer::<f32>::uninit(engine, items * engine.team_width() * engine.lanes())?;
    // SAFETY: `ends` has a vector for each member of each item.
    let seconds = least_seconds(engine, || unsafe {
        launch_with_lanes!(
            engine,
            items,
            arithmetic_kernel(engine.math(), ROUNDS as u32, 1.0, ends.arg())
        )
    })?;
    Ok((ends.len() * 2 * CHAINS * ROUNDS) as f64 / seconds)
}

fn main() -> Result<()> {
    let backend = std::env::args().nth(1).unwrap_or("auto".into());
    let engine = hitcube::open(backend.parse()?, &EngineOptions::default())?;
    let (bytes, operations) = (bandwidth(&engine)?, operation_rate(&engine)?);
    println!("{{\"bytes_per_s\": {bytes:.0}, \"operations_per_s\": {operations:.0}}}");
    Ok(())
}
