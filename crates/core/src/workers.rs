//! The threads that help with the CPU's launches and with large copies.
//!
//! Whoever has a task works on it too, and units go to whichever thread asks next. So a helper that
//! the system is slow to run delays nothing. Helpers are started when first needed, are not pinned,
//! and sleep when there is no work.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// Launches of one batch follow each other sooner than this, and waking a core can take as long.
const SPIN: Duration = Duration::from_micros(500);
/// Each thread that joins a task calls this many more, so that none has to wake a hundred.
const CALLS: usize = 2;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// The cores that the affinity mask and the cgroup's quota left this process, when it first asked.
pub fn cores() -> usize {
    *CORES
}

struct Task {
    /// It is valid until all units are done.
    work: *const (dyn Fn(usize) + Sync),
    units: usize,
    helpers: usize,
    claimed: AtomicUsize,
    done: AtomicUsize,
    owner: Thread,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

// SAFETY: `work` is `Sync`, and the other fields are `Send` and `Sync`.
unsafe impl Send for Task {}
// SAFETY: likewise.
unsafe impl Sync for Task {}

impl Task {
    /// Does units until none is left. It says whether it did the last to end.
    fn work(&self) -> bool {
        let mut count = 0;
        while let unit = self.claimed.fetch_add(1, Ordering::Relaxed)
            && unit < self.units
        {
            // SAFETY: this unit is not done yet, so the owner is still waiting.
            let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { (*self.work)(unit) }));
            if let Err(panic) = outcome {
                lock(&self.panic).get_or_insert(panic);
            }
            count += 1;
        }
        count > 0 && self.done.fetch_add(count, Ordering::AcqRel) + count == self.units
    }

    fn is_done(&self) -> bool {
        self.done.load(Ordering::Acquire) == self.units
    }
}

struct Board {
    /// The tasks that want helpers, and how many more each.
    open: Vec<(Arc<Task>, usize)>,
    started: usize,
    sleeping: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { open: Vec::new(), started: 0, sleeping: 0 });
static CALLED: Condvar = Condvar::new();
/// The length of [`Board::open`], for helpers to watch without the lock.
static OPEN: AtomicUsize = AtomicUsize::new(0);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits a moment for `is_ready`, without sleeping. Any other thread that wants the core gets it.
fn spin(is_ready: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_ready() && start.elapsed() < SPIN {
        std::thread::yield_now();
    }
}

/// Wakes or starts some of the `missing` helpers of `task`.
fn call(mut board: MutexGuard<Board>, task: &Task, missing: usize) {
    OPEN.store(board.open.len(), Ordering::Relaxed);
    let woken = missing.min(CALLS).min(board.sleeping);
    let new = (missing.min(CALLS) - woken).min(task.helpers.saturating_sub(board.started));
    board.started += new;
    drop(board);
    (0..woken).for_each(|_| CALLED.notify_one());
    for _ in 0..new {
        // If the system has no more threads, the others do the work.
        let _ = std::thread::Builder::new().name("hitcube-worker".into()).spawn(help);
    }
}

fn help() {
    loop {
        let mut board = lock(&BOARD);
        while board.open.is_empty() {
            board.sleeping += 1;
            board = CALLED.wait(board).unwrap_or_else(PoisonError::into_inner);
            board.sleeping -= 1;
        }
        let (task, missing) = board.open.remove(0);
        if missing > 1 {
            board.open.push((Arc::clone(&task), missing - 1));
        }
        call(board, &task, missing - 1);
        if task.work() {
            task.owner.unpark();
        }
        spin(|| OPEN.load(Ordering::Relaxed) > 0);
    }
}

/// Does `work` for each number below `units`, on at most `threads` threads, the caller's included.
/// No unit may wait for another.
pub fn run(units: usize, threads: usize, work: &(dyn Fn(usize) + Sync)) {
    let helpers = units.min(threads).min(cores()).saturating_sub(1);
    if helpers == 0 {
        return (0..units).for_each(work);
    }
    let task = Arc::new(Task {
        // SAFETY: only the lifetime changes, and this function waits for every use.
        work: unsafe {
            std::mem::transmute::<*const (dyn Fn(usize) + Sync + '_), *const (dyn Fn(usize) + Sync)>(
                work,
            )
        },
        units,
        helpers,
        claimed: 0.into(),
        done: 0.into(),
        owner: std::thread::current(),
        panic: None.into(),
    });
    let mut board = lock(&BOARD);
    board.open.push((Arc::clone(&task), helpers));
    call(board, &task, helpers);
    task.work();

    let mut board = lock(&BOARD);
    board.open.retain(|(other, _)| !Arc::ptr_eq(other, &task));
    OPEN.store(board.open.len(), Ordering::Relaxed);
    drop(board);
    spin(|| task.is_done());
    while !task.is_done() {
        std::thread::park();
    }
    if let Some(panic) = lock(&task.panic).take() {
        resume_unwind(panic);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn each_unit_runs_once_for_many_callers_and_within_other_units() {
        let check = |units: usize| {
            let counts: Vec<AtomicUsize> = (0..units).map(|_| 0.into()).collect();
            run(units, 8, &|unit| run(2, 2, &|_| _ = counts[unit].fetch_add(1, Ordering::Relaxed)));
            assert!(counts.into_iter().all(|count| count.into_inner() == 2));
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..2000).for_each(|round| check(round % 9)));
            }
        });
    }

    #[test]
    fn no_more_threads_work_than_were_allowed() {
        for threads in [1, 2] {
            let seen = Mutex::new(HashSet::new());
            run(50, threads, &|_| {
                lock(&seen).insert(std::thread::current().id());
                std::thread::sleep(Duration::from_micros(200));
            });
            assert!(lock(&seen).len() <= threads);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller() {
        let outcome =
            crate::catch_panic(|| run(100, 4, &|unit| assert!(unit != 70, "unit {unit}")));
        assert_eq!(outcome, Err("unit 70".into()));
    }
}
