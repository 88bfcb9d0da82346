//! The summary of a cloud's features.

use hitcube_io::cloud::CloudFile;
use hitcube_io::tensor::CloudPicture;
use hitcube_stages::tensor::{Config, Features};
use hitcube_truth::tensor::{SCORED_POINTS, score};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::json;

/// How many neighbours the points have at one scale.
#[derive(Default)]
pub(super) struct Neighbours {
    radius: f64,
    pub k: Option<u32>,
    /// The points that have any.
    pub searched: usize,
    /// Those of them with fewer than 3.
    pub sparse: usize,
    pub most: u32,
    sum: u64,
    /// The points whose neighbours are all in one place. Only fields that need eigenvalues show them.
    coincident: Option<usize>,
}

impl Neighbours {
    fn add(&mut self, features: &Features, counts_coincident: bool) {
        (self.radius, self.k) = (features.radius(), features.k());
        let (mut searched, mut sparse, mut sum, mut most) = (0, 0, 0, 0);
        for &count in features.neighbours() {
            searched += usize::from(count > 0);
            sparse += usize::from((1..3).contains(&count));
            sum += u64::from(count);
            most = most.max(count);
        }
        (self.searched, self.sparse) = (self.searched + searched, self.sparse + sparse);
        (self.sum, self.most) = (self.sum + sum, self.most.max(most));
        let solved = features.fields().find(|it| counts_coincident && it.0.needs_eigenvalues());
        if let Some(values) = solved.and_then(|it| features.column(it.0.column_names()[0])) {
            let lacking = values
                .zip(features.neighbours())
                .filter(|&(value, &count)| value.is_nan() && count >= 3);
            *self.coincident.get_or_insert(0) += lacking.count();
        }
    }

    fn mean(&self) -> f64 {
        self.sum as f64 / self.searched.max(1) as f64
    }

    /// Whether the radius may be too large: it takes in hundreds of points, or most of the cloud.
    pub fn are_many(&self) -> bool {
        self.mean() > 500.0 || 2.0 * self.mean() > self.searched as f64
    }

    /// What a neighbourhood is.
    pub fn describe(&self, config: &Config) -> String {
        let radius = self.radius;
        let Some(k) = self.k else {
            return format!(
                "radius {radius}{}",
                if config.chooses_radius() { " (chosen from the data)" } else { "" }
            );
        };
        let least = config.knn.iter().min().filter(|_| config.best_k);
        let mut text = least
            .map_or(format!("the {k} nearest"), |least| format!("the best k from {least} to {k}"));
        text.extend(config.radius.map(|_| format!(" within {radius}")));
        text.extend(config.min_radius.map(|least| format!(", and all within {least}")));
        text
    }
}

/// What the summary, the warnings and the picture need of the results so far.
#[derive(Default)]
pub struct Tally {
    points: usize,
    pub(super) scales: Vec<Neighbours>,
    /// That of the first piece of the cloud.
    score: Option<Figures>,
    pub(super) picture: CloudPicture,
    /// The files and the parts, if the cloud is in parts.
    pub(super) parted: Option<[usize; 2]>,
    pub(super) at_queries: bool,
}

/// The true normals that a simulated file has.
fn true_normals(file: &CloudFile) -> Option<[Vec<f64>; 3]> {
    let column = |name| file.numbers(name, 0..file.len().min(SCORED_POINTS)).ok();
    Some([column("true_nx")?, column("true_ny")?, column("true_nz")?])
}

impl Tally {
    pub(super) fn add(&mut self, file: Option<&CloudFile>, features: &Features, summarises: bool) {
        self.points += features.len();
        self.scales.resize_with(features.scales().count(), Neighbours::default);
        self.scales
            .iter_mut()
            .zip(features.scales())
            .for_each(|(all, scale)| all.add(scale, summarises));
        if summarises && self.score.is_none() {
            self.score = Some(score(features, file.and_then(true_normals)));
        }
    }

    pub(super) fn summarise(self, config: &Config) -> Figures {
        let Some((first, score)) = self.scales.first().zip(self.score) else {
            return Figures::default();
        };
        let mut head = counted(self.points, "point");
        head += if self.at_queries { " to query" } else { "" };
        head.extend(self.parted.filter(|it| it[0] > 1).map(|it| format!(", {} tiles", it[0])));
        head.extend(self.parted.filter(|it| it[1] > it[0]).map(|it| format!(", {} parts", it[1])));
        let line = |it: &Neighbours| {
            format!("{}, {:.1} neighbours on average", it.describe(config), it.mean())
        };
        let mut lines = match &self.scales[..] {
            [only] => vec![format!("{head}, {}", line(only))],
            all => [format!("{head}, {} scales", all.len())]
                .into_iter()
                .chain(all.iter().map(line))
                .collect(),
        };
        let left_out = self.points - first.searched;
        let at_scale = if self.scales.len() > 1 { " at the smallest scale" } else { "" };
        for (count, reason) in [
            (first.sparse, "fewer than 3 neighbours"),
            (first.coincident.unwrap_or(0), "all neighbours in one place"),
            (
                left_out,
                if self.at_queries {
                    "no neighbours, or not finite"
                } else {
                    "withheld, an excluded class, or not finite"
                },
            ),
        ] {
            lines.extend((count > 0).then(|| {
                format!("{} without features{at_scale}: {reason}", counted(count, "point"))
            }));
        }
        let of_scale = |it: &Neighbours| {
            json!({
                "radius": it.radius,
                "knn": it.k,
                "mean_neighbours": it.mean(),
                "too_few_neighbours": it.sparse,
                "coincident_neighbours": it.coincident,
            })
        };
        let mut values = json!({
            "points": self.points,
            "tiles": self.parted.map_or(1, |it| it[0]),
            "parts": self.parted.map_or(1, |it| it[1]),
            "radius_chosen": config.chooses_radius(),
            "left_out": left_out,
            "scales": self.scales.iter().map(of_scale).collect::<Vec<_>>(),
        });
        let (score_lines, score) = parts(score);
        lines.extend(score_lines);
        for more in [of_scale(first), score] {
            more.as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| values[key] = value.clone());
        }
        figures(lines, values)
    }
}
