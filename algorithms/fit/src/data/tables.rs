//! The hits and cells that any road of an input may refer to, and that so each of its batches needs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hitcube_core::{Buffer, BufferInternals, Column, Engine, Result};

use super::hit::PackedHit;

#[derive(Debug)]
struct Tables {
    /// Holding these keeps their memory from being changed or reused.
    sources: (Column<PackedHit>, Column<u32>),
    uploaded: (Buffer<PackedHit>, Buffer<u32>),
}

/// Those of the latest input, from its first batch to its last. Clones share them.
#[derive(Debug, Clone, Default)]
pub(crate) struct KeptTables(Arc<Mutex<Option<Tables>>>);

impl KeptTables {
    fn lock(&self) -> MutexGuard<'_, Option<Tables>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn forget(&self) {
        *self.lock() = None;
    }

    /// `hits` and their `index` on the device.
    pub fn get(
        &self,
        engine: &Engine,
        hits: &Column<PackedHit>,
        index: &Column<u32>,
        is_last: bool,
    ) -> Result<(Buffer<PackedHit>, Buffer<u32>)> {
        let mut kept = self.lock();
        let is_own = |it: &Tables| it.sources.0.shares(hits) && it.sources.1.shares(index);
        let uploaded = match kept.take().filter(is_own) {
            Some(tables) => tables.uploaded,
            None => (
                Buffer::from_rows(engine, hits, 0..hits.len())?,
                Buffer::from_rows(engine, index, 0..index.len())?,
            ),
        };
        let sources = (hits.clone(), index.clone());
        *kept = (!is_last).then(|| Tables { sources, uploaded: uploaded.clone() });
        Ok(uploaded)
    }
}
