//! `hitcube simulate tensor`.

use std::path::PathBuf;

use anyhow::Result;
use hitcube_io::cloud::{CloudFile, CloudWriter};
use hitcube_truth::tensor::survey;
use serde_json::json;

use super::cloud_path;
use crate::flags::Common;
use crate::report::{self, counted};
use crate::workload::MAX_HELD;

#[derive(clap::Args)]
pub struct SimulateArgs {
    /// The cloud, with each point's class and true normal, in any format that `tensor` writes
    #[arg(short, long, value_name = "OUT", value_parser = cloud_path())]
    output: PathBuf,
    /// The number of points, at 10 a square metre
    #[arg(long, default_value_t = 100_000, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_HELD as u64))]
    points: u64,
    /// The same seed always gives the same cloud
    #[arg(long, default_value_t = 1, value_name = "N")]
    seed: u64,
}

pub fn simulate(args: &SimulateArgs, common: &Common) -> Result<()> {
    common.keep_apart(&[], &[Some(&args.output)])?;
    let (writer, points) = (CloudWriter::create(&args.output)?, args.points as usize);
    let progress = report::progress(points, "points")?;
    let cloud = CloudFile::simulated(&survey(points, args.seed));
    writer.write(&cloud, None, &|done| progress.set_position(done as u64))?;
    drop(progress);
    let text = format!("{}, in {}", counted(points, "point"), args.output.display());
    report::print(common, &json!({ "points": points, "seed": args.seed }), &text)
}
