//! The compiled part of the Python package. Its names are private to that: `python/hitcube` has
//! the public ones, and turns whatever users pass into paths, Arrow batches and JSON.

mod cloud;
mod engine;
mod error;
mod source;
mod stages;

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
    use super::cloud::{read_points, tensor};
    #[pymodule_export]
    use super::engine::{Pool, devices};
    #[pymodule_export]
    use super::error::DeviceError;
    #[pymodule_export]
    use super::stages::{Doublets, Straws, fit, triplets};
    #[pymodule_export]
    use super::{command, read_settings};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
