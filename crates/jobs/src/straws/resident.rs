//! The job on hits that stay on a device.

use hitcube_core::views::View;
use hitcube_core::{Buffer, BufferInternals, Engine, Pool, Stage};
use hitcube_io::straws::roles;
use hitcube_primitives::{Pair, exclusive_scan, gather, sort, zeros};
use hitcube_stages::straws::Straws;

use super::StageJob;
use crate::events::HITS;
use crate::job::build_once;
use crate::resident::{Columns, DeviceResults, DeviceTable, expect_only};
use crate::{Lookup, Result};

/// The numbers from 0 to below `len`.
fn row_numbers(engine: &Engine, len: usize) -> Result<Buffer<u32>> {
    let ones = gather(&Buffer::from_vec(engine, vec![1])?, &zeros(engine, len)?, len)?;
    Ok(exclusive_scan(&ones)?.first(len))
}

/// `rows` in the order of their `keys`, and among equal keys as they are.
fn sorted_by(keys: &Buffer<u32>, rows: &Buffer<u32>) -> Result<Buffer<u32>> {
    let (engine, len) = (keys.engine(), rows.len());
    let pairs = Buffer::<Pair>::uninit(engine, len)?;
    View::of(&gather(keys, rows, len)?).copy_to(&pairs.cast::<u32>(), 0, 2)?;
    View::of(rows).copy_to(&pairs.cast::<u32>(), 1, 2)?;
    Ok(View::strided(&sort(&pairs, u32::BITS)?.cast::<u32>(), 1, 2, len).to_buffer(engine)?)
}

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &["tubes", "preset", "any_order"])?;
    let stage = build_once(&job.stage, pool, |it| Straws::new(it, &job.config, &job.tubes))?;
    let (stage, roles) = (stage.first(), roles(HITS, table.names(), lookup)?);
    let input = Columns { engine: stage.engine(), table, name: HITS, roles };
    let (tubes, times) = (input.ids("tube")?, input.ids("time")?);
    let order = sorted_by(&times, &sorted_by(&tubes, &row_numbers(stage.engine(), tubes.len())?)?)?;
    let [tubes, times] = [tubes, times].map(|column| gather(&column, &order, order.len()));
    let sorted = |cause| crate::Error::on_input("the hits, in order of time", cause);
    let tracks = stage.process(&stage.adopt(&tubes?, &times?).map_err(sorted)?)?;
    let mut results = DeviceResults::of(tracks.views()?)?;
    for name in ["hits", "inner_pivot", "outer_pivot"] {
        let hits = &mut results.column(name).words;
        *hits = gather(&order, hits, hits.len())?;
    }
    Ok(results)
}
