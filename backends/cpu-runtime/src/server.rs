//! The server, which CubeCL calls on one thread. All streams are one.
//!
//! A launch runs within its call. Only while a kernel is compiling do launches and writes wait in
//! a queue, so that the caller goes on and names the next kernels to compile.

use std::collections::VecDeque;
use std::sync::Arc;

use cubecl_common::bytes::Bytes;
use cubecl_common::device::{DeviceId, DeviceService, ServerUtilitiesHandle, ServiceId};
use cubecl_common::profile::ProfileDuration;
use cubecl_environment::backtrace::BackTrace;
use cubecl_environment::future::DynFut;
use cubecl_environment::stream::StreamId;
use cubecl_server::allocator::ContiguousMemoryLayoutPolicy;
use cubecl_server::dry_run::LaunchMode;
use cubecl_server::kernel::CubeKernel;
use cubecl_server::logging::ServerLogger;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, MemoryAllocationMode, StreamMemoryReport,
};
use cubecl_server::runtime::Runtime;
use cubecl_server::server::*;
use cubecl_server::storage::ManagedResource;
use cubecl_server::timestamp_profiler::TimestampProfiler;

use crate::kernels::Kernels;
use crate::launch::Launch;
use crate::memory::{ALIGNMENT, Memory, Storage, View};
use crate::{CpuRuntime, properties};

/// Waiting work keeps its buffers from being reused. So it is done once this much more is allocated.
const MOST_HELD_BYTES: u64 = 64 << 20;

enum Task {
    Launch(Launch),
    Write(CopyDescriptor, Bytes),
}

impl Task {
    fn is_ready(&self) -> bool {
        !matches!(self, Self::Launch(launch) if launch.kernel.get().is_none())
    }

    fn uses(&self, binding: &BufferBinding) -> bool {
        let is_same = |other: &BufferBinding| other.memory.id() == binding.memory.id();
        match self {
            Self::Launch(launch) => launch.bindings().any(is_same),
            Self::Write(target, _) => is_same(&target.handle),
        }
    }
}

/// The server of [`CpuRuntime`].
pub struct CpuServer {
    utilities: Arc<ServerUtilities>,
    memory: Memory,
    kernels: Kernels,
    waiting: VecDeque<Task>,
    held_bytes: u64,
    profiler: TimestampProfiler,
}

impl std::fmt::Debug for CpuServer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CpuServer")
    }
}

/// CubeCL's idle server thread sets itself a timer every 150 µs, although new work wakes it.
/// Letting those timers run late takes it from 5% of a core to next to nothing.
fn relax_timers() {
    #[cfg(target_os = "linux")]
    // SAFETY: it sets a number of this thread, in nanoseconds.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 50_000_000 as libc::c_ulong)
    };
}

impl DeviceService for CpuServer {
    fn init(device: DeviceId) -> Self {
        relax_timers();
        let properties = properties::of_host();
        let limit = properties.memory.max_page_size.try_into().unwrap_or(usize::MAX);
        let (utilities, _) = ServerUtilities::init(
            ServiceId::of::<Self>(device),
            "cpu",
            properties,
            CpuRuntime::target_properties(),
            Arc::default(),
            ContiguousMemoryLayoutPolicy::new(ALIGNMENT),
        );
        Self {
            utilities: Arc::new(utilities),
            memory: Memory::new(limit),
            kernels: Kernels::new(properties::f16_evaluation()),
            waiting: VecDeque::new(),
            held_bytes: 0,
            profiler: TimestampProfiler::default(),
        }
    }

    fn utilities(&self) -> ServerUtilitiesHandle {
        self.utilities.clone()
    }
}

fn expect_contiguous(copy: &CopyDescriptor) -> Result<(), ServerError> {
    match CpuRuntime::can_read_tensor(&copy.shape, &copy.strides) {
        true => Ok(()),
        false => Err(IoError::UnsupportedStrides { backtrace: BackTrace::capture() }.into()),
    }
}

impl CpuServer {
    fn submit(&mut self, task: Task) {
        self.waiting.push_back(task);
        self.finish(self.waiting.iter().take_while(|task| task.is_ready()).count());
    }

    /// Does the first `count` waiting tasks.
    fn finish(&mut self, count: usize) {
        for task in self.waiting.drain(..count) {
            let outcome = match task {
                Task::Launch(launch) => launch.run(&mut self.memory),
                Task::Write(target, bytes) => {
                    let outcome = copy(&self.memory, &target, &bytes);
                    self.memory.written(&target.handle, &outcome);
                    outcome
                }
            };
            outcome.unwrap_or_else(|error| self.profiler.failure(&error));
        }
        if self.waiting.is_empty() {
            self.held_bytes = 0;
        }
    }

    fn finish_all(&mut self) {
        self.finish(self.waiting.len());
    }

    /// Does all work on `binding`, and gives the failure of any.
    fn settle(&mut self, binding: &BufferBinding) -> Result<(), ServerError> {
        let last = self.waiting.iter().rposition(|task| task.uses(binding));
        self.finish(last.map_or(0, |last| last + 1));
        self.memory.check(binding)
    }

    fn view(&mut self, binding: &BufferBinding) -> Result<View, ServerError> {
        self.settle(binding).and_then(|()| self.memory.view(binding))
    }
}

fn copy(memory: &Memory, target: &CopyDescriptor, bytes: &[u8]) -> Result<(), ServerError> {
    let view = expect_contiguous(target).and_then(|()| memory.view(&target.handle))?;
    if bytes.len() > view.bytes().len() {
        let message = format!("{} bytes do not fit in {}", bytes.len(), view.bytes().len());
        return Err(ServerError::Validation { message, backtrace: BackTrace::capture() });
    }
    // SAFETY: they fit, and no kernel is running. The source may be a read of the same buffer.
    unsafe { std::ptr::copy(bytes.as_ptr(), view.bytes().cast(), bytes.len()) };
    Ok(())
}

impl ServerCommunication for CpuServer {}

impl Server for CpuServer {
    fn logger(&self) -> Arc<ServerLogger> {
        Arc::clone(&self.utilities.logger)
    }

    fn utilities(&self) -> Arc<ServerUtilities> {
        Arc::clone(&self.utilities)
    }

    fn initialize_memory(
        &mut self,
        handle: ManagedMemoryHandle,
        size: u64,
        _: StreamId,
    ) -> Result<(), ServerError> {
        self.held_bytes = self.held_bytes.saturating_add(size);
        if self.waiting.is_empty() || self.held_bytes > MOST_HELD_BYTES {
            self.finish_all();
        }
        self.memory.allocate(handle, size.try_into().unwrap_or(usize::MAX))
    }

    fn read(
        &mut self,
        sources: Vec<CopyDescriptor>,
        _: StreamId,
    ) -> DynFut<Result<Vec<Bytes>, ServerError>> {
        let read = |source: &CopyDescriptor| {
            expect_contiguous(source).and_then(|()| self.view(&source.handle)).map(View::into_bytes)
        };
        Box::pin(std::future::ready(sources.iter().map(read).collect()))
    }

    fn write(&mut self, copies: Vec<(CopyDescriptor, Bytes)>, _: StreamId) {
        copies.into_iter().for_each(|(target, bytes)| self.submit(Task::Write(target, bytes)));
    }

    unsafe fn launch(
        &mut self,
        kernel: Box<dyn CubeKernel>,
        cubes: CubeCount,
        arguments: KernelArguments,
        _: StreamId,
        mode: LaunchMode,
    ) {
        let offsets = arguments.buffers().fold(ALIGNMENT as u64, |all, it| all | it.range().start);
        let units = kernel.id().cube_dim;
        let threads = units.num_elems().min(self.utilities.properties.hardware.max_units_per_cube);
        let kernel =
            self.kernels.get(kernel, 1 << offsets.trailing_zeros(), threads.max(1) as usize);
        match mode.is_skipped() {
            true => drop(kernel.wait().as_ref()),
            false => self.submit(Task::Launch(Launch { kernel, cubes, units, arguments })),
        }
    }

    fn check(&mut self, bindings: Vec<BufferBinding>, _: StreamId) -> Result<(), ServerError> {
        bindings.iter().try_for_each(|binding| self.settle(binding))
    }

    fn flush(&mut self, _: StreamId) -> Result<(), ServerError> {
        self.finish_all();
        Ok(())
    }

    fn sync(
        &mut self,
        bindings: Vec<BufferBinding>,
        stream: StreamId,
    ) -> DynFut<Result<(), ServerError>> {
        self.finish_all();
        Box::pin(std::future::ready(self.check(bindings, stream)))
    }

    fn memory_report(&mut self, stream: StreamId) -> Option<StreamMemoryReport> {
        Some(StreamMemoryReport { stream, pools: self.memory.report(), auxiliary: Vec::new() })
    }

    fn memory_cleanup(&mut self, _: StreamId) -> Result<(), ServerError> {
        self.finish_all();
        self.memory.release();
        Ok(())
    }

    fn allocation_mode(&mut self, _: MemoryAllocationMode, _: StreamId) {}

    fn start_profile(&mut self, _: StreamId) -> Result<ProfilingToken, ServerError> {
        self.finish_all();
        Ok(self.profiler.start())
    }

    fn end_profile(
        &mut self,
        _: StreamId,
        token: ProfilingToken,
    ) -> Result<ProfileDuration, ProfileError> {
        self.finish_all();
        self.profiler.stop(token)
    }
}

impl ServerStorage for CpuServer {
    type Storage = Storage;

    fn get_resource(
        &mut self,
        binding: BufferBinding,
        _: StreamId,
    ) -> Result<ManagedResource<View>, ServerError> {
        self.view(&binding).map(|view| ManagedResource::new(binding.memory, view))
    }
}
