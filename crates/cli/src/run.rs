//! `hitcube STAGE` and `hitcube simulate STAGE`: flags in, a summary out.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use hitcube::{Pool, Stage};
use hitcube_jobs::{Context, Data, Job, Outcome, Request, Run, Runner, catch_panic};
use hitcube_truth::parts;
use serde_json::json;

use crate::flags::{Common, ConfigFlags, as_flag};
use crate::progress::Terminal;
use crate::report;
use crate::stage::{Extras, StageFlags};

impl<Options> Extras<Options> {
    pub fn run<A: StageFlags<Job: Job<Options = Options>>>(
        self,
        flags: &A,
        common: &Common,
    ) -> Result<()> {
        let (start, Self { output, plot, options }) = (Instant::now(), self);
        let job = A::Job::new(flags.config()?, options, Default::default())?;
        let request = Request { output, plot, ..common.request(Some(flags.config_flags())) };
        let run = Run::start(Arc::new(job), Data::Files(flags.inputs().to_vec()), request)?;
        let pool = common.open()?;
        let runner = Runner { pool: &pool, helpers: None, observer: &Terminal::new()? };
        // While a codec is at work, a panic prints nothing by itself.
        let outcome = catch_panic(|| run.finish(runner))
            .map_err(|cause| anyhow!("a thread of hitcube failed: {cause}"))??;
        print_summary(A::Stage::NAME, outcome, &pool, start.elapsed().as_secs_f64(), common)
    }
}

/// Prints the job's figures, with what is said of every run. The user has seen its warnings.
fn print_summary(
    stage: &str,
    outcome: Outcome,
    pool: &Pool,
    wall_s: f64,
    common: &Common,
) -> Result<()> {
    let (usage, first) = (pool.usage(), &pool.engines()[0]);
    let mut warnings: Vec<String> = outcome.warnings.iter().map(|it| it.worded(as_flag)).collect();
    let failures = usage.iter().filter_map(|it| {
        Some(format!("{} failed, and the others did its work: {}", it.device, it.failure.as_ref()?))
    });
    warnings.extend(failures.inspect(|failure| report::warn(failure)));

    let (mut lines, figures) = parts(outcome.figures);
    let devices = report::describe(pool);
    lines.insert(1, format!("{wall_s:.2} s with reading, compiling and writing, on {devices}"));
    if usage.len() > 1 {
        let shares = usage
            .iter()
            .map(|it| format!("{} on {}:{}", it.batches, it.device.backend, it.device.index));
        lines.insert(2, format!("batches: {}", shares.collect::<Vec<_>>().join(", ")));
    }
    let devices = usage.iter().map(
        |it| json!({ "device": it.device, "batches": it.batches, "failed": it.failure.is_some() }),
    );
    let mut summary = json!({
        "stage": stage,
        "device": first.device(),
        "devices": devices.collect::<Vec<_>>(),
        "math": first.options().math,
        "wall_s": wall_s,
        "warnings": warnings,
    });
    figures.as_object().into_iter().flatten().for_each(|(key, value)| summary[key] = value.clone());
    report::print(common, &summary, &lines.join("\n"))
}

/// Writes `simulation` to `output`. `config` has the flags of a simulator that takes a config.
pub fn simulation<J: Job>(
    simulation: &J::Simulation,
    output: &Path,
    config: Option<&ConfigFlags>,
    common: &Common,
) -> Result<()> {
    let request = Request { output: Some(output.to_owned()), ..common.request(config) };
    let figures = J::simulate(simulation, &Context::new(&request, &Terminal::new()?))?;
    let (lines, values) = parts(figures);
    report::print(common, &values, &lines.join("\n"))
}
