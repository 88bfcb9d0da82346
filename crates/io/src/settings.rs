//! Configs and geometries in TOML.

use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, InFile, Result};
use crate::input::Input;

const LIMIT_MIB: usize = 1;

/// Reads a TOML file. A misspelt key or choice is an error that suggests the right one.
pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = Input::open(path)?.into_text().read_all(LIMIT_MIB)?;
    parse(&String::from_utf8_lossy(&bytes)).in_file(path)
}

fn parse<T: DeserializeOwned>(text: &str) -> std::result::Result<T, String> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = 1 + text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let hint = suggestion(error.message()).map(|name| format!("; did you mean `{name}`?"));
        format!("line {line}: {}{}", error.message(), hint.unwrap_or_default())
    })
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
