//! Progress on a terminal.

use std::sync::Once;
use std::time::Duration;

use anyhow::Result;
use hitcube_jobs::{Error, Message, Observer};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::flags::as_flag;
use crate::{report, signals};

const SPINNER: &str = "{spinner} {msg} {elapsed}";
const BAR: &str = "{spinner} {wide_bar} {pos}/{len} {prefix} {msg} {elapsed}";

/// A bar that shows only on a terminal, and leaves nothing behind.
pub fn bar(length: usize, unit: &'static str) -> Result<ProgressBar> {
    Ok(start(length, BAR)?.with_prefix(unit))
}

fn start(length: usize, template: &str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(template)?;
    let bar =
        ProgressBar::new(length as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    Ok(bar)
}

/// Shows a job's progress and warnings. It is a spinner until the length of the work is known.
pub struct Terminal {
    bar: ProgressBar,
    bar_style: ProgressStyle,
    has_length: Once,
}

impl Terminal {
    pub fn new() -> Result<Self> {
        let bar_style = ProgressStyle::with_template(BAR)?;
        Ok(Self { bar: start(0, SPINNER)?, bar_style, has_length: Once::new() })
    }
}

impl Observer for Terminal {
    fn progress(&self, done: usize, total: usize, unit: &'static str) {
        if !self.bar.is_hidden() {
            self.has_length.call_once(|| self.bar.set_style(self.bar_style.clone()));
            self.bar.set_length(total as u64);
            self.bar.set_prefix(unit);
            self.bar.set_position(done as u64);
        }
    }

    fn status(&self, text: &str) {
        self.bar.set_message(text.to_owned());
    }

    fn warning(&self, message: &Message) {
        self.bar.suspend(|| report::warn(&message.worded(as_flag)));
    }

    fn failing(&self, error: &Error) {
        self.bar.finish_and_clear();
        signals::stop_now(report::error(&error.message().worded(as_flag)).into());
    }
}
