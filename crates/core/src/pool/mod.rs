//! Several devices that share out the batches of a stage.

mod dispatch;
mod health;
mod pace;

use std::str::FromStr;
use std::sync::Arc;

pub(crate) use dispatch::{never_stopping, run};
pub(crate) use health::DeviceHealth;
pub use health::DeviceUse;
pub(crate) use pace::Pace;
pub use pace::is_within_pace;

use crate::{Engine, Error, Result, Stage};

/// Which device of a [`Pool`] gets a batch. No result depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
#[non_exhaustive]
pub enum Schedule {
    /// Whichever device is free.
    #[default]
    Free,
    /// Each device in turn, which suits equal ones.
    RoundRobin,
    /// The first device. The others stand by for its failure.
    One,
}

impl Schedule {
    /// Every schedule.
    pub const ALL: &[Self] = &[Self::Free, Self::RoundRobin, Self::One];

    /// The name that flags know it by.
    pub fn name(self) -> &'static str {
        match self {
            Self::Free => "free",
            Self::RoundRobin => "round-robin",
            Self::One => "one",
        }
    }
}

impl FromStr for Schedule {
    type Err = Error;

    /// Takes any letter case, and an underscore for the hyphen.
    fn from_str(name: &str) -> Result<Self> {
        let is_named =
            |schedule: &Self| schedule.name().eq_ignore_ascii_case(&name.replace('_', "-"));
        Self::ALL.iter().copied().find(is_named).ok_or_else(|| {
            Error::config("schedule", format!("is {name}, and must be free, round-robin or one"))
        })
    }
}

/// Engines of any backends, and a schedule. Clones share them, and what is known of their health.
///
/// When a device fails, its batches go to the others and it gets no more. That is logged as a
/// `tracing` warning, and shown by [`Pool::usage`]. The last device's failure is an error.
#[derive(Debug, Clone)]
pub struct Pool {
    engines: Arc<[Engine]>,
    health: Arc<DeviceHealth>,
}

impl Pool {
    /// A pool of one or more `engines`.
    pub fn new(engines: impl IntoIterator<Item = Engine>, schedule: Schedule) -> Result<Self> {
        let engines: Arc<[Engine]> = engines.into_iter().collect();
        if engines.is_empty() {
            return Err(Error::config("devices", "is empty, and a pool needs one"));
        }
        Ok(Self { health: Arc::new(DeviceHealth::new(&engines, schedule)), engines })
    }

    /// A pool of the same devices, in which `spare` takes over if all of them fail.
    #[doc(hidden)]
    pub fn with_spare(&self, spare: Engine) -> Self {
        let engines: Arc<[Engine]> = self.engines().iter().cloned().chain([spare]).collect();
        let mut health = DeviceHealth::new(&engines, self.health.schedule);
        health.regular -= 1;
        Self { engines, health: Arc::new(health) }
    }

    /// The engines, in the order in which they were given.
    pub fn engines(&self) -> &[Engine] {
        &self.engines[..self.health.regular]
    }

    /// What each has done so far.
    pub fn usage(&self) -> Vec<DeviceUse> {
        self.health.usage()
    }

    /// Builds a stage on each device that still works. `build` must give them all one config
    /// and geometry.
    pub fn build<S: Stage>(&self, build: impl Fn(&Engine) -> Result<S>) -> Result<Pooled<S>> {
        let mut stages: Vec<Option<S>> = self.engines.iter().map(|_| None).collect();
        for device in self.health.intact() {
            match build(&self.engines[device]) {
                Err(error) if error.is_device_fault() => self.health.retire(device, error)?,
                built => stages[device] = Some(built?),
            }
        }
        Ok(Pooled { stages: stages.into(), health: Arc::clone(&self.health) })
    }
}

/// A stage on each device of a [`Pool`]. Clones share them.
#[derive(Debug)]
pub struct Pooled<S> {
    /// Only a retired device has none.
    stages: Arc<[Option<S>]>,
    health: Arc<DeviceHealth>,
}

impl<S> Clone for Pooled<S> {
    fn clone(&self) -> Self {
        Self { stages: Arc::clone(&self.stages), health: Arc::clone(&self.health) }
    }
}

impl<S: Stage> From<S> for Pooled<S> {
    fn from(stage: S) -> Self {
        let health = DeviceHealth::new(std::slice::from_ref(stage.engine()), Schedule::One);
        Self { stages: Arc::new([Some(stage)]), health: Arc::new(health) }
    }
}

impl<S: Stage> Pooled<S> {
    /// The first of the stages, for the config and the geometry that they share.
    pub fn first(&self) -> &S {
        self.stages.iter().flatten().next().expect("the last device is never retired")
    }

    /// As [`Stage::run`], and with the same output.
    pub fn run(&self, input: &S::Input) -> Result<S::Output> {
        self.run_with_progress(input, |_, _| ())
    }

    /// As [`Stage::run_with_progress`].
    pub fn run_with_progress(
        &self,
        input: &S::Input,
        progress: impl FnMut(usize, usize),
    ) -> Result<S::Output> {
        self.run_while(input, &mut never_stopping(progress))
    }
}

/// What only hitcube's jobs need from a [`Pooled`]. `hitcube` does not export this trait.
pub trait PooledInternals<S: Stage> {
    /// [`Pooled::run_with_progress`], which ends with the first error of `progress`.
    fn run_while(
        &self,
        input: &S::Input,
        progress: &mut dyn FnMut(usize, usize) -> Result<()>,
    ) -> Result<S::Output>;
}

impl<S: Stage> PooledInternals<S> for Pooled<S> {
    fn run_while(
        &self,
        input: &S::Input,
        progress: &mut dyn FnMut(usize, usize) -> Result<()>,
    ) -> Result<S::Output> {
        let stages: Vec<Option<&S>> = self.stages.iter().map(Option::as_ref).collect();
        run(&stages, &self.health, input, progress)
    }
}
