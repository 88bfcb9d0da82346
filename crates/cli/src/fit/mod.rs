//! The commands of the fit.

mod run;
mod simulate;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hitcube::fit::{Candidates, Config, Detector, Fit, Precision};
use hitcube_io::fit::{Input, Selection, Source, read_detector};
use hitcube_truth::Case;

pub use run::{RunArgs, run};
pub use simulate::{SimulateArgs, simulate};

use crate::flags::{Common, ConfigFlags, choice, number_in};
use crate::workload::{MAX_HELD, StageFlags};

/// The field, the particles and the detector, which the fit and its simulator share.
#[derive(clap::Args)]
struct Setup {
    /// The field along the beam; with 0, tracks are straight [default: -5, or 20 for TrackML]
    #[arg(long, value_name = "KILOGAUSS", allow_negative_numbers = true, value_parser = number_in(-200.0..=200.0))]
    bz: Option<f64>,
    /// The particles' mass [default: the pion's]
    #[arg(long, value_name = "GEV", value_parser = number_in(1e-4..=100.0))]
    mass: Option<f64>,
    /// Leave out scattering and energy loss
    #[arg(long)]
    no_material: bool,
    /// The layers' radii and material, as TOML [default: the ITS2 of ALICE, or TrackML's barrel]
    #[arg(long, value_name = "FILE.toml")]
    detector: Option<PathBuf>,
    #[command(flatten)]
    flags: ConfigFlags,
}

impl Setup {
    /// `usual_field` holds where neither the flag nor the config gives one.
    fn config(&self, usual_field: Option<f64>) -> Result<Config> {
        #[derive(serde::Deserialize)]
        struct Field {
            bz: Option<f64>,
        }
        let mut config: Config = self.flags.load(Config::validate)?;
        let stated =
            self.flags.config.as_deref().map(hitcube_io::settings::read::<Field>).transpose()?;
        config.bz =
            self.bz.or(stated.and_then(|stated| stated.bz)).or(usual_field).unwrap_or(config.bz);
        config.mass = self.mass.unwrap_or(config.mass);
        config.material &= !self.no_material;
        config.validate()?;
        Ok(config)
    }

    fn detector(&self, usual: impl FnOnce() -> Detector) -> Result<Detector> {
        Ok(self.detector.as_deref().map(read_detector).transpose()?.unwrap_or_else(usual))
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        self.detector.iter().chain(&self.flags.config).map(PathBuf::as_path)
    }
}

#[derive(clap::Args)]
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

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct StageArgs {
    /// A table of track, layer, x, y, z, sigma_y, sigma_z in cm; a folder with the tables
    /// clusters, cells and roads; or a TrackML event
    #[arg(value_name = "INPUT", required_unless_present = "print_config")]
    input: Option<PathBuf>,
    /// The floats of the fit [default: f32]
    #[arg(long, ignore_case = true, value_parser = choice::<Precision>(&["f32", "f64"]))]
    precision: Option<Precision>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    trackml: TrackMlFlags,
}

impl StageArgs {
    /// Reads the input, none of which may be among `outputs`.
    fn read(&self, outputs: &[Option<&Path>], common: &Common) -> Result<(Input, Detector)> {
        let _span = tracing::info_span!("read").entered();
        let path = self.input.as_deref().unwrap_or(Path::new(""));
        let TrackMlFlags { candidates, modules, layers, min_hits, min_pt, max_tgl } = &self.trackml;
        let source = Source::of(path)?;
        let is_trackml = matches!(source, Source::TrackMl(_));
        let selects = candidates.is_some()
            || modules.is_some()
            || layers.is_some()
            || min_hits.is_some()
            || min_pt.is_some()
            || max_tgl.is_some();
        ensure!(
            is_trackml || !selects,
            "{}: a flag for TrackML is given, but this is no TrackML event, whose hits are in a table such as event000001000-hits.csv",
            path.display()
        );
        let selection = Selection {
            modules: modules.clone(),
            candidates: candidates.clone(),
            layers: layers.map(usize::from),
            min_hits: min_hits.unwrap_or(3),
            min_pt: *min_pt,
            max_tgl: *max_tgl,
        };
        let detector = self.setup.detector(|| source.usual_detector())?;
        let input = source.read(&detector, &selection)?;
        common.keep_apart(
            &input.files.iter().map(PathBuf::as_path).chain(self.setup.files()).collect::<Vec<_>>(),
            outputs,
        )?;
        Ok((input, detector))
    }
}

impl StageFlags for StageArgs {
    type Stage = Fit;
    type Config = Config;
    const ITEM: &str = "road";

    fn config_flags(&self) -> &ConfigFlags {
        &self.setup.flags
    }

    fn config(&self) -> Result<Config> {
        let source = self.input.as_deref().map(Source::of).transpose()?;
        let mut config = self.setup.config(source.and_then(|source| source.usual_field()))?;
        config.precision = self.precision.unwrap_or(config.precision);
        Ok(config)
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Fit>>> {
        let (config, (input, detector)) = (self.config()?, self.read(&[], common)?);
        ensure!(!input.ids.is_empty(), "the input has no roads");
        // A road's results take as much room as ten hits.
        let weight = (input.tracks.hits().count() + 10 * input.ids.len()).saturating_mul(repeat);
        ensure!(
            weight <= MAX_HELD,
            "verify and bench hold their input in memory, and take at most about {} roads",
            MAX_HELD / 20
        );
        Ok(vec![hitcube_truth::fit::case(
            "fit",
            input.tracks.into_candidates(repeat)?,
            config,
            detector,
        )])
    }

    fn items(input: &Candidates) -> usize {
        input.len()
    }
}
