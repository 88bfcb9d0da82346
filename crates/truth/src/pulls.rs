//! Pulls in bounded memory, and the residuals of each layer.

use std::collections::BTreeMap;

use serde_json::json;

use crate::text::{LEAST_SAMPLE, percent};
use crate::{Figures, figures};

/// The mean and the width of some values.
#[derive(Debug, Clone, Copy, Default)]
pub struct Moments {
    /// Their number.
    pub count: usize,
    sum: f64,
    squares: f64,
}

impl Moments {
    /// Takes `value`, if it is finite.
    pub fn add(&mut self, value: f64) {
        if value.is_finite() {
            *self = Self {
                count: self.count + 1,
                sum: self.sum + value,
                squares: self.squares + value * value,
            };
        }
    }

    /// Their mean and their standard deviation, unless they are only a handful.
    pub fn mean_and_width(&self) -> Option<[f64; 2]> {
        let (count, mean) = (self.count as f64, self.sum / self.count as f64);
        (self.count >= LEAST_SAMPLE)
            .then(|| [mean, (self.squares / count - mean * mean).max(0.0).sqrt()])
    }
}

/// A histogram of pulls.
#[derive(Debug, Clone)]
pub struct Pulls {
    /// The counts in equal bins within [`Pulls::RANGE`] of 0.
    pub bins: [u64; 40],
    /// Those of the pulls in the bins.
    pub inside: Moments,
    /// The number of the others.
    pub outside: usize,
}

impl Default for Pulls {
    fn default() -> Self {
        Self { bins: [0; 40], inside: Moments::default(), outside: 0 }
    }
}

impl Pulls {
    /// The size of the greatest pull that has a bin.
    pub const RANGE: f64 = 5.0;

    /// Takes `pull`, unless it is NaN.
    pub fn add(&mut self, pull: f64) {
        if pull.abs() < Self::RANGE {
            let bin = (pull / Self::RANGE + 1.0) * self.bins.len() as f64 / 2.0;
            self.bins[(bin as usize).min(self.bins.len() - 1)] += 1;
            self.inside.add(pull);
        } else {
            self.outside += usize::from(!pull.is_nan());
        }
    }
}

/// The hits of one layer or module.
#[derive(Debug, Clone, Default)]
pub struct LayerResiduals {
    hits: usize,
    outliers: usize,
    /// If it is under test, the tracks that have no hit in it.
    missed: Option<usize>,
    /// In µm, for each coordinate, without outliers.
    pub residuals: [Moments; 2],
    /// Likewise.
    pub pulls: [Moments; 2],
}

/// The unbiased residuals of a run. They need no truth.
#[derive(Debug, Clone)]
pub struct Residuals {
    /// What the stage calls a layer.
    pub noun: &'static str,
    /// The names of a hit's two coordinates.
    pub coordinates: [&'static str; 2],
    /// By their numbers.
    pub layers: BTreeMap<u32, LayerResiduals>,
    /// Those of all layers together.
    pub pulls: [Pulls; 2],
}

impl Residuals {
    /// None yet.
    pub fn new(noun: &'static str, coordinates: [&'static str; 2]) -> Self {
        Self { noun, coordinates, layers: BTreeMap::new(), pulls: Default::default() }
    }

    /// Takes a hit, with its residuals in µm.
    pub fn add(&mut self, layer: u32, is_outlier: bool, residuals: [f64; 2], pulls: [f64; 2]) {
        let own = self.layers.entry(layer).or_default();
        own.hits += 1;
        own.outliers += usize::from(is_outlier);
        for axis in (0..2).filter(|_| !is_outlier) {
            own.residuals[axis].add(residuals[axis]);
            own.pulls[axis].add(pulls[axis]);
            self.pulls[axis].add(pulls[axis]);
        }
    }

    /// Notes that a track crossed a layer under test, and whether it `missed` a hit there.
    pub fn add_test(&mut self, layer: u32, missed: bool) {
        *self.layers.entry(layer).or_default().missed.get_or_insert(0) += usize::from(missed);
    }

    /// A line for each layer.
    pub fn figures(&self) -> Figures {
        let heads = self.coordinates.map(|it| {
            format!("{:>14}{:>10}{:>12}", format!("mean {it} (um)"), "width", "pull width")
        });
        let mut lines =
            vec![format!("{:<8}{:>9}{:>10}{}", self.noun, "hits", "outliers", heads.concat())];
        let mut values = Vec::new();
        for (layer, it) in &self.layers {
            let shown = |value: Option<f64>, digits: usize| {
                value.map_or("-".into(), |it| format!("{it:.digits$}"))
            };
            let cells = |axis: usize| {
                let (residual, pull) =
                    (it.residuals[axis].mean_and_width(), it.pulls[axis].mean_and_width());
                let [mean, width] = [0, 1].map(|part| shown(residual.map(|it| it[part]), 2));
                format!("{mean:>14}{width:>10}{:>12}", shown(pull.map(|it| it[1]), 3))
            };
            let matched = it.missed.map(|missed| it.hits as f64 / (it.hits + missed) as f64);
            let remark = matched.map_or(String::new(), |_| {
                format!("  under test, matched by {} of the tracks", percent(matched))
            });
            lines.push(format!(
                "{layer:<8}{:>9}{:>10}{}{}{remark}",
                it.hits,
                it.outliers,
                cells(0),
                cells(1)
            ));
            let mut own = json!({ self.noun: layer, "hits": it.hits, "outliers": it.outliers, "matched": matched });
            for (axis, name) in self.coordinates.into_iter().enumerate() {
                let [residual, pull] = [it.residuals, it.pulls]
                    .map(|all| all[axis].mean_and_width().map(<(_, _)>::from).unzip());
                own[name] = json!({ "mean_um": residual.0, "width_um": residual.1, "pull_mean": pull.0, "pull_width": pull.1 });
            }
            values.push(own);
        }
        figures(lines, values.into())
    }
}
