//! The job on hits that stay on a device.

use hitcube_core::{Pool, Stage};
use hitcube_primitives::DeviceHits;

use super::StageJob;
use crate::events::HITS;
use crate::job::build_once;
use crate::resident::{Columns, DeviceColumn, DeviceResults, DeviceTable, expect_only, needs_host};
use crate::{Lookup, Result};

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &["detector", "geometry", "field_map"])?;
    let unplaced = || needs_host("a detector whose layers must be surveyed");
    let tracker = job.tracker.as_ref().ok_or_else(unplaced)?;
    let stage = build_once(&job.stage, pool, |engine| job.build(engine, tracker))?;
    let (stage, roles) = (stage.first(), job.reading(lookup).roles(HITS, table.names())?);
    let input = Columns { engine: stage.engine(), table, name: HITS, roles };
    input.expect_none(&["sigma_u", "sigma_v"])?;
    let sensor = match job.geometry {
        Some(_) => input.ids("detid")?,
        None => input.layers(&job.description.ids().collect::<Vec<_>>())?,
    };
    let events = input.groups("event", sensor.len())?;
    let hits = DeviceHits::new(&events.segments, &sensor, input.position()?.each_ref())?;
    let tracks = stage.process(&stage.adopt(&hits)?)?;
    let mut results = DeviceResults::of([tracks.found().views(), tracks.fits().views()].concat())?;
    results.add("vertex", DeviceColumn::of_integers(tracks.vertices().column("vertex")?));
    results.number(&input, &events, &tracks.found().column("event_ends")?, &["hits"])
}
