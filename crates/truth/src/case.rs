//! An input with the stage that goes with it, ready for any engine.

use hitcube_core::{Engine, Result, Stage};
use hitcube_stages::{Verdict, verify};

/// An output as short, readable text.
pub trait Snapshot {
    /// One line for each item shown. What follows ` | ` on a line is floats; the rest
    /// is decisions.
    fn snapshot(&self) -> String;
}

/// The part of a snapshot that must be the same on every backend.
pub fn decisions(snapshot: &str) -> Vec<&str> {
    snapshot.lines().map(|line| line.split(" | ").next().unwrap_or(line)).collect()
}

/// A short stand-in for many decisions: the FNV-1a hash of their words.
pub(crate) fn digest(words: impl Iterator<Item = u32>) -> u32 {
    words.fold(0x811c_9dc5, |hash, word| (hash ^ word).wrapping_mul(0x0100_0193))
}

type Build<S> = dyn Fn(&Engine) -> Result<S> + Send + Sync;

/// An input, and how to build its stage.
pub struct Case<S: Stage> {
    /// What reports call the case.
    pub name: String,
    /// The input.
    pub input: Box<S::Input>,
    /// Whether it runs only on devices with `f64`.
    pub needs_f64: bool,
    /// Builds the stage on an engine.
    pub build: Box<Build<S>>,
}

/// A [`Case`] of any stage.
pub trait AnyCase: Send + Sync {
    /// What reports call the case.
    fn name(&self) -> &str;

    /// Whether it runs only on devices with `f64`.
    fn needs_f64(&self) -> bool;

    /// Whether `engine` has all that the case needs.
    fn suits(&self, engine: &Engine) -> bool {
        !self.needs_f64() || engine.limits().f64
    }

    /// Runs the case, and gives its output's [`Snapshot`].
    fn snapshot(&self, engine: &Engine) -> Result<String>;

    /// Runs the case on each engine, and compares the outputs with the reference and each other.
    fn verify(&self, engines: &[Engine]) -> Vec<Result<Verdict>>;
}

impl<S> AnyCase for Case<S>
where
    S: Stage<Input: Send, Output: Snapshot>,
{
    fn name(&self) -> &str {
        &self.name
    }

    fn needs_f64(&self) -> bool {
        self.needs_f64
    }

    fn snapshot(&self, engine: &Engine) -> Result<String> {
        Ok((self.build)(engine)?.run(&self.input)?.snapshot())
    }

    fn verify(&self, engines: &[Engine]) -> Vec<Result<Verdict>> {
        verify(engines, &self.build, &self.input)
    }
}

/// The simulated cases of every stage. `hitcube verify`, the snapshot tests and the
/// kernel checks all run this list, so together they must launch every kernel of a stage.
pub fn built_in_cases() -> Vec<Box<dyn AnyCase>> {
    macro_rules! cases_of {
        ($($stage:ident),*) => { [$(crate::$stage::cases()),*].into_iter().flatten().collect() };
    }
    hitcube_stages::with_stages!(cases_of)
}
