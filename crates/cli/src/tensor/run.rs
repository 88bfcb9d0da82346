//! `hitcube tensor`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use hitcube::Stage;
use hitcube::tensor::{Features, Field, TYPICAL_NEIGHBOURS, Tensor, suggest_radius};
use hitcube_io::cloud::{CloudFile, CloudWriter, cloud_picture};
use hitcube_io::plot::PictureFile;
use serde_json::json;

use super::{StageArgs, cloud_path};
use crate::flags::{Common, picture_path, print_config};
use crate::overlap::read_while_compiling;
use crate::report::{self, Run, counted, percent};
use crate::workload::StageFlags;

/// A warning is due when more than this share of the points have too few neighbours.
const MANY: f64 = 0.1;

/// And when a point has more neighbours than this.
const CROWDED: f64 = 10_000.0;

/// And when the radius is this many times the usual one.
const VAST: f64 = 1e5;

/// A cloud that takes the kernels of any other.
const REHEARSAL: [[f64; 3]; 2] = [[0.0; 3], [1.0; 3]];

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    stage: StageArgs,
    /// The cloud with its new fields: .las, .laz, .ply, .pcd, .xyz, .txt, .csv, .csv.gz or
    /// .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = cloud_path())]
    output: Option<PathBuf>,
    /// Draw the cloud, coloured by a feature: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.flags.print_config {
        return print_config(&config, common);
    }
    args.stage.keep_apart_from(&[args.output.as_deref(), args.plot.as_deref()], common)?;
    let writer = args.output.as_deref().map(CloudWriter::create).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let pool = common.open()?;
    let stage = pool.build(|engine| Tensor::new(engine, &config))?;

    let progress = report::progress(1, "")?.with_message("reading");
    let rehearse = |engine: &_| Tensor::new(engine, &config)?.run(&REHEARSAL).map(drop);
    let (file, points, crowded) = read_while_compiling(&pool, &progress, rehearse, || {
        let file = CloudFile::read(args.stage.input())?;
        let points = file.points(&args.stage.exclude_classes)?;
        let crowded = config.radius.and_then(|radius| crowding(&points, radius));
        Ok((file, points, crowded))
    })?;
    let mut warnings = Vec::new();
    let mut warn = |warning: String| {
        progress.suspend(|| report::warn(&warning));
        warnings.push(warning);
    };
    file.unit_warning(&points).into_iter().chain(crowded).for_each(&mut warn);

    progress.set_message("fragments");
    let watch = |done, all| {
        progress.set_length(all as u64);
        progress.set_position(done as u64);
    };
    let features = stage
        .run_with_progress(&points, watch)
        .with_context(|| args.stage.input().display().to_string())?;
    let tally = Tally::of(&features);
    if tally.sparse as f64 > MANY * tally.searched as f64 {
        let share = percent(Some(tally.sparse as f64 / tally.searched as f64));
        warn(format!(
            "{share} of the points have fewer than 3 neighbours; choose a larger --radius, and check the cloud's unit"
        ));
    }
    let picture = plot.is_wanted().then(|| cloud_picture(&points, &features));
    drop(points);
    progress.set_message("points written");
    progress.set_length(file.len() as u64);
    let write = |writer: CloudWriter| {
        writer.write(&file, Some(&features), &|done| progress.set_position(done as u64))
    };
    let remarks =
        plot.finish_after(|| picture.unwrap_or_default(), || writer.map(write).transpose())?;
    remarks.into_iter().flatten().for_each(&mut warn);
    drop(progress);

    let (radius, is_chosen) = (features.radius(), config.radius.is_none());
    let (left_out, normal_error) =
        (features.len() - tally.searched, median_normal_error(&file, &features));
    let mut lines = vec![format!(
        "{}, radius {radius}{}, {:.1} neighbours on average",
        counted(features.len(), "point"),
        if is_chosen { " (chosen from the data)" } else { "" },
        tally.mean
    )];
    for (count, reason) in [
        (tally.sparse, "fewer than 3 neighbours"),
        (tally.shapeless.unwrap_or(0), "all neighbours in one place"),
        (left_out, "an excluded class, or not finite"),
    ] {
        lines.extend(
            (count > 0).then(|| format!("{} without features: {reason}", counted(count, "point"))),
        );
    }
    lines.extend(
        normal_error.map(|degrees| {
            format!("normals are {degrees:.2} degrees from the truth, in the median")
        }),
    );
    let summary = json!({
        "points": features.len(),
        "radius": radius,
        "radius_chosen": is_chosen,
        "mean_neighbours": tally.mean,
        "too_few_neighbours": tally.sparse,
        "coincident_neighbours": tally.shapeless,
        "left_out": left_out,
        "median_normal_error_degrees": normal_error,
    });
    Run { stage: Tensor::NAME, pool: &pool, start, common }.conclude(summary, lines, &warnings)
}

/// A warning if `radius` would give a point on a surface so many neighbours that the run is slow,
/// or is too large for the points to keep their digits.
fn crowding(points: &[[f64; 3]], radius: f64) -> Option<String> {
    let typical = suggest_radius(points, TYPICAL_NEIGHBOURS);
    let neighbours =
        (TYPICAL_NEIGHBOURS as f64 * (radius / typical).powi(2)).min(points.len() as f64);
    if radius > VAST * typical {
        return Some(format!(
            "points are rounded to 4e-9 of the radius, so one this large blurs them; {typical} gives about {TYPICAL_NEIGHBOURS} neighbours"
        ));
    }
    (neighbours > CROWDED).then(|| {
        format!("this radius gives a point some {neighbours:.0} neighbours, which is slow; {typical} gives about {TYPICAL_NEIGHBOURS}")
    })
}

struct Tally {
    searched: usize,
    sparse: usize,
    /// It shows only in the fields that need eigenvalues.
    shapeless: Option<usize>,
    mean: f64,
}

impl Tally {
    fn of(features: &Features) -> Self {
        let counts = features.neighbours();
        let searched = counts.iter().filter(|&&count| count > 0).count();
        let is_solved = |name: &&str| !Field::Tensor.column_names().contains(name);
        let solved = features.column_names().find(is_solved).and_then(|name| features.column(name));
        Self {
            searched,
            sparse: counts.iter().filter(|count| (1..3).contains(*count)).count(),
            shapeless: solved.map(|values| {
                values.zip(counts).filter(|&(value, &count)| value.is_nan() && count >= 3).count()
            }),
            mean: counts.iter().map(|&count| u64::from(count)).sum::<u64>() as f64
                / searched.max(1) as f64,
        }
    }
}

/// The median angle between the normals and those of a simulation, over its first points.
fn median_normal_error(file: &CloudFile, features: &Features) -> Option<f64> {
    let rows = file.len().min(1_000_000);
    let mut cosines = vec![0.0; rows];
    for name in ["nx", "ny", "nz"] {
        let truth = file.numbers(&format!("true_{name}"), 0..rows).ok()?;
        cosines
            .iter_mut()
            .zip(features.column(name)?.zip(truth))
            .for_each(|(sum, (found, truth))| *sum += found * truth);
    }
    let mut angles: Vec<f64> = cosines
        .iter()
        .filter(|cosine| !cosine.is_nan())
        .map(|cosine| cosine.abs().min(1.0).acos().to_degrees())
        .collect();
    angles.sort_by(f64::total_cmp);
    angles.get(angles.len() / 2).copied()
}
