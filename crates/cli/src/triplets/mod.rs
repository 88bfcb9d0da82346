//! The flags of the triplets stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::triplets::{Config, Events, Method, Triplets};
use hitcube_jobs::triplets::{Options, StageJob};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{BadEvents, Common, ConfigFlags, picture_path, table_path};
use crate::stage::{Extras, MAX_HELD, StageFlags, expect_held};

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    /// Station by station, by azimuth; it finds more, and faster
    Azimuth,
    /// Module by module, by x, as the first OpenCL kernel did
    Original,
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// Events: JSON or binary (.dat) files, tables of event, module, x, y, z in CSV or
    /// Parquet, or folders of those; any may be gzipped
    #[arg(value_name = "EVENT", required_unless_present = "print_config")]
    inputs: Vec<PathBuf>,
    /// The search to run [default: azimuth]
    #[arg(long, value_enum, ignore_case = true)]
    method: Option<MethodName>,
    /// The telescope, as TOML with module_z (a list, in mm) and modules_per_station (1 or 2)
    /// [default: the one that the input describes, or else the LHCb VELO]
    #[arg(long, value_name = "FILE.toml")]
    detector: Option<PathBuf>,
    #[command(flatten)]
    flags: ConfigFlags,
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub stage: Flags,
    /// The table of tracks: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw the first event that has tracks: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    bad_events: BadEvents,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        let mut options = self.stage.options();
        options.skip_bad_events = self.bad_events.skip_bad_events;
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Triplets;
    type Job = StageJob;

    const ABOUT: &str = "Find straight tracks in a pixel telescope, such as the LHCb VELO";
    const SIMULATES: &str = "Collisions in a pixel telescope";
    const TITLE: &str = "The triplet track finder";
    const ITEM: &str = "event";

    fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config = self.flags.load::<StageJob>(self.inputs())?;
        config.method = match self.method {
            Some(MethodName::Azimuth) => Method::Azimuth,
            Some(MethodName::Original) => Method::Original,
            None => config.method,
        };
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.detector = self.detector.clone();
        options
    }

    /// One case for each detector in the input.
    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Triplets>>> {
        let (config, mut held) = (self.config()?, 0);
        let mut by_detector: Vec<(_, Events)> = Vec::new();
        self.read_chunks(common, |(chunk, detector)| {
            held += chunk.events().hit_count() + chunk.events().len();
            expect_held(held, repeat, MAX_HELD)?;
            match by_detector.iter_mut().find(|(known, _)| *known == detector) {
                Some((_, events)) => chunk.events().iter().for_each(|event| events.push(event)),
                None => by_detector.push((detector, chunk.events().clone())),
            }
            Ok(())
        })?;
        ensure!(!by_detector.is_empty(), "the input has no events");
        let several = by_detector.len() > 1;
        let case = |(number, (detector, events)): (usize, (_, Events))| {
            let name =
                if several { format!("triplets_detector_{number}") } else { "triplets".into() };
            hitcube_truth::triplets::case(
                &name,
                (0..repeat).flat_map(|_| events.iter()).collect(),
                config.clone(),
                detector,
            )
        };
        Ok(by_detector.into_iter().enumerate().map(case).collect())
    }

    fn items(input: &Events) -> usize {
        input.len()
    }
}
