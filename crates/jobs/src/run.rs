//! The one driver: it takes any job from its input to its results.

use std::num::NonZeroUsize;
use std::sync::Arc;

use hitcube_core::Pool;
use hitcube_io::Message;
use hitcube_io::plot::PictureFile;
use hitcube_truth::Figures;
use rayon::ThreadPool;
use tracing::info_span;

use crate::columns::with_columns;
use crate::overlap::{overlap, read_while_compiling};
use crate::{
    Context, Data, Job, Kept, Lookup, Observer, Pace, Request, Result, Source, Workers, Writer,
};

/// Where a run does its work, and who follows it.
#[derive(Clone, Copy)]
pub struct Runner<'a> {
    /// The devices.
    pub pool: &'a Pool,
    /// The threads that read and convert, if they are not rayon's global ones.
    pub helpers: Option<&'a ThreadPool>,
    /// Who follows the run.
    pub observer: &'a dyn Observer,
}

impl Runner<'_> {
    /// Does `work` so that its parallel loops use the helpers.
    pub fn with_helpers<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.helpers {
            Some(helpers) => helpers.install(work),
            None => work(),
        }
    }

    /// Whether the user has allowed only one thread, which then reads, computes and writes in turn.
    fn is_one_thread(&self) -> bool {
        self.pool.engines().iter().all(|engine| engine.threads() == Some(1))
    }
}

/// The [`Runner::helpers`] of a user who allows at most so many `threads`.
pub fn helpers(threads: NonZeroUsize) -> Result<ThreadPool> {
    let most = std::thread::available_parallelism().map_or(threads, |cores| cores.min(threads));
    Ok(rayon::ThreadPoolBuilder::new().num_threads(most.get()).build().map_err(Message::new)?)
}

/// What a finished run leaves.
#[derive(Debug)]
pub struct Outcome {
    /// The results in memory that [`Run::step`] has not given.
    pub kept: Kept,
    /// The further tables, by the names of their options.
    pub others: Vec<(&'static str, Kept)>,
    /// All warnings, in order.
    pub warnings: Vec<Message>,
    /// The summary, with the score if the input has truth.
    pub figures: Figures,
}

/// One job on one input. Dropping it before [`Run::finish`] leaves no file behind.
pub struct Run<J: Job> {
    job: Arc<J>,
    request: Request,
    source: J::Source,
    lookup: Lookup,
    /// It is made once there is a pool.
    state: Option<J::State>,
    writer: J::Writer,
    tally: J::Tally,
    plot: PictureFile,
    warnings: Vec<Message>,
}

impl<J: Job> Run<J> {
    /// Opens the input and starts the outputs. It needs no device, so a wrong path fails at once.
    pub fn start(job: Arc<J>, input: Data, request: Request) -> Result<Self> {
        let lookup = job.lookup().fork();
        let source = job.open(input, &lookup, &request)?;
        let (writer, tally) = job.create(&source, &request)?;
        let plot = PictureFile::create(request.plot.as_deref())?;
        Ok(Self {
            job,
            request,
            source,
            lookup,
            state: None,
            writer,
            tally,
            plot,
            warnings: Vec::new(),
        })
    }

    /// Does one chunk, and gives its results in memory, or none at the end of the input. Nothing
    /// runs between two calls, so the caller sets the pace.
    pub fn step(&mut self, runner: Runner) -> Result<Option<Kept>> {
        let did_work = self.advance(runner, Some(1))?;
        Ok(did_work.then(|| self.writer.take()))
    }

    /// Does the rest of the input, and puts the outputs in place.
    pub fn finish(mut self, runner: Runner) -> Result<Outcome> {
        let overlaps = self.source.pace() == Pace::Streamed && !runner.is_one_thread();
        self.advance(runner, (!overlaps).then_some(usize::MAX))?;
        Context::new(&self.request, runner.observer).go_on()?;
        runner.with_helpers(|| self.conclude(runner))
    }

    /// Does up to `chunks` chunks in turn, or without a number all chunks with the steps
    /// overlapped. It says whether there was a chunk.
    fn advance(&mut self, runner: Runner, chunks: Option<usize>) -> Result<bool> {
        let Self { job, request, source, lookup, state, writer, tally, warnings, .. } = self;
        let state = match state {
            Some(state) => state,
            None => state.insert(job.begin(source, runner.pool)?),
        };
        let (context, workers) = (Context::new(request, runner.observer), Workers::of(runner.pool));
        // A pool that has run before has most likely compiled these kernels too.
        let is_cold = || runner.pool.usage().iter().all(|device| device.batches == 0);
        let (warms_up, mut count) = (source.pace() == Pace::Whole && is_cold(), 0);
        let mut read = || {
            let chunk = runner
                .with_helpers(|| info_span!("read").in_scope(|| source.read(workers, &context)));
            // What was assumed may be the cause of an error.
            context.warn(lookup.take_warnings());
            chunk
        };
        let mut compute = |chunk| {
            count += 1;
            context.go_on()?;
            job.compute(state, chunk, &context)
        };
        let mut write = |results| {
            let record = || job.record(results, writer, tally, &context);
            runner.with_helpers(|| info_span!("write").in_scope(record))
        };
        match chunks {
            None => overlap(read, compute, write)?,
            Some(chunks) => {
                for position in 0..chunks {
                    let chunk = if warms_up && position == 0 {
                        read_while_compiling(
                            runner.pool,
                            runner.observer,
                            |it| job.warm_up(it),
                            &mut read,
                        )?
                    } else {
                        read()?
                    };
                    let Some(chunk) = chunk else { break };
                    write(compute(chunk)?)?;
                }
            }
        }
        warnings.extend(context.into_warnings());
        Ok(count > 0)
    }

    fn conclude(self, runner: Runner) -> Result<Outcome> {
        let Self { job, request, source, lookup, state, mut writer, mut tally, plot, mut warnings } =
            self;
        let context = Context::new(&request, runner.observer);
        if let Some(rest) = state.map(|state| job.flush(state)).transpose()?.flatten() {
            job.record(rest, &mut writer, &mut tally, &context)?;
        }
        context.warn(lookup.take_warnings().into_iter().chain(lookup.idle_choices()));
        let (figures, picture) = job.conclude(source, tally, &context);
        let figures =
            if request.summarises { with_columns(figures, lookup.found()) } else { figures };
        let (kept, others) = plot.finish_after(|| picture, || writer.finish(&context))?;
        warnings.extend(context.into_warnings());
        Ok(Outcome { kept, others, warnings, figures })
    }
}
