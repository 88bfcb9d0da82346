//! One run of a stage over one device or several.
//!
//! Each device has two threads, so that one uploads while the other computes. The caller's thread
//! hands out the batches, and downloads their results in order. A batch stays in the queue until
//! it is downloaded, so no failure can lose one.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use tracing::debug_span;

use super::{DeviceHealth, Schedule};
use crate::{EngineInternals, Error, Result, Stage};

const THREADS_PER_DEVICE: usize = 2;
/// How many batches may be under way: on a lone device one in each of upload, compute and
/// download, and in a pool enough for a fast device to go on while a slow one holds the oldest.
const LONE_WINDOW: usize = 3;
const WINDOW_PER_DEVICE: usize = 8;
/// A pool cuts its input until each device can have this many batches.
const BATCHES_PER_DEVICE: usize = 3;

enum State<R> {
    Waiting,
    Running,
    /// The results, on that device.
    Done(usize, R),
    Failed(Error),
}

struct Job<S: Stage + ?Sized> {
    /// Its name in messages, and its place in the round.
    turn: usize,
    batch: Arc<S::Batch>,
    state: State<S::DeviceOutput>,
    /// The devices that had too little memory for it, though it cannot be split.
    too_small: Vec<usize>,
}

type Order<S> = (usize, Arc<<S as Stage>::Batch>);
/// A job's turn, its device, and its results or the panic that ended it.
type Report<S> = (usize, usize, std::thread::Result<Result<<S as Stage>::DeviceOutput>>);

struct Dispatcher<'a, S: Stage + ?Sized> {
    stages: &'a [Option<&'a S>],
    health: &'a DeviceHealth,
    input: &'a S::Input,
    queue: VecDeque<Job<S>>,
    /// How many jobs from the front of the queue may be under way.
    window: usize,
    running: Vec<usize>,
}

pub fn never_stopping(
    mut progress: impl FnMut(usize, usize),
) -> impl FnMut(usize, usize) -> Result<()> {
    move |done, total| {
        progress(done, total);
        Ok(())
    }
}

/// `stages` has one for each device that still works.
pub fn run<S: Stage + ?Sized>(
    stages: &[Option<&S>],
    health: &DeviceHealth,
    input: &S::Input,
    progress: &mut dyn FnMut(usize, usize) -> Result<()>,
) -> Result<S::Output> {
    let _span = tracing::info_span!("run", stage = S::NAME).entered();
    let running = vec![0; stages.len()];
    let mut dispatcher =
        Dispatcher { stages, health, input, queue: VecDeque::new(), window: 1, running };
    dispatcher.plan()?;
    let (send_report, reports) = mpsc::channel();
    let computing: Vec<Mutex<()>> = stages.iter().map(|_| Mutex::new(())).collect();
    let work = |device: usize, (turn, batch): Order<S>| {
        let stage = stages[device].expect("a working device has a stage");
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let uploaded =
                stage.engine().step(debug_span!("upload"), || stage.upload(input, &batch))?;
            // Two batches at once would only share the cache.
            let _alone = computing[device].lock();
            let start = Instant::now();
            let results = stage.process(&uploaded)?;
            if let Some(pace) = stage.engine().pace() {
                // This also starts the launches that CubeCL still holds back.
                stage.engine().wait()?;
                pace.note_time(S::NAME, stage.share(input, &batch), start.elapsed());
            }
            Ok(results)
        }));
        let _ = send_report.send((turn, device, outcome));
    };
    if dispatcher.window == 1 {
        return dispatcher.drive(&work, &reports, progress);
    }
    let (senders, orders): (Vec<_>, Vec<_>) = stages.iter().map(|_| mpsc::channel()).unzip();
    let orders: Vec<Mutex<Receiver<Order<S>>>> = orders.into_iter().map(Mutex::new).collect();
    let subscriber = tracing::dispatcher::get_default(Clone::clone);
    std::thread::scope(|scope| {
        for device in health.intact().repeat(THREADS_PER_DEVICE) {
            let (orders, work, subscriber) = (&orders[device], &work, &subscriber);
            let next = || orders.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
            scope.spawn(move || {
                let _subscribed = tracing::dispatcher::set_default(subscriber);
                std::iter::from_fn(next).for_each(|order| work(device, order));
            });
        }
        // The threads end once this is dropped, however the run ends.
        let send = move |device: usize, order| drop(senders[device].send(order));
        dispatcher.drive(&send, &reports, progress)
    })
}

impl<'a, S: Stage + ?Sized> Dispatcher<'a, S> {
    fn stage(&self, device: usize) -> &'a S {
        self.stages[device].expect("a working device has a stage")
    }

    fn job(&self, batch: S::Batch) -> Job<S> {
        let turn = self.health.next_turn();
        Job { turn, batch: Arc::new(batch), state: State::Waiting, too_small: Vec::new() }
    }

    fn suits(&self, device: usize, batch: &S::Batch) -> bool {
        super::is_within_pace(self.stage(device), self.input, batch)
    }

    /// Replaces the job at `position` by its halves, if it has any.
    fn split(&mut self, position: usize, device: usize) -> bool {
        let halves = self.stage(device).split(self.input, &self.queue[position].batch);
        let Some([first, second]) = halves.map(|it| it.map(|half| self.job(half))) else {
            return false;
        };
        self.queue[position] = second;
        self.queue.insert(position, first);
        true
    }

    /// Fills the queue with batches that suit every device, and sets the window.
    fn plan(&mut self) -> Result<()> {
        let mut devices = self.health.working();
        let has_spares = devices.len() > 1;
        devices.truncate(if self.health.schedule == Schedule::One { 1 } else { usize::MAX });
        let first = self.stage(devices[0]);
        let mut batches = first.batches(self.input)?;
        for &device in &devices[1..] {
            let other = self.stage(device).batches(self.input)?;
            batches = std::cmp::max_by_key(other, batches, Vec::len);
        }
        let mut before = 0;
        while devices.len() > 1
            && (before + 1..BATCHES_PER_DEVICE * devices.len()).contains(&batches.len())
        {
            before = batches.len();
            let parts =
                |batch| first.split(self.input, &batch).map_or_else(|| vec![batch], Vec::from);
            batches = batches.into_iter().flat_map(parts).collect();
        }
        // On the CPU the copies use all threads, as the kernels do, so none is left to overlap them.
        let is_cpu = first.engine().threads().is_some();
        // Steps that are being timed must not overlap.
        let is_one_batch =
            batches.len() <= 1 && batches.iter().all(|it| self.suits(devices[0], it));
        let stays_on_thread = is_one_batch
            || (!has_spares && is_cpu)
            || (devices.len() == 1 && tracing::span_enabled!(tracing::Level::DEBUG));
        self.window = match devices.len() {
            _ if stays_on_thread => 1,
            1 => LONE_WINDOW,
            count => WINDOW_PER_DEVICE * count,
        };
        self.queue = batches.into_iter().map(|batch| self.job(batch)).collect();
        Ok(())
    }

    fn drive(
        mut self,
        send: &dyn Fn(usize, Order<S>),
        reports: &Receiver<Report<S>>,
        progress: &mut dyn FnMut(usize, usize) -> Result<()>,
    ) -> Result<S::Output> {
        let (mut output, mut done) = (S::Output::default(), 0);
        progress(0, self.queue.len())?;
        while !self.queue.is_empty() {
            reports.try_iter().for_each(|report| self.take(report));
            self.hand_out(send);
            match &self.queue[0].state {
                State::Failed(error) => return Err(error.clone()),
                &State::Done(device, ref results) => {
                    let download = || self.stage(device).download(results, &mut output);
                    if let Err(error) = debug_span!("download").in_scope(download) {
                        self.recover(0, device, error);
                        continue;
                    }
                    self.queue.pop_front();
                    self.health.count_batch(device);
                    done += 1;
                    progress(done, done + self.queue.len())?;
                }
                _ => self.take(reports.recv().expect("the run holds a sender")),
            }
        }
        Ok(output)
    }

    fn hand_out(&mut self, send: &dyn Fn(usize, Order<S>)) {
        let working = self.health.working();
        for position in 0..self.window {
            let Some(job) = self.queue.get(position) else { return };
            match job.state {
                State::Waiting if self.window > 1 || self.running.iter().sum::<usize>() == 0 => {}
                State::Failed(_) => return,
                _ => continue,
            }
            let mut able = working.clone();
            // If only devices with too little memory are left, one tries again, and gives the error.
            if able.iter().any(|device| !job.too_small.contains(device)) {
                able.retain(|device| !job.too_small.contains(device));
            }
            let device = match self.health.schedule {
                Schedule::One => able[0],
                Schedule::RoundRobin => able[job.turn % able.len()],
                Schedule::Free => {
                    able.iter().copied().min_by_key(|&it| self.running[it]).unwrap_or(able[0])
                }
            };
            if self.running[device] < THREADS_PER_DEVICE {
                while !self.suits(device, &self.queue[position].batch)
                    && self.split(position, device)
                {}
                let job = &mut self.queue[position];
                self.running[device] += 1;
                job.state = State::Running;
                send(device, (job.turn, Arc::clone(&job.batch)));
            }
        }
    }

    fn take(&mut self, (turn, device, outcome): Report<S>) {
        self.running[device] -= 1;
        let position =
            self.queue.iter().position(|job| job.turn == turn).expect("a running job is queued");
        match outcome.unwrap_or_else(|panic| resume_unwind(panic)) {
            // The window has closed to free memory.
            Ok(_) if self.window == 1 && position > 0 => {
                self.queue[position].state = State::Waiting
            }
            Ok(results) => self.queue[position].state = State::Done(device, results),
            Err(error) => self.recover(position, device, error),
        }
    }

    /// Decides what becomes of the job at `position`, which `device` could not do.
    fn recover(&mut self, position: usize, device: usize, error: Error) {
        self.queue[position].state = State::Waiting;
        let outcome = match error {
            Error::OutOfMemory { .. } => self.make_room(position, device, error),
            _ if error.is_device_fault() => self.health.retire(device, error),
            _ => Err(error),
        };
        // It is reported in its turn, so the first bad batch is named on every schedule.
        if let Err(error) = outcome {
            self.queue[position].state = State::Failed(error);
        }
    }

    /// Splits the job; or failing that frees what the others hold; or sends it to another device.
    fn make_room(&mut self, position: usize, device: usize, error: Error) -> Result<()> {
        let stage = self.stage(device);
        if let Some(pace) = stage.engine().pace() {
            pace.note_out_of_memory(S::NAME, stage.share(self.input, &self.queue[position].batch));
            stage.engine().free_unused_memory();
        }
        if self.split(position, device) {
            return Ok(());
        }
        if self.window > 1 {
            self.window = 1;
            for job in self.queue.iter_mut().filter(|job| matches!(job.state, State::Done(..))) {
                job.state = State::Waiting;
            }
        } else {
            let too_small = &mut self.queue[position].too_small;
            too_small.push(device);
            if self.health.working().iter().all(|other| too_small.contains(other)) {
                let (batch, error) = (&self.queue[position].batch, error.on(stage.engine()));
                return Err(stage.lone_event(batch).into_iter().fold(error, Error::in_event));
            }
        }
        Ok(())
    }
}
