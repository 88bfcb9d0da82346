//! The shape that all stages share.

use std::num::NonZeroUsize;
use std::ops::Range;

use crate::{Compare, Engine, EngineExt, Error, Result};

/// An algorithm made ready for one engine, config and geometry, to be run many times.
///
/// [`Stage::run`] goes from host memory to host memory. A pipeline that keeps its
/// data on the device calls [`Stage::process`] alone.
pub trait Stage {
    /// The name of the stage's command.
    const NAME: &'static str;

    /// The input, in host memory.
    type Input;
    /// The output, in host memory.
    type Output: Compare + Default;
    /// A part of an input that goes through the device at once.
    type Batch;
    /// A batch's input on the device.
    type DeviceInput;
    /// A batch's output on the device.
    type DeviceOutput;

    /// The engine that the stage runs on.
    fn engine(&self) -> &Engine;

    /// Cuts `input` into batches that suit the device, in output order.
    fn batches(&self, input: &Self::Input) -> Result<Vec<Self::Batch>>;

    /// Cuts a batch that the device had no room for in two, if it can be cut.
    fn split(&self, input: &Self::Input, batch: &Self::Batch) -> Option<[Self::Batch; 2]>;

    /// Checks one batch of `input` and copies it to the device.
    fn upload(&self, input: &Self::Input, batch: &Self::Batch) -> Result<Self::DeviceInput>;

    /// Runs the kernels. They may still be running on return.
    fn process(&self, input: &Self::DeviceInput) -> Result<Self::DeviceOutput>;

    /// Adds a batch's results to `output`, which an error leaves as it was.
    fn download(&self, results: &Self::DeviceOutput, output: &mut Self::Output) -> Result<()>;

    /// Computes the output in plain Rust on one thread, as an oracle and a speed baseline.
    fn reference(&self, input: &Self::Input) -> Result<Self::Output>;

    /// Uploads, processes and downloads all of `input`, batch by batch. A batch that
    /// the device has no room for is split and tried again.
    fn run(&self, input: &Self::Input) -> Result<Self::Output> {
        self.run_with_progress(input, |_, _| ())
    }

    /// [`Stage::run`], which tells `progress` how many batches are done, and of how many.
    fn run_with_progress(
        &self,
        input: &Self::Input,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Self::Output> {
        let _span = tracing::info_span!("run", stage = Self::NAME).entered();
        let engine = self.engine();
        let mut output = Self::Output::default();
        let mut waiting = self.batches(input)?;
        waiting.reverse();
        let mut done = 0;
        while let Some(batch) = waiting.pop() {
            progress(done, done + 1 + waiting.len());
            let outcome = engine
                .step(tracing::debug_span!("upload"), || self.upload(input, &batch))
                .and_then(|uploaded| self.process(&uploaded))
                .and_then(|results| {
                    let span = tracing::debug_span!("download");
                    span.in_scope(|| self.download(&results, &mut output))
                });
            match outcome {
                Err(error @ Error::OutOfMemory { .. }) => {
                    let [first, second] = self.split(input, &batch).ok_or(error)?;
                    waiting.extend([second, first]);
                }
                Err(error) => return Err(error),
                Ok(()) => done += 1,
            }
        }
        progress(done, done);
        Ok(output)
    }
}

/// Cuts a run of items into batches of about equal weight, none far past `budget`
/// unless one item is, and none with more items than the engine's options allow.
pub fn batches_by_weight(
    engine: &Engine,
    weights: impl Iterator<Item = usize>,
    budget: usize,
) -> Vec<Range<usize>> {
    let weights: Vec<usize> = weights.collect();
    let total: usize = weights.iter().sum();
    let target = total.div_ceil(total.div_ceil(budget).max(1));
    let most_items = engine.options().batch_size.map_or(usize::MAX, NonZeroUsize::get);
    let mut batches = Vec::new();
    let (mut start, mut weight) = (0, 0);
    for (end, item) in (1..).zip(&weights) {
        weight += item;
        if weight >= target || end - start == most_items || end == weights.len() {
            batches.push(start..end);
            (start, weight) = (end, 0);
        }
    }
    batches
}

/// The two halves of a batch that is a run of items, if it has more than one.
pub fn halves(batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = batch.start + batch.len() / 2;
    (batch.len() > 1).then_some([batch.start..middle, middle..batch.end])
}
