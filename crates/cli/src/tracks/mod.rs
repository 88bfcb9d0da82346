//! The flags of the tracks stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Context, Result};
use hitcube::tracks::{Config, Events, Measurements, Plane, Preset, Reconstruction};
use hitcube_jobs::tracks::{Options, StageJob};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{
    BadEvents, Columns, Common, ConfigFlags, Particles, PlotEvent, Units, choice, number_in,
    picture_path, table_path,
};
use crate::stage::{Extras, MAX_HELD, StageFlags, expect_held};

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// TrackML's -hits files; ACTS's -measurements files; tables of event, layer, x, y, z in cm,
    /// in CSV or Parquet; or folders of any of those
    #[arg(value_name = "EVENT", required_unless_present = "print_config")]
    inputs: Vec<PathBuf>,
    /// trackml, acts, its2, cms, or a TOML file of layers [default: trackml; cms with --geometry]
    #[arg(long, value_name = "NAME|FILE.toml")]
    detector: Option<PathBuf>,
    /// Make tracks of the mini-doublets in these modules, which are given as for `doublets`
    #[arg(long, value_name = "PATH")]
    geometry: Option<PathBuf>,
    /// A table of r, z in cm and bz, br in kilogauss [default: the detector's field]
    #[arg(long, value_name = "FILE")]
    field_map: Option<PathBuf>,
    /// The field along the beam at the origin [default: the detector's, or the map's]
    #[arg(long, value_name = "KILOGAUSS", allow_negative_numbers = true, value_parser = number_in(-200.0..=200.0))]
    bz: Option<f64>,
    /// The standard deviation of the collisions along the beam [default: 5.5]
    #[arg(long, value_name = "CM", value_parser = number_in(1e-3..=100.0))]
    beam_z: Option<f64>,
    /// All passes, or the first four [default: full]
    #[arg(long, ignore_case = true, value_parser = choice::<Preset>(&["full", "fast"]))]
    preset: Option<Preset>,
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
    /// The table of primary vertices
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    vertices: Option<PathBuf>,
    /// A table of each hit's track, as a submission to TrackML
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    submission: Option<PathBuf>,
    /// Write the detector, with the places of any layers that were surveyed
    #[arg(long, value_name = "FILE.toml")]
    write_detector: Option<PathBuf>,
    /// Draw an event, and with truth the rates and pulls: .svg or .png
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
        (options.vertices, options.submission) = (self.vertices.clone(), self.submission.clone());
        (options.write_detector, options.skip_bad_events) =
            (self.write_detector.clone(), self.bad_events.skip_bad_events);
        (options.particles, options.plot_event) =
            (self.truth.particles.clone(), self.event.plot_event);
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Reconstruction;
    type Job = StageJob;

    const ABOUT: &str = "Find and fit curved tracks in a silicon tracker, and their vertices";
    const SIMULATES: &str = "Collisions in a silicon tracker of barrels and disks";
    const TITLE: &str = "The chain from hits to fitted tracks and vertices";
    const ITEM: &str = "event";

    fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load::<StageJob>(self.inputs())?;
        config.bz = self.bz.or(config.bz);
        config.beam_z = self.beam_z.unwrap_or(config.beam_z);
        config.preset = self.preset.unwrap_or(config.preset);
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.length_unit, options.columns) = (self.units.length_unit, self.columns.map());
        (options.detector, options.geometry, options.field_map) =
            (self.detector.clone(), self.geometry.clone(), self.field_map.clone());
        options
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Reconstruction>>> {
        let (mut all, mut planes, mut tracker) = (Events::new(), Vec::<Plane>::new(), None);
        let job = self.read_chunks(common, |chunk| {
            chunk.hits.events().iter().for_each(|event| all.push(event));
            planes.extend(chunk.hits.planes().unwrap_or_default());
            tracker = Some(chunk.tracker);
            // A hit's plane takes twice as much memory as the hit.
            expect_held(all.hit_count() + all.len(), repeat, MAX_HELD / 3)
        })?;
        let tracker = tracker.context("the input has no events")?;
        let mut input =
            Measurements::from((0..repeat).flat_map(|_| all.iter()).collect::<Events>());
        if !planes.is_empty() {
            input = input.with_planes(planes.repeat(repeat))?;
        }
        Ok(vec![hitcube_truth::tracks::case(
            "tracks",
            input,
            self.config()?,
            tracker,
            job.geometry().cloned(),
        )])
    }

    fn items(input: &Measurements) -> usize {
        input.events().len()
    }
}
