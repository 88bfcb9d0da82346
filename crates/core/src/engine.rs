//! An opened device, and the shapes in which kernels run on it.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use cubecl::bytes::Bytes;
use cubecl::ir::{ElemType, FloatKind, UIntKind};
use cubecl::prelude::*;
use cubecl::server::{Handle, ServerError};
use cubecl_environment::stream::StreamId;
use cubecl_runtime::runtime::Runtime;

use crate::error::catch_panic;
use crate::maths::{MathLaunch, Rounding};
use crate::pool::Pace;
use crate::receipts::{Launching, Receipts};
use crate::team::WorkLaunch;
use crate::{
    Backend, Buffer, Check, DeviceInfo, DeviceKind, Error, HostAccess, LaunchGrid, Result, Tuning,
    Warps, self_test,
};

/// Assumed of a GPU that does not say.
const USUAL_MULTIPROCESSORS: usize = 32;
/// Kernels index with 32 bits, and some drivers take byte offsets as signed.
const MAX_BUFFER_BYTES: u64 = (1 << 31) - 256;

/// How exactly floats are computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MathMode {
    /// Every operation rounds as IEEE 754 says, so all devices decide alike.
    #[default]
    Strict,
    /// The device may fuse and approximate. A result at the edge of a cut may
    /// differ between devices.
    Fast,
}

/// How an [`Engine`] is opened. Start from [`EngineOptions::default`].
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct EngineOptions {
    /// The device's position in its backend's list. The default is the best one that works.
    pub device: Option<usize>,
    /// The most cores that the CPU backend uses. The default is all of them.
    pub threads: Option<NonZeroUsize>,
    /// How exactly floats are computed.
    pub math: MathMode,
    /// The most items, such as events, in one batch. The default suits the device.
    pub batch_size: Option<NonZeroUsize>,
    /// The most bytes in one device buffer, if less than the device allows.
    /// Batches are split to keep within it.
    pub buffer_bytes: Option<NonZeroUsize>,
}

/// What an engine's device can do.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in one buffer.
    pub buffer_bytes: usize,
    /// The most buffers in one launch, where there is a limit.
    pub bindings: Option<usize>,
    /// The most units in one cube. On the CPU a unit is a thread.
    pub cube_units: usize,
    /// The bytes of shared memory in one cube.
    pub shared_bytes: usize,
    /// Whether kernels may compute in `f64`.
    pub f64: bool,
}

/// The bytes that an engine's buffers have moved between host and device.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfers {
    /// From the host.
    pub uploaded: u64,
    /// To the host.
    pub downloaded: u64,
}

/// One opened device. Clones are cheap and share it.
#[derive(Clone)]
pub struct Engine(Arc<Opened>);

struct Opened {
    client: Client,
    device: DeviceInfo,
    options: EngineOptions,
    limits: Limits,
    rounding: Rounding,
    tuning: Tuning,
    threads: usize,
    host_access: Option<HostAccess>,
    warps: Option<Warps>,
    receipts: Option<Receipts>,
    pace: Option<Pace>,
    uploaded: AtomicU64,
    downloaded: AtomicU64,
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Engine({})", self.device())
    }
}

impl Engine {
    /// Opens a device of the backend `B`.
    pub fn open<B: Backend>(options: &EngineOptions) -> Result<Self> {
        let devices = B::devices()?;
        let count = devices.len();
        let mut first_refusal = None;
        for device in devices {
            if options.device.is_none_or(|index| index == device.index) {
                match Self::open_device::<B>(device, options) {
                    Ok(engine) => return Ok(engine),
                    Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
                }
            }
        }
        Err(first_refusal.unwrap_or_else(|| {
            let index = options.device.unwrap_or(0);
            let reason = format!("there is no device {index}; it has {count}, numbered from 0");
            Error::unavailable(B::NAME, reason)
        }))
    }

    fn open_device<B: Backend>(device: DeviceInfo, options: &EngineOptions) -> Result<Self> {
        let _span = tracing::info_span!("open", %device).entered();
        let handle = B::device(device.index)?;
        let client = catch_panic(|| B::Runtime::client(&handle)).map_err(|cause| {
            let reason = format!("{device} did not start ({cause}); check its driver and memory");
            Error::unavailable(B::NAME, reason)
        })?;
        Self::new(
            client,
            device,
            B::ROUNDS_CORRECTLY,
            B::has_f64,
            B::HOST_ACCESS,
            B::WARPS,
            options,
        )
    }

    fn new(
        mut client: Client,
        device: DeviceInfo,
        rounds_correctly: bool,
        has_f64: fn(bool) -> bool,
        host_access: Option<HostAccess>,
        warps: Option<Warps>,
        options: &EngineOptions,
    ) -> Result<Self> {
        // CubeCL gives each thread a stream with memory of its own. With one stream for the
        // engine, the threads of a run reuse each other's buffers.
        // SAFETY: the stream is one that this client could have used anyway, and its server
        // takes the calls of all threads one at a time.
        unsafe { client.set_stream(StreamId::current()) };
        let properties = client.properties();
        let hardware = &properties.hardware;
        let on_cpu = device.kind == DeviceKind::Cpu;
        let at_most = |wanted: Option<NonZeroUsize>, most: usize| {
            wanted.map_or(most, |wanted| wanted.get().min(most))
        };
        let cube_units = hardware.max_units_per_cube as usize;
        let device_bytes = properties.memory.max_page_size.min(MAX_BUFFER_BYTES) as usize;
        let limits = Limits {
            buffer_bytes: at_most(options.buffer_bytes, device_bytes),
            bindings: (hardware.max_bindings < u32::MAX).then_some(hardware.max_bindings as usize),
            cube_units,
            shared_bytes: hardware.max_shared_memory_size,
            f64: has_f64(
                // Strict products pass through 64-bit integers.
                properties.supports_type(ElemType::Float(FloatKind::F64))
                    && properties.supports_type(ElemType::UInt(UIntKind::U64)),
            ),
        };
        let threads = at_most(options.threads, cube_units);
        let strict = options.math == MathMode::Strict;
        let multiprocessors = match device.kind {
            DeviceKind::Software => 1,
            _ => hardware
                .num_streaming_multiprocessors
                .map_or(USUAL_MULTIPROCESSORS, |it| it as usize),
        };
        // wgpu tells only the size of the largest buffer.
        let memory = &properties.memory;
        let memory_bytes = memory.max_memory().unwrap_or(memory.max_page_size.saturating_mul(4));
        let engine = Self(Arc::new(Opened {
            rounding: Rounding::new(strict, on_cpu, warps.is_some(), rounds_correctly),
            tuning: match on_cpu {
                true => Tuning::cpu(threads, hardware.load_width as usize),
                false => Tuning::gpu(warps.is_some(), multiprocessors),
            },
            threads,
            options: options.clone(),
            host_access,
            warps,
            receipts: (!on_cpu).then(|| Receipts::new(&client, &device)).flatten(),
            pace: (!on_cpu)
                .then(|| Pace::new(memory_bytes, hardware.num_streaming_multiprocessors)),
            uploaded: 0.into(),
            downloaded: 0.into(),
            limits,
            device,
            client,
        }));
        if !on_cpu && options.buffer_bytes.is_some() {
            // The caller's limit is for batches, and may be too small for the checks.
            let (client, device) = (engine.client().clone(), engine.device().clone());
            let unlimited = EngineOptions { buffer_bytes: None, ..options.clone() };
            Self::new(client, device, rounds_correctly, has_f64, host_access, warps, &unlimited)?;
        } else if !on_cpu {
            self_test::refuse_faulty(&engine)?;
        }
        Ok(engine)
    }

    /// The device that this engine drives.
    pub fn device(&self) -> &DeviceInfo {
        &self.0.device
    }

    /// What the device can do.
    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// The options that the engine was opened with.
    pub fn options(&self) -> &EngineOptions {
        &self.0.options
    }

    /// The number of cores in use, if the device is the CPU.
    pub fn threads(&self) -> Option<usize> {
        (self.device().kind == DeviceKind::Cpu).then_some(self.0.threads)
    }

    /// What has been moved since the engine was opened.
    pub fn transfers(&self) -> Transfers {
        let [uploaded, downloaded] =
            [&self.0.uploaded, &self.0.downloaded].map(|bytes| bytes.load(Ordering::Relaxed));
        Transfers { uploaded, downloaded }
    }

    pub(crate) fn host_access(&self) -> Option<HostAccess> {
        self.0.host_access
    }

    /// Whether uploads are quicker from page-locked memory, which only CUDA hands out.
    pub(crate) fn has_locked_memory(&self) -> bool {
        self.0.warps.is_some()
    }

    /// Makes a call of the client that waits for the device.
    pub(crate) fn call<T>(&self, call: impl FnOnce() -> Result<T, ServerError>) -> Result<T> {
        catch_panic(call)
            .map_err(|detail| Error::DeviceLost { detail })?
            .map_err(|error| Error::from_server(&error).on(self))
    }

    /// Makes a call of the client that may submit the launches so far. See [`Receipts`].
    pub(crate) fn between_launches<T>(&self, call: impl FnOnce(&Client) -> T) -> T {
        let _paused = self.0.receipts.as_ref().map(Receipts::pause);
        call(self.client())
    }

    /// Waits for the kernels that write `handle`, and gives its bytes.
    pub(crate) fn read(&self, handle: Handle) -> Result<Bytes> {
        match &self.0.receipts {
            Some(receipts) => self.call(|| receipts.read(self.client(), handle))?,
            None => self.call(|| self.client().read_one(handle)),
        }
    }

    /// The size of a GPU's batches.
    pub(crate) fn pace(&self) -> Option<&Pace> {
        self.0.pace.as_ref()
    }

    /// Gives the pool's unused memory back to the driver. Its pages are as large as the largest
    /// buffer so far, so without this a smaller batch would need as much as the one that failed.
    pub(crate) fn free_unused_memory(&self) {
        // A device that cannot do so fails again when it is next used.
        let _ = self.call(|| self.between_launches(Client::memory_cleanup));
    }

    pub(crate) fn count_upload(&self, bytes: usize) {
        self.0.uploaded.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    pub(crate) fn count_download(&self, bytes: usize) {
        self.0.downloaded.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Waits until the device has done all that was launched.
    pub fn wait(&self) -> Result<()> {
        self.call(|| cubecl::future::block_on(self.between_launches(Client::sync)))
    }

    /// Tries the arithmetic, loops, barriers and atomics that the stages rely on.
    /// A device that passes every check gives the same answers as any other that does.
    /// A GPU has passed a shorter form of these checks when it was opened.
    pub fn self_test(&self) -> Result<Vec<Check>> {
        self_test::run(self)
    }
}

/// The leading arguments of a launch in which teams share out items.
#[non_exhaustive]
pub struct Teams {
    /// The number of cubes.
    pub cubes: CubeCount,
    /// The units of each.
    pub units: CubeDim,
    /// The kernel's [`Work`](crate::team::Work) argument.
    pub work: WorkLaunch,
}

/// What kernel authors need from an [`Engine`]. It stands apart since it names CubeCL's types.
pub trait EngineExt: Sized + sealed::Sealed {
    /// Makes an engine of a client that the caller already has.
    fn from_client(client: Client, options: &EngineOptions) -> Result<Self>;

    /// The client to launch on.
    fn client(&self) -> &Client;

    /// Whether the buffers of `other` can be used on this engine.
    fn shares_device(&self, other: &Self) -> bool;

    /// The number of lanes that suits the device's vector registers.
    fn lanes(&self) -> usize;

    /// The number of members of a team: 1 on the CPU, a cube on a GPU.
    fn team_width(&self) -> usize;

    /// A kernel's [`Math`](crate::maths::Math) argument.
    fn math(&self) -> MathLaunch;

    /// The shape of one launch over `items` work items.
    fn teams(&self, items: usize) -> Teams;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::Engine {}
}

impl EngineExt for Engine {
    fn from_client(client: Client, options: &EngineOptions) -> Result<Self> {
        let properties = client.properties();
        let on_cpu = properties.hardware.num_cpu_cores.is_some();
        let kind = if on_cpu { DeviceKind::Cpu } else { DeviceKind::Gpu };
        let name = properties.identity.name.clone();
        let device = DeviceInfo::new(client.name(), 0, name, client.name(), kind);
        Self::new(client, device, on_cpu, std::convert::identity, None, None, options)
    }

    fn client(&self) -> &Client {
        &self.0.client
    }

    fn shares_device(&self, other: &Self) -> bool {
        self.client().service_id() == other.client().service_id()
    }

    fn lanes(&self) -> usize {
        self.0.tuning.lanes
    }

    fn team_width(&self) -> usize {
        self.0.tuning.team_width
    }

    fn math(&self) -> MathLaunch {
        MathLaunch::new(0, self.0.rounding)
    }

    fn teams(&self, items: usize) -> Teams {
        self.teams_on(items.into())
    }
}

/// What only hitcube's own stages need from an [`Engine`]. `hitcube` does not export this trait.
pub trait EngineInternals {
    /// The sizes that suit the device.
    fn tuning(&self) -> &Tuning;

    /// Refuses `buffer`, which messages call `place`, if it is on another device.
    fn expect_own<T: Pod + Send + Sync>(&self, buffer: &Buffer<T>, place: &str) -> Result<()>;

    /// Refuses a config whose `precision` is `f64`, if the device lacks that.
    fn expect_f64(&self) -> Result<()>;

    /// [`EngineExt::teams`] for any [`LaunchGrid`].
    fn teams_on(&self, grid: LaunchGrid) -> Teams;

    /// The result must live during a launch, so that a read notices if the device has dropped it.
    fn start_launch(&self) -> Option<Launching<'_>>;

    /// Makes the launches of one step inside `span`. If the span is being
    /// recorded, waits for them, so that it measures the device's time.
    fn step<T>(&self, span: tracing::Span, launch: impl FnOnce() -> Result<T>) -> Result<T>;

    /// Does `work`, on the CPU on the device's own thread. A launch or a read is a plain call
    /// there, and from any other thread costs two wake-ups and some spinning. `work` must not wait
    /// for another thread that uses the engine.
    fn directly<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T>;
}

impl EngineInternals for Engine {
    fn tuning(&self) -> &Tuning {
        &self.0.tuning
    }

    fn expect_own<T: Pod + Send + Sync>(&self, buffer: &Buffer<T>, place: &str) -> Result<()> {
        if self.shares_device(buffer.engine()) {
            return Ok(());
        }
        let (there, here) = (buffer.engine().device(), self.device());
        Err(Error::input(place, format!("it is on another device, {there}, and not on {here}")))
    }

    fn expect_f64(&self) -> Result<()> {
        let reason = || {
            format!("is f64, which {} does not have; choose f32, or the cpu backend", self.device())
        };
        self.limits().f64.then_some(()).ok_or_else(|| Error::config("precision", reason()))
    }

    fn teams_on(&self, LaunchGrid { items, width, most_cubes }: LaunchGrid) -> Teams {
        let width = width.unwrap_or(self.team_width()) as u32;
        let (cubes, units, tickets) = match self.threads() {
            Some(threads) => {
                let counter = match self.host_access() {
                    Some(access) => (access.tickets)(self.client(), items),
                    None => self.client().create_from_slice(&[0; size_of::<u32>()]),
                };
                // SAFETY: the handle holds one `u32`.
                (1, threads as u32, Some(unsafe { BufferArg::from_raw_parts(counter, 1) }))
            }
            None => (items.clamp(1, most_cubes) as u32, width, None),
        };
        Teams {
            cubes: CubeCount::new_1d(cubes),
            units: CubeDim::new_1d(units),
            work: WorkLaunch::new(items as u32, tickets.into(), width, self.0.warps),
        }
    }

    fn start_launch(&self) -> Option<Launching<'_>> {
        self.0.receipts.as_ref().map(|receipts| receipts.start_launch(self.client()))
    }

    fn step<T>(&self, span: tracing::Span, launch: impl FnOnce() -> Result<T>) -> Result<T> {
        let _entered = span.enter();
        let result = launch()?;
        if !span.is_disabled() {
            self.wait()?;
        }
        Ok(result)
    }

    fn directly<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let (mut work, mut outcome) = (Some(work), None);
        self.on_device_thread(&mut || outcome = work.take().map(|work| work()))?;
        outcome.expect("the work was done")
    }
}

impl Engine {
    fn on_device_thread(&self, work: &mut (dyn FnMut() + Send)) -> Result<()> {
        if self.host_access().is_none() {
            work();
            return Ok(());
        }
        let (subscriber, span) =
            (tracing::dispatcher::get_default(Clone::clone), tracing::Span::current());
        let traced = || tracing::dispatcher::with_default(&subscriber, || span.in_scope(work));
        let outcome =
            self.call(|| self.client().exclusive(|| catch_unwind(AssertUnwindSafe(traced))))?;
        outcome.map_err(|panic| resume_unwind(panic))
    }
}
