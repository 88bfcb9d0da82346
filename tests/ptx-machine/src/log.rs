//! Output: the log's file, and messages on the standard error.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::records::{Finding, FindingKind, Launch, Record};
use crate::settings::{Check, Settings};

/// Unlike `eprintln`, this does not panic if the standard error is closed.
pub fn print(message: impl Display) {
    let _ = io::stderr().write_all(format!("ptx-machine: {message}\n").as_bytes());
}

pub struct Log {
    file: Option<(File, PathBuf)>,
    /// Whether a finding is printed again, as it must be to explain each failed launch.
    repeats: bool,
    printed: HashSet<(String, FindingKind, u32, u32)>,
}

impl Log {
    pub fn new(settings: &Settings) -> Result<Log> {
        let open = |path: PathBuf| match File::create(&path) {
            Ok(file) => Ok((file, path)),
            Err(error) => Err(Error::Write(path, error)),
        };
        let file = settings.log.clone().map(open).transpose()?;
        Ok(Log { file, repeats: settings.check == Check::Fail, printed: HashSet::new() })
    }

    /// Writes a whole line at once: nothing flushes a buffer when the process ends.
    pub fn write(&mut self, record: &Record) -> Result<()> {
        let Some((file, path)) = &mut self.file else { return Ok(()) };
        let line = serde_json::to_string(record).expect("a record is valid JSON") + "\n";
        file.write_all(line.as_bytes()).map_err(|error| Error::Write(path.clone(), error))
    }

    pub fn print_faults(&mut self, launch: &Launch) {
        let kernel = &launch.kernel;
        for &Finding { kind, line, other_line, ref instruction, .. } in launch.faults() {
            if self.repeats || self.printed.insert((kernel.clone(), kind, line, other_line)) {
                let other = match other_line {
                    0 => String::new(),
                    _ => format!(" (against line {other_line})"),
                };
                print(format_args!("{kind} in {kernel}, line {line}: {instruction}{other}"));
            }
        }
    }
}
