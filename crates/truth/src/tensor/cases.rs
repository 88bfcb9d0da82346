//! The built-in cases of the tensor stage, and its snapshot text.

use hitcube_stages::tensor::{Centre, Cloud, Config, Features, Field, Precision, Tensor, Weight};

use super::survey;
use crate::case::digest;
use crate::{AnyCase, Case, Snapshot};

/// The points that a snapshot spells out. A digest stands for the counts of all.
const SHOWN_POINTS: usize = 12;

/// A case of the tensor stage.
pub fn case(name: &str, input: Cloud, config: Config) -> Case<Tensor> {
    let needs_f64 = config.precision == Precision::F64;
    Case {
        name: name.into(),
        input: input.into(),
        needs_f64,
        build: Box::new(move |engine| Tensor::new(engine, &config)),
    }
}

pub(crate) fn cases() -> Vec<Box<dyn AnyCase>> {
    let cloud: Cloud = survey(8000, 1).iter().map(|sample| sample.position).collect();
    let plain = Config::default();
    let mut full = Config::default();
    (full.radius, full.centre, full.weight) = (Some(1.0), Centre::Point, Weight::Cubic);
    (full.fields, full.viewpoint) = (Field::ALL.to_vec(), Some([484_020.0, 6_632_010.0, 108.0]));
    // Far enough to need two sorts, and then fragments of their own.
    let strays = [[9e6, 6_632_000.0, 1e3], [f64::NAN, 0.0, 0.0], [-1e30, 0.0, 0.0]];
    let with_strays = [&strays[..], &cloud].concat();
    let in_f64 = |config: &Config| {
        let mut config = config.clone();
        config.precision = Precision::F64;
        config
    };
    vec![
        Box::new(case("tensor_default", cloud.clone(), plain.clone())),
        Box::new(case("tensor_all_fields", with_strays.clone(), full.clone())),
        Box::new(case("tensor_default_f64", cloud, in_f64(&plain))),
        Box::new(case("tensor_all_fields_f64", with_strays, in_f64(&full))),
    ]
}

impl Snapshot for Features {
    fn snapshot(&self) -> String {
        let counts = self.neighbours();
        let pairs: u64 = counts.iter().map(|&count| u64::from(count)).sum();
        let names: Vec<&str> = self.column_names().collect();
        let mut lines = vec![
            format!(
                "{} points, radius {}, {pairs} neighbours, digest {:08x}",
                self.len(),
                self.radius(),
                digest(counts.iter().copied())
            ),
            format!("columns: {}", names.join(" ")),
        ];
        for row in (0..self.len()).step_by(self.len().div_ceil(SHOWN_POINTS).max(1)) {
            let values: Vec<String> = names
                .iter()
                .filter_map(|name| self.column(name)?.nth(row))
                .map(|value| format!("{value:.3}"))
                .collect();
            lines.push(format!("  point {row}: {} | {}", counts[row], values.join(" ")));
        }
        lines.join("\n")
    }
}
