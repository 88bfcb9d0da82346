//! Tables of expected values, read apart from the readers under test.

use std::collections::HashMap;
use std::io::Read;

use crate::data_folder;

pub type Row = HashMap<String, f64>;

/// The rows of a CSV file in the data folder, with its names in lower case.
pub fn expected_rows(name: &str) -> Vec<Row> {
    let mut file =
        std::fs::File::open(data_folder().expect("HITCUBE_DATA is set").join(name)).unwrap();
    let mut text = String::new();
    match name.ends_with(".gz") {
        true => flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap(),
        false => file.read_to_string(&mut text).unwrap(),
    };
    let names: Vec<String> =
        text.lines().next().unwrap().split(',').map(str::to_lowercase).collect();
    let row = |line: &str| {
        names.iter().cloned().zip(line.split(',').map(|cell| cell.parse().unwrap())).collect()
    };
    text.lines().skip(1).map(row).collect()
}
