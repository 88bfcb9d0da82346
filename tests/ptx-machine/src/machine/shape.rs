//! The shape of a launch, and its limits, which are those of an H100.

use crate::error::{Error, Result};
use crate::ptx::Kernel;

/// Along x, y and z. The limit along x also holds for a cube's total.
pub const MAX_UNITS: [u32; 3] = [1024, 1024, 64];
/// Along x, y and z.
pub const MAX_CUBES: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_SHARED_BYTES: usize = 227 << 10;
const MAX_LOCAL_BYTES: usize = 512 << 10;

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The cubes along x, y and z.
    pub cubes: [u32; 3],
    /// The units of a cube along x, y and z.
    pub units: [u32; 3],
    /// The shared memory of a cube, beyond the kernel's static arrays.
    pub dynamic_shared_bytes: usize,
}

impl Shape {
    /// A row of cubes, each a row of units, without dynamic shared memory.
    pub fn linear(cubes: u32, units: u32) -> Shape {
        Shape { cubes: [cubes, 1, 1], units: [units, 1, 1], dynamic_shared_bytes: 0 }
    }

    pub(crate) fn cube_count(self) -> u64 {
        self.cubes.into_iter().map(u64::from).product()
    }

    pub(crate) fn unit_count(self) -> u64 {
        self.units.into_iter().map(u64::from).product()
    }

    pub(crate) fn all_shared_bytes(self, kernel: &Kernel) -> usize {
        kernel.static_shared_bytes.saturating_add(self.dynamic_shared_bytes)
    }

    pub(crate) fn check(self, kernel: &Kernel) -> Result<()> {
        let fits = |extent: [u32; 3], max: [u32; 3]| {
            extent.into_iter().zip(max).all(|(count, max)| (1..=max).contains(&count))
        };
        let can_launch = fits(self.cubes, MAX_CUBES)
            && fits(self.units, MAX_UNITS)
            && self.unit_count() <= MAX_UNITS[0].into()
            && self.all_shared_bytes(kernel) <= MAX_SHARED_BYTES
            && kernel.local_bytes <= MAX_LOCAL_BYTES;
        match can_launch {
            true => Ok(()),
            false => Err(Error::Invalid(format!("cannot launch {} with {self:?}", kernel.name))),
        }
    }
}
