//! The flags of the doublets stage.

mod simulate;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hitcube::doublets::{Config, Doublets, Events, Field};
use hitcube_jobs::doublets::{Options, StageJob};
use hitcube_stages::doublets::Baseline;
use hitcube_truth::Case;

pub use simulate::SimulateArgs;

use crate::flags::{
    BadEvents, Columns, Common, ConfigFlags, Particles, PlotEvent, Units, choice, number_in,
    picture_path, table_path,
};
use crate::stage::{Extras, MAX_HELD, Pass, StageFlags, expect_held};

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct Flags {
    /// Tables of detid, x, y, z in cm, in CSV or Parquet, or folders of those; any may be
    /// gzipped. Each is one event, unless it has a column `event`
    #[arg(value_name = "HITS", required_unless_present = "print_config")]
    inputs: Vec<PathBuf>,
    /// A folder with the three geometry files of CMS, or a table of modules
    /// [default: the tracker of `hitcube simulate doublets`]
    #[arg(long, value_name = "PATH")]
    geometry: Option<PathBuf>,
    /// The transverse momentum of the softest wanted track [default: 0.8]
    #[arg(long, value_name = "GEV", allow_negative_numbers = true, value_parser = number_in(1e-3..=1e6))]
    pt_cut: Option<f64>,
    /// Shift the pixel hit of a tilted module, as the original did by mistake
    #[arg(long)]
    original_tilt: bool,
    /// Further columns, with commas between
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true, value_parser = choice::<FieldName>(&["all", "shifted", "noshift", "anchor", "outer", "edges"]))]
    fields: Vec<FieldName>,
    #[command(flatten)]
    units: Units,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    flags: ConfigFlags,
}

#[derive(Clone, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum FieldName {
    All,
    #[serde(untagged)]
    One(Field),
}

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub stage: Flags,
    /// The table of pairs: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw an event, and with truth the efficiency and the fake rate: .svg or .png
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
        Extras { output: self.output.clone(), plot: self.plot.clone(), options }
    }
}

impl StageFlags for Flags {
    type Stage = Doublets;
    type Job = StageJob;

    const ABOUT: &str = "Pair the hits of stacked sensors, such as those of the CMS outer tracker";
    const SIMULATES: &str = "Collisions in a tracker of stacked sensors";
    const TITLE: &str = "The mini-doublet selection";
    const ITEM: &str = "event";

    fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load::<StageJob>(self.inputs())?;
        config.pt_cut = self.pt_cut.unwrap_or(config.pt_cut);
        config.original_tilt |= self.original_tilt;
        if !self.fields.is_empty() {
            let named = |name: &FieldName| match name {
                FieldName::All => Field::ALL.to_vec(),
                FieldName::One(field) => vec![*field],
            };
            config.fields = self.fields.iter().flat_map(named).collect();
        }
        Ok(config)
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        (options.length_unit, options.columns) = (self.units.length_unit, self.columns.map());
        options.geometry = self.geometry.clone();
        options
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Doublets>>> {
        let (config, mut all) = (self.config()?, Events::new());
        let job = self.read_chunks(common, |chunk| {
            chunk.events().iter().for_each(|event| all.push(event));
            expect_held(all.hit_count() + all.len(), repeat, MAX_HELD)
        })?;
        ensure!(!all.is_empty(), "the input has no events");
        let events = (0..repeat).flat_map(|_| all.iter()).collect();
        Ok(vec![hitcube_truth::doublets::case("doublets", events, config, job.geometry().clone())])
    }

    fn items(input: &Events) -> usize {
        input.len()
    }

    fn baseline(stage: &Doublets, input: &Events) -> Result<Option<Pass>> {
        let baseline = Baseline::new(input, stage.config(), stage.geometry())?;
        Ok(Some(Box::new(move || std::hint::black_box(baseline.run()).len())))
    }
}
