//! `hitcube bench`: a stage's steady speed beside that of the reference.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use cpu_time::ProcessTime;
use hitcube::{Compare, MathMode, Pool, Pooled, Stage};
use hitcube_truth::Case;
use serde_json::json;

use crate::flags::{Common, at_least_one};
use crate::stage::{StageFlags, Visitor};
use crate::{progress, report, trace};

#[derive(clap::Args)]
pub struct Args {
    /// Make the input this many times as long
    #[arg(long, global = true, default_value = "1", value_name = "N", value_parser = at_least_one)]
    repeat: NonZeroUsize,
    /// The timed passes, of which the median is given
    #[arg(long, global = true, default_value = "5", value_name = "N", value_parser = at_least_one)]
    passes: NonZeroUsize,
    /// Neither time the reference nor check the results against it. It is slow on an input that fills a GPU
    #[arg(long, global = true)]
    no_reference: bool,
}

impl Visitor for Args {
    fn visit<A: StageFlags>(self, flags: &A, common: &Common) -> Result<()> {
        let cases = flags.cases(self.repeat.get(), common)?;
        let items = cases.iter().map(|case| A::items(&case.input)).sum();
        measure::<A>(&cases, items, &self, common)
    }
}

/// The result of `work`, and its wall and CPU time in seconds.
fn timed<T>(work: impl FnOnce() -> hitcube::Result<T>) -> Result<(T, f64, f64)> {
    let (wall, cpu) = (Instant::now(), ProcessTime::try_now()?);
    let result = work()?;
    Ok((result, wall.elapsed().as_secs_f64(), cpu.try_elapsed()?.as_secs_f64()))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// What the first batch takes beyond the same batch a second time.
fn compile_seconds<S: Stage>(stage: &S, input: &S::Input, mut batch: S::Batch) -> Result<f64> {
    // The kernels are the same at any size, and a small batch adds less noise.
    for _ in 0..4 {
        if let Some([half, _]) = stage.split(input, &batch) {
            batch = half;
        }
    }
    let once = || {
        stage.download(&stage.process(&stage.upload(input, &batch)?)?, &mut S::Output::default())
    };
    Ok((timed(once)?.1 - timed(once)?.1).max(0.0))
}

/// Uploads `batches`, cut down until the device has the memory and the speed to process each.
fn make_resident<S: Stage>(
    stage: &S,
    input: &S::Input,
    mut batches: Vec<S::Batch>,
) -> Result<Vec<S::DeviceInput>> {
    let mut resident = Vec::new();
    while let Some(batch) = batches.pop() {
        if !hitcube_core::is_within_pace(stage, input, &batch)
            && let Some(halves) = stage.split(input, &batch)
        {
            batches.extend(halves);
            continue;
        }
        match stage
            .upload(input, &batch)
            .and_then(|uploaded| stage.process(&uploaded).map(|_| uploaded))
        {
            Err(error @ hitcube::Error::OutOfMemory { .. }) => {
                batches.extend(stage.split(input, &batch).ok_or(error)?)
            }
            uploaded => resident.push(uploaded?),
        }
    }
    Ok(resident)
}

/// A case that is ready to be timed.
struct Prepared<'a, S: Stage> {
    pooled: Pooled<S>,
    input: &'a S::Input,
    resident: Vec<S::DeviceInput>,
    compile_s: f64,
}

impl<'a, S: Stage> Prepared<'a, S> {
    fn new(case: &'a Case<S>, pool: &Pool, checks: bool) -> Result<Self> {
        let (pooled, input) = (pool.build(&case.build)?, &*case.input);
        let stage = pooled.first();
        let Some(first_batch) = stage.batches(input)?.into_iter().next() else {
            bail!("the input is empty")
        };
        let compile_s = compile_seconds(stage, input, first_batch)?;
        // A figure for wrong results is worth nothing. These runs also warm both up.
        let output = pooled.run(input)?;
        let agrees = !checks || output.compare(&stage.reference(input)?).agrees();
        ensure!(
            agrees || stage.engine().options().math == MathMode::Fast,
            "the results differ from the reference's; see `hitcube verify`"
        );
        let resident = make_resident(stage, input, stage.batches(input)?)?;
        Ok(Self { pooled, input, resident, compile_s })
    }

    fn process_resident(&self) -> hitcube::Result<()> {
        self.resident.iter().try_for_each(|batch| self.pooled.first().process(batch).map(drop))?;
        self.pooled.first().engine().wait()
    }
}

fn measure<A: StageFlags>(
    cases: &[Case<A::Stage>],
    items: usize,
    args: &Args,
    common: &Common,
) -> Result<()> {
    let pool = common.open()?;
    let engine = &pool.engines()[0];
    let (name, item) = (A::Stage::NAME, A::ITEM);
    let math = engine.options().math;
    let progress = progress::bar(args.passes.get(), "passes")?;
    let prepare = |case| Prepared::new(case, &pool, !args.no_reference);
    let cases = cases.iter().map(prepare).collect::<Result<Vec<_>>>()?;
    let compared = if args.no_reference { &[] } else { &cases[..] };
    let compile_s: f64 = cases.iter().map(|case| case.compile_s).sum();
    let run_all = || {
        cases.iter().map(|case| case.pooled.run(case.input)).collect::<hitcube::Result<Vec<_>>>()
    };
    let references = || {
        compared
            .iter()
            .map(|case| case.pooled.first().reference(case.input))
            .collect::<hitcube::Result<Vec<_>>>()
    };

    let baselines = compared.iter().map(|case| A::baseline(case.pooled.first(), case.input));
    let baselines: Vec<_> = baselines.filter_map(Result::transpose).collect::<Result<_>>()?;

    // They take turns, so that a busy spell of the machine slows them alike.
    let mut samples: [Vec<f64>; 5] = Default::default();
    for _ in progress.wrap_iter(0..args.passes.get()) {
        let (_, wall_s, cpu_s) = timed(run_all)?;
        let (_, resident_s, _) = timed(|| cases.iter().try_for_each(Prepared::process_resident))?;
        let (_, reference_s, _) = timed(references)?;
        let (_, baseline_s, _) = timed(|| Ok(baselines.iter().map(|run| run()).sum::<usize>()))?;
        samples
            .iter_mut()
            .zip([wall_s, cpu_s, resident_s, reference_s, baseline_s])
            .for_each(|(all, new)| all.push(new));
    }
    let [wall_s, cpu_s, resident_s, reference_s, baseline_s] = samples.map(median);
    let steps = trace::time_steps(run_all)?;
    drop(progress);

    let row = |name: &str, seconds: f64| {
        format!("  {name:<26}{seconds:>9.4} s {:>10.3} us per {item}", 1e6 * seconds / items as f64)
    };
    let reference_s = (!args.no_reference).then_some(reference_s);
    let speedup = reference_s.map(|seconds| seconds / wall_s);
    let mut lines = vec![
        format!("{} on {}: {}", name, report::describe(&pool), report::counted(items, item)),
        row("host to host", wall_s),
        row("  its CPU time", cpu_s),
        row("data on the device", resident_s),
    ];
    lines.extend(reference_s.map(|seconds| row("reference, one thread", seconds)));
    let baseline_s = (!baselines.is_empty()).then_some(baseline_s);
    lines.extend(baseline_s.map(|seconds| row("scalar f32, one thread", seconds)));
    let speedup_text =
        speedup.map(|it| format!(", {it:.2} times the reference")).unwrap_or_default();
    lines.push(format!(
        "{:.0} {item}s a second{speedup_text}. Compiling took {compile_s:.2} s.",
        items as f64 / wall_s
    ));
    lines.push("Steps, each waited for:".into());
    lines.extend(steps.iter().map(|&(name, seconds)| row(name, seconds)));
    let summary = json!({
        "stage": name,
        "device": engine.device(),
        "threads": engine.threads(),
        "math": math,
        "items": items,
        "passes": args.passes,
        "wall_s": wall_s,
        "cpu_s": cpu_s,
        "resident_s": resident_s,
        "compile_s": compile_s,
        "reference_s": reference_s,
        "baseline_s": baseline_s,
        "speedup": speedup,
        "steps_s": steps.iter().map(|&(name, seconds)| (name.into(), json!(seconds))).collect::<serde_json::Map<_, _>>(),
    });
    report::print(common, &summary, &lines.join("\n"))
}
