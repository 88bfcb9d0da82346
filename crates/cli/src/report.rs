//! What the command shows: summaries, messages and progress.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use anyhow::Result;
use hitcube::Engine;
pub use hitcube_io::counted;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::flags::Common;

/// Prints `summary` as JSON if that was asked for, and else `text`.
pub fn print(common: &Common, summary: &impl Serialize, text: &str) -> Result<()> {
    let text = if common.json { &serde_json::to_string_pretty(summary)? } else { text };
    match writeln!(std::io::stdout(), "{text}") {
        // A reader that has left, as `head` does, is no fault.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Writes to the error stream, which may be closed.
pub fn complain(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

/// A bar that shows only on a terminal, and leaves nothing behind.
pub fn progress(length: usize, unit: &str) -> Result<ProgressBar> {
    bar(length, &format!("{{spinner}} {{wide_bar}} {{pos}}/{{len}} {unit} {{msg}} {{elapsed}}"))
}

/// The same, for work whose length is not known.
pub fn spinner() -> Result<ProgressBar> {
    bar(0, "{spinner} {msg} {elapsed}")
}

fn bar(length: usize, template: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(template)?;
    let bar =
        ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    Ok(bar)
}

/// The device, and for the CPU the number of threads.
pub fn describe(engine: &Engine) -> String {
    let threads = engine.threads().map(|threads| format!(", {}", counted(threads, "thread")));
    format!("{}{}", engine.device(), threads.unwrap_or_default())
}

/// A rate in per cent, or a dash if it has no value.
pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.2}%", 100.0 * rate))
}

/// The line of a summary that says how long a run took, and where.
pub fn timing(wall_s: f64, engine: &Engine) -> String {
    format!("{wall_s:.2} s with reading, compiling and writing, on {}", describe(engine))
}

/// Tells the user of something that may be wrong, but does not stop the run.
pub fn warn(text: &str) {
    complain(&format!("warning: {text}"));
}

/// A bin, which may have no upper end.
pub fn range(bin: &std::ops::Range<f64>) -> String {
    if bin.end.is_finite() {
        format!("{} to {}", bin.start, bin.end)
    } else {
        format!("from {}", bin.start)
    }
}
