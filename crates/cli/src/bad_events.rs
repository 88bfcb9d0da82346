//! `--skip-bad-events`, for the stages that take events.

use hitcube_io::events::{Reader, Skipped};
use serde_json::{Value, json};

use crate::report::{self, counted};

/// The skipped events that get a warning each.
const MOST_NAMED: usize = 20;

#[derive(clap::Args)]
pub struct BadEvents {
    /// Leave out each event that has a fault, and name it; the others keep their numbers
    #[arg(long)]
    skip_bad_events: bool,
}

impl BadEvents {
    pub fn apply_to<Extra>(&self, reader: &mut Reader<Extra>) {
        if self.skip_bad_events {
            reader.skip_bad_events();
        }
    }
}

/// A reader's error, with the flag if that would help.
pub fn explain<Extra>(error: hitcube_io::Error, reader: &Reader<Extra>) -> anyhow::Error {
    match reader.could_skip(&error) {
        true => anyhow::anyhow!("{error}; --skip-bad-events would leave this event out"),
        false => error.into(),
    }
}

/// Warns of `skipped`, and gives those warnings, and the list for the summary.
pub fn report(skipped: &[Skipped]) -> (Vec<String>, Value) {
    let named = skipped.iter().take(MOST_NAMED).map(|it| format!("skipped {}", it.error));
    let count = (skipped.len() > MOST_NAMED)
        .then(|| format!("skipped {} in all; --json lists them", counted(skipped.len(), "event")));
    let warnings = named.chain(count).inspect(|warning| report::warn(warning)).collect();
    let entry = |it: &Skipped| {
        let event_id = it.event_id.unwrap_or(it.event as i64);
        json!({ "event": it.event, "event_id": event_id, "reason": it.error.to_string() })
    };
    (warnings, skipped.iter().map(entry).collect())
}

/// The end of a summary's first line.
pub fn remark(skipped: &[Skipped]) -> String {
    match skipped.len() {
        0 => String::new(),
        count => format!("; {} skipped", counted(count, "event")),
    }
}
