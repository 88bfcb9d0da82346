//! Pulls, and the resolution against pT.

use std::ops::Range;

use hitcube_stages::fit::Fits;

use super::Truth;

/// The parameters of a [`Truth`], in order.
pub const PULL_NAMES: [&str; 12] = [
    "in_y", "in_z", "in_snp", "in_tgl", "in_qpt", "out_y", "out_z", "out_snp", "out_tgl",
    "out_qpt", "beam_y", "beam_z",
];
/// The edges of the bins of pT, in GeV.
const PT_EDGES: [f64; 10] = [0.0, 0.1, 0.2, 0.5, 0.8, 1.25, 3.0, 8.0, 20.0, f64::INFINITY];

/// Where some values lie.
#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
pub struct Spread {
    /// Their number.
    pub count: usize,
    /// Their mean.
    pub mean: f64,
    /// Their standard deviation.
    pub width: f64,
    /// Their median.
    pub median: f64,
    /// Half the interval that holds the central 68.27% of them, which tails do not move.
    pub central_width: f64,
}

impl Spread {
    /// That of `values`, if there are any.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values: Vec<f64> = values.into_iter().collect();
        let (count, last) = (values.len(), values.len().checked_sub(1)?);
        let mean = values.iter().sum::<f64>() / count as f64;
        let width =
            (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count as f64).sqrt();
        // Each quantile leaves the greater values behind it, for the next.
        let mut below = 0;
        let [low, median, high] = [0.158_65, 0.5, 0.841_35].map(|share: f64| {
            let (place, rest) = (share * last as f64, &mut values[below..]);
            let (_, &mut value, above) =
                rest.select_nth_unstable_by(place as usize - below, f64::total_cmp);
            below = place as usize;
            value
                + place.fract() * (above.iter().copied().reduce(f64::min).unwrap_or(value) - value)
        });
        Some(Self { count, mean, width, median, central_width: (high - low) / 2.0 })
    }
}

/// How the fitted roads compare with their truth.
#[derive(Debug, Clone, Default)]
pub struct Score {
    /// For each of [`PULL_NAMES`], each road's error over its standard deviation.
    pub pulls: [Vec<f64>; 12],
    /// Each road's true pT, and the relative error of its inner q/pT.
    errors: Vec<(f64, f64)>,
}

impl Score {
    /// The score of the roads that passed all cuts.
    pub fn new(fits: &Fits, truths: &[Truth]) -> Self {
        let mut score = Self::default();
        score.add(fits, truths);
        score
    }

    /// Whether no road has a pull.
    pub fn is_empty(&self) -> bool {
        self.pulls.iter().all(Vec::is_empty)
    }

    /// Adds more roads.
    pub fn add(&mut self, fits: &Fits, truths: &[Truth]) {
        for (fit, Truth(truth)) in fits
            .iter()
            .zip(truths)
            .filter(|(fit, _)| fit.status() == hitcube_stages::fit::Status::Ok)
        {
            let states = [fit.inner(), fit.outer(), fit.beam()];
            let fitted =
                states.iter().flat_map(|state| state.parameters.into_iter().zip(state.sigmas()));
            for ((pulls, truth), (value, sigma)) in self.pulls.iter_mut().zip(truth).zip(fitted) {
                pulls.extend(Some((value - truth) / sigma).filter(|pull| pull.is_finite()));
            }
            let error = states[0].parameters[4] / truth[4] - 1.0;
            self.errors.extend(
                (error.is_finite() && states[0].sigmas()[4] > 0.0)
                    .then_some((1.0 / truth[4].abs(), error)),
            );
        }
    }

    /// The pulls that the truth allows, with their names.
    pub fn spreads(&self) -> impl Iterator<Item = (&'static str, Spread)> {
        PULL_NAMES
            .into_iter()
            .zip(&self.pulls)
            .filter_map(|(name, pulls)| Some((name, Spread::of(pulls.iter().copied())?)))
    }

    /// The relative error of q/pT, over all roads.
    pub fn resolution(&self) -> Option<Spread> {
        Spread::of(self.errors.iter().map(|&(_, error)| error))
    }

    /// The same in each range of pT that has roads.
    pub fn resolution_by_pt(&self) -> impl Iterator<Item = (Range<f64>, Spread)> {
        PT_EDGES.windows(2).map(|edges| edges[0]..edges[1]).filter_map(|range| {
            let spread = Spread::of(
                self.errors.iter().filter(|(pt, _)| range.contains(pt)).map(|&(_, error)| error),
            )?;
            Some((range, spread))
        })
    }
}
