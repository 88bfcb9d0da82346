//! The job on hits that stay on a device.

use hitcube_core::{Buffer, BufferInternals, Pool, Stage};
use hitcube_io::fit::{ERRORS_NEEDED, roles};
use hitcube_primitives::{gather, zeros};
use hitcube_stages::fit::{Detector, Fit, GlobalHits};

use super::StageJob;
use super::input::TRACKS;
use crate::resident::{Columns, DeviceResults, DeviceTable, expect_only, needs_host};
use crate::{Lookup, Result};

/// Each hit's two errors, and whether they are variances.
fn errors(
    input: &Columns,
    detector: &Detector,
    layer: &Buffer<u32>,
) -> Result<([Buffer<f64>; 2], bool)> {
    match ["sigma_y", "sigma_z", "cov_yy", "cov_zz", "sigma_x"].map(|role| input.has(role)) {
        [true, true, false, false, false] => {
            Ok(([input.doubles("sigma_y")?, input.doubles("sigma_z")?], false))
        }
        [false, false, true, true, false] => {
            Ok(([input.doubles("cov_yy")?, input.doubles("cov_zz")?], true))
        }
        [false, false, false, false, false] => {
            let all: Option<Vec<_>> = detector.layers().iter().map(|it| it.resolution).collect();
            let lacking = "it has no sigma_y and sigma_z, and a layer has no resolution";
            let all = all.ok_or_else(|| input.fault(lacking))?;
            let [across, along] = [0, 1].map(|axis| {
                let sigmas =
                    Buffer::from_vec(input.engine, all.iter().map(|it| it[axis]).collect());
                gather(&sigmas?, layer, layer.len())
            });
            Ok(([across?, along?], false))
        }
        _ => Err(input.fault(ERRORS_NEEDED)),
    }
}

pub fn run(
    job: &StageJob,
    pool: &Pool,
    table: &dyn DeviceTable,
    lookup: &Lookup,
) -> Result<DeviceResults> {
    expect_only(&job.options, &["detector"])?;
    if job.config.outliers.is_some() {
        return Err(needs_host("`outliers`"));
    }
    let detector = job.detector.clone().unwrap_or_else(Detector::its2);
    let stage = Fit::new(&pool.engines()[0], &job.config, &detector)?;
    let roles = roles(TRACKS, table.names(), lookup)?;
    let input = Columns { engine: stage.engine(), table, name: TRACKS, roles };
    input.expect_none(&["correlation"])?;
    let layer = input.layers(&match detector.tracker() {
        Some(tracker) => tracker.layers().iter().map(|layer| layer.id).collect(),
        None => Vec::from_iter(0..detector.layers().len() as u32),
    })?;
    let roads = input.groups("track", layer.len())?;
    let (errors, are_variances) = errors(&input, &detector, &layer)?;
    let hits = GlobalHits {
        alpha: input.has("alpha").then(|| input.doubles("alpha")).transpose()?,
        x: input.doubles("x")?,
        y: input.doubles("y")?,
        z: input.singles("z")?,
        cov_yz: match input.has("cov_yz") {
            true => input.singles("cov_yz")?,
            false => zeros(input.engine, layer.len())?.cast(),
        },
        errors,
        are_variances,
        layer,
    };
    let fits = stage.process(&stage.adopt_global(&roads.segments, &hits)?)?;
    let mut results = DeviceResults::of(fits.views())?;
    results.columns.insert(0, ("road".into(), roads.keys));
    Ok(results)
}
