//! The commands of the triplets stage.

mod run;
mod simulate;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hitcube::triplets::{Config, Events, Method, Triplets};
use hitcube_io::triplets::{Chunks, EventReader, HITS_PER_THREAD, read_detector};
use hitcube_truth::Case;

pub use run::{RunArgs, run};
pub use simulate::{SimulateArgs, simulate};

use crate::flags::{Common, ConfigFlags};
use crate::workload::{MAX_HELD, StageFlags};

#[derive(Clone, Copy, clap::ValueEnum)]
enum MethodName {
    /// Station by station, by azimuth; it finds more, and faster
    Azimuth,
    /// Module by module, by x, as the first OpenCL kernel did
    Original,
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct StageArgs {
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

impl StageArgs {
    /// Opens the input, none of which may be among `outputs`.
    fn chunks(&self, method: Method, outputs: &[Option<&Path>], common: &Common) -> Result<Chunks> {
        let reader = EventReader::new(&self.inputs)?;
        let inputs = reader.files().iter().chain(&self.detector).chain(&self.flags.config);
        common.keep_apart(&inputs.map(PathBuf::as_path).collect::<Vec<_>>(), outputs)?;
        Ok(Chunks::new(reader, self.detector.as_deref().map(read_detector).transpose()?, method))
    }
}

impl StageFlags for StageArgs {
    type Stage = Triplets;
    type Config = Config;
    const ITEM: &str = "event";

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config = self.flags.load(Config::validate)?;
        config.method = match self.method {
            Some(MethodName::Azimuth) => Method::Azimuth,
            Some(MethodName::Original) => Method::Original,
            None => config.method,
        };
        Ok(config)
    }

    /// The whole input, `repeat` times over, as one case for each detector in it.
    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Triplets>>> {
        let config = self.config()?;
        let mut chunks = self.chunks(config.method, &[], common)?;
        let mut by_detector: Vec<(_, Events)> = Vec::new();
        let mut held: usize = 0;
        while let Some(chunk) = chunks.next(HITS_PER_THREAD)? {
            held = held.saturating_add(
                (chunk.events.hit_count() + chunk.events.len()).saturating_mul(repeat),
            );
            ensure!(
                held <= MAX_HELD,
                "verify and bench hold their input in memory, and take at most {MAX_HELD} hits"
            );
            match by_detector.iter_mut().find(|(detector, _)| *detector == chunk.detector) {
                Some((_, events)) => chunk.events.iter().for_each(|event| events.push(event)),
                None => by_detector.push((chunk.detector, chunk.events)),
            }
        }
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
