//! Arrays on a CUDA device, from other libraries and for them.

use std::sync::Arc;

use hitcube::Engine;
use hitcube_cuda::exchange::{self, Exported};
use hitcube_jobs::resident::{DeviceColumn, DeviceResults, DeviceTable, Scalar};
use hitcube_jobs::{Message, Result as JobResult};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::dlpack;
use crate::engine::Pool;
use crate::error::{Result, as_keyword, value_error};
use crate::jobs::Job;

/// A caller's column, as `_device.py` describes it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Foreign {
    Readable {
        address: u64,
        scalar: Scalar,
        len: usize,
        step: usize,
        stream: usize,
    },
    /// Why it is not.
    Unreadable(String),
}

struct ForeignTable(Vec<String>, Vec<Foreign>);

impl DeviceTable for ForeignTable {
    fn names(&self) -> &[String] {
        &self.0
    }

    fn fetch(&self, engine: &Engine, position: usize) -> JobResult<DeviceColumn> {
        match self.1[position] {
            Foreign::Readable { address, scalar, len, step, stream } => {
                let values = len
                    .checked_sub(1)
                    .map_or(0, |last| last.saturating_mul(step).saturating_add(1));
                // SAFETY: the array's library vouches for the stream.
                let words = unsafe {
                    exchange::import(engine, address, values.saturating_mul(scalar.width()), stream)
                };
                Ok(DeviceColumn::strided(scalar, words?, step, len)?)
            }
            Foreign::Unreadable(ref why) => {
                Err(Message::new(format!("`{}` {why}", self.0[position])).into())
            }
        }
    }
}

/// The results of one call, which live as long as any array or capsule of them.
#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct DeviceMemory(Arc<Exported>);

#[pymethods]
impl DeviceMemory {
    /// Each of `axes` is a length and a stride in values.
    fn capsule<'py>(
        &self,
        py: Python<'py>,
        address: u64,
        scalar: &str,
        axes: Vec<(i64, i64)>,
    ) -> Result<Bound<'py, PyAny>> {
        let scalar = Scalar::deserialize(json!(scalar)).map_err(value_error)?;
        Ok(dlpack::capsule(py, Arc::clone(&self.0), (self.0.device, address), scalar, &axes)?)
    }
}

/// Runs `job` on `columns`, which are JSON. It gives the results' memory, and their layout as JSON.
#[pyfunction]
pub fn run_resident(py: Python<'_>, job: &Job, columns: &str) -> Result<(DeviceMemory, String)> {
    let columns: Vec<(String, Foreign)> = serde_json::from_str(columns).map_err(value_error)?;
    let (names, columns) = columns.into_iter().unzip();
    let (table, pool): (_, &Pool) = (ForeignTable(names, columns), job.pool.get());
    pool.run(py, |runner| {
        let DeviceResults { columns, scales, warnings } = job.job.run_resident(runner.pool, &table)?;
        let buffers: Vec<_> = columns.iter().map(|(_, it)| it.words.clone()).collect();
        let memory = Exported::new(&runner.pool.engines()[0], &buffers)?;
        let placed = columns.iter().zip(&memory.addresses);
        let columns: Vec<_> =
            placed.map(|((name, it), at)| json!([name, it.scalar, at, it.rows()])).collect();
        let warnings: Vec<_> = warnings.iter().map(|it| it.worded(as_keyword)).collect();
        let layout = json!({ "device": memory.device, "columns": columns, "scales": scales, "warnings": warnings });
        Ok((DeviceMemory(Arc::new(memory)), layout.to_string()))
    })
}
