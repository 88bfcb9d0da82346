//! What the command shows: summaries, messages and progress.

use std::io::{ErrorKind, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hitcube::{Engine, Pool};
pub use hitcube_io::counted;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use crate::flags::Common;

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
pub fn complain(text: &str) {
    let text = text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}");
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

/// The devices, and for the CPU the number of threads.
pub fn describe(pool: &Pool) -> String {
    let describe = |engine: &Engine| {
        let threads = engine.threads().map(|threads| format!(", {}", counted(threads, "thread")));
        format!("{}{}", engine.device(), threads.unwrap_or_default())
    };
    pool.engines().iter().map(describe).collect::<Vec<_>>().join(" and ")
}

/// A rate in per cent, or a dash if it has no value.
pub fn percent(rate: Option<f64>) -> String {
    rate.map_or("-".into(), |rate| format!("{:.2}%", 100.0 * rate))
}

/// One run of a stage.
pub struct Run<'a> {
    pub stage: &'static str,
    pub pool: &'a Pool,
    pub start: Instant,
    pub common: &'a Common,
}

impl Run<'_> {
    /// Prints the summary: the stage's own `figures` or `lines`, with what is said of every run.
    /// The user has already seen `warnings`.
    pub fn conclude(
        &self,
        figures: Value,
        mut lines: Vec<String>,
        warnings: &[impl AsRef<str>],
    ) -> Result<()> {
        let (wall_s, usage, first) =
            (self.start.elapsed().as_secs_f64(), self.pool.usage(), &self.pool.engines()[0]);
        let failures = usage.iter().filter_map(|it| {
            Some(format!(
                "{} failed, and the others did its work: {}",
                it.device,
                it.failure.as_ref()?
            ))
        });
        let warnings: Vec<String> = warnings
            .iter()
            .map(|it| it.as_ref().to_owned())
            .chain(failures.inspect(|failure| warn(failure)))
            .collect();
        lines.insert(
            1,
            format!(
                "{wall_s:.2} s with reading, compiling and writing, on {}",
                describe(self.pool)
            ),
        );
        let shares: Vec<String> = usage
            .iter()
            .map(|it| format!("{} on {}:{}", it.batches, it.device.backend, it.device.index))
            .collect();
        if usage.len() > 1 {
            lines.insert(2, format!("batches: {}", shares.join(", ")));
        }
        let devices = usage.iter().map(|it| json!({ "device": it.device, "batches": it.batches, "failed": it.failure.is_some() }));
        let mut summary = json!({
            "stage": self.stage,
            "device": first.device(),
            "devices": devices.collect::<Vec<_>>(),
            "math": first.options().math,
            "wall_s": wall_s,
            "warnings": warnings,
        });
        figures
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| summary[key] = value.clone());
        print(self.common, &summary, &lines.join("\n"))
    }
}

/// Says why the run failed, and gives the exit status for that.
pub fn failure(error: &anyhow::Error) -> u8 {
    complain(&format!("error: {error:#}"));
    1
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
