//! For those who write kernels, or bring a device or a backend of their own.
//!
//! It is the only module that names the types of CubeCL and wgpu, and it stays with CubeCL 0.11.
//! Each stage's `adopt` makes a batch of [`Buffer`]s, and the `column` of its results gives such
//! buffers back, so nothing but a few counts passes through the host.

pub use cubecl;
pub use hitcube_core::maths::Math;
pub use hitcube_core::team::{Counter, Rows, Team, TeamSum, Work};
pub use hitcube_core::views::Element;
pub use hitcube_core::{Backend, Buffer, EngineExt, Runtime, Teams, launch, launch_with_lanes};
pub use hitcube_primitives::{
    Compacted, DeviceHits, HitLists, Pair, Segments, compact, exclusive_scan, gather, sort,
    sort_segments, zeros,
};

/// Vectors of `N` values: 8 or 16 on a CPU, which does not vectorise by itself, and 1 on a GPU.
pub mod lanes {
    pub use hitcube_core::lanes::{
        Floats, Mask, Words, any, count, filled, floats, gather, greatest, ones, rows, scatter,
        sum, words,
    };
}

/// Trigonometry that gives the same bits on every device.
pub mod trigonometry {
    pub use hitcube_core::maths::trigonometry::{asin, atan2, sin_cos};

    /// The same functions in plain Rust, for a reference.
    pub mod host {
        pub use hitcube_core::maths::trigonometry::host::{asin, atan2, sin_cos};
    }
}

/// Sharing a wgpu device, and buffers on it, with the caller's own shaders.
#[cfg(feature = "wgpu")]
pub mod shared_wgpu {
    pub use hitcube_wgpu::{Binding, binding, engine_on, wgpu};
}
