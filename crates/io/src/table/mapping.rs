//! The user's choice of a column for each role.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// Which column of a table serves which role, where the usual names do not say.
///
/// A role is the name that a stage's page gives a column, such as `x` or `event`. A role of another
/// table starts with that table's option, as in `tubes.x`. It parses from the text of the command's
/// `--columns`, such as `x=Easting,y=3`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct ColumnMap(BTreeMap<String, String>);

impl ColumnMap {
    /// Gives `role` to `column`: a name, or else a position from 1. An empty one leaves the role unfilled.
    #[must_use]
    pub fn with(mut self, role: &str, column: &str) -> Self {
        self.0.insert(role.trim().to_lowercase(), column.trim().to_owned());
        self
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(role, column)| (role.as_str(), column.as_str()))
    }

    fn with_new(self, role: &str, column: &str) -> Result<Self, String> {
        let before = self.0.len();
        Some(self.with(role, column))
            .filter(|map| map.0.len() > before)
            .ok_or_else(|| format!("the role `{}` is given twice", role.trim()))
    }

    fn with_text(self, text: &str) -> Result<Self, String> {
        text.split(',').filter(|pair| !pair.trim().is_empty()).try_fold(self, |map, pair| {
            let form =
                || format!("{pair:?} must be a role, = and a column, as in x=Easting or x=2");
            let (role, column) = pair.split_once('=').ok_or_else(form)?;
            map.with_new(role, column)
        })
    }

    /// TOML makes nested tables of dotted keys.
    fn with_value(self, role: &str, value: &Value) -> Result<Self, String> {
        match value {
            Value::Object(keys) => keys.iter().try_fold(self, |map, (key, value)| {
                map.with_value(format!("{role}.{key}").trim_start_matches('.'), value)
            }),
            Value::String(text) if role.is_empty() => self.with_text(text),
            _ if role.is_empty() => Err("it must give a column for each role".into()),
            Value::String(name) => self.with_new(role, name),
            Value::Number(position) => self.with_new(role, &position.to_string()),
            Value::Null => self.with_new(role, ""),
            _ => Err(format!("`{role}` must be a column's name or its position")),
        }
    }
}

impl FromStr for ColumnMap {
    type Err = hitcube_core::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::default().with_text(text).map_err(|it| hitcube_core::Error::input("the columns", it))
    }
}

impl<'de> Deserialize<'de> for ColumnMap {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Self::default().with_value("", &Value::deserialize(from)?).map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_keys_give_the_same_map() {
        let expected = ColumnMap::default().with("x", "E").with("tubes.y", "3").with("run", "");
        assert_eq!("X = E,tubes.y=3,run=".parse::<ColumnMap>().unwrap(), expected);
        let keys = serde_json::json!({ "x": "E", "tubes": { "y": 3 }, "run": null });
        assert_eq!(ColumnMap::deserialize(keys).unwrap(), expected);
        assert!("x=a,x=b".parse::<ColumnMap>().is_err() && "x".parse::<ColumnMap>().is_err());
    }
}
