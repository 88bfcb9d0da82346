//! The list of kernels, made by noting all that a wgpu device is asked to compile.

use std::sync::{LazyLock, Mutex};

use cubecl::prelude::{CubeKernel, KernelDefinition, KernelId, LaunchError};
use cubecl::{CompilationError, Compiler, WgpuCompilationOptions};
use cubecl_server::kernel::{BufferIOAttr, CompiledKernel};
use cubecl_wgpu::{
    AutoRepresentation, CompilerInfo, WgpuCompiler, WgpuDevice, WgpuRuntime, WgpuServer,
    WgslCompiler,
};
use hitcube::interop::Backend;
use hitcube::{DeviceInfo, DeviceKind, Engine, EngineOptions, MathMode, Result};
use hitcube_core::{Buffer, EngineInternals};
use hitcube_primitives as primitives;

/// One compile-time variant of a kernel, in its GPU shape.
pub struct Kernel {
    /// The kernel, with its compile-time arguments.
    pub code: Box<dyn CubeKernel>,
    /// Its text on wgpu.
    pub wgsl: String,
    /// The first [`Variant`] that launched it. A kernel without floats is the same in all.
    pub variant: Variant,
}

/// What an engine's kernels depend on, beyond their own compile-time arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variant {
    /// Strict maths.
    Strict,
    /// Fast maths.
    Fast,
}

impl Kernel {
    /// The path of the kernel's function, such as `hitcube_primitives::scan::sum_blocks_kernel`.
    pub fn path(&self) -> &'static str {
        let name = self.code.name();
        let name = name.split('<').next().unwrap_or(name);
        name.rsplit_once("::").map_or(name, |(function, _)| function)
    }

    /// Whether it computes in `f64`.
    pub fn is_f64(&self) -> bool {
        self.wgsl.contains("f64")
    }

    /// The name of the kernel's function.
    pub fn function(&self) -> &'static str {
        self.path().rsplit("::").next().unwrap_or_default()
    }

    /// The crate, the function, any compile-time choice that has a name, and the variant.
    pub fn label(&self) -> String {
        let home =
            self.path().split("::").next().unwrap_or_default().trim_start_matches("hitcube_");
        let id = self.code.id().stable_format();
        let words: Vec<&str> = id.split_whitespace().collect();
        let values = words.windows(3).filter(|three| three[0].ends_with(':') && three[2] != "{");
        let choices = values.map(|three| three[1].trim_end_matches(',')).filter(|&value| {
            value != "None"
                && value.starts_with(char::is_uppercase)
                && value.chars().all(char::is_alphanumeric)
        });
        let words: Vec<String> = choices
            .chain(self.is_f64().then_some("f64"))
            .map(str::to_owned)
            .chain([format!("{:?}", self.variant)])
            .collect();
        format!("{home} {} ({})", self.function(), words.join(", ").to_lowercase())
    }
}

/// What has been compiled since it was last emptied.
static COMPILED: Mutex<Vec<(Box<dyn CubeKernel>, String)>> = Mutex::new(Vec::new());

static REFUSED: Mutex<Vec<KernelId>> = Mutex::new(Vec::new());
const ONLY_RECORDED: &str = "kernels in f64 are recorded, and not run";

/// The wgpu backend's compiler, but it keeps each kernel.
#[derive(Debug, Clone)]
struct Recorder(WgpuCompilationOptions);

impl Compiler for Recorder {
    type Representation = <WgslCompiler as Compiler>::Representation;
    type CompilationOptions = WgpuCompilationOptions;

    fn compile(
        &mut self,
        kernel: KernelDefinition,
        options: &WgpuCompilationOptions,
    ) -> Result<Self::Representation, CompilationError> {
        WgslCompiler.compile(kernel, options)
    }

    fn buffer_io(compiled: &Self::Representation) -> Option<Vec<BufferIOAttr>> {
        WgslCompiler::buffer_io(compiled)
    }

    fn extension(&self) -> &'static str {
        WgslCompiler.extension()
    }

    fn lang_tag(&self) -> &'static str {
        WgslCompiler.lang_tag()
    }
}

impl WgpuCompiler for Recorder {
    fn init(_: wgpu::Backend, options: &WgpuCompilationOptions) -> Self {
        Self(*options)
    }

    fn validate_ir(
        &self,
        compiled: &Option<Self::Representation>,
        device: &cubecl::ir::DeviceProperties,
    ) -> Result<(), LaunchError> {
        WgslCompiler.validate_ir(compiled, device)
    }

    fn compile_kernel(
        &mut self,
        _: &mut WgpuServer<Self>,
        kernel: Box<dyn CubeKernel>,
        definition: KernelDefinition,
    ) -> Result<CompiledKernel<Self>, CompilationError> {
        let options = self.0;
        let mut compiled = CompiledKernel::compile(&*kernel, definition, self, &options)?;
        let io = compiled.repr.as_ref().and_then(Self::buffer_io).unwrap_or_default();
        compiled.source = hitcube_wgpu::mark_coherent(&compiled.source, &io);
        let mut all = COMPILED.lock().unwrap();
        let in_f64 = compiled.source.contains("f64");
        // The device may lack f64. A refused kernel is not cached, and so comes again.
        let mut refused = REFUSED.lock().unwrap();
        if !refused.contains(&kernel.id()) {
            refused.extend(in_f64.then(|| kernel.id()));
            all.push((kernel, compiled.source.clone()));
        }
        match in_f64 {
            true => Err(CompilationError::Generic {
                reason: ONLY_RECORDED.into(),
                backtrace: Default::default(),
            }),
            false => Ok(compiled),
        }
    }

    fn normalize_repr(
        &self,
        compiled: Option<Self::Representation>,
    ) -> (CompilerInfo, Option<AutoRepresentation>) {
        WgslCompiler.normalize_repr(compiled)
    }
}

struct Recording;

impl Backend for Recording {
    type Runtime = WgpuRuntime<Recorder>;
    const NAME: &'static str = "recording";

    fn has_f64(_reported: bool) -> bool {
        true
    }

    fn devices() -> Result<Vec<DeviceInfo>> {
        Ok(vec![DeviceInfo::new(Self::NAME, 0, "wgpu's default device", "WGSL", DeviceKind::Gpu)])
    }

    fn device(_: usize) -> Result<WgpuDevice> {
        Ok(WgpuDevice::default())
    }
}

/// The kernels that `launch` compiles in `variant`, and that no earlier call did.
pub fn record(variant: Variant, launch: impl FnOnce(&Engine) -> Result<()>) -> Result<Vec<Kernel>> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let mut options = EngineOptions::default();
    options.math = if variant == Variant::Fast { MathMode::Fast } else { MathMode::Strict };
    let engine = Engine::open::<Recording>(&options)?;
    launch(&engine)?;
    engine.wait()?;
    Ok(COMPILED
        .lock()
        .unwrap()
        .drain(..)
        .map(|(code, wgsl)| Kernel { code, wgsl, variant })
        .collect())
}

/// Launches every kernel there is. A stage's kernels come from its built-in cases.
pub(crate) fn launch_everything(engine: &Engine) -> Result<()> {
    engine.self_test()?;
    let two_blocks = 2 * engine.tuning().light_block;
    primitives::compact(&Buffer::from_vec(engine, vec![1; two_blocks])?)?;
    primitives::sort(&Buffer::from_vec(engine, vec![[0, 0]; two_blocks])?, 1)?;
    crate::adoptions::launch(engine)?;
    hitcube_truth::built_in_cases().iter().try_for_each(|case| match case.snapshot(engine) {
        Err(error) if !error.to_string().contains(ONLY_RECORDED) => Err(error),
        _ => Ok(()),
    })
}

/// Every kernel of hitcube in every GPU variant. A test compares the list with the sources.
pub fn all_kernels() -> Result<&'static [Kernel]> {
    static ALL: LazyLock<Result<Vec<Kernel>>> = LazyLock::new(|| {
        let mut all = Vec::new();
        for variant in [Variant::Strict, Variant::Fast] {
            all.extend(record(variant, launch_everything)?);
        }
        all.sort_by_key(|kernel| (kernel.path(), kernel.variant));
        Ok(all)
    });
    ALL.as_deref().map_err(Clone::clone)
}
