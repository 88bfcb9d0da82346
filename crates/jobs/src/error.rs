//! Why a job failed.

use std::fmt;

use hitcube_io::{Message, as_input_error};

/// A result whose error is a job's.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a job failed.
#[derive(Debug)]
pub enum Error {
    /// A file or a table is wrong.
    File(hitcube_io::Error),
    /// The options do not fit together.
    Options(Message),
    /// A stage or its device failed.
    Stage {
        /// The stage's own error.
        cause: hitcube_core::Error,
        /// The input that it was working on, if that has a name.
        input: Option<String>,
        /// Whether the option `skip_bad_events` would have let the run go on.
        could_skip: bool,
    },
    /// The front end asked the run to end.
    Interrupted,
}

/// The end of a message about one event.
pub(crate) fn skipping_would_help() -> Message {
    Message::new("; ").option("skip_bad_events").text(" would leave this event out")
}

impl Error {
    /// A failure of a stage on the named `input`.
    pub(crate) fn on_input(input: impl fmt::Display, cause: hitcube_core::Error) -> Self {
        Self::Stage { cause, input: Some(input.to_string()), could_skip: false }
    }

    /// The text for the user.
    pub fn message(&self) -> Message {
        match self {
            Self::File(error) => error.message(),
            Self::Options(message) => message.clone(),
            Self::Stage { cause, input, could_skip } => {
                let input = input.as_ref().map(|input| format!("{input}: ")).unwrap_or_default();
                let message = Message::new(format!("{input}{cause}"));
                if *could_skip { message.then(skipping_would_help()) } else { message }
            }
            Self::Interrupted => Message::new("the run was interrupted"),
        }
    }

    /// The error as the library gives it to users.
    pub(crate) fn into_public(self) -> hitcube_core::Error {
        match self {
            Self::File(error) => as_input_error(error),
            Self::Options(message) => {
                hitcube_core::Error::input("the options", message.to_string())
            }
            Self::Interrupted => hitcube_core::Error::input("the run", "it was interrupted"),
            Self::Stage { mut cause, input, .. } => {
                if let (hitcube_core::Error::Input { place, .. }, Some(input)) = (&mut cause, input)
                {
                    *place = format!("{input}: {place}");
                }
                cause
            }
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message().fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<hitcube_io::Error> for Error {
    fn from(error: hitcube_io::Error) -> Self {
        Self::File(error)
    }
}

impl From<hitcube_core::Error> for Error {
    fn from(cause: hitcube_core::Error) -> Self {
        Self::Stage { cause, input: None, could_skip: false }
    }
}

impl From<Message> for Error {
    fn from(message: Message) -> Self {
        Self::Options(message)
    }
}
