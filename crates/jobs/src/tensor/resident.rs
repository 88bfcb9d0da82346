//! The job on a cloud that stays on a device.

use hitcube_core::{BufferInternals, Pool, Stage};
use hitcube_io::cloud::roles;
use hitcube_stages::tensor::{Precision, Tensor};

use super::StageJob;
use super::input::CLOUD;
use crate::resident::{
    Columns, DeviceResults, DeviceTable, Scalar, Scale, expect_only, needs_host,
};
use crate::{Lookup, Result};

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &[])?;
    let for_host = [
        ("`halo`", !job.halo.is_empty()),
        ("`at`", job.targets.queries.is_some()),
        ("`sensor`", job.targets.sensors.is_some()),
        ("another `precision` than f32", job.config.precision != Precision::F32),
    ];
    if let Some((what, _)) = for_host.into_iter().find(|it| it.1) {
        return Err(needs_host(what));
    }
    let stage = Tensor::new(&pool.engines()[0], &job.config)?;
    let input = Columns {
        engine: stage.engine(),
        table,
        name: CLOUD,
        roles: roles(CLOUD, table.names(), lookup)?,
    };
    let axis = |role| {
        match input.floats(role)? {
        column if column.scalar == Scalar::Float32 => Ok(column.words.cast::<f32>()),
        // Rounding map coordinates would ruin them.
        _ => Err(input.fault("on a device it must be float32; subtract a point near it and convert it, or copy it to the host")),
    }
    };
    let features = stage.process(&stage.adopt([&axis("x")?, &axis("y")?, &axis("z")?])?)?;
    let scale = |(radius, k, suffix): (f64, _, &str)| Scale {
        radius: radius.is_finite().then_some(radius),
        k,
        suffix: suffix.into(),
    };
    Ok(DeviceResults {
        scales: features.scales().map(scale).collect(),
        ..DeviceResults::of(features.views())?
    })
}
