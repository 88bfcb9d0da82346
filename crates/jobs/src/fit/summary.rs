//! The warnings, the summary and the picture of a fit.

use std::ops::Range;
use std::sync::Arc;

use hitcube_io::Message;
use hitcube_io::fit::{FitPicture, Tracks};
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
/// The hits by which a chunk is judged worth looking at in full.
const SAMPLE: usize = 1000;

/// The hits that lie far from their layer, as they do in another unit, and all hits.
#[derive(Default)]
pub(super) struct FarHits {
    far: usize,
    all: usize,
}

impl FarHits {
    pub fn of(tracks: &Tracks, detector: &Detector) -> Self {
        let is_far = |hit: &&Hit| {
            let radius = f64::from(hit.position[0].hypot(hit.position[1]));
            if let Some(layer) =
                detector.tracker().and_then(|it| it.layers().get(hit.layer as usize))
            {
                return layer.surface.distance(radius, hit.position[2].into())
                    > (1.0 - USUAL_RADIUS.start) * radius;
            }
            let layer = detector.layers().get(hit.layer as usize);
            layer.is_some_and(|layer| !USUAL_RADIUS.contains(&(radius / layer.radius)))
        };
        let all = tracks.hits().count();
        // An odd step does not keep meeting the same layer of equally long tracks.
        let has_any = tracks.hits().step_by((all / SAMPLE) | 1).any(|hit| is_far(&hit));
        Self { far: if has_any { tracks.hits().filter(is_far).count() } else { 0 }, all }
    }

    fn warning(&self) -> Option<Message> {
        let percent = 100.0 * self.far as f64 / self.all as f64;
        (percent > MOST_FAR_PERCENT).then(|| {
            Message::new(format!("{percent:.2}% of the hits lie far from their layer's radius; "))
                .text("lengths must be in cm, layers count from 0, and ")
                .option("detector")
                .text(" describes them")
        })
    }
}

/// The fits of a chunk, with what the input says of them.
pub struct Fitted {
    pub(super) fits: Arc<Fits>,
    pub(super) ids: Vec<i64>,
    pub(super) truths: Option<Vec<Truth>>,
    pub(super) notes: Vec<String>,
    pub(super) far_hits: FarHits,
}

/// The counts, the score and the picture so far.
#[derive(Default)]
pub struct Tally {
    pub(super) roads: usize,
    statuses: [usize; Status::ALL.len()],
    /// Of each road that was fitted.
    chi2_per_ndf: Vec<f64>,
    far_hits: FarHits,
    notes: Vec<String>,
    score: Score,
    picture: FitPicture,
}

impl Tally {
    pub(super) fn add(
        &mut self,
        Fitted { fits, truths, notes, far_hits, .. }: Fitted,
        request: &Request,
    ) {
        self.roads += fits.len();
        for fit in fits.iter() {
            self.statuses[fit.status() as usize] += 1;
            if fit.status().is_fitted() {
                self.chi2_per_ndf.push(fit.chi2() / f64::from(fit.ndf()));
            }
        }
        self.far_hits.far += far_hits.far;
        self.far_hits.all += far_hits.all;
        self.notes = notes;
        if let Some(truths) = truths.filter(|_| request.summarises) {
            self.score.add(&fits, &truths);
        }
        if request.plot.is_some() {
            self.picture.add(&fits);
        }
    }

    pub(super) fn conclude(self, config: &Config, context: &Context) -> (Figures, Figure) {
        let statuses = Status::ALL.iter().copied().zip(self.statuses);
        let statuses: Vec<_> =
            statuses.filter(|&(status, count)| count > 0 || status == Status::Ok).collect();
        // Where most are usual, so is the median, which only a summary then needs.
        let usual = self.chi2_per_ndf.iter().filter(|chi2| USUAL_CHI2.contains(chi2)).count();
        let is_needed = context.request.summarises || 4 * usual <= 3 * self.chi2_per_ndf.len();
        let chi2 = is_needed.then(|| Spread::of(self.chi2_per_ndf)).flatten();
        context.warn(self.far_hits.warning());
        context.warn(warnings(chi2, &statuses, config.precision));

        let score = Some(self.score).filter(|score| !score.is_empty());
        let picture = context.request.plot.as_ref().map(|_| self.picture.finish(score.as_ref()));
        let (score_lines, score) = parts(score.map(|score| score.figures()));
        let counts: String =
            statuses.iter().map(|(status, count)| format!(", {count} {}", status.name())).collect();
        let mut lines =
            vec![format!("{} in {} kG{counts}", counted(self.roads, "road"), config.bz)];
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
            "roads": self.roads,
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
