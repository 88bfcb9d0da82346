//! A summary or a score, as text and as named numbers.

use std::fmt;

use serde_json::Value;

/// A summary or a score. It prints as the command's text, and has the keys of the command's `--json`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Figures {
    lines: Vec<String>,
    values: Value,
}

impl Figures {
    /// The number at `key`, if there is one. Dots separate nested keys and positions in lists, as in
    /// `categories.long.efficiency` or `pt_bins.0.found`.
    pub fn get(&self, key: &str) -> Option<f64> {
        self.values.pointer(&format!("/{}", key.replace('.', "/")))?.as_f64()
    }

    /// All figures as one JSON object.
    pub fn to_json(&self) -> String {
        self.values.to_string()
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.lines.join("\n"))
    }
}

/// Figures of `lines` and `values`. It is no method, because the type is public and `Value` is not.
pub fn figures(lines: Vec<String>, values: Value) -> Figures {
    Figures { lines, values }
}

/// The lines and the values of `figures`, or none and null.
pub fn parts(figures: impl Into<Option<Figures>>) -> (Vec<String>, Value) {
    let Figures { lines, values } = figures.into().unwrap_or_default();
    (lines, values)
}
