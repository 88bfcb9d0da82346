//! Finding the wanted columns among a table's names.

use super::{Column, Kind};

/// A name in lower case without gaps, and the unit in brackets after it, if any.
fn tidy(name: &str) -> (String, Option<String>) {
    let name = name.trim().trim_start_matches(['#', '/']).to_lowercase();
    let (name, unit) = match name.split_once(['(', '[']) {
        Some((name, unit)) => (name, Some(unit.trim_end_matches([')', ']']).trim().to_owned())),
        None => (&*name, None),
    };
    let words = name.split(|letter: char| letter.is_whitespace() || "-_".contains(letter));
    (words.collect(), unit)
}

/// Whether a column of this `name` is found as the one called `other`.
pub(crate) fn passes_for(name: &str, other: &str) -> bool {
    tidy(name).0 == other
}

/// The first of the names of `column` that is among `tidied`.
fn name_in(column: &Column, tidied: &[(String, Option<String>)]) -> Option<String> {
    column
        .names
        .split('|')
        .map(|name| tidy(name).0)
        .find(|name| tidied.iter().any(|(other, _)| other == name))
}

/// The required columns that `names` lacks.
pub(super) fn missing(names: &[String], columns: &[Column]) -> Vec<&'static str> {
    let tidied: Vec<_> = names.iter().map(|name| tidy(name)).collect();
    let lacks = |column: &&Column| column.required && name_in(column, &tidied).is_none();
    columns.iter().filter(lacks).map(Column::label).collect()
}

/// Where each of `columns` is among `names`.
pub(super) fn locate(names: &[String], columns: &[Column]) -> Result<Vec<Option<usize>>, String> {
    let missing = missing(names, columns);
    if !missing.is_empty() {
        let needed: Vec<_> =
            columns.iter().filter(|column| column.required).map(Column::label).collect();
        let found: String = names.join(", ").chars().take(120).collect();
        return Err(format!(
            "the header has no column `{}`; it needs {}, and has {found:?}",
            missing.join("`, `"),
            needed.join(", ")
        ));
    }
    let tidied: Vec<_> = names.iter().map(|name| tidy(name)).collect();
    let locate = |column: &Column| {
        let wanted = name_in(column, &tidied);
        let mut matching =
            tidied.iter().enumerate().filter(|(_, (name, _))| Some(name) == wanted.as_ref());
        let own_unit = match column.kind {
            Kind::Real(unit) | Kind::RealOrBlank(unit) => unit,
            Kind::Nanoseconds => "ns",
            _ => "",
        };
        match (matching.next(), matching.next()) {
            (Some((first, _)), Some((second, _))) => Err(format!(
                "columns {} and {} are both called `{}`",
                first + 1,
                second + 1,
                column.name()
            )),
            (Some((_, (_, Some(unit)))), _) if !unit.starts_with(&own_unit.to_lowercase()) => Err(
                format!("the column `{}` is in {unit}, and must be in {own_unit}", column.name()),
            ),
            (found, _) => Ok(found.map(|(position, _)| position)),
        }
    };
    let positions: Vec<_> = columns.iter().map(locate).collect::<Result<_, _>>()?;
    let axes = columns.iter().zip(&positions).filter(|(column, _)| column.kind == Kind::Coordinate);
    let mut units: Vec<&str> = axes.filter_map(|(_, &at)| tidied[at?].1.as_deref()).collect();
    units.dedup();
    match units[..] {
        [first, second, ..] => {
            Err(format!("x, y and z must be in one unit, and are in {first} and {second}"))
        }
        _ => Ok(positions),
    }
}
