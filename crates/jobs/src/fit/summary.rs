//! The warnings, the summary and the picture of a fit.

use std::ops::Range;
use std::sync::Arc;

use hitcube_io::Message;
use hitcube_io::fit::{Tracks, fit_picture};
use hitcube_io::plot::Figure;
use hitcube_stages::fit::{Config, Detector, Fits, Hit, Precision, Status};
use hitcube_truth::fit::{Score, Spread, Truth};
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::{Map, json};

use crate::{Context, Request};

/// A median χ² / ndf outside these says that the set-up is not the data's.
const USUAL_CHI2: Range<f64> = 0.1..5.0;
/// A sound hit's radius, as a share of its layer's.
const USUAL_RADIUS: Range<f64> = 0.75..1.33;
/// A warning is due when more than this percentage of the hits is outside that.
const MOST_FAR_PERCENT: f64 = 10.0;
/// The hits or roads by which a run without a summary judges whether to look at all of them.
const SAMPLE: usize = 1000;

/// A warning if many hits lie far from their layer, as they do in another unit.
pub(super) fn unit_warning(
    tracks: &Tracks,
    detector: &Detector,
    request: &Request,
) -> Option<Message> {
    let is_far = |hit: &&Hit| {
        let radius = f64::from(hit.position[0].hypot(hit.position[1]));
        if let Some(layer) = detector.tracker().and_then(|it| it.layers().get(hit.layer as usize)) {
            return layer.surface.distance(radius, hit.position[2].into())
                > (1.0 - USUAL_RADIUS.start) * radius;
        }
        let layer = detector.layers().get(hit.layer as usize);
        layer.is_some_and(|layer| !USUAL_RADIUS.contains(&(radius / layer.radius)))
    };
    let count = tracks.hits().count();
    // An odd step does not keep meeting the same layer of equally long tracks.
    let mut sample = tracks.hits().step_by((count / SAMPLE) | 1);
    if !request.summarises && !sample.any(|hit| is_far(&hit)) {
        return None;
    }
    let percent = 100.0 * tracks.hits().filter(is_far).count() as f64 / count as f64;
    (percent > MOST_FAR_PERCENT).then(|| {
        Message::new(format!("{percent:.2}% of the hits lie far from their layer's radius; "))
            .text("lengths must be in cm, layers count from 0, and ")
            .option("detector")
            .text(" describes them")
    })
}

/// The fits, with what the input says of them.
#[derive(Default)]
pub struct Fitted {
    pub(super) fits: Arc<Fits>,
    pub(super) truths: Option<Vec<Truth>>,
    pub(super) notes: Vec<String>,
}

impl Fitted {
    /// χ² / ndf of every `step`th road, if that was fitted.
    fn chi2_per_ndf(&self, step: usize) -> impl Iterator<Item = f64> {
        let roads = (0..self.fits.len()).step_by(step).filter_map(|road| self.fits.get(road));
        roads.filter(|fit| fit.status().is_fitted()).map(|fit| fit.chi2() / f64::from(fit.ndf()))
    }

    /// Whether three quarters of a sample are usual, which spares the sorting of all for a median.
    fn has_usual_chi2(&self) -> bool {
        let sample: Vec<f64> = self.chi2_per_ndf((self.fits.len() / SAMPLE) | 1).collect();
        4 * sample.iter().filter(|chi2| USUAL_CHI2.contains(chi2)).count() > 3 * sample.len()
    }

    /// The roads of each status that has any.
    fn count_statuses(&self) -> Vec<(Status, usize)> {
        let mut counts: Vec<(Status, usize)> =
            Status::ALL.iter().map(|&status| (status, 0)).collect();
        self.fits.iter().for_each(|fit| counts[fit.status() as usize].1 += 1);
        counts.retain(|&(status, count)| count > 0 || status == Status::Ok);
        counts
    }

    pub(super) fn conclude(self, config: &Config, context: &Context) -> (Figures, Figure) {
        let (summarises, statuses) = (context.request.summarises, self.count_statuses());
        let chi2 = (summarises || !self.has_usual_chi2())
            .then(|| Spread::of(self.chi2_per_ndf(1)))
            .flatten();
        context.warn(warnings(chi2, &statuses, config.precision));

        let truths = self.truths.as_deref().filter(|_| summarises);
        let score =
            truths.map(|it| Score::new(&self.fits, it)).filter(|it| it.spreads().next().is_some());
        let picture =
            context.request.plot.as_ref().map(|_| fit_picture(&self.fits, score.as_ref()));
        let (score_lines, score) = parts(score.map(|score| score.figures()));
        let counts: String =
            statuses.iter().map(|(status, count)| format!(", {count} {}", status.name())).collect();
        let mut lines =
            vec![format!("{} in {} kG{counts}", counted(self.fits.len(), "road"), config.bz)];
        lines.extend(self.notes.iter().cloned());
        lines.extend(
            chi2.map(|chi2| {
                format!("chi2 / ndf: mean {:.2}, median {:.2}", chi2.mean, chi2.median)
            }),
        );
        lines.extend(score_lines);
        let statuses: Map<_, _> =
            statuses.iter().map(|(status, count)| (status.name().into(), json!(count))).collect();
        let values = json!({
            "bz": config.bz,
            "roads": self.fits.len(),
            "statuses": statuses,
            "chi2_per_ndf": chi2,
            "notes": self.notes,
            "score": score,
        });
        (figures(lines, values), picture.unwrap_or_default())
    }
}

fn warnings(
    chi2: Option<Spread>,
    statuses: &[(Status, usize)],
    precision: Precision,
) -> impl Iterator<Item = Message> {
    let roads_with = |wanted| {
        statuses
            .iter()
            .find(|&&(status, _)| status == wanted)
            .map(|&(_, count)| counted(count, "road"))
    };
    let is_unusual = |chi2: &Spread| {
        !USUAL_CHI2.contains(&chi2.median) && (chi2.count >= 20 || chi2.median > 1.0)
    };
    let warnings = [
        chi2.filter(is_unusual).map(|chi2| {
            Message::new(format!("the median chi2 / ndf is {:.2}; ", chi2.median)).text(
                "check the field (in kilogauss), the material, the hits' errors and the units",
            )
        }),
        roads_with(Status::BadHit).map(|roads| {
            Message::new(roads)
                .text(" had a bad hit; x, y and z must be finite and in cm, and alpha in radians")
        }),
        roads_with(Status::NotPositive).filter(|_| precision == Precision::F32).map(|roads| {
            Message::new(format!("{roads} had too few digits in f32; "))
                .option_set_to("precision", "f64")
                .text(" may fit them")
        }),
    ];
    warnings.into_iter().flatten()
}
