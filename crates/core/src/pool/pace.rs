//! How much of a full batch a GPU is given at once.
//!
//! A full batch suits a large GPU. On a small one it may not fit, or may run for so long that the
//! driver's watchdog kills it. So each stage starts small, and grows while its batches are quick.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::Stage;

/// Shares of a full batch.
const FIRST: f64 = 1.0 / 16.0;
const LEAST: f64 = 1.0 / 128.0;
/// The multiprocessors of a GPU that starts at [`FIRST`]. A larger one starts higher in proportion.
const SMALL_GPU: u32 = 16;
/// Batches that take less than half of this grow, and those that take twice as long shrink.
/// Watchdogs allow about a second.
const TARGET: Duration = Duration::from_millis(100);
/// The memory in which three full batches fit, with room to spare.
const FULL_MEMORY: f64 = 8e9;
/// The quick batches after which a size that did not fit is tried again. Another process may have
/// had the memory.
const RETRY_AFTER: u32 = 32;

#[derive(Debug, Clone, Copy)]
struct Shares {
    now: f64,
    most: f64,
    /// The quick batches since `most` changed.
    quick: u32,
}

/// Whether the device of `stage` has proved quick enough for a batch of this size.
pub fn is_within_pace<S: Stage + ?Sized>(stage: &S, input: &S::Input, batch: &S::Batch) -> bool {
    stage.engine().pace().is_none_or(|pace| pace.allows(S::NAME, stage.share(input, batch)))
}

/// What an engine has learnt of each stage, by its name.
#[derive(Debug)]
pub(crate) struct Pace {
    first: Shares,
    stages: Mutex<HashMap<&'static str, Shares>>,
}

impl Pace {
    pub fn new(memory_bytes: u64, multiprocessors: Option<u32>) -> Self {
        let first = FIRST * f64::from(multiprocessors.unwrap_or(0) / SMALL_GPU).max(1.0);
        let most = (memory_bytes as f64 / FULL_MEMORY).clamp(LEAST, 1.0);
        Self { first: Shares { now: first.min(most), most, quick: 0 }, stages: Mutex::default() }
    }

    fn with<T>(&self, stage: &'static str, visit: impl FnOnce(&mut Shares) -> T) -> T {
        let mut stages = self.stages.lock().unwrap_or_else(PoisonError::into_inner);
        visit(stages.entry(stage).or_insert(self.first))
    }

    /// Whether a batch of this `share` may run now. A full one may be a little past its budget.
    pub fn allows(&self, stage: &'static str, share: f64) -> bool {
        self.with(stage, |shares| shares.now == 1.0 || share <= shares.now)
    }

    /// Learns that the kernels of a batch of `share` took `time`.
    pub fn note_time(&self, stage: &'static str, share: f64, time: Duration) {
        self.with(stage, |Shares { now, most, quick }| {
            // A far smaller batch says little: its time is mostly that of launching.
            if share >= *now / 4.0 && time < TARGET / 2 {
                *quick = (*quick + 1) % RETRY_AFTER;
                if *quick == 0 {
                    *most = (2.0 * *most).min(self.first.most);
                }
                *now = (2.0 * *now).min(*most);
            } else if share >= *now / 4.0 && time > 2 * TARGET {
                *now = (*now / 2.0).max(LEAST);
            }
        });
    }

    /// Learns that a batch of `share` did not fit.
    pub fn note_out_of_memory(&self, stage: &'static str, share: f64) {
        self.with(stage, |Shares { now, most, quick }| {
            (*most, *quick) = (most.min(0.75 * share).max(LEAST), 0);
            *now = now.min(*most);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share that `pace` settles on, if a full batch takes `full_ms`.
    fn settled(pace: &Pace, full_ms: f64) -> f64 {
        let now = || pace.with("stage", |shares| shares.now);
        for _ in 0..20 {
            pace.note_time("stage", now(), Duration::from_secs_f64(now() * full_ms / 1e3));
        }
        now()
    }

    #[test]
    fn batches_start_small_and_settle_by_time() {
        let large = || Pace::new(80 << 30, None);
        assert!(large().allows("stage", FIRST) && !large().allows("stage", 2.0 * FIRST));
        let wide = Pace::new(80 << 30, Some(132));
        assert!(wide.allows("stage", 0.5) && !wide.allows("stage", 0.6));
        assert_eq!(settled(&large(), 5.0), 1.0);
        assert_eq!(settled(&large(), 300.0), 0.25);
        assert_eq!(settled(&large(), 10_000.0), 1.0 / 64.0);
    }

    #[test]
    fn batches_stay_within_the_memory() {
        let small = Pace::new(2_000_000_000, Some(132));
        assert_eq!(settled(&small, 5.0), 0.25);
        small.note_out_of_memory("stage", 0.25);
        assert!(settled(&small, 5.0) < 0.25 && small.allows("stage", 0.125));
        // The memory may have been another process's.
        assert_eq!(settled(&small, 5.0), 0.25);
    }

    #[test]
    fn a_tiny_batch_teaches_nothing() {
        let pace = Pace::new(80 << 30, None);
        pace.note_time("stage", 1e-4, Duration::from_secs(3));
        pace.note_time("other", FIRST, Duration::from_secs(3));
        assert!(pace.allows("stage", FIRST) && !pace.allows("other", FIRST));
    }
}
