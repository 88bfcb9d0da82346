//! The part of every summary that says which column served which role.

use hitcube_io::ColumnsFound;
use hitcube_truth::{Figures, figures, parts};
use serde_json::{Map, json};

/// The unused columns that the text names.
const MOST_NAMED: usize = 12;

/// A column's name in one line of text. It cannot steer a terminal.
fn shown(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter));
    if is_plain { name.into() } else { format!("{name:?}") }
}

/// `summary` with the columns that were `found`, below its first line.
pub(crate) fn with_columns(
    summary: Figures,
    ColumnsFound { used, unused }: ColumnsFound,
) -> Figures {
    let (mut lines, mut values) = parts(summary);
    if lines.is_empty() || !values.is_object() {
        return figures(lines, values);
    }
    let pair = |(role, name): &(String, String)| {
        if role.rsplit('.').next() == Some(name) {
            role.clone()
        } else {
            format!("{role}={}", shown(name))
        }
    };
    let mut line = format!("columns: {}", used.iter().map(pair).collect::<Vec<_>>().join(", "));
    if !unused.is_empty() {
        let named: Vec<_> = unused.iter().take(MOST_NAMED).map(|name| shown(name)).collect();
        line += &format!("; not used: {}", named.join(", "));
        line.extend((unused.len() > MOST_NAMED).then_some(" and more"));
    }
    lines.splice(1..1, (!used.is_empty()).then_some(line));
    let mut roles = Map::new();
    used.into_iter().for_each(|(role, name)| _ = roles.entry(role).or_insert(name.into()));
    (values["columns"], values["unused_columns"]) = (roles.into(), json!(unused));
    figures(lines, values)
}
