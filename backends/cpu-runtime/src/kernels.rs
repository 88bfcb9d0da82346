//! Getting a kernel's code: from this process, from the disk, or from a compile in the background.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cubecl_common::hash::{StableHash, StableHasher};
use cubecl_environment::backtrace::BackTrace;
use cubecl_server::compiler::CompilationError;
use cubecl_server::config::compilation::F16Evaluation;
use cubecl_server::id::KernelId;
use cubecl_server::kernel::CubeKernel;
use cubecl_server::server::{LaunchError, ServerError};
use hitcube_core::{catch_panic, host};

use crate::cache::Cache;
use crate::compile::{EntryPoint, Host, Linker, Needs, Object, Options, compile};

/// LLVM recurses on long chains of operations.
const COMPILER_STACK: usize = 8 << 20;
/// A stage seldom has more kernels waiting than this.
const MOST_COMPILERS: usize = 16;

/// A kernel that can be launched.
pub struct Loaded {
    pub entry: EntryPoint,
    pub needs: Needs,
}

/// A kernel that may still be compiling.
pub type Slot = Arc<OnceLock<Result<Loaded, ServerError>>>;

struct Order {
    kernel: Box<dyn CubeKernel>,
    options: Options,
    key: StableHash,
    slot: Slot,
}

#[derive(Default)]
struct Queue {
    orders: VecDeque<Order>,
    compilers: usize,
}

/// What the server shares with the threads that compile.
struct Shared {
    cache: Option<Cache>,
    linker: Mutex<Option<Linker>>,
    queue: Mutex<Queue>,
}

pub struct Kernels {
    slots: HashMap<(KernelId, u32), Slot>,
    f16: F16Evaluation,
    shared: Arc<Shared>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn symbol(key: StableHash) -> String {
    format!("kernel_{key:032x}")
}

fn failure(kernel: &dyn CubeKernel, cause: String) -> ServerError {
    if host::is_short_of_memory() || cause.is_empty() {
        let reason = "too little is left to compile a kernel".into();
        return LaunchError::OutOfMemory { reason, backtrace: BackTrace::capture() }.into();
    }
    let reason = format!("{} did not compile: {cause}", kernel.id().short_name());
    LaunchError::from(CompilationError::Generic { reason, backtrace: BackTrace::capture() }).into()
}

/// A hash of all that decides a kernel's code.
fn key(kernel: &dyn CubeKernel, options: Options) -> Result<StableHash, String> {
    // Our own kernels follow from the build and their ids. Another's may also depend on what the
    // program has read, so its definition is hashed, which takes milliseconds.
    let is_own = kernel.name().starts_with("hitcube_");
    let definition =
        (!is_own).then(|| catch_panic(|| kernel.define().body.to_string())).transpose()?;
    let (build, host, id) = (buildid::build_id(), Host::get()?, kernel.id());
    Ok(StableHasher::hash_one(&(build, host, format!("{options:?}"), id, definition)))
}

impl Kernels {
    pub fn new(f16: F16Evaluation) -> Self {
        let shared = Shared { cache: Cache::open(), linker: None.into(), queue: Mutex::default() };
        Self { slots: HashMap::new(), f16, shared: Arc::new(shared) }
    }

    /// It returns at once. A missing kernel is compiled beside at most `threads - 1` others.
    pub fn get(&mut self, kernel: Box<dyn CubeKernel>, alignment: u32, threads: usize) -> Slot {
        let (shared, options) = (&self.shared, Options { alignment, f16: self.f16 });
        let id = (kernel.id(), alignment);
        let find = || {
            let slot = Slot::default();
            let stored = |key| Some(shared.link(key, shared.cache.as_ref()?.load(key)?));
            match key(&*kernel, options).map(|key| (key, stored(key))) {
                Ok((key, None)) => {
                    shared.order(Order { kernel, options, key, slot: Arc::clone(&slot) }, threads);
                }
                Ok((_, Some(Ok(loaded)))) => drop(slot.set(Ok(loaded))),
                Ok((_, Some(Err(cause)))) | Err(cause) => {
                    drop(slot.set(Err(failure(&*kernel, cause))))
                }
            }
            slot
        };
        Arc::clone(self.slots.entry(id).or_insert_with(find))
    }
}

impl Shared {
    fn link(&self, key: StableHash, Object { needs, code }: Object) -> Result<Loaded, String> {
        let mut linker = lock(&self.linker);
        let linker = match &mut *linker {
            Some(linker) => linker,
            none => none.insert(Linker::new(Host::get()?)?),
        };
        // SAFETY: the key covers the host, and a stored object has passed its checksum.
        Ok(Loaded { entry: unsafe { linker.load(&code, &symbol(key))? }, needs })
    }

    fn order(self: &Arc<Self>, order: Order, threads: usize) {
        let mut queue = lock(&self.queue);
        queue.orders.push_back(order);
        if queue.compilers >= threads.min(MOST_COMPILERS) {
            return;
        }
        queue.compilers += 1;
        drop(queue);
        let shared = Arc::clone(self);
        let builder = std::thread::Builder::new().name("hitcube-compile".into());
        if builder.stack_size(COMPILER_STACK).spawn(move || shared.compile_all()).is_err() {
            self.compile_all();
        }
    }

    fn compile_all(&self) {
        let next = || {
            let mut queue = lock(&self.queue);
            queue.compilers -= usize::from(queue.orders.is_empty());
            queue.orders.pop_front()
        };
        while let Some(order) = next() {
            // LLVM aborts when it runs out of memory.
            let loaded = match host::is_short_of_memory() {
                true => Err(String::new()),
                false => catch_panic(|| self.build(&order)).flatten(),
            };
            drop(order.slot.set(loaded.map_err(|cause| failure(&*order.kernel, cause))));
        }
    }

    fn build(&self, Order { kernel, options, key, .. }: &Order) -> Result<Loaded, String> {
        if kernel.source().is_some() {
            return Err("it is source text, and the cpu backend takes only CubeCL's IR".into());
        }
        let _span = tracing::info_span!("compile", kernel = kernel.id().short_name()).entered();
        let object = compile(kernel.define(), &symbol(*key), *options, Host::get()?)?;
        if let Some(Err(cause)) = self.cache.as_ref().map(|cache| cache.store(*key, &object)) {
            tracing::debug!("a kernel was not kept: {cause}");
        }
        self.link(*key, object)
    }
}
