//! Parsing the values of the tensor stage's flags.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PathBufValueParser, TypedValueParser};
use hitcube::tensor::{Config, Field, MAX_K};
use hitcube_io::cloud::CloudFormat;
use hitcube_io::names_folder;
use hitcube_jobs::tensor::asks_for_folder;

pub fn radius(text: &str) -> Result<f64> {
    let mut config = Config::default();
    let radius = config
        .radius
        .insert(text.parse().map_err(|_| anyhow::anyhow!("it must be a positive number"))?)
        .to_owned();
    config.validate()?;
    Ok(radius)
}

/// One number, or a range such as `10..50` or `10..50:5`, which includes its end.
pub fn counts(text: &str) -> Result<Vec<u32>, String> {
    let (range, step) = text.split_once(':').unwrap_or((text, "1"));
    let (first, last) = range.split_once("..").unwrap_or((range, range));
    let number = |text: &str| text.trim().parse().ok().filter(|k| (1..=MAX_K).contains(k));
    match [first, last, step].map(number) {
        [Some(first), Some(last), Some(step)] if first <= last => {
            Ok((first..=last).step_by(step as usize).collect())
        }
        _ => {
            Err(format!("it must be a whole number from 1 to {MAX_K}, or a range such as 10..50:5"))
        }
    }
}

pub fn fields(name: &str) -> hitcube::Result<Vec<Field>> {
    if name.eq_ignore_ascii_case("all") { Ok(Field::ALL.to_vec()) } else { Ok(vec![name.parse()?]) }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Viewpoint {
    Point([f64; 3]),
    OfFile,
}

pub fn attributes(text: &str) -> Result<[String; 3], &'static str> {
    if matches!(viewpoint(text), Ok(Viewpoint::Point(_))) {
        return Err("it must name three attributes; for one position, use --viewpoint");
    }
    let names: Vec<String> = text.split(',').map(|name| name.trim().to_owned()).collect();
    names.try_into().map_err(|_| "it must be the names of three attributes, with commas between")
}

pub fn viewpoint(text: &str) -> Result<Viewpoint, &'static str> {
    if text.eq_ignore_ascii_case("file") {
        return Ok(Viewpoint::OfFile);
    }
    let numbers: Option<Vec<f64>> = text
        .split(',')
        .map(|number| number.trim().parse().ok().filter(|it: &f64| it.is_finite()))
        .collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .map(Viewpoint::Point)
        .ok_or("it must be three numbers with commas between, or `file`")
}

/// Takes the path of a cloud, so that a wrong extension is a usage error.
pub fn cloud_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| CloudFormat::of(&path).map(|_| path))
}

pub fn cloud_or_folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        let is_folder = asks_for_folder(&path) || names_folder(&path);
        if is_folder { Ok(path) } else { CloudFormat::of(&path).map(|_| path) }
    })
}
