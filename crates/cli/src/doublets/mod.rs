//! The commands of the doublets stage.

mod run;
mod simulate;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hitcube::doublets::{Config, Doublets, Events, Field};
use hitcube_doublets::Baseline;
use hitcube_io::doublets::{CHUNK_HITS, Chunks, EventReader, read_geometry};
use hitcube_truth::Case;
use hitcube_truth::doublets::Tracker;

pub use run::{RunArgs, run};
pub use simulate::{SimulateArgs, simulate};

use crate::flags::{Common, ConfigFlags, choice, number_in};
use crate::workload::{MAX_HELD, Pass, StageFlags};

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct StageArgs {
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
    flags: ConfigFlags,
}

#[derive(Clone, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum FieldName {
    All,
    #[serde(untagged)]
    One(Field),
}

impl StageArgs {
    /// Opens the input, none of which may be among `outputs`.
    fn open(&self, outputs: &[Option<&Path>], common: &Common) -> Result<Chunks> {
        let reader = EventReader::new(&self.inputs)?;
        let (geometry, geometry_files) = match &self.geometry {
            Some(path) => read_geometry(path)?,
            None => (Tracker::new().geometry().clone(), Vec::new()),
        };
        let truth_files = reader.truth_files();
        let inputs = reader
            .files()
            .iter()
            .chain(&truth_files)
            .chain(&geometry_files)
            .chain(&self.flags.config);
        common.keep_apart(&inputs.map(PathBuf::as_path).collect::<Vec<_>>(), outputs)?;
        Ok(Chunks { reader, geometry, is_built_in: self.geometry.is_none() })
    }
}

impl StageFlags for StageArgs {
    type Stage = Doublets;
    type Config = Config;
    const ITEM: &str = "event";

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load(Config::validate)?;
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

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Doublets>>> {
        let (config, mut input) = (self.config()?, self.open(&[], common)?);
        let mut all = Events::new();
        while let Some((_, events)) = input.next(CHUNK_HITS)? {
            events.iter().for_each(|event| all.push(event));
            ensure!(
                (all.hit_count() + all.len()).saturating_mul(repeat) <= MAX_HELD,
                "verify and bench hold their input in memory, and take at most {MAX_HELD} hits"
            );
        }
        ensure!(!all.is_empty(), "the input has no events");
        let events = (0..repeat).flat_map(|_| all.iter()).collect();
        Ok(vec![hitcube_truth::doublets::case("doublets", events, config, input.geometry)])
    }

    fn items(input: &Events) -> usize {
        input.len()
    }

    fn baseline(stage: &Doublets, input: &Events) -> Result<Option<Pass>> {
        let baseline = Baseline::new(input, stage.config(), stage.geometry())?;
        Ok(Some(Box::new(move || std::hint::black_box(baseline.run()).len())))
    }
}
