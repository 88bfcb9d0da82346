//! What the command shows: summaries and messages.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use hitcube::{Engine, Pool};
pub use hitcube_truth::text::counted;
use serde::Serialize;

use crate::flags::{Common, as_flag};

/// Prints `summary` as JSON if that was asked for, and else `text`.
pub fn print(common: &Common, summary: &impl Serialize, text: &str) -> Result<()> {
    if common.json { say(&serde_json::to_string_pretty(summary)?) } else { say(text) }
}

/// Writes to the output stream.
pub fn say(text: &str) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        // A reader that has left, as `head` does, is no fault.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("standard output")
        }
        _ => Ok(()),
    }
}

/// Writes to the error stream, which may be closed. Names from files cannot steer the terminal.
fn complain(text: &str) {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}");
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// The devices, and for the CPU the number of threads.
pub fn describe(pool: &Pool) -> String {
    let describe = |engine: &Engine| {
        let threads = engine.threads().map(|threads| format!(", {}", counted(threads, "thread")));
        format!("{}{}", engine.device(), threads.unwrap_or_default())
    };
    pool.engines().iter().map(describe).collect::<Vec<_>>().join(" and ")
}

pub fn print_config(config: &impl Serialize, common: &Common) -> Result<()> {
    print(common, config, hitcube_io::settings::to_text(config)?.trim_end())
}

/// Says why the run failed, with options as flags, and gives the exit status for that.
pub fn failure(failure: &anyhow::Error) -> u8 {
    let word = |cause: &(dyn std::error::Error + 'static)| match cause
        .downcast_ref::<hitcube_jobs::Error>()
    {
        Some(cause) => cause.message().worded(as_flag),
        None => cause.to_string(),
    };
    error(&failure.chain().map(word).collect::<Vec<_>>().join(": "))
}

/// Prints an error, and gives the exit status for it.
pub fn error(text: &str) -> u8 {
    complain(&format!("error: {text}"));
    1
}

/// Tells the user of something that may be wrong, but does not stop the run.
pub fn warn(text: &str) {
    complain(&format!("warning: {text}"));
}
