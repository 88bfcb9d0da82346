//! What a kernel can say to NVIDIA's compilers, and CubeCL has no word for.

use cubecl::prelude::Scope;
use pliron::builtin::attributes::IntegerAttr;
use pliron::builtin::op_interfaces::SymbolOpInterface;
use pliron::builtin::types::{IntegerType, Signedness};
use pliron::op::Op;
use pliron::utils::apint::{APInt, bw};
use pliron_llvm::attributes::{AtomicOrderingAttr, SymbolAddrAttr, SyncScopeAttr};
use pliron_llvm::metadata::{self, MdNodeAttr, MdOperandAttr, NamedMdAttr};
use pliron_llvm::ops::FenceOp;
use pliron_llvm::types::PointerType;

/// The hardware's barrier already orders a cube's accesses. But LLVM takes each buffer to have no
/// other writer, and would move them across it. CubeCL's own fence spans the device, and empties
/// the multiprocessor's cache.
pub fn cube_fence(scope: &Scope) {
    let within_cube = SyncScopeAttr::NamedScope("block".into());
    let fence = FenceOp::new(scope.ctx_mut(), AtomicOrderingAttr::AcqRel, within_cube);
    scope.register(&fence);
}

/// Gives the kernel a `.maxnreg`. CubeCL drops a function's attributes as it lowers it, but keeps
/// the module's metadata, which LLVM turns into the attribute.
pub fn allow_registers(scope: &Scope, count: u32) {
    let (module, kernel) = (scope.state().module, scope.state().entry_func);
    let context = scope.ctx_mut();
    let address =
        SymbolAddrAttr::new(kernel.get_symbol_name(context), PointerType::get(context, 0));
    let word = IntegerType::get(context, u32::BITS, Signedness::Signless);
    let count = IntegerAttr::new(word, APInt::from_u32(count, bw(u32::BITS as usize)));
    let node = MdNodeAttr::new_tuple(vec![
        MdOperandAttr::Constant(Box::new(address)),
        MdOperandAttr::String("maxnreg".into()),
        MdOperandAttr::Constant(Box::new(count)),
    ]);
    let node = metadata::add_metadata_node(context, kernel.get_operation(), node);
    let mut named = NamedMdAttr::new();
    named.push("nvvm.annotations", node.expect("a kernel is in a module"));
    metadata::set_named_metadata(context, module, named);
}
