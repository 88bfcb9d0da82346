//! The flags that all stages share.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use hitcube::{BackendChoice, DeviceInfo, EngineOptions, MathMode, Pool, Schedule};
use hitcube_io::plot::PictureFormat;
use hitcube_io::settings::Settings;
use hitcube_io::table::TableFormat;
use hitcube_jobs::{ColumnMap, Data, Job, LengthUnit, Mention, Request};
use serde::de::{DeserializeOwned, IntoDeserializer};

/// Flags that may stand anywhere on the command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Device and reporting")]
pub struct Common {
    /// Where to run; auto takes CUDA, then a real GPU through wgpu, then the CPU
    #[arg(long, global = true, default_value = "auto", ignore_case = true, value_parser = backend_name())]
    pub backend: BackendChoice,
    /// One device or several, with commas between: a number on the backend, all of its devices, or
    /// names as in `hitcube devices`, such as cuda:0,cuda:1,cpu [default: the best]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', value_parser = DeviceName::parse)]
    device: Vec<DeviceName>,
    /// Which of several devices gets a batch: whichever is free, each in turn, or the first until it fails
    #[arg(long, global = true, default_value = "free", ignore_case = true, value_parser = schedule_name())]
    schedule: Schedule,
    /// The most cores that the cpu backend and the file readers use [default: all]
    #[arg(long, global = true, value_name = "N", value_parser = at_least_one)]
    pub threads: Option<NonZeroUsize>,
    /// strict gives the same answer on every device; fast lets each round in its own way
    #[arg(long, global = true, value_enum, default_value = "strict", ignore_case = true)]
    math: Math,
    /// The most events, hits, roads or points in one batch on the device [default: what suits the device]
    #[arg(long, global = true, value_name = "N", value_parser = at_least_one)]
    batch_size: Option<NonZeroUsize>,
    /// Write a Chrome trace of every step; the steps then wait for each other
    #[arg(long, global = true, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Print the summary as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Math {
    Strict,
    Fast,
}

pub fn at_least_one(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it must be a whole number, 1 or more")
}

fn backend_name() -> impl TypedValueParser<Value = BackendChoice> {
    PossibleValuesParser::new(["auto", "cpu", "wgpu", "cuda"]).try_map(|name| name.parse())
}

fn schedule_name() -> impl TypedValueParser<Value = Schedule> {
    PossibleValuesParser::new(Schedule::ALL.iter().map(|schedule| schedule.name()))
        .try_map(|name| name.parse())
}

/// A backend, or else that of `--backend`; and a number or `all`, or else its best device.
#[derive(Clone)]
struct DeviceName(Option<BackendChoice>, Option<String>);

impl DeviceName {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let is_device = |which: &str| which == "all" || which.parse::<usize>().is_ok();
        let text = text.trim().to_lowercase();
        let name = match text.split_once(':') {
            None if is_device(&text) => Some(Self(None, Some(text))),
            None => text.parse().ok().map(|backend| Self(Some(backend), None)),
            Some((backend, which)) => backend
                .parse()
                .ok()
                .filter(|_| is_device(which))
                .map(|backend| Self(Some(backend), Some(which.into()))),
        };
        name.ok_or("it must be a number, all, or a name such as cpu, cuda:1 or cuda:all")
    }
}

impl Common {
    fn backend_of(&self, name: &DeviceName) -> BackendChoice {
        name.0.unwrap_or(self.backend)
    }

    /// Whether the flags leave any device of `backend` to be listed or verified.
    pub fn allows_backend(&self, backend: BackendChoice) -> bool {
        let allows = |chosen| [BackendChoice::Auto, backend].contains(&chosen);
        self.device.iter().any(|name| allows(self.backend_of(name)))
            || (self.device.is_empty() && allows(self.backend))
    }

    /// Whether they leave `device`.
    pub fn allows_device(&self, device: &DeviceInfo) -> bool {
        let names = |name: &DeviceName| {
            ["auto", device.backend].contains(&self.backend_of(name).name())
                && name
                    .1
                    .as_ref()
                    .and_then(|which| which.parse().ok())
                    .is_none_or(|index: usize| index == device.index)
        };
        self.device.is_empty() || self.device.iter().any(names)
    }

    pub fn options(&self) -> EngineOptions {
        let mut options = EngineOptions::default();
        options.threads = self.threads;
        options.batch_size = self.batch_size;
        options.math = match self.math {
            Math::Strict => MathMode::Strict,
            Math::Fast => MathMode::Fast,
        };
        options
    }

    pub fn open(&self) -> Result<Pool> {
        let chosen =
            if self.device.is_empty() { &[DeviceName(None, None)] } else { &self.device[..] };
        let names = chosen.iter().map(|name| match &name.1 {
            Some(which) => format!("{}:{which}", self.backend_of(name)),
            None => self.backend_of(name).to_string(),
        });
        Ok(hitcube::open_pool(names, &self.options(), self.schedule)?)
    }

    /// A request that writes nothing but the trace, and reads `config` beside the job's own files.
    pub fn request(&self, config: Option<&ConfigFlags>) -> Request {
        let also_read = config.iter().filter_map(|flags| flags.config.clone()).collect();
        let also_written = self.trace.iter().cloned().collect();
        Request { also_read, also_written, wording: as_flag, ..Request::default() }
    }
}

/// The command's spelling of an option.
pub fn as_flag(Mention { name, value }: Mention) -> String {
    let name = if name == "summary" { "json" } else { name };
    let value = value.map(|value| format!(" {value}")).unwrap_or_default();
    format!("--{}{value}", name.replace('_', "-"))
}

/// The flags that choose a stage's config.
#[derive(clap::Args)]
pub struct ConfigFlags {
    /// Settings in TOML; keys that are left out keep their defaults, and flags win over it
    #[arg(long, value_name = "FILE.toml")]
    pub config: Option<PathBuf>,
    /// Print the settings in effect, and stop
    #[arg(long)]
    pub print_config: bool,
}

impl ConfigFlags {
    /// The config file's settings, or the defaults, for a run on `inputs`.
    pub fn load<J: Job>(&self, inputs: &[PathBuf]) -> Result<J::Config> {
        self.load_with::<J>(inputs, &J::Options::default())
    }

    /// The same for a stage whose defaults depend on how its input is read.
    pub fn load_with<J: Job>(&self, inputs: &[PathBuf], options: &J::Options) -> Result<J::Config> {
        let settings = self.config.as_ref().map(Settings::from);
        Ok(J::config(settings.as_ref(), Some((&Data::Files(inputs.to_vec()), options)))?)
    }
}

/// The flag of the stages that take events.
#[derive(clap::Args)]
pub struct BadEvents {
    /// Leave out each event that has a fault, and name it; the others keep their numbers
    #[arg(long)]
    pub skip_bad_events: bool,
}

/// The flag by which every stage finds its columns.
#[derive(clap::Args)]
pub struct Columns {
    /// Which column serves which role, by name or by position from 1, such as x=Easting,y=3; a role
    /// without a column is left unfilled [default: by the columns' names]
    #[arg(long, value_name = "ROLE=COLUMN,...")]
    columns: Option<ColumnMap>,
}

impl Columns {
    pub fn map(&self) -> ColumnMap {
        self.columns.clone().unwrap_or_default()
    }
}

/// The flag that every tracking stage reads its input by.
#[derive(clap::Args)]
pub struct Units {
    /// The unit of lengths in tables of hits and of results [default: mm for triplets, else cm]
    #[arg(long, ignore_case = true, value_parser = choice::<LengthUnit>(&["mm", "cm"]))]
    pub length_unit: Option<LengthUnit>,
}

/// The flag of every tracking stage's own command.
#[derive(clap::Args)]
pub struct Particles {
    /// A table of the input's true particles, with their kinematics and whether each was found
    #[arg(long, value_name = "OUT", value_parser = table_path())]
    pub particles: Option<PathBuf>,
}

/// The flag of the stages that draw an event.
#[derive(clap::Args)]
pub struct PlotEvent {
    /// The event to draw, by its number in the input or else its position [default: the first with results]
    #[arg(long, value_name = "N", requires = "plot", allow_negative_numbers = true)]
    pub plot_event: Option<i64>,
}

/// Takes the path of a table, so that a wrong extension is a usage error.
pub fn table_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| TableFormat::of(&path).map(|_| path))
}

/// Takes the path of a picture, likewise.
pub fn picture_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| PictureFormat::of(&path).map(|_| path))
}

/// Takes one of `names`, which are those of a config.
pub fn choice<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: &'static [&str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| -> Result<T, serde::de::value::Error> {
        T::deserialize(name.to_lowercase().into_deserializer())
    })
}

/// Takes a number in `range`.
pub fn number_in(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number
            .ok_or_else(|| format!("it must be a number from {} to {}", range.start(), range.end()))
    }
}

/// Takes the path of a table, or of a folder.
pub fn folder_or_table() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match TableFormat::of(&path) {
        Err(error) if !hitcube_io::names_folder(&path) => {
            Err(format!("{error}, and a folder's has no extension"))
        }
        _ => Ok(path),
    })
}
