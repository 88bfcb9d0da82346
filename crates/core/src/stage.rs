//! The shape that all stages share.

use crate::pool::{self, DeviceHealth};
use crate::{Compare, Engine, Result, Schedule};

/// An algorithm made ready for one engine, config and geometry, to be run many times.
///
/// [`Stage::run`] goes from host memory to host memory. A pipeline that keeps its
/// data on the device calls [`Stage::process`] alone. A [`Pool`](crate::Pool) runs a stage on
/// several devices, so a batch must suit the same stage on any engine.
pub trait Stage: Sync {
    /// The name of the stage's command.
    const NAME: &'static str;

    /// The input, in host memory.
    type Input: ?Sized + Sync;
    /// The output, in host memory.
    type Output: Compare + Default;
    /// A part of an input that goes through the device at once.
    type Batch: Send + Sync;
    /// A batch's input on the device.
    type DeviceInput;
    /// A batch's output on the device.
    type DeviceOutput: Send;

    /// The engine that the stage runs on.
    fn engine(&self) -> &Engine;

    /// Cuts `input` into batches that suit the device, in output order.
    fn batches(&self, input: &Self::Input) -> Result<Vec<Self::Batch>>;

    /// Cuts a batch that the device had too little memory for in two, if it can be cut.
    fn split(&self, input: &Self::Input, batch: &Self::Batch) -> Option<[Self::Batch; 2]>;

    /// The position of the event that is all of `batch`, to name it if it does not fit in memory.
    #[doc(hidden)]
    fn lone_event(&self, _batch: &Self::Batch) -> Option<usize> {
        None
    }

    /// The size of `batch` as a share of a full one. A GPU is given small batches first, and larger
    /// ones once it has proved quick. At 0 a batch is never split for that.
    #[doc(hidden)]
    fn share(&self, _input: &Self::Input, _batch: &Self::Batch) -> f64 {
        0.0
    }

    /// Checks one batch of `input` and copies it to the device.
    fn upload(&self, input: &Self::Input, batch: &Self::Batch) -> Result<Self::DeviceInput>;

    /// Launches the kernels. On a GPU the last of them may not have started on return. They start
    /// at the latest when a result is read, or with [`Engine::wait`].
    fn process(&self, input: &Self::DeviceInput) -> Result<Self::DeviceOutput>;

    /// Adds a batch's results to `output`, which an error leaves as it was. That starts as the
    /// default, and takes the batches of one input, in order. An adopted batch is an input of its own.
    fn download(&self, results: &Self::DeviceOutput, output: &mut Self::Output) -> Result<()>;

    /// Computes the output in plain Rust on one thread, as an oracle and a speed baseline.
    fn reference(&self, input: &Self::Input) -> Result<Self::Output>;

    /// Uploads, processes and downloads all of `input`, batch by batch. On a GPU, the host
    /// prepares one batch and unpacks another while a third is on the device, where copies and
    /// kernels take turns. A batch that does not fit the device is split and tried again.
    fn run(&self, input: &Self::Input) -> Result<Self::Output> {
        self.run_with_progress(input, |_, _| ())
    }

    /// [`Stage::run`], which tells `progress` how many batches are done, and of how many.
    fn run_with_progress(
        &self,
        input: &Self::Input,
        progress: impl FnMut(usize, usize),
    ) -> Result<Self::Output> {
        let health = DeviceHealth::new(std::slice::from_ref(self.engine()), Schedule::One);
        pool::run(&[Some(self)], &health, input, &mut pool::never_stopping(progress))
    }
}
