//! Finding the wanted columns among a table's names.

use super::{Column, Kind};

/// A name in lower case with underscores for gaps, and the unit in brackets after it, if any.
fn tidy(name: &str) -> (String, Option<String>) {
    let name = name.trim().trim_start_matches(['#', '/']).to_lowercase();
    let (name, unit) = match name.split_once(['(', '[']) {
        Some((name, unit)) => (name, Some(unit.trim_end_matches([')', ']']).trim().to_owned())),
        None => (&*name, None),
    };
    let words = name.split(|letter: char| letter.is_whitespace() || "-_".contains(letter));
    (words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_"), unit)
}

/// The required columns that `names` lacks.
pub(super) fn missing(names: &[String], columns: &[Column]) -> Vec<&'static str> {
    let names: Vec<String> = names.iter().map(|name| tidy(name).0).collect();
    let lacks = |column: &&Column| column.required && !names.iter().any(|name| name == column.name);
    columns.iter().filter(lacks).map(|column| column.name).collect()
}

/// Where each of `columns` is among `names`.
pub(super) fn locate(names: &[String], columns: &[Column]) -> Result<Vec<Option<usize>>, String> {
    let missing = missing(names, columns);
    if !missing.is_empty() {
        let needed: Vec<_> =
            columns.iter().filter(|column| column.required).map(|column| column.name).collect();
        let found: String = names.join(", ").chars().take(120).collect();
        return Err(format!(
            "the header has no column `{}`; it needs {}, and has {found:?}",
            missing.join("`, `"),
            needed.join(", ")
        ));
    }
    let locate = |column: &Column| {
        let tidied = names.iter().map(|name| tidy(name)).enumerate();
        let mut matching = tidied.filter(|(_, (name, _))| name == column.name);
        match (matching.next(), matching.next()) {
            (Some((first, _)), Some((second, _))) => Err(format!(
                "columns {} and {} are both called `{}`",
                first + 1,
                second + 1,
                column.name
            )),
            (Some((_, (name, Some(unit)))), _) if column.kind == Kind::Length && unit != "mm" => {
                Err(format!("the column `{name}` is in {unit}, and must be in mm"))
            }
            (found, _) => Ok(found.map(|(position, _)| position)),
        }
    };
    columns.iter().map(locate).collect()
}
