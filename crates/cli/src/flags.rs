//! The flags that all stages share.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::builder::{PathBufValueParser, PossibleValuesParser, TypedValueParser};
use hitcube::{BackendChoice, Engine, EngineOptions, MathMode};
use hitcube_io::plot::PictureFormat;
use hitcube_io::table::TableFormat;
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::report;

/// Flags that may stand anywhere on the command line.
#[derive(clap::Args)]
#[command(next_help_heading = "Device and reporting")]
pub struct Common {
    /// Where to run; auto takes CUDA, then a real GPU through wgpu, then the CPU
    #[arg(long, global = true, default_value = "auto", ignore_case = true, value_parser = backend_name())]
    pub backend: BackendChoice,
    /// The backend's device, numbered as in `hitcube devices` [default: the best]
    #[arg(long, global = true, value_name = "N")]
    pub device: Option<usize>,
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

impl Common {
    pub fn options(&self) -> EngineOptions {
        let mut options = EngineOptions::default();
        options.device = self.device;
        options.threads = self.threads;
        options.batch_size = self.batch_size;
        options.math = match self.math {
            Math::Strict => MathMode::Strict,
            Math::Fast => MathMode::Fast,
        };
        options
    }

    pub fn open(&self) -> Result<Engine> {
        Ok(hitcube::open(self.backend, &self.options())?)
    }

    /// Refuses a run in which an output would replace an input or another output.
    pub fn keep_apart(&self, inputs: &[&Path], outputs: &[Option<&Path>]) -> Result<()> {
        let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = inputs.iter().map(|path| resolve(path)).collect();
        for output in outputs.iter().copied().chain([self.trace.as_deref()]).flatten() {
            if taken.contains(&resolve(output)) {
                bail!(
                    "{}: this run already reads or writes that file; choose another name",
                    output.display()
                );
            }
            taken.push(resolve(output));
        }
        Ok(())
    }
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
    pub fn load<C: DeserializeOwned + Default>(
        &self,
        validate: impl Fn(&C) -> hitcube::Result<()>,
    ) -> Result<C> {
        let Some(path) = &self.config else { return Ok(C::default()) };
        let config = hitcube_io::settings::read(path)?;
        validate(&config).map_err(|cause| hitcube_io::Error::new(path, cause))?;
        Ok(config)
    }
}

pub fn print_config(config: &impl Serialize, common: &Common) -> Result<()> {
    report::print(common, config, hitcube_io::settings::to_text(config)?.trim_end())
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
