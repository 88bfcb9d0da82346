//! The picture of a fit: its pulls and its resolution.

use hitcube_stages::fit::{Fits, Fitted, Status};
use hitcube_truth::fit::{PULL_NAMES, Score};
use hitcube_truth::pulls::Pulls;
use hitcube_truth::text::LEAST_SAMPLE;

use crate::counted;
use crate::plot::{Figure, Panel, Series, histogram};

const BINS: usize = 40;
const MAX_RATIO: f64 = 5.0;
const MAX_POINTS: usize = 10_000;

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

    /// χ² / ndf and the resolution against pT, which without a score is the one that the fit expects.
    /// With a score, the pulls at the first hit follow.
    pub fn finish(self, score: Option<&Score>) -> Figure {
        let Self { roads, ratios, expected } = self;
        let title = format!("{}, {} fitted", counted(roads, "road"), ratios.len());
        let mut counts = [0; BINS];
        let bins = ratios
            .iter()
            .map(|ratio| ratio / MAX_RATIO * BINS as f64)
            .filter(|&bin| bin < BINS as f64);
        bins.for_each(|bin| counts[bin as usize] += 1);
        let chi2 = Panel {
            series: vec![Series::line(0, histogram(&counts, ratios.len(), 0.0..MAX_RATIO))],
            ..Panel::labelled("chi2 / ndf", "density")
        };

        let mut measured = Series::default();
        for (pt, spread) in score
            .into_iter()
            .flat_map(Score::resolution_by_pt)
            .filter(|(_, it)| it.count >= LEAST_SAMPLE)
        {
            let (edges, width) = (
                [pt.start.max(0.05), pt.end.min(50.0)].map(|pt| pt.log10() as f32),
                100.0 * spread.central_width as f32,
            );
            // The standard error of a normal distribution's central width is near this.
            let error = width / (spread.count as f32).sqrt();
            measured.add_cross(
                (edges[0].midpoint(edges[1]), width),
                edges,
                [width - error, width + error],
            );
        }
        let resolution = match measured.dots.first() {
            Some(&(pt, _)) => Panel {
                series: vec![measured],
                reach: vec![(pt, 0.0)],
                ..Panel::labelled("true pT (GeV)", "resolution of q/pT (%)")
            },
            None => Panel {
                points: expected.into_iter().step_by(roads.div_ceil(MAX_POINTS).max(1)).collect(),
                ..Panel::labelled("fitted pT (GeV)", "expected resolution of q/pT (%)")
            },
        };
        let drawn = |values: &Vec<f64>| {
            let mut pulls = Pulls::default();
            values.iter().for_each(|&pull| pulls.add(pull));
            pulls
        };
        let pulls: Vec<Pulls> =
            score.iter().flat_map(|score| &score.pulls[..5]).map(drawn).collect();
        Figure { title, rows: vec![vec![chi2, Panel { logarithmic: true, ..resolution }]] }
            .with_pulls(PULL_NAMES.into_iter().zip(&pulls))
    }
}
