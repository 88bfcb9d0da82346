//! What a pool remembers from run to run.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Schedule;
use crate::{DeviceInfo, Engine, Error, Result};

/// What one device of a pool has done.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct DeviceUse {
    /// The device.
    pub device: DeviceInfo,
    /// The batches whose results it gave.
    pub batches: usize,
    /// Why it gets no more, if it has failed.
    pub failure: Option<Error>,
}

#[derive(Debug)]
pub struct DeviceHealth {
    pub schedule: Schedule,
    uses: Mutex<Vec<DeviceUse>>,
    /// The devices past this many are spares, which work only when all of these have failed.
    pub regular: usize,
    turns: AtomicUsize,
}

impl DeviceHealth {
    pub fn new(engines: &[Engine], schedule: Schedule) -> Self {
        let unused = |engine: &Engine| DeviceUse {
            device: engine.device().clone(),
            batches: 0,
            failure: None,
        };
        let uses = Mutex::new(engines.iter().map(unused).collect());
        Self { schedule, uses, regular: engines.len(), turns: 0.into() }
    }

    fn uses(&self) -> MutexGuard<'_, Vec<DeviceUse>> {
        self.uses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A spare is left out until it is needed.
    pub fn usage(&self) -> Vec<DeviceUse> {
        let shown = self.working().last().map_or(0, |last| last + 1).max(self.regular);
        self.uses()[..shown].to_vec()
    }

    /// The devices that have not failed, spares included.
    pub fn intact(&self) -> Vec<usize> {
        let uses = self.uses();
        (0..uses.len()).filter(|&device| uses[device].failure.is_none()).collect()
    }

    /// The devices that get batches. There is always one.
    pub fn working(&self) -> Vec<usize> {
        let mut devices = self.intact();
        let has_regular = devices[0] < self.regular;
        devices.retain(|&device| (device < self.regular) == has_regular);
        devices
    }

    /// Turns go on from run to run, so that short runs take all devices too.
    pub fn next_turn(&self) -> usize {
        self.turns.fetch_add(1, Ordering::Relaxed)
    }

    pub fn count_batch(&self, device: usize) {
        self.uses()[device].batches += 1;
    }

    /// Takes `device` out of use, or gives `error` back if no other works.
    pub fn retire(&self, device: usize, error: Error) -> Result<()> {
        let mut uses = self.uses();
        if !(0..uses.len()).any(|other| other != device && uses[other].failure.is_none()) {
            return Err(error);
        }
        if uses[device].failure.is_none() {
            tracing::warn!(
                "{} failed, and the other devices do its work: {error}",
                uses[device].device
            );
            uses[device].failure = Some(error);
        }
        Ok(())
    }
}
