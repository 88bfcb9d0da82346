//! The compiled part of the Python package. Its names are private to that: `python/hitcube` has
//! the public ones, and turns whatever users pass into paths, Arrow batches and JSON.

mod data;
#[cfg(feature = "cuda")]
mod dlpack;
mod engine;
mod error;
mod interrupt;
mod jobs;
#[cfg(feature = "cuda")]
mod resident;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::prelude::*;

/// Runs the command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| hitcube_cli::main(arguments))
}

/// A TOML file as JSON.
#[pyfunction]
fn read_settings(path: PathBuf) -> error::Result<String> {
    Ok(hitcube_io::settings::read_as_json(&path)?)
}

#[pymodule]
mod _hitcube {
    #[pymodule_export]
    use super::data::{crs_warning, read_points};
    #[pymodule_export]
    use super::engine::{Pool, devices};
    #[pymodule_export]
    use super::error::DeviceError;
    #[pymodule_export]
    use super::jobs::{Job, Run, describe, simulate};
    #[pymodule_export]
    use super::{command, read_settings};
    #[cfg(feature = "cuda")]
    #[pymodule_export]
    use super::{dlpack::inspect_capsule, resident::DeviceMemory, resident::run_resident};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// This module has a Rust runtime of its own, so the hook affects no other code in the process.
    #[pymodule_init]
    fn init(_: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        hitcube_io::hide_codec_panics();
        Ok(())
    }
}
