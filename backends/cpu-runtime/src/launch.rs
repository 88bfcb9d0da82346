//! Running one kernel on the host's threads.

use std::sync::atomic::AtomicU32;
use std::sync::{LazyLock, OnceLock};

use cubecl_core::ir::settings::Dim3;
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::stream::StreamId;
use cubecl_llvm::cpu::synchronization::SYNC_CUBE_STATE_LEN;
use cubecl_server::client::Client;
use cubecl_server::memory_management::ManagedMemoryHandle;
use cubecl_server::server::{
    BufferBinding, CubeCount, Handle, KernelArguments, LaunchError, ServerError,
};
use hitcube_core::workers;

use crate::kernels::{Loaded, Slot};
use crate::memory::Memory;

/// Local arrays up to this size fit on the stack of any thread that Rust has started.
const USUAL_LOCAL_BYTES: usize = 512 << 10;
/// The stack that a unit gets besides its local arrays, on a thread of its own.
const SPARE_STACK: usize = 2 << 20;

/// It has no memory. Each launch that names it gets a fresh counter.
static TICKETS: LazyLock<ManagedMemoryHandle> = LazyLock::new(ManagedMemoryHandle::new);

/// A counter that starts at 0 in each launch, from which threads claim `items`. The handle's size
/// carries their number, so that no thread is woken for nothing.
pub fn tickets(client: &Client, items: usize) -> Handle {
    let size = (items.max(1) * size_of::<u32>()) as u64;
    Handle::from_memory(TICKETS.clone(), client.service_id(), StreamId::current(), size)
}

fn items_of(binding: &BufferBinding) -> Option<usize> {
    let is_tickets = binding.memory.id() == TICKETS.descriptor().id;
    is_tickets.then(|| binding.size as usize / size_of::<u32>())
}

/// A counter with a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicU32);

/// The addresses of a kernel's buffers and shared memories.
struct Table(Vec<*mut u8>);

// SAFETY: sharing the memory out among the units is the kernel's duty.
unsafe impl Sync for Table {}

pub struct Launch {
    pub kernel: Slot,
    pub cubes: CubeCount,
    pub units: Dim3,
    pub arguments: KernelArguments,
}

impl Launch {
    pub fn bindings(&self) -> impl Iterator<Item = &BufferBinding> {
        let count =
            if let CubeCount::Dynamic(binding) = &self.cubes { Some(binding) } else { None };
        self.arguments.buffers().chain(count)
    }

    /// Waits for the kernel's code, and runs it. A failure stays on the buffers that it writes.
    pub fn run(&self, memory: &mut Memory) -> Result<(), ServerError> {
        let kernel = self.kernel.wait().as_ref();
        let outcome = kernel.map_err(Clone::clone).and_then(|kernel| self.execute(kernel, memory));
        let io = kernel.ok().map(|kernel| &kernel.needs.io[..]);
        self.arguments.buffers_written(io).for_each(|binding| memory.written(binding, &outcome));
        outcome
    }

    fn cube_count(&self, memory: &Memory) -> Result<[u32; 3], ServerError> {
        let binding = match &self.cubes {
            &CubeCount::Static(x, y, z) => return Ok([x, y, z]),
            CubeCount::Dynamic(binding) => binding,
        };
        let bytes = memory.check(binding).and_then(|()| memory.view(binding))?.into_bytes();
        let words = bytes.as_chunks().0.first_chunk().ok_or_else(|| ServerError::Validation {
            message: "a count of cubes needs three words".into(),
            backtrace: BackTrace::capture(),
        });
        Ok(words?.map(u32::from_ne_bytes))
    }

    fn execute(
        &self,
        Loaded { entry, needs }: &Loaded,
        memory: &mut Memory,
    ) -> Result<(), ServerError> {
        let Self { arguments, units, .. } = self;
        arguments.buffers_read(Some(&needs.io)).try_for_each(|binding| memory.check(binding))?;
        let [x, y, z] = self.cube_count(memory)?;

        let counters: Vec<Counter> =
            arguments.buffers().filter_map(items_of).map(|_| Counter::default()).collect();
        let mut unused = counters.iter();
        let address = |binding| match items_of(binding).and_then(|_| unused.next()) {
            Some(counter) => Ok(counter.0.as_ptr().cast()),
            None => memory.view(binding).map(|view| view.bytes().cast()),
        };
        let mut table = Table(arguments.buffers().map(address).collect::<Result<_, _>>()?);
        let mut shared = Vec::new();
        for (place, &(size, alignment)) in (needs.first_shared..).zip(&needs.shared) {
            let block = memory.block(size + alignment)?;
            table.0.resize(table.0.len().max(place + 1), std::ptr::null_mut());
            table.0[place] = block.start().wrapping_add(block.start().align_offset(alignment));
            shared.push(block);
        }

        let barrier: [AtomicU32; SYNC_CUBE_STATE_LEN] = Default::default();
        let (table, scalars) = (&table, &arguments.info.data);
        let run_unit = |unit: usize| {
            let (unit, Dim3 { x: width, y: height, .. }) = (unit as u32, *units);
            let [i, j, k] = [unit % width, unit / width % height, unit / width / height];
            let counters = barrier.as_ptr().cast::<u32>().cast_mut();
            // SAFETY: the table is as the kernel was compiled for, and its bindings keep its memory.
            unsafe { entry(table.0.as_ptr(), x, y, z, i, j, k, counters, scalars.as_ptr()) };
        };
        let count = units.num_elems() as usize;
        if needs.has_barrier || needs.stack_bytes > USUAL_LOCAL_BYTES {
            return on_own_threads(count, needs.stack_bytes + SPARE_STACK, &run_unit);
        }
        let items = arguments.buffers().filter_map(items_of).max();
        workers::run(count, items.unwrap_or(count), &run_unit);
        Ok(())
    }
}

/// Runs all `count` units at once, or none: a unit would wait at a barrier for a missing one forever.
fn on_own_threads(
    count: usize,
    stack: usize,
    run_unit: &(dyn Fn(usize) + Sync),
) -> Result<(), ServerError> {
    let all_started = &OnceLock::new();
    std::thread::scope(|scope| {
        let started = (0..count).try_for_each(|unit| {
            let builder = std::thread::Builder::new().name("hitcube-unit".into()).stack_size(stack);
            let work = move || bool::then(*all_started.wait(), || run_unit(unit));
            builder.spawn_scoped(scope, work).map(drop)
        });
        all_started.get_or_init(|| started.is_ok());
        started.map_err(|cause| {
            let reason = format!("{count} threads could not be started: {cause}");
            LaunchError::OutOfMemory { reason, backtrace: BackTrace::capture() }.into()
        })
    })
}
