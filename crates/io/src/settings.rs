//! Configs and geometries, in TOML or as values from a caller.

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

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
        let given: Value = serde_json::from_str(json).in_file(self.path())?;
        if let Some(key) = key_of_null(&given, "") {
            return Err(Error::new(self.path(), format!("`{key}` must be a finite number")));
        }
        let given: toml::Table = serde_json::from_value(given).in_file(self.path())?;
        // Without lines, the errors name the key.
        let values: toml::Table = parse(&to_text(&given)?).in_file(self.path())?;
        from_values(values).in_file(self.path())
    }
}

/// The first key that holds a null, which is what JSON makes of TOML's `inf` and `nan`.
fn key_of_null<'a>(value: &'a Value, key: &'a str) -> Option<&'a str> {
    match value {
        Value::Null => Some(key),
        Value::Array(items) => items.iter().find_map(|item| key_of_null(item, key)),
        Value::Object(keys) => keys.iter().find_map(|(key, value)| key_of_null(value, key)),
        _ => None,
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
    let text = tidy(text);
    let on_its_line = |error: toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        let above = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let line = text.lines().nth(above).unwrap_or_default();
        format!("line {}: {}{}{}", above + 1, error.message(), hint(error.message()), hint_on(line))
    };
    // Only the values show that a list is too long, and only the text knows a fault's line.
    from_values(toml::from_str(&text).map_err(on_its_line)?)
        .map_err(|reason| toml::from_str::<T>(&text).map_or_else(on_its_line, |_| reason))
}

fn from_values<T: DeserializeOwned>(values: toml::Table) -> std::result::Result<T, String> {
    values.try_into().map_err(|error: toml::de::Error| {
        let reason = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let is_long_list = reason.contains("fewer elements");
        reason
            + &hint(error.message())
            + if is_long_list { "; is a comma a decimal mark?" } else { "" }
    })
}

/// `text` as TOML wants it, line for line. All our keys and choices are in lower case.
fn tidy(text: &str) -> String {
    let text = text.to_ascii_lowercase().replace("\r\n", "\n").replace('\r', "\n");
    // Text that is pasted from a page brings no-break spaces and their like.
    let text = text.replace(|it: char| it.is_whitespace() && !it.is_ascii(), " ");
    let mut respellings = Vec::new();
    for table in DeTable::parse(&text).iter() {
        table.get_ref().values().for_each(|value| respell(value, &mut respellings));
    }
    respellings.sort_by_key(|(span, _)| span.start);
    let (mut tidied, mut done) = (String::new(), 0);
    for (span, plain) in respellings {
        tidied.extend([&text[done..span.start], &plain]);
        done = span.end;
    }
    tidied + &text[done..]
}

/// Notes the plain spelling of each quoted number or truth value, and of each whole float.
fn respell(value: &Spanned<DeValue>, respellings: &mut Vec<(Range<usize>, String)>) {
    let number = |text: &str| {
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
        let is_whole = number.fract() == 0.0 && number.abs() < 1e15;
        Some(if is_whole { number.to_string() } else { format!("{number:e}") })
    };
    let plain = match value.get_ref() {
        DeValue::Array(items) => return items.iter().for_each(|it| respell(it, respellings)),
        DeValue::Table(keys) => return keys.values().for_each(|it| respell(it, respellings)),
        DeValue::String(text) if ["true", "false"].contains(&text.trim()) => {
            Some(text.trim().into())
        }
        DeValue::String(text) => number(text.trim()),
        DeValue::Float(float) => number(float.as_str()).filter(|plain| !plain.contains('e')),
        _ => None,
    };
    respellings.extend(plain.map(|plain| (value.span(), plain)));
}

/// The likely cause of a faulty `line`, where TOML's own words do not give it.
fn hint_on(line: &str) -> &'static str {
    let line = line.split('#').next().unwrap_or_default().trim();
    let is_decimal_comma = |three: &[u8]| matches!(three, [b'0'..=b'9', b',', b'0'..=b'9']);
    match line.split_once('=') {
        Some((_, value))
            if !value.contains('[') && value.as_bytes().windows(3).any(is_decimal_comma) =>
        {
            "; numbers have a decimal point, and no commas"
        }
        None if line.starts_with(char::is_alphabetic) => "; a title or a remark starts with #",
        _ => "",
    }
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
    use hitcube_stages::triplets::Config;

    use super::*;

    #[test]
    fn a_printed_config_reads_back() {
        let text = to_text(&Config::default()).unwrap();
        assert!(text.contains("window = 0.045\n"), "{text}");
        assert_eq!(parse::<Config>(&text).unwrap(), Config::default());
    }

    #[test]
    fn settings_as_people_type_them_read_like_the_clean_ones() {
        let clean: Config =
            parse("method = 'original'\n[azimuth]\ncandidates = 5\nwindow = 0.5").unwrap();
        assert_eq!((clean.azimuth.candidates, clean.azimuth.window), (5, 0.5));
        for text in [
            "Method = 'Original'\r\n[AZIMUTH]\r\nCandidates = 5.0\r\nwindow = 5E-1\r\n",
            "method =\u{a0}'original'\n[azimuth]\n\u{3000}candidates\u{202f}= 5\nwindow = 0.5",
            "format_version = 1\rmethod = 'original'\razimuth = { candidates = '5', window = ' 0.5' }",
        ] {
            assert_eq!(parse::<Config>(text).unwrap(), clean, "{text}");
        }
        for (text, message) in [
            ("\nhit_weight = 0,5", "line 2: "),
            ("hit_weight = '0,5'", "have a decimal point"),
            ("My cuts\nhit_weight = 1", "starts with #"),
            ("[azimuth]\ncandidates = 5.5", "line 2: "),
            ("format_version = 2", "reads up to 1; install a later one"),
        ] {
            let error = parse::<Config>(text).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn a_list_that_is_too_long_is_refused() {
        let message = parse::<hitcube_stages::fit::Config>("beam = [0,1, 0,2]").unwrap_err();
        assert!(message.contains("length 4") && message.contains("`beam`"), "{message}");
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
