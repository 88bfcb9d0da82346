//! From a kernel's definition to machine code that can be stored, and from that to a function.

mod link;
mod llvm;
mod lower;

use cubecl_server::config::compilation::F16Evaluation;
use cubecl_server::kernel::{BufferIOAttr, KernelDefinition};
use serde::{Deserialize, Serialize};

pub use link::{EntryPoint, Linker};
pub use llvm::Host;

/// All besides a kernel's definition and the host that decides its code.
#[derive(Debug, Clone, Copy)]
pub struct Options {
    /// The bytes that every buffer's start is a multiple of.
    pub alignment: u32,
    pub f16: F16Evaluation,
}

/// What a launch must provide.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Needs {
    /// Whether units wait for each other, so that each needs a thread.
    pub has_barrier: bool,
    /// An upper bound of a unit's local arrays.
    pub stack_bytes: usize,
    /// Where the shared memories stand in the table of buffers.
    pub first_shared: usize,
    /// The size and the alignment of each.
    pub shared: Vec<(usize, usize)>,
    /// Whether each buffer is read and written.
    pub io: Vec<BufferIOAttr>,
}

/// A compiled kernel that is not loaded yet.
#[derive(Debug, Clone, PartialEq)]
pub struct Object {
    pub needs: Needs,
    /// An object file in the host's format.
    pub code: Vec<u8>,
}

/// Compiles `definition` to a function called `symbol`.
pub fn compile(
    definition: KernelDefinition,
    symbol: &str,
    options: Options,
    host: &Host,
) -> Result<Object, String> {
    let name = definition.settings.kernel_name.clone();
    let (text, needs) = lower::to_llvm_text(definition, options)?;
    Ok(Object { needs, code: host.emit(&text, &name, symbol)? })
}
