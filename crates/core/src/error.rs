//! The one error type of the library.

use std::fmt::Display;
use std::ops::RangeInclusive;

use cubecl::server::{IoError, LaunchError, ServerError};

use crate::Engine;

/// A result whose error is hitcube's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an engine could not be opened, or a stage could not be built or run.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend is not built in, or has no usable device.
    #[error("the {backend} backend is not available: {reason}")]
    #[non_exhaustive]
    Unavailable {
        /// The backend's name.
        backend: String,
        /// The cause, and what to do about it.
        reason: String,
    },
    /// A config or geometry value is out of range.
    #[error("`{key}` {reason}")]
    #[non_exhaustive]
    Config {
        /// The value's key.
        key: String,
        /// What the value must be.
        reason: String,
    },
    /// The input is malformed, or past a documented limit.
    #[error("{place}: {reason}")]
    #[non_exhaustive]
    Input {
        /// The event, hit or row, in words.
        place: String,
        /// What is wrong there.
        reason: String,
        /// See [`Error::event`].
        event: Option<usize>,
        /// See [`Error::row`].
        row: Option<usize>,
    },
    /// The device has too little memory for a batch, even at its smallest.
    #[error("{}", out_of_memory(detail, *on_host))]
    #[non_exhaustive]
    OutOfMemory {
        /// What was asked for.
        detail: String,
        /// Whether the memory is the host's, as on the cpu backend.
        on_host: bool,
        /// See [`Error::event`].
        event: Option<usize>,
    },
    /// The device stopped answering. Its engine cannot be used again.
    #[error(
        "the device was lost ({detail}); run again with smaller batches in case the driver's \
         watchdog ended a long launch, or choose another device or the cpu backend"
    )]
    #[non_exhaustive]
    DeviceLost {
        /// The driver's report.
        detail: String,
    },
    /// A kernel failed to compile or to run.
    #[error("the device failed: {detail}; update its driver, or choose another backend")]
    #[non_exhaustive]
    Device {
        /// The runtime's report.
        detail: String,
    },
}

impl Error {
    /// An [`Error::Unavailable`].
    pub fn unavailable(backend: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Unavailable { backend: backend.into(), reason: reason.into() }
    }

    /// An [`Error::Config`].
    pub fn config(key: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Config { key: key.into(), reason: reason.into() }
    }

    /// An [`Error::Input`].
    pub fn input(place: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Input { place: place.into(), reason: reason.into(), event: None, row: None }
    }

    /// Records which event an [`Error::Input`] or an [`Error::OutOfMemory`] is about. Other errors
    /// stay as they are.
    #[must_use]
    pub fn in_event(mut self, position: usize) -> Self {
        if let Self::Input { event, .. } | Self::OutOfMemory { event, .. } = &mut self {
            *event = Some(position);
        }
        self
    }

    /// Records which row an [`Error::Input`] is about. Other errors stay as they are.
    #[must_use]
    pub fn at_row(mut self, position: usize) -> Self {
        if let Self::Input { row, .. } = &mut self {
            *row = Some(position);
        }
        self
    }

    /// The position in the input of the event that was refused, or that did not fit in memory, from 0.
    pub fn event(&self) -> Option<usize> {
        match self {
            Self::Input { event, .. } | Self::OutOfMemory { event, .. } => *event,
            _ => None,
        }
    }

    /// The position of the hit, point, module or tube that was refused, from 0. It counts within
    /// [`Error::event`] if there is one, and otherwise within the whole input.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::Input { row, .. } => *row,
            _ => None,
        }
    }

    /// An [`Error::OutOfMemory`], which makes [`Stage::run`](crate::Stage::run) split its batch.
    pub fn out_of_memory(detail: impl Into<String>) -> Self {
        Self::OutOfMemory { detail: detail.into(), on_host: false, event: None }
    }

    /// An [`Error::OutOfMemory`] for `bytes` that the host refused.
    pub(crate) fn out_of_host_memory(bytes: usize) -> Self {
        Self::OutOfMemory { detail: refused(bytes as u64), on_host: true, event: None }
    }

    /// Records whose memory has run out, since the advice depends on it.
    pub(crate) fn on(mut self, engine: &Engine) -> Self {
        if let Self::OutOfMemory { on_host, .. } = &mut self {
            *on_host |= engine.threads().is_some();
        }
        self
    }

    /// An [`Error::DeviceLost`], which makes a [`Pool`](crate::Pool) turn to its other devices.
    pub fn device_lost(detail: impl Into<String>) -> Self {
        Self::DeviceLost { detail: detail.into() }
    }

    pub(crate) fn is_device_fault(&self) -> bool {
        matches!(self, Self::DeviceLost { .. } | Self::Device { .. })
    }

    pub(crate) fn from_server(error: &ServerError) -> Self {
        let cause = root_cause(error);
        let detail = gist(&cause.to_string());
        match cause {
            _ if error.is_device_poisoned() => Self::DeviceLost { detail },
            ServerError::Io(IoError::OutOfMemory { size, .. }) => {
                Self::out_of_memory(refused(*size))
            }
            ServerError::Launch(LaunchError::OutOfMemory { .. })
            | ServerError::Io(IoError::BufferTooBig { .. } | IoError::PageSizesExhausted { .. }) => {
                Self::out_of_memory(detail)
            }
            // wgpu may fail a read-back before it has reported the loss of its device.
            ServerError::Generic { reason, .. } if reason.contains("staging buffer") => {
                Self::DeviceLost { detail }
            }
            // A launch on a buffer that could not be allocated forgets why.
            ServerError::Io(IoError::NotFound { .. }) => {
                Self::out_of_memory("a buffer could not be allocated")
            }
            _ => Self::Device { detail },
        }
    }
}

/// A runtime's `error` as hitcube's, for a backend that calls its client itself.
pub fn from_server(error: &ServerError) -> Error {
    Error::from_server(error)
}

fn refused(bytes: u64) -> String {
    format!("{bytes} more bytes were needed")
}

fn out_of_memory(detail: &str, on_host: bool) -> String {
    match on_host {
        true => format!("out of memory ({detail}); allow more memory, or make the input smaller"),
        false => format!(
            "the device is out of memory ({detail}); close other programs that use it, \
             or choose another device or the cpu backend"
        ),
    }
}

/// Refuses a config's `value` that is outside `range`, or NaN.
pub fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (least, most) = range.into_inner();
    Err(Error::config(key, format!("is {value}, and must be from {least} to {most}")))
}

/// A failure reaches the host on whichever later buffer is read.
fn root_cause(error: &ServerError) -> &ServerError {
    match error {
        ServerError::Unwritten { root, .. } => root_cause(root),
        ServerError::Several { errors, .. } => errors.first().map_or(error, root_cause),
        _ => error,
    }
}

/// The last of a report's chain of causes, on one line and without a backtrace.
fn gist(report: &str) -> String {
    let before = |text: &'_ str, mark| text.find(mark).unwrap_or(text.len());
    let message = &report[..before(report, "Backtrace").min(before(report, "No backtrace"))];
    let cause = message.rsplit("Caused by:").next().unwrap_or(message);
    cause.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Runs `call`, and gives the message of its panic, if any: CubeCL's runtimes
/// unwrap some of their drivers' errors.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        gist(text.unwrap_or("the runtime stopped without a message"))
    })
}
