//! The summary of a cloud's features.

use hitcube_io::cloud::CloudFile;
use hitcube_stages::tensor::{Config, Features, Field};
use hitcube_truth::tensor::{SCORED_POINTS, score};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::json;

/// How many neighbours the points have.
pub(super) struct Neighbours {
    /// The points that are finite and not excluded.
    pub searched: usize,
    /// Those of them with fewer than 3 neighbours.
    pub sparse: usize,
    pub mean: f64,
}

impl Neighbours {
    pub fn of(features: &Features) -> Self {
        let (mut searched, mut sparse, mut sum) = (0, 0, 0);
        for &count in features.neighbours() {
            searched += usize::from(count > 0);
            sparse += usize::from((1..3).contains(&count));
            sum += u64::from(count);
        }
        Self { searched, sparse, mean: sum as f64 / searched.max(1) as f64 }
    }

    /// Whether the radius may be too large: it takes in hundreds of points, or most of the cloud.
    pub fn are_many(&self) -> bool {
        self.mean > 500.0 || 2.0 * self.mean > self.searched as f64
    }
}

/// The points whose neighbours are all in one place. Only fields that need eigenvalues show them.
fn count_coincident(features: &Features) -> Option<usize> {
    let is_solved = |name: &&str| !Field::Tensor.column_names().contains(name);
    let values = features.column(features.column_names().find(is_solved)?)?;
    Some(
        values
            .zip(features.neighbours())
            .filter(|&(value, &count)| value.is_nan() && count >= 3)
            .count(),
    )
}

/// The true normals that a simulated file has.
fn true_normals(file: &CloudFile) -> Option<[Vec<f64>; 3]> {
    let column = |name| file.numbers(name, 0..file.len().min(SCORED_POINTS)).ok();
    Some([column("true_nx")?, column("true_ny")?, column("true_nz")?])
}

pub(super) fn summarise(
    config: &Config,
    file: Option<&CloudFile>,
    features: &Features,
    &Neighbours { searched, sparse, mean }: &Neighbours,
) -> Figures {
    let (radius, is_chosen) = (features.radius(), config.radius.is_none());
    let (left_out, coincident) = (features.len() - searched, count_coincident(features));
    let mut lines = vec![format!(
        "{}, radius {radius}{}, {mean:.1} neighbours on average",
        counted(features.len(), "point"),
        if is_chosen { " (chosen from the data)" } else { "" },
    )];
    for (count, reason) in [
        (sparse, "fewer than 3 neighbours"),
        (coincident.unwrap_or(0), "all neighbours in one place"),
        (left_out, "an excluded class, or not finite"),
    ] {
        lines.extend(
            (count > 0).then(|| format!("{} without features: {reason}", counted(count, "point"))),
        );
    }
    let mut values = json!({
        "points": features.len(),
        "radius": radius,
        "radius_chosen": is_chosen,
        "mean_neighbours": mean,
        "too_few_neighbours": sparse,
        "coincident_neighbours": coincident,
        "left_out": left_out,
    });
    let (score_lines, score) = parts(score(features, file.and_then(true_normals)));
    lines.extend(score_lines);
    score.as_object().into_iter().flatten().for_each(|(key, value)| values[key] = value.clone());
    figures(lines, values)
}
