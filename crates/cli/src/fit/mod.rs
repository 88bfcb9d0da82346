//! The flags of the fit stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::fit::{Candidates, Config, Fit, Precision, StateKind};
use hitcube_jobs::Job;
use hitcube_jobs::fit::{Options, StageJob, TrackMl};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{
    Columns, Common, ConfigFlags, Particles, Units, choice, number_in, picture_path, table_path,
};
use crate::stage::{Extras, MAX_HELD, StageFlags};

/// The field, the particles and the detector, which the fit and its simulator share.
#[derive(clap::Args)]
struct Setup {
    /// The field along the beam; with 0, tracks are straight [default: -5, 20 for TrackML, or a whole
    /// tracker's own]
    #[arg(long, value_name = "KILOGAUSS", allow_negative_numbers = true, value_parser = number_in(-200.0..=200.0))]
    bz: Option<f64>,
    /// The particles' mass [default: the pion's]
    #[arg(long, value_name = "GEV", value_parser = number_in(1e-4..=100.0))]
    mass: Option<f64>,
    /// Leave out scattering and energy loss
    #[arg(long)]
    no_material: bool,
    /// A barrel's radii and material, as TOML; or a whole tracker, as for `tracks`
    /// [default: the ITS2 of ALICE, or TrackML's barrel]
    #[arg(long, value_name = "NAME|FILE.toml")]
    detector: Option<PathBuf>,
    #[command(flatten)]
    flags: ConfigFlags,
}

impl Setup {
    fn config(&self, inputs: &[PathBuf], options: &Options) -> Result<Config> {
        let mut config = self.flags.load_with::<StageJob>(inputs, options)?;
        config.bz = self.bz.unwrap_or(config.bz);
        config.mass = self.mass.unwrap_or(config.mass);
        config.material &= !self.no_material;
        config.validate()?;
        Ok(config)
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "TrackML")]
struct TrackMlFlags {
    /// A table of hit_id and track_id [default: each true particle's hits]
    #[arg(long, value_name = "FILE")]
    candidates: Option<PathBuf>,
    /// The table of modules [default: the one called detectors beside the event]
    #[arg(long, value_name = "FILE")]
    modules: Option<PathBuf>,
    /// Use only this many of the innermost barrel layers [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..))]
    layers: Option<u8>,
    /// Leave out candidates with fewer hits on those layers [default: 3]
    #[arg(long, value_name = "N")]
    min_hits: Option<usize>,
    /// Keep only candidates whose true pT at the first hit is above this
    #[arg(long, value_name = "GEV", value_parser = number_in(0.0..=1e6))]
    min_pt: Option<f64>,
    /// Keep only candidates whose true |pz/pT| at the first hit is below this
    #[arg(long, value_name = "X", value_parser = number_in(0.0..=1e6))]
    max_tgl: Option<f64>,
}

impl TrackMlFlags {
    /// What they select, if any of them is given.
    fn selection(&self) -> Option<TrackMl> {
        let mut chosen = TrackMl::default();
        (chosen.candidates, chosen.modules) = (self.candidates.clone(), self.modules.clone());
        chosen.layers = self.layers.map(usize::from);
        chosen.min_hits = self.min_hits.unwrap_or(chosen.min_hits);
        (chosen.min_pt, chosen.max_tgl) = (self.min_pt, self.max_tgl);
        (*self != Self::default()).then_some(chosen)
    }
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// A table of track, layer, x, y, z, sigma_y, sigma_z in cm; a folder with the tables
    /// clusters, cells and roads; or a TrackML event
    #[arg(value_name = "INPUT", required_unless_present = "print_config")]
    input: Option<PathBuf>,
    /// The floats of the fit [default: f32]
    #[arg(long, ignore_case = true, value_parser = choice::<Precision>(&["f32", "f64"]))]
    precision: Option<Precision>,
    /// The states to write, between commas [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true,
        value_parser = choice::<StateKind>(&["inner", "outer", "beam", "perigee"]))]
    states: Option<Vec<StateKind>>,
    /// Drop a road's worst hit and fit again, while one adds more than this to its chi2
    #[arg(long, value_name = "CHI2")]
    outliers: Option<f64>,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    trackml: TrackMlFlags,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// The table of fits: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// A table of each hit's unbiased residuals, pulls and smoothed state
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    residuals: Option<PathBuf>,
    /// Draw the chi2, the resolution, any residuals, and with truth the pulls and rates: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    truth: Particles,
    #[command(flatten)]
    pub stage: Flags,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        let mut options = self.stage.options();
        (options.residuals, options.particles) =
            (self.residuals.clone(), self.truth.particles.clone());
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Fit;
    type Job = StageJob;

    const ABOUT: &str = "Fit track candidates in a solenoid, with a Kalman filter";
    const SIMULATES: &str = "Tracks in a barrel of silicon layers";
    const TITLE: &str = "The track fit";
    const ITEM: &str = "road";

    fn inputs(&self) -> &[PathBuf] {
        self.input.as_slice()
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.setup.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config = self.setup.config(self.inputs(), &self.options())?;
        config.precision = self.precision.unwrap_or(config.precision);
        config.outliers = self.outliers.or(config.outliers);
        config.states = self.states.clone().unwrap_or(config.states);
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.length_unit, options.columns) = (self.units.length_unit, self.columns.map());
        (options.detector, options.trackml) =
            (self.setup.detector.clone(), self.trackml.selection());
        options
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Fit>>> {
        let job = StageJob::new(self.config()?, self.options(), Default::default())?;
        let request = common.request(Some(self.config_flags()));
        let (input, detector) = job.read_whole(&self.inputs()[0], &request)?;
        ensure!(!input.ids.is_empty(), "the input has no roads");
        // A road's results take as much memory as ten hits.
        let weight = (input.tracks.hits().count() + 10 * input.ids.len()).saturating_mul(repeat);
        ensure!(
            weight <= MAX_HELD,
            "verify and bench hold their input in memory, and take at most about {} roads",
            MAX_HELD / 20
        );
        let (candidates, config) =
            (input.tracks.into_candidates(repeat)?, job.config_in_use().clone());
        Ok(vec![hitcube_truth::fit::case("fit", candidates, config, detector)])
    }

    fn items(input: &Candidates) -> usize {
        input.len()
    }
}
