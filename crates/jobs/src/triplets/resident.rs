//! The job on hits that stay on a device.

use hitcube_core::{Pool, Stage};
use hitcube_io::triplets::Reading;
use hitcube_stages::triplets::Triplets;

use super::StageJob;
use crate::events::HITS;
use crate::job::build_once;
use crate::resident::{Columns, DeviceResults, DeviceTable, expect_only, needs_host};
use crate::{Lookup, Result};

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &["detector"])?;
    if job.smooths() {
        return Err(needs_host("the smoother, which outliers and planes under test need too,"));
    } else if job.config.vertices.find {
        return Err(needs_host("`vertices`"));
    }
    let stage = build_once(&job.stage, pool, |it| Triplets::new(it, &job.config, &job.usual))?;
    let (stage, reading) = (
        stage.first(),
        Reading { unit: None, time_window: job.config.time_window, lookup: lookup.clone() },
    );
    let roles = reading.roles(HITS, table.names())?;
    let input = Columns { engine: stage.engine(), table, name: HITS, roles };
    input.expect_none(&["sigma_x", "sigma_y", "time"])?;
    let module = input.ids("module")?;
    let events = input.groups("event", module.len())?;
    let tracks =
        stage.process(&stage.adopt(&events.segments, &module, input.position()?.each_ref())?)?;
    DeviceResults::of(tracks.views()?)?.number(
        &input,
        &events,
        &tracks.column("event_ends")?,
        &["hits"],
    )
}
