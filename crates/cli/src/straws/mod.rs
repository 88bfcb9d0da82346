//! The commands of the straws stage.

mod run;
mod simulate;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hitcube::straws::{Config, Hits, Selection, SkewletSearch, Straws, TubeSearch, Tubes};
use hitcube_io::straws::{HitReader, read_tubes};
use hitcube_truth::Case;

pub use run::{RunArgs, run};
pub use simulate::{SimulateArgs, simulate};

use crate::flags::{Common, ConfigFlags, choice};
use crate::workload::{MAX_HELD, StageFlags};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    /// Fewer ghosts where events overlap
    Tuned,
    /// By the number of hits alone
    Plain,
}

/// The input and the settings of the stage.
#[derive(clap::Args)]
pub struct StageArgs {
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
    preset: Option<Preset>,
    /// How the tubes on a road are found; it changes no result [default: raster]
    #[arg(long, ignore_case = true, value_parser = choice::<TubeSearch>(&["raster", "all"]))]
    tube_search: Option<TubeSearch>,
    /// How the skewlets on a road are found; it changes no result [default: bins]
    #[arg(long, ignore_case = true, value_parser = choice::<SkewletSearch>(&["bins", "all"]))]
    skewlet_search: Option<SkewletSearch>,
    /// The time that a bunch owns, and the most that a hit may be late [default: 2000]
    #[arg(long, value_name = "NS", value_parser = clap::value_parser!(u32).range(1..=100_000_000))]
    bunch_length: Option<u32>,
    #[command(flatten)]
    flags: ConfigFlags,
}

fn tubes_of(path: Option<&Path>) -> Result<Tubes> {
    Ok(path.map(read_tubes).transpose()?.unwrap_or_default())
}

impl StageArgs {
    fn input(&self) -> &Path {
        self.input.as_deref().unwrap_or(Path::new(""))
    }

    /// Opens the input, none of which may be among `outputs`.
    fn open(&self, outputs: &[Option<&Path>], common: &Common) -> Result<(HitReader, Tubes)> {
        let inputs = self.input.iter().chain(&self.tubes).chain(&self.flags.config);
        common.keep_apart(&inputs.map(PathBuf::as_path).collect::<Vec<_>>(), outputs)?;
        let reader = HitReader::open(self.input(), self.event_gap)?;
        ensure!(
            reader.is_in_order() || self.tubes.is_some(),
            "{}: its tube ids are a real detector's, and not those of the built-in one; name its table with --tubes",
            self.input().display()
        );
        Ok((reader, tubes_of(self.tubes.as_deref())?))
    }
}

impl StageFlags for StageArgs {
    type Stage = Straws;
    type Config = Config;
    const ITEM: &str = "hit";

    fn config_flags(&self) -> &ConfigFlags {
        &self.flags
    }

    fn config(&self) -> Result<Config> {
        let mut config: Config = self.flags.load(Config::validate)?;
        config.selection = match self.preset {
            Some(Preset::Tuned) => Selection::default(),
            Some(Preset::Plain) => Selection::plain(),
            None => config.selection,
        };
        config.tube_search = self.tube_search.unwrap_or(config.tube_search);
        config.skewlet_search = self.skewlet_search.unwrap_or(config.skewlet_search);
        config.bunch_length = self.bunch_length.unwrap_or(config.bunch_length);
        Ok(config)
    }

    fn cases(&self, repeat: usize, common: &Common) -> Result<Vec<Case<Straws>>> {
        let (config, (mut reader, tubes)) = (self.config()?, self.open(&[], common)?);
        let (mut ids, mut times) = (Vec::new(), Vec::new());
        while let Some((piece, _)) = reader.next_piece()? {
            ids.extend(piece.tubes);
            times.extend(piece.times);
            ensure!(
                ids.len().saturating_mul(repeat) <= MAX_HELD / 2,
                "verify and bench hold their input in memory, and take at most {} hits",
                MAX_HELD / 2
            );
        }
        let (first, last) =
            times.iter().min().zip(times.iter().max()).context("the input has no hits")?;
        // Each copy's events start where the last one's end.
        let period = last.saturating_sub(*first).saturating_add(self.event_gap.unwrap_or(1));
        let copies = (0..repeat as i64).flat_map(|copy| {
            times.iter().map(move |time| time.saturating_add(period.saturating_mul(copy)))
        });
        let hits = Hits::new(&ids.repeat(repeat), &copies.collect::<Vec<_>>())
            .with_context(|| self.input().display().to_string())?;
        Ok(vec![hitcube_truth::straws::case("straws", hits, config, tubes)])
    }

    fn items(input: &Hits) -> usize {
        input.len()
    }
}
