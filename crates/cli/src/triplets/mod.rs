//! The flags of the triplets stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::triplets::{Config, Events, Method, Triplets};
use hitcube_jobs::triplets::{Options, StageJob};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{
    BadEvents, Columns, Common, ConfigFlags, Particles, PlotEvent, Units, picture_path, table_path,
};
use crate::stage::{Extras, MAX_HELD, StageFlags, expect_held};

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    /// Station by station, by azimuth; it finds more, and faster
    Azimuth,
    /// Module by module, by x, as the first OpenCL kernel did
    Original,
    /// For a test beam along z: station by station, by x, across missing planes and both ways
    Parallel,
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// Events: JSON or binary (.dat) files, tables of event, module, x, y, z in CSV or
    /// Parquet, or folders of those; any may be gzipped
    #[arg(value_name = "EVENT", required_unless_present = "print_config")]
    inputs: Vec<PathBuf>,
    /// The search to run [default: azimuth]
    #[arg(long, visible_alias = "preset", value_enum, ignore_case = true)]
    method: Option<MethodName>,
    /// The telescope, as TOML with module_z (a list, in mm), modules_per_station (1 or 2), and perhaps each plane's errors, material and alignment
    /// [default: the one that the input describes, or else the LHCb VELO]
    #[arg(long, value_name = "FILE.toml")]
    detector: Option<PathBuf>,
    /// The beam's momentum times its beta, for scattering in planes that have a thickness
    #[arg(long, value_name = "GEV")]
    momentum: Option<f32>,
    /// Join only hits whose times agree within this, beyond the time of flight [default: times are ignored]
    #[arg(long, value_name = "NS")]
    time_window: Option<f32>,
    /// The fewest hits of a track [default: 3]
    #[arg(long, value_name = "N")]
    min_hits: Option<u32>,
    /// Drop a track's worst hit and fit again, while one adds more than this to its chi2
    #[arg(long, value_name = "CHI2")]
    outliers: Option<f32>,
    /// Where the end state is given, from the hits on both sides [default: 770]
    #[arg(long, value_name = "MM", allow_negative_numbers = true)]
    end_z: Option<f32>,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    columns: Columns,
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
    /// A table of each hit's unbiased residuals, pulls and smoothed state
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    residuals: Option<PathBuf>,
    /// The table of primary vertices
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    vertices: Option<PathBuf>,
    /// Draw an event, any residuals, and with truth the rates: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    event: PlotEvent,
    #[command(flatten)]
    truth: Particles,
    #[command(flatten)]
    bad_events: BadEvents,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        let mut options = self.stage.options();
        options.skip_bad_events = self.bad_events.skip_bad_events;
        (options.particles, options.plot_event) =
            (self.truth.particles.clone(), self.event.plot_event);
        (options.residuals, options.vertices) = (self.residuals.clone(), self.vertices.clone());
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
            Some(MethodName::Parallel) => Method::Parallel,
            None => config.method,
        };
        config.fit.momentum = self.momentum.or(config.fit.momentum);
        config.fit.end_z = self.end_z.unwrap_or(config.fit.end_z);
        config.time_window = self.time_window.or(config.time_window);
        config.min_hits = self.min_hits.unwrap_or(config.min_hits);
        config.outliers = self.outliers.or(config.outliers);
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.length_unit, options.columns) = (self.units.length_unit, self.columns.map());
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
