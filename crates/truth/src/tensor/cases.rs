//! The built-in cases of the tensor stage, and its snapshot text.

use hitcube_stages::tensor::{
    Centre, Cloud, Config, Convention, Features, Field, Precision, Tensor, Weight,
};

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
        Box::new(nearest()),
        Box::new(best_k()),
        Box::new(radii_at_queries()),
    ]
}

/// A small survey with a pile of `copies`, and a point that is not finite.
fn with_pile(copies: usize) -> Cloud {
    let mut cloud: Cloud = survey(1500, 3).iter().map(|sample| sample.position).collect();
    cloud.extend(vec![cloud[7]; copies].into_iter().chain([[f64::NAN; 3]]));
    cloud
}

fn nearest() -> Case<Tensor> {
    let mut config = Config::default();
    (config.knn, config.lists, config.fields) = (vec![6, 12], true, Field::ALL.to_vec());
    config.viewpoint = Some([484_020.0, 6_632_010.0, 108.0]);
    // So far that all others share one key of the curve.
    case("tensor_nearest", [with_pile(50), vec![[0.0; 3]]].concat(), config)
}

fn best_k() -> Case<Tensor> {
    let mut config = Config::default();
    (config.knn, config.best_k, config.propagate) = (vec![5, 8, 11], true, true);
    config.convention = Convention::Pgeof;
    case("tensor_best_k", with_pile(0), config)
}

fn radii_at_queries() -> Case<Tensor> {
    let mut config = Config::default();
    (config.radii, config.convention) = (vec![1.0, 2.0], Convention::Pdal);
    config.fields.extend([Field::Roughness, Field::MeanDistance]);
    let queries: Cloud = survey(200, 3).iter().map(|sample| sample.position).collect();
    let plain = case("tensor_radii", with_pile(1100), config.clone());
    Case {
        build: Box::new(move |engine| Tensor::new(engine, &config)?.at(queries.clone())),
        ..plain
    }
}

impl Snapshot for Features {
    fn snapshot(&self) -> String {
        let lists = (!self.indices().is_empty())
            .then(|| format!("lists: digest {:08x}", digest(self.indices().iter().copied())));
        self.scales().map(of_scale).chain(lists).collect::<Vec<_>>().join("\n")
    }
}

fn of_scale(features: &Features) -> String {
    let counts = features.neighbours();
    let pairs: u64 = counts.iter().map(|&count| u64::from(count)).sum();
    let names: Vec<&str> = features.column_names().collect();
    let mut lines = vec![
        format!(
            "{} points, {}, {pairs} neighbours, digest {:08x}",
            features.len(),
            features.k().map_or(format!("radius {}", features.radius()), |k| format!("k {k}")),
            digest(counts.iter().copied())
        ),
        format!("columns: {}", names.join(" ")),
    ];
    for row in (0..features.len()).step_by(features.len().div_ceil(SHOWN_POINTS).max(1)) {
        let values: Vec<String> = names
            .iter()
            .filter_map(|name| features.column(name)?.nth(row))
            .map(|value| format!("{value:.3}"))
            .collect();
        lines.push(format!("  point {row}: {} | {}", counts[row], values.join(" ")));
    }
    lines.join("\n")
}
