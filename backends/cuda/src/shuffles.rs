//! Shuffles and votes that name all lanes of a warp.
//!
//! CubeCL's own name the lanes that happen to run together. Since Volta those may be only some of
//! the warp, even straight after its barrier, and a shuffle then reads a lane that is not there.

use cubecl::prelude::{NativeExpand, ReadValue, Reinterpret, Scope};
use hitcube_core::Shuffle;
use pliron::builtin::types::{IntegerType, Signedness};
use pliron::r#type::TypeHandle;
use pliron::value::Value;
use pliron_llvm::ops::CallIntrinsicOp;
use pliron_llvm::types::FuncType;

const ALL_LANES: u32 = u32::MAX;
const LAST_LANE: u32 = 31;

fn constant(scope: &Scope, value: u32) -> Value {
    NativeExpand::<u32>::from(value).read_value(scope)
}

/// Calls LLVM's intrinsic `name`, which gives a word. Each argument comes with its bits.
fn call(scope: &Scope, name: &str, arguments: &[(Value, u32)]) -> NativeExpand<u32> {
    let integer =
        |bits| TypeHandle::from(IntegerType::get(scope.ctx(), bits, Signedness::Signless));
    let types = arguments.iter().map(|&(_, bits)| integer(bits)).collect();
    let signature = FuncType::get(scope.ctx(), integer(u32::BITS), types, false);
    let values = arguments.iter().map(|&(value, _)| value).collect();
    let call = CallIntrinsicOp::new(scope.ctx_mut(), name.into(), signature, values);
    // LLVM's integers have no sign, and CubeCL's passes need to know it.
    u32::__expand_reinterpret::<i32>(scope, scope.register_with_result(&call).into())
}

pub fn shuffle(
    scope: &Scope,
    mode: Shuffle,
    value: NativeExpand<u32>,
    operand: NativeExpand<u32>,
) -> NativeExpand<u32> {
    let (name, limit) = match mode {
        Shuffle::From => ("llvm.nvvm.shfl.sync.idx.i32", LAST_LANE),
        Shuffle::Up => ("llvm.nvvm.shfl.sync.up.i32", 0),
        Shuffle::Xor => ("llvm.nvvm.shfl.sync.bfly.i32", LAST_LANE),
    };
    let [value, operand] = [value, operand].map(|it| it.read_value(scope));
    let words = [constant(scope, ALL_LANES), value, operand, constant(scope, limit)];
    call(scope, name, &words.map(|word| (word, u32::BITS)))
}

pub fn ballot(scope: &Scope, holds: NativeExpand<bool>) -> NativeExpand<u32> {
    let arguments = [(constant(scope, ALL_LANES), u32::BITS), (holds.read_value(scope), 1)];
    call(scope, "llvm.nvvm.vote.ballot.sync", &arguments)
}
