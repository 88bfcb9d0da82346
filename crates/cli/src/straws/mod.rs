//! The flags of the straws stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Context, Result};
use hitcube::straws::{Config, Hits, SkewletSearch, Straws, TubeSearch};
use hitcube_jobs::straws::{Options, Preset, StageJob};
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{
    Columns, Common, ConfigFlags, Particles, PlotEvent, Units, choice, picture_path, table_path,
};
use crate::stage::{Extras, MAX_HELD, StageFlags, expect_held};

#[derive(Clone, Copy, clap::ValueEnum)]
enum PresetName {
    /// Fewer ghosts where events overlap
    Tuned,
    /// By the number of hits alone
    Plain,
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// A table of tube and time in ns, in order of time, in CSV or Parquet; it may be gzipped
    #[arg(value_name = "HITS", required_unless_present = "print_config")]
    input: Option<PathBuf>,
    /// A table of tubes [default: a tracker like PANDA's, but with ids of its own]
    #[arg(long, value_name = "FILE")]
    tubes: Option<PathBuf>,
    /// For a table of detID, EvtNum and isochrone, which has no times: the time between events
    #[arg(long, value_name = "NS", value_parser = clap::value_parser!(i64).range(0..))]
    event_gap: Option<i64>,
    /// The selection of tracks; it replaces the config's [default: tuned]
    #[arg(long, value_enum, ignore_case = true)]
    preset: Option<PresetName>,
    /// How the tubes on a road are found; it changes no result [default: raster]
    #[arg(long, ignore_case = true, value_parser = choice::<TubeSearch>(&["raster", "all"]))]
    tube_search: Option<TubeSearch>,
    /// How the skewlets on a road are found; it changes no result [default: bins]
    #[arg(long, ignore_case = true, value_parser = choice::<SkewletSearch>(&["bins", "all"]))]
    skewlet_search: Option<SkewletSearch>,
    /// The time that a bunch owns, and the most that a hit may be late [default: 2000]
    #[arg(long, value_name = "NS", value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    bunch_length: Option<u32>,
    /// The field along the beam, which gives each track its pT and charge [default: 20]
    #[arg(long, value_name = "KILOGAUSS", allow_negative_numbers = true)]
    bz: Option<f32>,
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
    /// Draw the first tracks among their hits, and with truth the rates and pulls: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    event: PlotEvent,
    #[command(flatten)]
    truth: Particles,
}

impl RunArgs {
    pub fn extras(&self) -> Extras<Options> {
        let mut options = self.stage.options();
        (options.particles, options.plot_event) =
            (self.truth.particles.clone(), self.event.plot_event);
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Straws;
    type Job = StageJob;

    const ABOUT: &str = "Find circles in a stream of straw-tube hits, such as that of PANDA";
    const SIMULATES: &str = "A stream of hits in a straw tube tracker";
    const TITLE: &str = "The straw-tube track finder";
    const ITEM: &str = "hit";

    fn inputs(&self) -> &[PathBuf] {
        self.input.as_slice()
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load::<StageJob>(self.inputs())?;
        config.selection = match self.preset {
            Some(PresetName::Tuned) => Preset::Tuned.selection(),
            Some(PresetName::Plain) => Preset::Plain.selection(),
            None => config.selection,
        };
        config.tube_search = self.tube_search.unwrap_or(config.tube_search);
        config.skewlet_search = self.skewlet_search.unwrap_or(config.skewlet_search);
        config.bunch_length = self.bunch_length.unwrap_or(config.bunch_length);
        config.fit.bz = self.bz.unwrap_or(config.fit.bz);
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.length_unit, options.columns) = (self.units.length_unit, self.columns.map());
        (options.tubes, options.event_gap) = (self.tubes.clone(), self.event_gap);
        options
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Straws>>> {
        let (config, mut ids, mut times) = (self.config()?, Vec::new(), Vec::new());
        let job = self.read_chunks(common, |(piece, _)| {
            ids.extend(piece.tubes);
            times.extend(piece.times);
            expect_held(ids.len(), repeat, MAX_HELD / 2)
        })?;
        let (first, last) =
            times.iter().min().zip(times.iter().max()).context("the input has no hits")?;
        // Each copy's events start where the last one's end.
        let period = last.saturating_sub(*first).saturating_add(self.event_gap.unwrap_or(1));
        let copies = (0..repeat as i64).flat_map(|copy| {
            times.iter().map(move |time| time.saturating_add(period.saturating_mul(copy)))
        });
        let hits = Hits::new(&ids.repeat(repeat), &copies.collect::<Vec<_>>())
            .with_context(|| self.inputs()[0].display().to_string())?;
        Ok(vec![hitcube_truth::straws::case("straws", hits, config, job.tubes().clone())])
    }

    fn items(input: &Hits) -> usize {
        input.len()
    }
}
