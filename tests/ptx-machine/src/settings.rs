//! The settings, and how the environment gives them.

use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result};

/// What becomes of findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// Nothing is checked.
    Off,
    /// Findings are printed and logged.
    Report,
    /// Findings are printed and logged, and the driver fails their launch.
    Fail,
}

/// The settings of a [`Device`](crate::Device). The crate's front page names their variables.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What becomes of findings.
    pub check: Check,
    /// The seed of the noise, and of the order of cubes, warps and lanes.
    pub seed: u64,
    /// A file for the log.
    pub log: Option<PathBuf>,
    /// A folder for the PTX of each module.
    pub dump: Option<PathBuf>,
    /// The compute capability, such as 90.
    pub architecture: i32,
    /// The driver's version, such as 12080.
    pub driver: i32,
    /// The most instructions of a warp between two barriers.
    pub patience: u64,
    /// The device's memory, in MiB.
    pub memory_mb: usize,
    /// Part of the name of the kernel at which the device is lost.
    pub lose_at: Option<String>,
    /// Part of the name of the kernel from which launches are dropped until the next wait.
    pub drop_at: Option<String>,
    /// Whether all `f32` arithmetic flushes subnormals to zero.
    pub flush: bool,
    /// Whether `f32` sums and differences round towards zero.
    pub truncate: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            check: Check::Fail,
            seed: 1,
            log: None,
            dump: None,
            architecture: 90,
            driver: 12080,
            patience: 2_000_000_000,
            memory_mb: 80 << 10,
            lose_at: None,
            drop_at: None,
            flush: false,
            truncate: false,
        }
    }
}

impl Settings {
    pub(crate) fn from_environment() -> Result<Self> {
        let default = Settings::default();
        let check = match text("CHECK").as_deref() {
            None | Some("1") => Check::Fail,
            Some("report") => Check::Report,
            Some("0") => Check::Off,
            Some(other) => {
                let expected = "0, 1 or `report`";
                return Err(Error::Setting { name: "CHECK", expected, value: other.into() });
            }
        };
        Ok(Settings {
            check,
            seed: number("SEED", default.seed)?,
            log: text("LOG").map(PathBuf::from),
            dump: text("DUMP").map(PathBuf::from),
            architecture: number("SM", default.architecture)?,
            driver: number("DRIVER", default.driver)?,
            patience: number("PATIENCE", default.patience)?,
            memory_mb: number("MEMORY_MB", default.memory_mb)?,
            lose_at: text("LOSE_AT"),
            drop_at: text("DROP_AT"),
            flush: number("FLUSH", 0)? != 0,
            truncate: number("TRUNCATE", 0)? != 0,
        })
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.memory_mb.saturating_mul(1 << 20)
    }
}

fn text(name: &str) -> Option<String> {
    std::env::var(format!("PTX_MACHINE_{name}")).ok().filter(|value| !value.is_empty())
}

fn number<T: FromStr>(name: &'static str, default: T) -> Result<T> {
    let Some(value) = text(name) else { return Ok(default) };
    value.parse().map_err(|_| Error::Setting { name, expected: "a whole number", value })
}
