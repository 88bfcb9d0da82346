//! `hitcube verify`: does every device give the same answers?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hitcube::testing::Verdict;
use hitcube::{Check, Comparison, DeviceInfo, Engine, MathMode};
use hitcube_io::OutputFile;
use hitcube_truth::{AnyCase, built_in_cases};
use serde::Serialize;
use serde_json::json;

use crate::flags::Common;
use crate::stage::{StageFlags, Visitor};
use crate::{devices, progress, report};

#[derive(clap::Args)]
#[command(after_help = "Without a stage, it runs the built-in cases of every stage. \
                        --backend and --device narrow the choice of devices.")]
pub struct Args {
    /// Write each case's output on each backend to this folder, as insta snapshots
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
}

#[derive(Serialize)]
struct CaseReport {
    name: String,
    #[serde(flatten)]
    verdict: Option<Verdict>,
    error: Option<String>,
}

#[derive(Serialize)]
struct DeviceReport {
    device: DeviceInfo,
    self_test: Vec<Check>,
    self_test_error: Option<String>,
    cases: Vec<CaseReport>,
}

fn difference(comparison: &Comparison, other: &str) -> Option<String> {
    match &comparison.first_difference {
        Some(place) => Some(format!("{} of {} rows differ from {other}, first in {place}", comparison.differing_rows, comparison.rows)),
        None => (!comparison.agrees()).then(|| format!("the decisions are those of {other}, but floats differ by {:.1} times the tolerance", comparison.float_error)),
    }
}

impl CaseReport {
    fn failure(&self) -> Option<String> {
        let Some(verdict) = &self.verdict else { return self.error.clone() };
        difference(&verdict.reference, "the reference")
            .or_else(|| difference(&verdict.first_device, "the first device that passed"))
    }
}

impl DeviceReport {
    fn new(engine: &Engine) -> Self {
        let (self_test, self_test_error) = match engine.self_test() {
            Ok(checks) => (checks, None),
            Err(error) => (Vec::new(), Some(error.to_string())),
        };
        Self { device: engine.device().clone(), self_test, self_test_error, cases: Vec::new() }
    }

    fn agrees(&self) -> bool {
        self.self_test_error.is_none()
            && self.self_test.iter().all(|check| check.failure.is_none())
            && self.cases.iter().all(|case| case.verdict.as_ref().is_some_and(Verdict::agrees))
    }

    fn text(&self) -> String {
        let mut lines = vec![self.device.to_string()];
        let failed = self
            .self_test
            .iter()
            .filter_map(|check| Some(format!("{}: {}", check.name, check.failure.as_ref()?)));
        lines.extend(
            failed
                .chain(self.self_test_error.clone())
                .map(|failure| format!("  FAILED  self-test: {failure}")),
        );
        if lines.len() == 1 {
            lines.push(
                "  ok      self-test: arithmetic bit for bit, long loops, barriers and atomics"
                    .into(),
            );
        }
        for case in &self.cases {
            let reference = case.verdict.as_ref().map(|verdict| &verdict.reference);
            let exact = reference.is_some_and(|comparison| comparison.float_error == 0.0);
            let marginal = match reference.map_or(0, |comparison| comparison.marginal_rows) {
                0 => String::new(),
                rows => format!(" but for {rows} at the edge of a cut"),
            };
            lines.push(match case.failure() {
                Some(failure) => format!("  FAILED  {}: {failure}", case.name),
                None => format!(
                    "  ok      {}: {} as in the reference{marginal}, floats {}",
                    case.name,
                    report::counted(reference.map_or(0, |comparison| comparison.rows), "row"),
                    if exact { "identical" } else { "within tolerance" }
                ),
            });
        }
        lines.push(match self.agrees() {
            true => "  This device gives the same answers as the reference and every device that passes.".into(),
            false => "  This device does NOT give the same answers as the others.".into(),
        });
        lines.join("\n")
    }
}

/// The engines to test, and a line for each backend or device that is left out.
fn open_engines(common: &Common) -> Result<(Vec<Engine>, Vec<String>)> {
    let (mut engines, mut skipped) = (Vec::new(), Vec::new());
    for (backend, found) in devices::survey(common) {
        let attempts = found.map_or_else(
            |error| vec![Err(error)],
            |found| found.into_iter().map(|(_, engine)| engine).collect(),
        );
        for attempt in attempts {
            match attempt {
                Ok(engine) => engines.push(engine),
                Err(error) => skipped.push(format!("{backend}: {}", devices::reason(&error))),
            }
        }
    }
    ensure!(!engines.is_empty(), "there is no device to verify\n  {}", skipped.join("\n  "));
    Ok((engines, skipped))
}

/// The best device of each backend speaks for it.
fn write_snapshots(folder: &Path, cases: &[Box<dyn AnyCase>], engines: &[Engine]) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    for same_backend in engines.chunk_by(|a, b| a.device().backend == b.device().backend) {
        let engine = &same_backend[0];
        for case in cases {
            // A failure is in the report; the other snapshots are still worth having.
            let Ok(snapshot) = case.snapshot(engine) else { continue };
            let path = folder.join(format!("{}@{}.snap", case.name(), engine.device().backend));
            let text = format!("---\nsource: tests/suite/snapshots.rs\n---\n{snapshot}\n");
            OutputFile::create(&path)?.finish_with(text.as_bytes())?;
        }
    }
    Ok(())
}

impl Visitor for Args {
    fn visit<A: StageFlags>(self, flags: &A, common: &Common) -> Result<()> {
        let cases = flags.cases(1, common)?.into_iter().map(|case| Box::new(case) as _);
        run(cases.collect(), true, &self, common)
    }
}

/// Verifies the built-in cases of every stage.
pub fn built_in(args: &Args, common: &Common) -> Result<()> {
    run(built_in_cases(), false, args, common)
}

fn run(cases: Vec<Box<dyn AnyCase>>, are_users: bool, args: &Args, common: &Common) -> Result<()> {
    let (engines, skipped) = open_engines(common)?;
    let progress = progress::bar(cases.len(), "cases")?;
    let mut reports: Vec<DeviceReport> = engines.iter().map(DeviceReport::new).collect();
    for case in progress.wrap_iter(cases.iter()) {
        // A case that no device suits is run all the same, for the error that says why.
        let is_unsuited = are_users && !engines.iter().any(|engine| case.suits(engine));
        let suited = reports
            .iter_mut()
            .zip(&engines)
            .filter(|(_, engine)| is_unsuited || case.suits(engine));
        let (reports, engines): (Vec<_>, Vec<_>) =
            suited.map(|(report, engine)| (report, engine.clone())).unzip();
        for (report, verdict) in reports.into_iter().zip(case.verify(&engines)) {
            let error = verdict.as_ref().err().map(ToString::to_string);
            report.cases.push(CaseReport {
                name: case.name().into(),
                verdict: verdict.ok(),
                error,
            });
        }
    }
    if let Some(folder) = &args.snapshots {
        write_snapshots(folder, &cases, &engines)?;
    }
    drop(progress);

    let failed = reports.iter().filter(|report| !report.agrees()).count();
    let mut lines: Vec<String> = reports.iter().map(DeviceReport::text).collect();
    lines.extend(skipped.iter().map(|reason| format!("Not tested, {reason}")));
    let summary = json!({ "agree": failed == 0, "devices": reports, "not_tested": skipped });
    report::print(common, &summary, &lines.join("\n"))?;
    if failed > 0 {
        let excuse =
            if common.options().math == MathMode::Fast { ", as --math fast allows" } else { "" };
        bail!(
            "{failed} of {} gave other answers{excuse}",
            report::counted(reports.len(), "device")
        );
    }
    Ok(())
}
