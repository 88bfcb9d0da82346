//! Reading, compiling, computing and writing side by side.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use hitcube_core::{Engine, Pool};
use tracing::info_span;

use crate::{Observer, Result};

/// A read that ends sooner has no use for a warm-up.
const QUICK_READ: Duration = Duration::from_millis(20);

/// Does `read`, while `warm_up` has each engine compile its kernels on some tiny input.
/// Compiling cannot be stopped, so `observer` is told at once if `read` fails meanwhile.
pub(crate) fn read_while_compiling<T>(
    pool: &Pool,
    observer: &dyn Observer,
    warm_up: impl Fn(&Engine) -> hitcube_core::Result<()> + Sync,
    read: impl FnOnce() -> Result<T>,
) -> Result<T> {
    std::thread::scope(|scope| {
        let (_reading, ended) = sync_channel::<()>(0);
        let (warm_up, start) = (&warm_up, Instant::now());
        let compiling = scope.spawn(move || {
            if ended.recv_timeout(QUICK_READ) == Err(RecvTimeoutError::Timeout) {
                let _span = info_span!("compile").entered();
                for engine in pool.engines().iter().filter(|engine| engine.threads() != Some(1)) {
                    // The run itself meets any fault again, and reports it.
                    let _ = warm_up(engine);
                }
            }
        });
        read().inspect_err(|error| {
            if start.elapsed() >= QUICK_READ && !compiling.is_finished() {
                observer.failing(error);
            }
        })
    })
}

/// Takes each chunk that `read` gives through `compute` and then `write`, in order. The
/// three run on threads of their own, `compute` on the caller's.
pub(crate) fn overlap<Chunk: Send, Results: Send>(
    mut read: impl FnMut() -> Result<Option<Chunk>> + Send,
    mut compute: impl FnMut(Chunk) -> Result<Results>,
    write: impl FnMut(Results) -> Result<()> + Send,
) -> Result<()> {
    // A thread that fails hangs up, which stops the others without an error of their own.
    std::thread::scope(|scope| {
        let (send_chunk, chunks) = sync_channel(0);
        let (send_results, results) = sync_channel(0);
        let reader = scope.spawn(move || {
            while let Some(chunk) = read()? {
                if send_chunk.send(chunk).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let writer = scope.spawn(move || results.into_iter().try_for_each(write));
        let mut compute_all = move || -> Result<()> {
            for chunk in &chunks {
                if send_results.send(compute(chunk)?).is_err() {
                    break;
                }
            }
            Ok(())
        };
        let computed = compute_all();
        drop(compute_all);
        let ended = [writer.join(), reader.join()]
            .map(|ended| ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        ended.into_iter().try_fold(computed?, |(), ended| ended)
    })
}
