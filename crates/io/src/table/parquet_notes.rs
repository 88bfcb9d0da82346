//! What a Parquet file's metadata says beside the plain types of its columns.
//!
//! Arrow's own types, such as durations, time zones and extensions, are stored as plain ones and a
//! note. Columns are read and written plain, and the note is handed on.

use arrow_schema::{DataType, Field, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::file::metadata::KeyValue;
use serde_json::Value;

use super::version;
use crate::codec::without_panic;

const PANDAS_KEY: &str = "pandas";

/// The metadata of a file.
#[derive(Debug, Clone, Default)]
pub(crate) struct Notes {
    /// The keys and values that do not describe the columns.
    pub keys: Vec<(String, String)>,
    /// The columns as Arrow had them.
    declared: Option<Schema>,
    /// The index and the types, as pandas had them.
    pandas: Option<Value>,
}

/// Parquet keeps the order of categories only in how they are encoded.
fn is_ordered(field: &Field) -> bool {
    field.dict_is_ordered() == Some(true)
}

impl Notes {
    pub fn of_keys(keys: Vec<(String, String)>) -> Self {
        Self { keys, ..Self::default() }
    }

    pub(super) fn read(all: &[KeyValue]) -> Self {
        let mut notes = Self::default();
        for note in all.iter().filter(|note| !version::is_own(note)) {
            let text = note.value.clone().unwrap_or_default();
            let decode = || {
                let bytes = BASE64_STANDARD.decode(&text).ok()?;
                arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok()
            };
            match &*note.key {
                ARROW_SCHEMA_META_KEY => notes.declared = without_panic(decode).flatten(),
                PANDAS_KEY => notes.pandas = serde_json::from_str(&text).ok(),
                key => notes.keys.push((key.into(), text)),
            }
        }
        notes
    }

    pub(super) fn declared(&self, name: &str) -> Option<&Field> {
        self.declared.as_ref()?.field_with_name(name).ok()
    }

    /// What is lost of the column `name` in Parquet, or in another format.
    pub fn lost_of(&self, name: &str, in_parquet: bool) -> Option<String> {
        let field = self.declared(name)?;
        if is_ordered(field) {
            return Some(format!("the order of the categories of `{name}`"));
        }
        let is_duration = matches!(field.data_type(), DataType::Duration(_));
        let kind = field.extension_type_name().map(str::to_owned);
        let kind = kind.or_else(|| is_duration.then(|| field.data_type().to_string()));
        let kind = kind.map(|kind| format!("that `{name}` has the type {kind}"));
        let notes = || (!field.metadata().is_empty()).then(|| format!("the metadata of `{name}`"));
        kind.or_else(notes).filter(|_| !in_parquet)
    }

    /// The name of an index that only pandas' note holds, unless it just counts the rows.
    pub fn range_index(&self) -> Option<String> {
        let is_telling = |it: &&Value| {
            it["kind"] == "range" && (it["start"] != 0 || it["step"] != 1 || !it["name"].is_null())
        };
        let index = self.pandas.as_ref()?["index_columns"].as_array()?.iter().find(is_telling)?;
        Some(index["name"].as_str().map_or(String::new(), |name| format!(" `{name}`")))
    }

    /// The keys and values for a file of `columns`. `source` gives what each was called in this
    /// one, unless it is new.
    pub fn for_output(&self, columns: &Schema, source: &[Option<String>]) -> Vec<(String, String)> {
        let both = || columns.fields().iter().zip(source);
        let declare = |(field, source): (&std::sync::Arc<Field>, &Option<String>)| {
            let declared = source.as_ref().and_then(|name| self.declared(name));
            let declared = declared.filter(|it| !is_ordered(it)).unwrap_or(field);
            declared.clone().with_name(field.name()).with_nullable(true)
        };
        let mut keys = self.keys.clone();
        if let Some(mut pandas) = self.pandas.clone() {
            // Gives a column its new name, and says whether it is still there.
            let follow = |name: &mut Value| {
                let found = both().find(|it| it.1.as_ref().is_some_and(|was| *name == **was));
                found.map(|it| *name = it.0.name().as_str().into()).is_some()
            };
            if let Some(Value::Array(columns)) = pandas.get_mut("columns") {
                columns.retain_mut(|column| {
                    let Value::Object(column) = column else { return false };
                    column.get_mut("name").map(follow);
                    column.get_mut("field_name").is_some_and(follow)
                });
            }
            if let Some(Value::Array(index)) = pandas.get_mut("index_columns") {
                index.retain_mut(|level| !level.is_string() || follow(level));
            }
            keys.push((PANDAS_KEY.into(), pandas.to_string()));
        }
        let metadata: std::collections::HashMap<_, _> = keys.iter().cloned().collect();
        let schema = Schema::new_with_metadata(both().map(declare).collect::<Vec<_>>(), metadata);
        keys.push((ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(&schema)));
        keys
    }
}
