//! The picture of a fit: its pulls and its resolution.

use std::f64::consts::TAU;
use std::ops::Range;

use hitcube_stages::fit::{Fits, Fitted, Status};
use hitcube_truth::fit::{PULL_NAMES, Score};

use crate::counted;
use crate::plot::{Figure, Panel};

const BINS: usize = 40;
/// A bin of pT with fewer roads has no resolution worth drawing.
const LEAST_ROADS: usize = 20;
const MAX_POINTS: usize = 10_000;

/// The outline of a histogram of `values` over `range`, as a density.
fn histogram(values: &[f64], range: Range<f64>) -> Vec<(f32, f32)> {
    let (width, mut counts) = ((range.end - range.start) / BINS as f64, [0; BINS]);
    for value in values.iter().filter(|value| range.contains(value)) {
        counts[(((value - range.start) / width) as usize).min(BINS - 1)] += 1;
    }
    let corner = |edge: usize, count: u32| {
        (
            (range.start + edge as f64 * width) as f32,
            (f64::from(count) / width / values.len().max(1) as f64) as f32,
        )
    };
    counts
        .into_iter()
        .enumerate()
        .flat_map(|(bin, count)| [corner(bin, count), corner(bin + 1, count)])
        .collect()
}

/// What the picture needs of the fits so far.
#[derive(Default)]
pub struct FitPicture {
    roads: usize,
    /// χ² / ndf of each road that passed all cuts.
    ratios: Vec<f64>,
    /// The logarithm of its pT, and the resolution that its fit expects.
    expected: Vec<(f32, f32)>,
}

/// The absolute q/pT and its standard deviation, from any state that was written.
fn curvature(fit: &Fitted) -> (f64, f64) {
    let states = [fit.inner(), fit.beam(), fit.outer()];
    if let Some(state) = states.iter().find(|state| !state.qpt().is_nan()) {
        return (state.qpt().abs(), state.sigmas()[4]);
    }
    // q/pT is q/p over sin θ.
    let perigee = fit.perigee();
    let [var_theta, cov, var_qop] = [9, 13, 14].map(|index| perigee.covariance[index]);
    let slope = perigee.qop / perigee.theta.tan();
    let variance = var_qop - 2.0 * slope * cov + slope * slope * var_theta;
    (1.0 / perigee.pt, variance.sqrt() / perigee.theta.sin())
}

impl FitPicture {
    /// Takes the next fits.
    pub fn add(&mut self, fits: &Fits) {
        self.roads += fits.len();
        for fit in fits.iter().filter(|fit| fit.status() == Status::Ok) {
            self.ratios.push(fit.chi2() / f64::from(fit.ndf()));
            let (q, sigma) = curvature(&fit);
            self.expected
                .extend((sigma < q).then(|| (-q.log10() as f32, (100.0 * sigma / q) as f32)));
        }
    }

    /// With a score, the pulls at the first hit and the resolution against pT. Without one, χ² / ndf
    /// and the resolution that the fit expects.
    pub fn finish(self, score: Option<&Score>) -> Figure {
        let Self { roads, ratios, expected } = self;
        let title = format!("{}, {} fitted", counted(roads, "road"), ratios.len());
        let pulls: Vec<_> = score
            .iter()
            .flat_map(|score| PULL_NAMES.iter().zip(&score.pulls).take(5))
            .filter(|(_, pulls)| !pulls.is_empty())
            .collect();
        let wide = if pulls.is_empty() {
            Panel {
                lines: vec![histogram(&ratios, 0.0..5.0)],
                ..Panel::labelled("chi2 / ndf", "density")
            }
        } else {
            let normal = (-100..=100)
                .map(|step| f64::from(step) / 20.0)
                .map(|x| (x as f32, ((-x * x / 2.0).exp() / TAU.sqrt()) as f32));
            Panel {
                lines: pulls
                    .iter()
                    .map(|(_, pulls)| histogram(pulls, -5.0..5.0))
                    .chain([normal.collect()])
                    .collect(),
                names: pulls
                    .iter()
                    .map(|(name, _)| **name)
                    .chain(["unit normal"])
                    .map(String::from)
                    .collect(),
                ..Panel::labelled("pull: (fit - truth) / sigma", "density")
            }
        };

        let steps = score
            .into_iter()
            .flat_map(Score::resolution_by_pt)
            .filter(|(_, spread)| spread.count >= LEAST_ROADS)
            .flat_map(|(pt, spread)| {
                [pt.start.max(0.05), pt.end.min(50.0)]
                    .map(|pt| (pt.log10() as f32, 100.0 * spread.central_width as f32))
            });
        let mut narrow = Panel {
            lines: vec![steps.collect()],
            logarithmic: true,
            ..Panel::labelled("true pT (GeV)", "resolution of q/pT (%)")
        };
        if narrow.lines[0].is_empty() {
            let points = expected.into_iter().step_by(roads.div_ceil(MAX_POINTS).max(1)).collect();
            narrow = Panel {
                points,
                logarithmic: true,
                ..Panel::labelled("fitted pT (GeV)", "expected resolution of q/pT (%)")
            };
        }
        Figure { title, panels: [wide, narrow] }
    }
}
