//! What a backend crate provides.

use cubecl::prelude::{Client, NativeExpand, Scope};
use cubecl::server::{Handle, ServerError};
use cubecl_runtime::runtime::Runtime;

use crate::Result;

type InPlace = unsafe fn(&Client, Handle, &mut dyn FnMut(&mut [u8])) -> Result<(), ServerError>;

/// The short cuts of a device that is the host.
#[derive(Debug, Clone, Copy)]
pub struct HostAccess {
    /// Lends the bytes of a handle to a closure, which spares an upload its copy. Nothing else may
    /// use them meanwhile.
    pub in_place: InPlace,
    /// A `u32` that is 0 at the start of a launch over so many items. It needs no upload.
    pub tickets: fn(&Client, usize) -> Handle,
}

/// The short cuts of a device with NVIDIA's warps: planes of 32 neighbouring units that can meet
/// on their own, a fence within a cube, and a multiply-add that rounds once.
#[derive(Clone, Copy)]
pub struct Warps {
    /// Adds to a kernel a fence that orders accesses to buffers among the units of one cube.
    pub cube_fence: fn(&Scope),
    /// Tells the assembler how many registers each unit of a kernel may take.
    pub allow_registers: fn(&Scope, u32),
    /// Gives each unit of a plane another's value. All of them must call it, and it waits for that.
    pub shuffle: fn(&Scope, Shuffle, Word, Word) -> Word,
    /// Likewise gives a bit for each unit whose argument is true.
    pub ballot: fn(&Scope, NativeExpand<bool>) -> Word,
}

type Word = NativeExpand<u32>;

/// Whose value a unit gets, by the second operand of a shuffle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shuffle {
    /// That of this rank.
    From,
    /// That of a rank lower by so much, or without one its own.
    Up,
    /// That of its rank with these bits flipped.
    Xor,
}

// It is part of a kernel's id, in which only its presence matters.
impl PartialEq for Warps {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Warps {}

impl std::hash::Hash for Warps {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

impl std::fmt::Debug for Warps {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("warps")
    }
}

/// A CubeCL runtime, and the devices it finds on this machine.
pub trait Backend {
    /// The runtime that compiles and launches kernels.
    type Runtime: Runtime;

    /// The name that users choose the backend by.
    const NAME: &'static str;

    /// Whether `f32` division and square root are correctly rounded on every
    /// device. If not, strict maths corrects their results.
    const ROUNDS_CORRECTLY: bool = false;

    /// Only hitcube's own CPU runtime has these.
    #[doc(hidden)]
    const HOST_ACCESS: Option<HostAccess> = None;

    /// Only hitcube's own CUDA backend has these.
    #[doc(hidden)]
    const WARPS: Option<Warps> = None;

    /// Whether kernels may compute in `f64`, given whether CubeCL says so.
    fn has_f64(reported: bool) -> bool {
        reported
    }

    /// The devices, best first. Having none is an error that says what to do.
    fn devices() -> Result<Vec<DeviceInfo>>;

    /// The runtime's handle for the device at `index` in [`Backend::devices`].
    fn device(index: usize) -> Result<<Self::Runtime as Runtime>::Device>;
}

/// What kind of processor a device is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// The host's cores.
    Cpu,
    /// A real graphics or compute card.
    Gpu,
    /// A GPU imitated on the host's cores. It is slow, and only good for tests.
    Software,
}

/// A device as its backend describes it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The backend's name.
    pub backend: &'static str,
    /// The device's position among those of its backend.
    pub index: usize,
    /// The maker's name for it.
    pub name: String,
    /// The interface that drives it, such as CUDA, Vulkan, Metal or DX12.
    pub api: String,
    /// What kind of processor it is.
    pub kind: DeviceKind,
}

impl DeviceInfo {
    /// Describes the device at `index` of the backend called `backend`.
    pub fn new(
        backend: &'static str,
        index: usize,
        name: impl Into<String>,
        api: impl Into<String>,
        kind: DeviceKind,
    ) -> Self {
        Self { backend, index, name: name.into(), api: api.into(), kind }
    }
}

impl std::fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{} ({})", self.backend, self.index, self.name)
    }
}
