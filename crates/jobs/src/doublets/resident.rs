//! The job on hits that stay on a device.

use hitcube_core::{Pool, Stage};
use hitcube_io::doublets::roles;
use hitcube_stages::doublets::Doublets;

use super::StageJob;
use crate::events::HITS;
use crate::job::build_once;
use crate::resident::{Columns, DeviceResults, DeviceTable, Scalar, expect_only};
use crate::{Lookup, Result};

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &["geometry"])?;
    let stage = build_once(&job.stage, pool, |it| Doublets::new(it, &job.config, &job.geometry))?;
    let (stage, roles) = (stage.first(), roles(HITS, table.names(), lookup)?);
    let input = Columns { engine: stage.engine(), table, name: HITS, roles };
    let detid = input.ids("detid")?;
    let events = input.groups("event", detid.len())?;
    let pairs =
        stage.process(&stage.adopt(&events.segments, &detid, input.position()?.each_ref())?)?;
    let mut results = DeviceResults::of(pairs.views("")?)?;
    results.column("detid").scalar = Scalar::Uint32;
    results.number(&input, &events, &pairs.column("event_ends")?, &["lower", "upper"])
}
