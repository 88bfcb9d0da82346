//! The memory behind each of CubeCL's handles.

mod block;
mod view;

use std::collections::HashMap;
use std::sync::Arc;

use cubecl_environment::backtrace::BackTrace;
use cubecl_server::memory_management::{
    ManagedMemoryHandle, ManagedMemoryId, MemoryPoolKind, MemoryPoolReport, MemoryPoolsReport,
    MemoryUsage,
};
use cubecl_server::server::{BufferBinding, IoError, ServerError};

pub use block::Block;
pub use view::{Storage, View};

/// A cache line, and the widest vector.
pub const ALIGNMENT: usize = 64;
/// A search for dropped handles is due once this many bytes were allocated for each live one.
const BYTES_PER_SEARCH: usize = 256;
/// What the smallest allocation counts for.
const LEAST_BYTES: usize = 16 * BYTES_PER_SEARCH;

struct Entry {
    /// No one else has the buffer once this is the last copy.
    handle: ManagedMemoryHandle,
    bytes: usize,
    /// None if there was no memory.
    block: Option<Arc<Block>>,
    /// Why its contents are not what was asked for.
    failure: Option<ServerError>,
}

pub struct Memory {
    entries: HashMap<ManagedMemoryId, Entry>,
    /// The machine's memory. Linux would grant more, and later kill the process.
    limit: usize,
    allocated_since_search: usize,
}

fn out_of_memory(bytes: usize) -> ServerError {
    IoError::OutOfMemory { size: bytes as u64, backtrace: BackTrace::capture() }.into()
}

impl Memory {
    pub fn new(limit: usize) -> Self {
        Self { entries: HashMap::new(), limit, allocated_since_search: 0 }
    }

    /// Frees the blocks of dropped handles, for reuse.
    pub fn collect(&mut self) {
        self.entries.retain(|_, entry| !entry.handle.is_free());
        self.allocated_since_search = 0;
    }

    /// Gives all that is not in use back to the system.
    pub fn release(&mut self) {
        self.collect();
        block::release_free();
    }

    pub fn block(&mut self, bytes: usize) -> Result<Block, ServerError> {
        self.allocated_since_search =
            self.allocated_since_search.saturating_add(bytes.max(LEAST_BYTES));
        if self.allocated_since_search >= BYTES_PER_SEARCH * self.entries.len() {
            self.collect();
        }
        Block::new(bytes, self.limit).ok_or_else(|| out_of_memory(bytes))
    }

    /// A failure also stays on the buffer, for whoever reads it.
    pub fn allocate(
        &mut self,
        handle: ManagedMemoryHandle,
        bytes: usize,
    ) -> Result<(), ServerError> {
        let block = self.block(bytes).map(Arc::new);
        let failure = block.as_ref().err().cloned();
        let entry = Entry { handle, bytes, block: block.ok(), failure: failure.clone() };
        self.entries.insert(entry.handle.descriptor().id, entry);
        failure.map_or(Ok(()), Err)
    }

    /// The bytes of `binding`, whatever they hold.
    pub fn view(&self, binding: &BufferBinding) -> Result<View, ServerError> {
        let unknown = |reason: &'static str| IoError::StorageHandleNotFound {
            reason: reason.into(),
            backtrace: BackTrace::capture(),
        };
        let entry = self.entries.get(&binding.memory.id());
        let entry = entry.ok_or_else(|| unknown("it was never allocated"))?;
        let block = entry.block.clone().ok_or_else(|| out_of_memory(entry.bytes))?;
        let range = binding.range().start as usize..binding.range().end as usize;
        if range.start > range.end || range.end > entry.bytes {
            return Err(unknown("its offsets are outside its buffer").into());
        }
        Ok(View::new(block, range))
    }

    /// Gives the failure of whatever should have written `binding`.
    pub fn check(&self, binding: &BufferBinding) -> Result<(), ServerError> {
        let failure = self.entries.get(&binding.memory.id()).and_then(|it| it.failure.clone());
        failure.map_or(Ok(()), Err)
    }

    /// Records the `outcome` of writing `binding`. Only writing all of a buffer ends a failure.
    pub fn written(&mut self, binding: &BufferBinding, outcome: &Result<(), ServerError>) {
        if let Some(entry) = self.entries.get_mut(&binding.memory.id())
            && (outcome.is_err() || binding.size_in_used() >= entry.bytes as u64)
        {
            entry.failure = outcome.clone().err();
        }
    }

    pub fn report(&mut self) -> MemoryPoolsReport {
        self.collect();
        let sizes = || self.entries.values().map(|entry| entry.bytes as u64);
        let pool = |kind, usage: MemoryUsage, largest_alloc| MemoryPoolReport {
            kind,
            pages: usage.number_allocs,
            pages_peak: usage.number_allocs,
            pages_unmapped: 0,
            largest_alloc,
            usage,
        };
        let usage = MemoryUsage {
            number_allocs: self.entries.len() as u64,
            bytes_in_use: sizes().sum(),
            bytes_padding: 0,
            bytes_reserved: block::reserved_bytes() as u64,
        };
        let kind = MemoryPoolKind::Exclusive { max_alloc_size: self.limit as u64 };
        MemoryPoolsReport {
            dynamic: vec![pool(kind, usage, sizes().max().unwrap_or(0))],
            persistent: pool(MemoryPoolKind::Persistent, MemoryUsage::default(), 0),
            dedicated: pool(MemoryPoolKind::Direct, MemoryUsage::default(), 0),
        }
    }
}
