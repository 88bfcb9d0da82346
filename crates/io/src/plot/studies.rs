//! The rows of a picture that sum up a whole run: rates, pulls and residuals.

use std::f64::consts::TAU;
use std::ops::Range;

use hitcube_truth::pulls::{Moments, Pulls, Residuals};
use hitcube_truth::rates::{Rate, Rates};

use super::{Figure, Panel, Point, Series};

/// The outline of a histogram with these `counts` over `range`, as a density among `total` values.
pub(crate) fn histogram(counts: &[u64], total: usize, range: Range<f64>) -> Vec<Point> {
    let width = (range.end - range.start) / counts.len() as f64;
    let corner = |edge: usize, count: u64| {
        (
            (range.start + edge as f64 * width) as f32,
            (count as f64 / width / total.max(1) as f64) as f32,
        )
    };
    counts
        .iter()
        .enumerate()
        .flat_map(|(bin, &count)| [corner(bin, count), corner(bin + 1, count)])
        .collect()
}

fn rate_panels(rate: &Rate, y_label: &str, colour: usize, reach: [f32; 2]) -> Vec<Panel> {
    let panel =
        |(variable, points): (hitcube_truth::rates::Variable, Vec<hitcube_truth::rates::Point>)| {
            let mut series = Series { colour, ..Series::default() };
            for point in &points {
                let edges = point.edges.map(|edge| edge as f32);
                series.add_cross(
                    (edges[0].midpoint(edges[1]), 100.0 * point.rate as f32),
                    edges,
                    point.interval.map(|it| 100.0 * it as f32),
                );
            }
            Panel {
                reach: reach.map(|y| (series.dots[0].0, y)).to_vec(),
                series: vec![series],
                logarithmic: variable.is_logarithmic,
                ..Panel::labelled(variable.label, y_label)
            }
        };
    rate.curves().map(panel).collect()
}

fn pull_panel(name: &str, pulls: &Pulls) -> Panel {
    let normal = (-100..=100).map(|step| f64::from(step) / 100.0 * Pulls::RANGE);
    let normal = normal.map(|x| (x as f32, ((-x * x / 2.0).exp() / TAU.sqrt()) as f32));
    let all = pulls.inside.count + pulls.outside;
    let title = match pulls.inside.mean_and_width() {
        Some([mean, width]) => {
            format!("mean {:.2}, width {width:.2}", (100.0 * mean).round() / 100.0 + 0.0)
        }
        None => format!("only {}", pulls.inside.count),
    };
    let beyond = format!(" ({:.1}% beyond)", 100.0 * pulls.outside as f64 / all as f64);
    Panel {
        title,
        series: vec![
            Series::line(1, normal.collect()),
            Series::line(0, histogram(&pulls.bins, all, -Pulls::RANGE..Pulls::RANGE)),
        ],
        ..Panel::labelled(
            &format!("{name} pull{}", if 1000 * pulls.outside >= all { &beyond } else { "" }),
            "density",
        )
    }
}

/// A `value` of each layer and coordinate, with its standard error.
fn layer_panel(
    residuals: &Residuals,
    y_label: &str,
    reach: f32,
    value: impl Fn(u32, usize) -> Option<[f64; 2]>,
) -> Option<Panel> {
    let series = |(axis, name): (usize, &str)| {
        let mut series = Series { name: name.into(), colour: axis, ..Series::default() };
        for (position, &layer) in residuals.layers.keys().enumerate() {
            let x = position as f32 + 0.2 * axis as f32 - 0.1;
            if let Some([y, error]) = value(layer, axis) {
                series.add_cross((x, y as f32), [x; 2], [y - error, y + error].map(|it| it as f32));
            }
        }
        series
    };
    let series: Vec<Series> = residuals.coordinates.into_iter().enumerate().map(series).collect();
    let ids: Vec<u32> = residuals.layers.keys().copied().collect();
    // The legend needs room.
    let reach = vec![(-0.5, reach), (1.25 * ids.len() as f32 - 0.5, reach)];
    series.iter().any(|it| !it.dots.is_empty()).then(|| Panel {
        series,
        reach,
        ids,
        ..Panel::labelled(residuals.noun, y_label)
    })
}

impl Figure {
    /// Adds the efficiency and the ghost rate, against each variable that is known.
    #[must_use]
    pub fn with_rates(self, rates: &Rates) -> Self {
        self.with_row(rate_panels(&rates.efficiency, "efficiency (%)", 0, [99.0, 100.0]))
            .with_row(rate_panels(&rates.ghosts, "ghost rate (%)", 3, [0.0, 1.0]))
    }

    /// Adds a histogram for each of `pulls` that has any, over a unit normal.
    #[must_use]
    pub fn with_pulls<'a>(self, pulls: impl IntoIterator<Item = (&'a str, &'a Pulls)>) -> Self {
        let pulls = pulls.into_iter().filter(|(_, pulls)| pulls.inside.count + pulls.outside > 0);
        self.with_row(pulls.map(|(name, pulls)| pull_panel(name, pulls)))
    }

    /// Adds the pulls of the unbiased residuals, and each layer's mean residual and pull width.
    #[must_use]
    pub fn with_residuals(self, residuals: &Residuals) -> Self {
        let error = |of: &Moments, width: f64| width / (of.count as f64).sqrt();
        let mean = |layer, axis: usize| {
            let own = &residuals.layers[&layer].residuals[axis];
            own.mean_and_width().map(|[mean, width]| [mean, error(own, width)])
        };
        let width = |layer, axis: usize| {
            let own = &residuals.layers[&layer].pulls[axis];
            own.mean_and_width().map(|[_, width]| [width, error(own, width) / 2f64.sqrt()])
        };
        let pulls = residuals
            .coordinates
            .iter()
            .zip(&residuals.pulls)
            .filter(|(_, pulls)| pulls.inside.count + pulls.outside > 0);
        let pulls = pulls.map(|(name, pulls)| pull_panel(&format!("{name} residual"), pulls));
        let layers = [
            layer_panel(residuals, "mean residual (um)", 0.0, mean),
            layer_panel(residuals, "pull width", 1.0, width),
        ];
        self.with_row(pulls.chain(layers.into_iter().flatten()))
    }
}
