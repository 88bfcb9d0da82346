//! Uses of the stages' tracing spans: a Chrome trace, and the time of each step.

use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::Result;
use hitcube_io::OutputFile;
use tracing::{Level, Metadata, Subscriber, span};
use tracing_chrome::{ChromeLayerBuilder, FlushGuard};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

/// A value that a subscriber fills, and that is taken out afterwards.
#[derive(Default)]
struct Shared<T>(Arc<Mutex<T>>);

impl<T: Default> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

/// The trace is kept in memory, since its writer would panic on a full disk.
impl Write for Shared<Vec<u8>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn is_ours(span: &Metadata) -> bool {
    span.target().starts_with("hitcube")
}

/// A Chrome trace of the rest of the process.
pub struct Recording {
    file: OutputFile,
    text: Shared<Vec<u8>>,
    writer: FlushGuard,
}

impl Recording {
    pub fn start(path: &Path) -> Result<Self> {
        let (file, text) = (OutputFile::create(path)?, Shared::default());
        let (layer, writer) = ChromeLayerBuilder::new()
            .writer(text.share())
            .include_args(true)
            .include_locations(false)
            .build();
        tracing::subscriber::set_global_default(
            Registry::default().with(layer.with_filter(filter_fn(is_ours))),
        )?;
        Ok(Self { file, text, writer })
    }

    pub fn finish(self) -> Result<()> {
        drop(self.writer);
        Ok(self.file.finish_with(&self.text.lock())?)
    }
}

/// The seconds spent in each step, in the order of their first use.
pub type StepTimes = Vec<(&'static str, f64)>;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Shared<StepTimes> {
    fn on_new_span(&self, _: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(Instant::now());
        }
    }

    fn on_close(&self, id: span::Id, context: Context<'_, S>) {
        let Some(span) = context.span(&id) else { return };
        let seconds =
            span.extensions().get::<Instant>().map_or(0.0, |start| start.elapsed().as_secs_f64());
        let mut steps = self.lock();
        match steps.iter_mut().find(|(name, _)| *name == span.name()) {
            Some((_, total)) => *total += seconds,
            None => steps.push((span.name(), seconds)),
        }
    }
}

/// Times the steps that `work` takes on this thread. Steps are the spans of debug level.
pub fn time_steps<T>(work: impl FnOnce() -> hitcube::Result<T>) -> Result<StepTimes> {
    let times = Shared::<StepTimes>::default();
    let is_step = filter_fn(|span| is_ours(span) && *span.level() == Level::DEBUG);
    tracing::subscriber::with_default(
        Registry::default().with(times.share().with_filter(is_step)),
        work,
    )?;
    Ok(std::mem::take(&mut times.lock()))
}
