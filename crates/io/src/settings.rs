//! Configs and geometries, in TOML or as values from a caller.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, InFile, Result};
use crate::input::Input;

const LIMIT_MIB: usize = 1;

/// Where some settings are.
#[derive(Debug, Clone)]
pub enum Settings {
    /// In a TOML file.
    File(PathBuf),
    /// In JSON, with what messages call them.
    Given(&'static str, String),
}

impl<P: AsRef<Path>> From<P> for Settings {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}

impl Settings {
    /// Their file, or their name.
    pub fn path(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Given(name, _) => Path::new(name),
        }
    }

    /// As [`read`].
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        let Self::Given(_, json) = self else { return read(self.path()) };
        // TOML's errors name the key.
        let values: toml::Value = serde_json::from_str(json).in_file(self.path())?;
        values.try_into().map_err(|error: toml::de::Error| {
            let reason = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
            Error::new(self.path(), reason + &hint(error.message()))
        })
    }
}

/// Reads a TOML file. A misspelt key or choice is an error that suggests the right one.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = Input::open(path)?.into_text().read_all(LIMIT_MIB)?;
    parse(&String::from_utf8_lossy(&bytes)).in_file(path)
}

/// A TOML file of any keys, for [`Settings::Given`].
pub fn read_as_json(path: &Path) -> Result<String> {
    serde_json::to_string(&read::<toml::Table>(path)?).in_file(path)
}

fn parse<T: DeserializeOwned>(text: &str) -> std::result::Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        format!("line {line}: {}{}", error.message(), hint(error.message()))
    })
}

fn hint(message: &str) -> String {
    suggestion(message).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

/// Serde quotes the unknown name first, and then the known ones.
fn suggestion(message: &str) -> Option<&str> {
    let mut names = message.strip_prefix("unknown")?.split('`').skip(1).step_by(2);
    let unknown = names.next()?.to_lowercase();
    let likeness = names.map(|name| (strsim::jaro_winkler(&unknown, name), name));
    likeness
        .filter(|&(likeness, _)| likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// `settings` as the text of a TOML file.
pub fn to_text(settings: &impl Serialize) -> Result<String> {
    toml::to_string(settings).map_err(|cause| Error::new(Path::new("config"), cause))
}

#[cfg(test)]
mod tests {
    use hitcube::triplets::Config;

    use super::*;

    #[test]
    fn a_printed_config_reads_back() {
        let text = to_text(&Config::default()).unwrap();
        assert!(text.contains("window = 0.045\n"), "{text}");
        assert_eq!(parse::<Config>(&text).unwrap(), Config::default());
    }

    #[test]
    fn a_misspelt_key_gets_its_line_and_a_suggestion() {
        let message = parse::<Config>("[azimuth]\r\nwindow = 1\r\nmax_scater = 2\r\n").unwrap_err();
        assert!(
            message.starts_with("line 3:") && message.ends_with("did you mean `max_scatter`?"),
            "{message}"
        );
    }
}
