//! Errors as Python's exceptions.

use hitcube_jobs::{Error, Mention};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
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

impl From<Error> for Exception {
    fn from(error: Error) -> Self {
        use hitcube::Error::{Config, Input, OutOfMemory};
        let message = error.message().worded(as_keyword);
        Self(match error {
            Error::File(_)
            | Error::Options(_)
            | Error::Stage { cause: Config { .. } | Input { .. }, .. } => {
                PyValueError::new_err(message)
            }
            Error::Stage { cause: OutOfMemory { .. }, .. } => PyMemoryError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(()),
            Error::Stage { .. } => DeviceError::new_err(message),
        })
    }
}

impl From<hitcube::Error> for Exception {
    fn from(error: hitcube::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<hitcube_io::Error> for Exception {
    fn from(error: hitcube_io::Error) -> Self {
        Error::from(error).into()
    }
}

/// Python's spelling of an option.
pub fn as_keyword(Mention { name, value }: Mention) -> String {
    value.map_or_else(|| format!("`{name}`"), |value| format!("`{name}=\"{value}\"`"))
}

pub fn value_error(message: impl ToString) -> Exception {
    Exception(PyValueError::new_err(message.to_string()))
}
