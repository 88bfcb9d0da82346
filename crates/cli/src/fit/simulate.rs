//! `hitcube simulate fit`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::fit::Detector;
use hitcube_io::fit::{write_lists, write_roads};
use hitcube_truth::fit::{Roads, Simulator};
use rayon::prelude::*;
use serde_json::json;

use super::Setup;
use crate::flags::{Common, folder_or_table, number_in, print_config};
use crate::report::{self, counted};

#[derive(clap::Args)]
#[command(
    mut_arg("bz", |it| it.help("The field along the beam; with 0, tracks are straight [default: -5]")),
    mut_arg("detector", |it| it.help("The layers' radii and material, as TOML [default: the ITS2 of ALICE]"))
)]
pub struct SimulateArgs {
    /// A new folder for roads of cells, or a table of hits, with holes anywhere and some
    /// layers hit twice: .csv, .csv.gz or .parquet
    #[arg(short, long, value_name = "OUT", value_parser = folder_or_table(), required_unless_present = "print_config")]
    output: Option<PathBuf>,
    /// The number of tracks
    #[arg(long, default_value_t = 10_000, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=4_000_000))]
    tracks: u64,
    /// The least pT; its logarithm is uniform up to --max-pt
    #[arg(long, default_value_t = Simulator::default().pt[0], value_name = "GEV", value_parser = number_in(0.02..=1e4))]
    min_pt: f64,
    /// The greatest pT
    #[arg(long, default_value_t = Simulator::default().pt[1], value_name = "GEV", value_parser = number_in(0.02..=1e4))]
    max_pt: f64,
    /// The correlation of each hit's errors in y and z
    #[arg(long, default_value_t = 0.0, value_name = "RHO", allow_negative_numbers = true, value_parser = number_in(-0.99..=0.99))]
    correlation: f64,
    /// The same seed always gives the same tracks
    #[arg(long, default_value_t = Simulator::default().seed, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    setup: Setup,
}

pub fn simulate(args: &SimulateArgs, common: &Common) -> Result<()> {
    let config = args.setup.config(None)?;
    let Some(output) = args.output.as_deref().filter(|_| !args.setup.flags.print_config) else {
        return print_config(&config, common);
    };
    common.keep_apart(&args.setup.files().collect::<Vec<_>>(), &[Some(output)])?;
    let (detector, as_cells) =
        (args.setup.detector(Detector::its2)?, hitcube_io::names_folder(output));
    let layers = detector.layers().len();
    ensure!(
        layers >= 3 || !as_cells,
        "cells need a detector of three layers or more; write a table"
    );
    ensure!(args.min_pt <= args.max_pt, "--min-pt is above --max-pt");
    let simulator = Simulator {
        detector,
        config,
        pt: [args.min_pt, args.max_pt],
        correlation: args.correlation,
        ragged: !as_cells,
        seed: args.seed,
    };
    ensure!(
        !simulator.track(0).0.is_empty(),
        "no particle gets through the detector; raise --max-pt"
    );

    let progress = report::progress(args.tracks as usize, "tracks")?;
    let (tracks, truths): (Vec<_>, Vec<_>) = (0..args.tracks)
        .into_par_iter()
        .inspect(|_| progress.inc(1))
        .map(|number| simulator.track(number))
        .unzip();
    match as_cells {
        true => write_roads(output, &Roads::of_tracks(layers, &tracks), &truths)?,
        false => write_lists(output, &tracks, &truths)?,
    }
    drop(progress);
    let hits: usize = tracks.iter().map(Vec::len).sum();
    let text = format!(
        "{} with {}, in {}",
        counted(tracks.len(), "track"),
        counted(hits, "hit"),
        output.display()
    );
    report::print(
        common,
        &json!({ "tracks": tracks.len(), "hits": hits, "seed": args.seed }),
        &text,
    )
}
