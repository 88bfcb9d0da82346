//! Sorting a stage's settings into its config, its options and its geometry. The keys are Python's.

use std::path::{Path, PathBuf};

use hitcube_io::settings::{Settings, read_as_json};
use hitcube_jobs::by_name::Description;
use hitcube_jobs::{Auxiliary, Data, Form};
use serde_json::{Map, Value};

use crate::error::{Result, bad_input};

const NAME: &str = "the settings";
/// The options whose tables stay in memory if they are `true`.
const TABLES: [&str; 3] = ["residuals", "vertices", "particles"];

type Keys = Map<String, Value>;

pub struct Sorted {
    pub config: Settings,
    /// As JSON.
    pub options: String,
    pub auxiliary: Auxiliary,
    /// Whether the summary and the truth are wanted.
    pub summarises: bool,
}

fn merge(below: &mut Keys, above: Keys) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

pub fn sort(text: &str, stage: &Description) -> Result<Sorted> {
    let fault = |cause: &dyn std::fmt::Display| bad_input(format!("{NAME}: {cause}"));
    let mut keys: Keys = toml::from_str(text).map_err(|cause| fault(&cause))?;
    let mut config = match keys.shift_remove("config") {
        Some(Value::String(path)) => {
            serde_json::from_str(&read_as_json(Path::new(&path))?).map_err(|cause| fault(&cause))?
        }
        Some(Value::Object(config)) => config,
        Some(_) => return Err(fault(&"`config` must be a table, or the path of a TOML file")),
        None => Keys::new(),
    };
    let mut is_on = |key: &str| match keys.shift_remove(key) {
        Some(Value::Bool(is_on)) => Ok(is_on),
        Some(_) => Err(fault(&format!("`{key}` must be true or false"))),
        None => Ok(false),
    };
    let mut summarises = is_on("summary")?;
    let (mut options, mut auxiliary) = (Keys::new(), Auxiliary::default());
    let is_settings = |key: &str| stage.auxiliary.contains(&(key, Form::Settings));
    // A table of keys is part of the config where a stage has both, as for `vertices`.
    let is_option = |key: &String, value: &Value| {
        stage.options.contains(key) && !(value.is_object() && TABLES.contains(&key.as_str()))
    };
    for (key, value) in keys {
        match value {
            Value::Object(_) if is_settings(&key) => {
                auxiliary.0.push((key, Data::Settings(value.to_string())));
            }
            Value::Bool(false) if is_option(&key, &value) && TABLES.contains(&key.as_str()) => {}
            _ if is_option(&key, &value) => {
                summarises |= key == "particles";
                let is_kept = value == true && TABLES.contains(&key.as_str());
                // The job keeps a table without a path in memory.
                options
                    .insert(key, if is_kept { serde_json::json!(PathBuf::new()) } else { value });
            }
            _ => merge(&mut config, Keys::from_iter([(key, value)])),
        }
    }
    let (config, options) = (Value::Object(config).to_string(), Value::Object(options).to_string());
    Ok(Sorted { config: Settings::Given(NAME, config), options, auxiliary, summarises })
}
