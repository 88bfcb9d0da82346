//! The geometry on the device.

use hitcube_core::prelude::*;

use crate::data::lookup::Slot;
use crate::data::terms::{PackedModule, PackedModuleLanes, PackedModuleLanesExpand, Terms};
use crate::{Config, Geometry};

#[derive(Debug, Clone)]
pub struct Tables {
    pub(super) modules: Buffer<PackedModule>,
    /// These four are those of the geometry's `Lookup`.
    pub(super) multipliers: Buffer<u32>,
    pub(super) slots: Buffer<Slot>,
    pub(super) bucket_shift: u32,
    pub(super) slot_shift: u32,
}

impl Tables {
    pub fn new(
        engine: &Engine,
        config: &Config,
        geometry: &Geometry,
        terms: &[Terms],
    ) -> Result<Self> {
        let lookup = &geometry.lookup;
        Ok(Self {
            modules: Buffer::from_vec(engine, terms.iter().map(|it| it.packed(config)).collect())?,
            multipliers: Buffer::from_slice(engine, &lookup.multipliers)?,
            slots: Buffer::from_slice(engine, &lookup.slots)?,
            bucket_shift: lookup.bucket_shift,
            slot_shift: lookup.slot_shift,
        })
    }
}

/// A module in each lane.
pub type Modules<N> = PackedModuleLanes<N>;

#[cube]
impl<N: Size> PackedModuleLanes<N> {
    /// The lanes whose module has any of `flags`.
    pub fn have(&self, flags: u32) -> Mask<N> {
        (self.flags & words::<N>(flags)).not_equal(&words::<N>(0))
    }

    /// Those of `flags` that the module has, where all lanes have the same.
    pub fn common(&self, flags: u32) -> u32 {
        self.flags.extract(0usize) & flags
    }

    /// Whether that module has any of `flags`.
    pub fn has(&self, flags: u32) -> bool {
        self.common(flags) != 0
    }

    /// The unit vector across the strips.
    pub fn across(&self) -> Vec2<N> {
        Vec2::<N> { x: self.across_x, y: self.across_y }
    }
}
