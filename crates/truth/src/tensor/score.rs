//! Comparing normals with those of a simulation.

use hitcube_stages::tensor::Features;
use serde_json::json;

use crate::{Figures, figures};

/// Only this many points are scored, from the start of the cloud.
pub const SCORED_POINTS: usize = 1_000_000;

/// The median angle between the normals of `features` and the true ones, whose x, y and z are the
/// columns `truth`. The angle is null without normals.
pub fn score(features: &Features, truth: Option<[Vec<f64>; 3]>) -> Figures {
    let error = truth.and_then(|truth| median_error_degrees(features, truth));
    let line = |degrees| format!("normals are {degrees:.2} degrees from the truth, in the median");
    figures(error.map(line).into_iter().collect(), json!({ "median_normal_error_degrees": error }))
}

fn median_error_degrees(features: &Features, truth: [Vec<f64>; 3]) -> Option<f64> {
    let mut cosines = vec![0.0; truth[0].len()];
    for (name, truth) in ["nx", "ny", "nz"].into_iter().zip(truth) {
        for (sum, (found, truth)) in cosines.iter_mut().zip(features.column(name)?.zip(truth)) {
            *sum += found * truth;
        }
    }
    let mut angles: Vec<f64> = cosines
        .iter()
        .filter(|cosine| !cosine.is_nan())
        .map(|cosine| cosine.abs().min(1.0).acos().to_degrees())
        .collect();
    angles.sort_by(f64::total_cmp);
    angles.get(angles.len() / 2).copied()
}
