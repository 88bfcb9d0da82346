//! `hitcube fit`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use hitcube::Stage;
use hitcube::fit::{Candidates, Detector, Fit, Fits, Hit, Precision, Status};
use hitcube_io::fit::{create_fits, fit_picture, write_fits};
use hitcube_io::plot::PictureFile;
use hitcube_io::table::TableWriter;
use hitcube_truth::fit::{Score, Spread};
use serde_json::{Map, Value, json};

use super::StageArgs;
use crate::flags::{Common, picture_path, print_config, table_path};
use crate::overlap::read_while_compiling;
use crate::report::{self, Run, counted, percent};
use crate::workload::StageFlags;

/// A median χ² / ndf outside these says that the set-up is not the data's.
const USUAL_CHI2: std::ops::Range<f64> = 0.1..5.0;

#[derive(clap::Args)]
pub struct RunArgs {
    /// The table of fits: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw the pulls and the resolution against pT, or without truth the chi2: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    stage: StageArgs,
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.setup.flags.print_config {
        return print_config(&config, common);
    }
    let mut table =
        args.output.as_deref().map(|path| create_fits(path, config.precision)).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let pool = common.open()?;
    let progress = report::progress(1, "")?.with_message("reading");
    let rehearse = |engine: &_| {
        let road = Candidates::from_lists([[Hit::new(0, 0.0, [1.0; 3], [1.0; 3])]]);
        Fit::new(engine, &config, &Detector::its2())?.run(&road).map(drop)
    };
    let (input, detector) = read_while_compiling(&pool, &progress, rehearse, || {
        args.stage.read(&[args.output.as_deref(), args.plot.as_deref()], common)
    })?;
    progress.set_message("fitting");
    let astray = input.tracks.unit_warning(&detector, usize::MAX);
    let stage = pool.build(|engine| Fit::new(engine, &config, &detector))?;
    let fits = Arc::new(stage.run(&input.tracks.into_candidates(1)?)?);
    if let Some(table) = &mut table {
        let _span = tracing::info_span!("write").entered();
        progress.set_message("roads written");
        progress.set_length(fits.len() as u64);
        write_fits(table, config.precision, &input.ids, &fits, |done| {
            progress.set_position(done as u64)
        })?;
    }
    let score = input
        .truths
        .as_deref()
        .map(|truths| Score::new(&fits, truths))
        .filter(|score| score.spreads().next().is_some());
    plot.finish_after(
        || fit_picture(&fits, score.as_ref()),
        || table.map_or(Ok(()), TableWriter::finish),
    )?;
    drop(progress);

    let statuses = count_statuses(&fits);
    let fitted = fits.iter().filter(|fit| fit.status().is_fitted());
    let chi2 = Spread::of(fitted.map(|fit| fit.chi2() / f64::from(fit.ndf())));
    let warnings = warnings(astray, chi2, &statuses, config.precision);
    warnings.iter().for_each(|warning| report::warn(warning));
    let counts: Vec<String> =
        statuses.iter().map(|(status, count)| format!(", {count} {}", status.name())).collect();
    let mut lines =
        vec![format!("{} in {} kG{}", counted(fits.len(), "road"), config.bz, counts.concat())];
    lines.extend(input.notes.iter().cloned());
    lines.extend(
        chi2.map(|chi2| format!("chi2 / ndf: mean {:.2}, median {:.2}", chi2.mean, chi2.median)),
    );
    lines.extend(score.iter().flat_map(score_lines));
    let summary = json!({
        "bz": config.bz,
        "roads": fits.len(),
        "statuses": statuses.iter().map(|(status, count)| (status.name().into(), json!(count))).collect::<Map<_, _>>(),
        "chi2_per_ndf": chi2,
        "notes": input.notes,
        "score": score.as_ref().map(score_json),
    });
    Run { stage: Fit::NAME, pool: &pool, start, common }.conclude(summary, lines, &warnings)
}

/// The roads of each status that has any.
fn count_statuses(fits: &Fits) -> Vec<(Status, usize)> {
    let mut counts: Vec<(Status, usize)> = Status::ALL.iter().map(|&status| (status, 0)).collect();
    fits.iter().for_each(|fit| counts[fit.status() as usize].1 += 1);
    counts.retain(|&(status, count)| count > 0 || status == Status::Ok);
    counts
}

fn warnings(
    astray: Option<String>,
    chi2: Option<Spread>,
    statuses: &[(Status, usize)],
    precision: Precision,
) -> Vec<String> {
    let warnings = [
        astray,
        chi2.filter(|chi2| !USUAL_CHI2.contains(&chi2.median) && (chi2.count >= 20 || chi2.median > 1.0)).map(|chi2| {
            format!("the median chi2 / ndf is {:.2}; check the field (in kilogauss), the material, the hits' errors and the units", chi2.median)
        }),
        statuses.iter().find(|(status, _)| *status == Status::BadHit).map(|&(_, count)| {
            format!("{} had a bad hit; x, y and z must be finite and in cm, and alpha in radians", counted(count, "road"))
        }),
        statuses.iter().find(|(status, _)| *status == Status::NotPositive && precision == Precision::F32).map(|&(_, count)| {
            format!("{} had too few digits in f32; --precision f64 may fit them", counted(count, "road"))
        }),
    ];
    warnings.into_iter().flatten().collect()
}

fn score_lines(score: &Score) -> Vec<String> {
    let mut lines = vec![format!(
        "{:<10}{:>9}{:>9}{:>9}{:>15}",
        "pull", "roads", "mean", "width", "central width"
    )];
    lines.extend(score.spreads().map(|(name, it)| {
        format!(
            "{name:<10}{:>9}{:>9.3}{:>9.3}{:>15.3}",
            it.count, it.mean, it.width, it.central_width
        )
    }));
    let Some(all) = score.resolution() else { return lines };
    lines.push(format!(
        "{:<14}{:>9}{:>12}{:>17}",
        "pT (GeV)", "roads", "q/pT bias", "q/pT resolution"
    ));
    let bins = score.resolution_by_pt().map(|(pt, spread)| (report::range(&pt), spread));
    for (name, it) in bins.chain([("all".into(), all)]) {
        lines.push(format!(
            "{name:<14}{:>9}{:>12}{:>17}",
            it.count,
            percent(Some(it.median)),
            percent(Some(it.central_width))
        ));
    }
    lines
}

fn score_json(score: &Score) -> Value {
    let bins = score.resolution_by_pt().map(|(pt, it)| json!({ "pt_from": pt.start, "pt_to": pt.end, "roads": it.count, "qpt_resolution": it.central_width }));
    json!({
        "pulls": score.spreads().map(|(name, spread)| (name.into(), json!(spread))).collect::<Map<_, _>>(),
        "qpt_bias": score.resolution().map(|spread| spread.median),
        "qpt_resolution": score.resolution().map(|spread| spread.central_width),
        "pt_bins": bins.collect::<Vec<_>>(),
    })
}
