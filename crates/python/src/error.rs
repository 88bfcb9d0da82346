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
        // The readers' hints name the command's flags.
        let keywords = [
            ("--event-gap", "`event_gap`"),
            ("--geometry", "`geometry`"),
            ("--detector", "`detector`"),
            ("--candidates", "`candidates`"),
            ("--modules", "`modules`"),
        ];
        let message = keywords
            .iter()
            .fold(error.to_string(), |message, (flag, keyword)| message.replace(flag, keyword));
        Self(PyValueError::new_err(message))
    }
}

pub fn value_error(message: impl ToString) -> Exception {
    Exception(PyValueError::new_err(message.to_string()))
}
