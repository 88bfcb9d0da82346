//! Errors as Python's exceptions.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    hitcube,
    DeviceError,
    PyRuntimeError,
    "A backend is not available, or its device failed."
);

pub type Result<T> = std::result::Result<T, Exception>;

pub struct Exception(PyErr);

impl From<Exception> for PyErr {
    fn from(Exception(error): Exception) -> Self {
        error
    }
}

impl From<PyErr> for Exception {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<hitcube::Error> for Exception {
    fn from(error: hitcube::Error) -> Self {
        let message = error.to_string();
        Self(match error {
            hitcube::Error::Config { .. } | hitcube::Error::Input { .. } => {
                PyValueError::new_err(message)
            }
            hitcube::Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
            _ => DeviceError::new_err(message),
        })
    }
}

impl From<hitcube_io::Error> for Exception {
    fn from(error: hitcube_io::Error) -> Self {
        value_error(with_keywords(error.to_string()))
    }
}

/// A reader's message, with keywords for the command's flags.
pub fn with_keywords(message: String) -> String {
    let flags = ["event-gap", "geometry", "detector", "candidates", "modules", "min-pt", "max-tgl"];
    flags.iter().fold(message, |message, flag| {
        message.replace(&format!("--{flag}"), &format!("`{}`", flag.replace('-', "_")))
    })
}

pub fn value_error(message: impl ToString) -> Exception {
    Exception(PyValueError::new_err(message.to_string()))
}
