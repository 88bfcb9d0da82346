//! From CubeCL's IR to LLVM's, by CubeCL's passes. Its own compiler runs them too, but gives out
//! no code that could be stored.

use std::cell::RefCell;
use std::rc::Rc;

use cubecl_core::ir::attributes::buffer_io_by_position;
use cubecl_core::ir::dialect::memory::{DeclareVariableOp, LoadOp, StoreOp};
use cubecl_core::ir::dialect::scf::BranchToSCFPass;
use cubecl_core::post_processing::bf16::LowerWideBf16CastPass;
use cubecl_core::post_processing::bitwise::PromoteBitwisePass;
use cubecl_core::post_processing::minifloat::{LowerMinifloatCastPass, LowerMinifloatComparePass};
use cubecl_llvm::SharedMemories;
use cubecl_llvm::cpu::abi::CpuLowering;
use cubecl_llvm::cpu::synchronization::uses_cube_barrier;
use cubecl_llvm::shared::branch::SCFToLlvmCf;
use cubecl_llvm::shared::metadata::{CtxGridConstants, LowerEntryAbiPass};
use cubecl_llvm::shared::polyfill::LowerComplexOpPass;
use cubecl_llvm::shared::shared_memory::declares_shared_memory;
use cubecl_llvm::shared::to_llvm::CubeToLLVM;
use cubecl_llvm::shared::to_llvm::prelude::*;
use cubecl_opt::passes::annotate_buffer_visibility::AnnotateGlobalVisibilityPass;
use cubecl_opt::passes::inst_combine::InstCombinePass;
use cubecl_opt::passes::sccp::SCCPPass;
use cubecl_opt::passes::simple_cse::SimpleCSEPass;
use cubecl_opt::passes::sroa::SROAPass;
use cubecl_server::kernel::KernelDefinition;
use pliron::opts::dce::DCEPass;
use pliron::opts::mem2reg::Mem2RegPass;
use pliron::opts::simplify_cfg::SimplifyCFGPass;
use pliron_llvm::builtin_to_llvm::builtin_to_llvm_pass;
use pliron_llvm::llvm_sys::core::LLVMContext;

use super::{Needs, Options};

type FunctionPasses = OpPass<FuncOp, Passes>;

/// The module as LLVM's text, and what a launch of it needs.
pub fn to_llvm_text(
    definition: KernelDefinition,
    options: Options,
) -> std::result::Result<(String, Needs), String> {
    let KernelDefinition { body, info, settings } = definition;
    let errors = body.pop_errors();
    if !errors.is_empty() {
        return Err(errors.join("; "));
    }
    let (module, function) = (body.state().module, body.state().entry_func);
    let root = module.get_operation();
    let ctx = &mut body.into_context().ok_or("the kernel's definition is still in use")?;
    ctx.set_target(LlvmTarget::Cpu);
    ctx.set_grid_constants(false);
    let has_barrier = settings.cube_dim.num_elems() > 1
        && (uses_cube_barrier(ctx, root) || declares_shared_memory(ctx, root));

    let shared = Rc::new(RefCell::new(SharedMemories::default()));
    let target = CpuLowering::new(Rc::clone(&shared), options.f16);
    let mut lower = || -> Result<_> {
        run(ctx, root, simplification(&target), AnnotateGlobalVisibilityPass)?;
        let (io, stack_bytes) = (buffer_io_by_position(ctx, function), local_bytes(ctx, root));
        let arguments = LowerEntryAbiPass::new(info.clone(), target.arg_layout());
        run(ctx, root, conversion(arguments, options.alignment), builtin_to_llvm_pass())?;
        let llvm = LLVMContext::default();
        let text = pliron_llvm::to_llvm_ir::convert_module(ctx, &llvm, module)?.to_string();
        Ok((text, io, stack_bytes))
    };
    let (text, io, stack_bytes) = lower().map_err(|error| error.disp(ctx).to_string())?;
    let SharedMemories { base: first_shared, blocks } = shared.take();
    let shared = blocks.iter().map(|block| (block.size, block.align)).collect();
    Ok((text, Needs { has_barrier, stack_bytes, first_shared, shared, io }))
}

fn run(
    ctx: &mut Context,
    module: Ptr<Operation>,
    on_functions: FunctionPasses,
    on_module: impl Pass + 'static,
) -> Result<()> {
    let mut passes = OpPass::<ModuleOp, Passes>::default();
    passes.add_pass(NestedOpsPass::new(on_functions));
    passes.add_pass(on_module);
    passes.run(module, ctx, &mut AnalysisManager::default()).map(drop)
}

/// Adds the loop over cubes, and replaces the operations that LLVM lacks.
fn simplification(target: &CpuLowering) -> FunctionPasses {
    let mut passes = FunctionPasses::default();
    target.prologue(&mut passes);
    passes.add_pass(SROAPass);
    passes.add_pass(SCCPPass);
    passes.add_pass(SimpleCSEPass::with_memory());
    passes.add_pass(SimplifyOpsPass::default());
    passes.add_pass(PromoteBitwisePass);
    passes.add_pass(InstCombinePass::default());
    passes.add_pass(LowerWideBf16CastPass::default());
    passes.add_pass(LowerMinifloatCastPass::default());
    passes.add_pass(LowerMinifloatComparePass::default());
    passes.add_pass(LowerComplexOpPass::default());
    target.epilogue(&mut passes);
    passes.add_pass(DCEPass);
    passes.add_pass(SROAPass);
    passes
}

fn conversion(arguments: LowerEntryAbiPass, alignment: u32) -> FunctionPasses {
    let mut passes = FunctionPasses::default();
    passes.add_pass(BranchToSCFPass::default());
    passes.add_pass(SCFToLlvmCf::default());
    passes.add_pass(arguments);
    passes.add_pass(DialectConversionPass::new(ToLlvm { alignment }));
    passes.add_pass(SimplifyCFGPass);
    passes.add_pass(DCEPass);
    passes.add_pass(Mem2RegPass);
    passes
}

fn local_bytes(ctx: &Context, root: Ptr<Operation>) -> usize {
    let mut total = 0;
    visit_all_ops_of_type::<DeclareVariableOp, _>(ctx, &mut total, root, |ctx, total, variable| {
        let kind = variable.value_ty(ctx).get_type(ctx).deref(ctx);
        if variable.addr_space(ctx).0 != AddressSpace::Shared && kind.is::<CubeArrayType>() {
            *total += type_cast::<dyn SizedType>(&*kind).map_or(0, |array| array.size(ctx));
        }
    });
    total
}

/// CubeCL's conversion, but for loads and stores. Those would look for the buffers' alignment
/// under a private key.
struct ToLlvm {
    alignment: u32,
}

impl ToLlvm {
    /// The type that `value` had before the conversion, and the alignment of an access to it.
    fn access(&self, ctx: &Context, value: Value, operands: &OperandsInfo) -> (TypeHandle, u32) {
        let kind = operands.lookup_most_recent_type(value).unwrap_or_else(|| value.get_type(ctx));
        let own = type_cast::<dyn AlignedType>(&*kind.deref(ctx)).map_or(1, |it| it.align(ctx));
        (kind, self.alignment.min(own as u32))
    }
}

impl NamedRewrite for ToLlvm {
    fn name(&self) -> &str {
        "ToLlvm"
    }
}

impl DialectConversion for ToLlvm {
    fn can_convert_op(&self, ctx: &Context, op: Ptr<Operation>) -> bool {
        CubeToLLVM.can_convert_op(ctx, op)
    }

    fn can_convert_type(&self, ctx: &Context, kind: TypeHandle) -> bool {
        CubeToLLVM.can_convert_type(ctx, kind)
    }

    fn convert_type(&mut self, ctx: &mut Context, kind: TypeHandle) -> Result<TypeHandle> {
        CubeToLLVM.convert_type(ctx, kind)
    }

    fn rewrite(
        &mut self,
        ctx: &mut Context,
        rewriter: &mut DialectConversionRewriter,
        op: Ptr<Operation>,
        operands: &OperandsInfo,
    ) -> Result<()> {
        let converted = if let Some(load) = op.as_op::<LoadOp>(ctx) {
            let (kind, alignment) = self.access(ctx, load.get_result(ctx), operands);
            let load = llvm::LoadOp::new(ctx, load.ptr(ctx), cube_type_to_llvm(ctx, kind));
            load.set_alignment(ctx, alignment);
            load.get_operation()
        } else if let Some(store) = op.as_op::<StoreOp>(ctx) {
            let (_, alignment) = self.access(ctx, store.value(ctx), operands);
            let store = llvm::StoreOp::new(ctx, store.value(ctx), store.ptr(ctx));
            store.set_alignment(ctx, alignment);
            store.get_operation()
        } else {
            return CubeToLLVM.rewrite(ctx, rewriter, op, operands);
        };
        rewriter.insert_operation(ctx, converted);
        rewriter.replace_operation(ctx, op, converted);
        Ok(())
    }
}
