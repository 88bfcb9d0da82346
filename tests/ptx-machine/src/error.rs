//! Why a call fails.

use std::path::PathBuf;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a call to the device failed. Only [`Lost`](Error::Lost) also fails later calls.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// An environment variable has a value that it does not take.
    #[error("PTX_MACHINE_{name} must be {expected}, not `{value}`")]
    Setting {
        /// The variable, without its prefix.
        name: &'static str,
        /// What it takes.
        expected: &'static str,
        /// What it was given.
        value: String,
    },
    /// The log or a module's PTX cannot be written.
    #[error("cannot write {0}: {1}")]
    Write(PathBuf, std::io::Error),
    /// The PTX is malformed, or uses something that the interpreter lacks.
    #[error("{0}")]
    Ptx(String),
    /// A kernel met a bad address, a trap or an endless loop.
    #[error("{0}")]
    Stopped(String),
    /// The call has a bad argument.
    #[error("{0}")]
    Invalid(String),
    /// The device or the host has too little memory.
    #[error("out of memory")]
    OutOfMemory,
    /// The device was lost, as [`Settings::lose_at`](crate::Settings::lose_at) asks.
    #[error("the device is lost")]
    Lost,
}
