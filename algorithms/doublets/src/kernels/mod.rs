//! The kernels, a file for each step, each with the function that launches it.
//!
//! A *list* is the hits of one event on one sensor. With E events and M modules, list
//! e × M + m is on the lower sensor of module m, list (E + e) × M + m on the upper one, and
//! list 2 × E × M counts what is wrong with the input. Each list is padded to whole vectors,
//! and a hit's *place* is its position among them all. A *packet* is one such vector: one
//! hit on a GPU. Teams take blocks of packets, so a crowded module is shared out like any other.

mod arrange;
mod describe;
mod group;
mod hits;
mod module;
mod pairing;
mod point;
mod ranges;
mod selection;

pub use arrange::{Arranged, arrange_hits};
pub use describe::describe_pairs;
pub use group::group_hits;
use hitcube_core::{Buffer, Engine, EngineExt, Result};
pub use pairing::{count_pairs, list_pairs};
pub use ranges::{Status, find_ranges};

use crate::data::terms::Terms;
use crate::{Config, Geometry};

/// The geometry on the device.
#[derive(Debug, Clone)]
pub struct Tables {
    module_count: usize,
    modules: Buffer<[u32; 4]>,
    multipliers: Buffer<u32>,
    slots: Buffer<[u32; 2]>,
    bucket_shift: u32,
    slot_shift: u32,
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
            module_count: terms.len(),
            modules: Buffer::from_vec(
                engine,
                terms.iter().flat_map(|terms| terms.records(config)).collect(),
            )?,
            multipliers: Buffer::from_slice(engine, &lookup.multipliers)?,
            slots: Buffer::from_slice(engine, &lookup.slots)?,
            bucket_shift: lookup.bucket_shift,
            slot_shift: lookup.slot_shift,
        })
    }
}

/// The packets that a team takes at a time: one for each member on a GPU, and on the CPU
/// enough for memory to be read ahead.
fn packets_per_block(engine: &Engine) -> usize {
    if engine.team_width() == 1 { 256 } else { engine.team_width() }
}
