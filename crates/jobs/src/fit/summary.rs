//! The fits of a chunk on their way to the tables, the summary and the picture.

use std::ops::Range;
use std::sync::Arc;

use hitcube_io::fit::{Batch, FitPicture, HitNames, Owners, Tracks};
use hitcube_io::plot::Figure;
use hitcube_io::{Lengths, Message};
use hitcube_stages::fit::{Candidates, Config, Detector, Fits, Hit, Precision, Status};
use hitcube_truth::fit::{Score, Spread, Truth};
use hitcube_truth::pulls::Residuals;
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::{Map, json};

use super::matching::Matches;
use crate::study::Study;
use crate::{Context, Result, Tables};

/// A median χ² / ndf outside these says that the set-up is not the data's.
const USUAL_CHI2: Range<f64> = 0.1..5.0;
/// A sound hit's radius, as a share of its layer's.
const USUAL_RADIUS: Range<f64> = 0.75..1.33;
/// A warning is due when more than this percentage of the hits is outside that.
const MOST_FAR_PERCENT: f64 = 10.0;
/// The hits by which a chunk is judged worth looking at in full.
const SAMPLE: usize = 1000;
const MICRONS_PER_CM: f64 = 1e4;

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

    fn warning(&self, lengths: Lengths) -> Option<Message> {
        let percent = 100.0 * self.far as f64 / self.all as f64;
        (percent > MOST_FAR_PERCENT).then(|| {
            Message::new(format!("{percent:.2}% of the hits lie far from their layer's radius; "))
                .text(format!("lengths must be in {}, layers count from 0, and ", lengths.name()))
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
    pub(super) candidates: Candidates,
    pub(super) hit_ids: HitNames,
    pub(super) owners: Option<Owners>,
    /// Whether it only ends the run.
    pub(super) is_last: bool,
}

impl Fitted {
    pub(super) fn none(config: &Config) -> Self {
        Self {
            fits: Arc::new(Fits::empty(&config.states)),
            ids: Vec::new(),
            truths: None,
            notes: Vec::new(),
            far_hits: FarHits::default(),
            candidates: Candidates::from_lists([[]; 0]),
            hit_ids: HitNames::From(0),
            owners: None,
            is_last: false,
        }
    }
}

/// The counts, the score and the picture so far.
pub struct Tally {
    roads: usize,
    statuses: [usize; Status::ALL.len()],
    /// Of each road that was fitted.
    chi2_per_ndf: Vec<f64>,
    far_hits: FarHits,
    notes: Vec<String>,
    score: Score,
    picture: FitPicture,
    matches: Matches,
    shows_matches: bool,
    residuals: Residuals,
    study: Study,
    detector: Detector,
    lengths: Lengths,
}

impl Tally {
    pub(super) fn new(study: Study, detector: &Detector, lengths: Lengths) -> Self {
        Self {
            roads: 0,
            statuses: Default::default(),
            chi2_per_ndf: Vec::new(),
            far_hits: FarHits::default(),
            notes: Vec::new(),
            score: Score::default(),
            picture: FitPicture::default(),
            matches: Matches::default(),
            shows_matches: false,
            residuals: Residuals::new("layer", ["y", "z"]),
            study,
            detector: detector.clone(),
            lengths,
        }
    }

    pub(super) fn add(
        &mut self,
        fitted: Fitted,
        tables: &mut Tables,
        config: &Config,
        context: &Context,
    ) -> Result<()> {
        let Fitted { fits, ids, truths, notes, far_hits, candidates, hit_ids, owners, is_last } =
            fitted;
        let (request, input) = (context.request, Some((&candidates, &self.detector)));
        let (truths, owners) = if request.summarises { (truths, owners) } else { (None, None) };
        let batch =
            Batch { fits: &fits, precision: config.precision, ids: &ids, input, hit_ids: &hit_ids };
        self.matches.add(batch, owners.as_ref(), truths.as_deref(), &mut self.study);
        if is_last {
            self.matches.end(&mut self.study);
        }
        let progress = |done| context.observer.status(&counted(self.roads + done, "road"));
        // A picture alone changes neither the table nor the summary.
        self.shows_matches |= owners.is_some() || self.study.is_listing();
        self.study.write(tables, |table, matches| {
            let matches = matches.filter(|_| self.shows_matches);
            batch.write_fits(table, config.outliers.is_some(), matches, progress)
        })?;
        tables.side("residuals", |table| batch.write_residuals(table))?;
        let summarised = fits.iter().take(if request.summarises { usize::MAX } else { 0 });
        for residual in
            summarised.filter(|fit| fit.status() == Status::Ok).flat_map(|fit| fit.residuals())
        {
            let microns = residual.unbiased().map(|it| MICRONS_PER_CM * it);
            self.residuals.add(
                batch.layer(&residual).unwrap_or(0),
                residual.is_outlier(),
                microns,
                residual.pulls(),
            );
        }
        self.roads += fits.len();
        for fit in fits.iter() {
            self.statuses[fit.status() as usize] += 1;
            if fit.status().is_fitted() {
                self.chi2_per_ndf.push(fit.chi2() / f64::from(fit.ndf()));
            }
        }
        self.far_hits.far += far_hits.far;
        self.far_hits.all += far_hits.all;
        if !is_last {
            self.notes = notes;
        }
        if let Some(truths) = truths {
            self.score.add(&fits, &truths);
        }
        if request.plot.is_some() {
            self.picture.add(&fits);
        }
        Ok(())
    }

    pub(super) fn conclude(self, config: &Config, context: &Context) -> (Figures, Figure) {
        let statuses = Status::ALL.iter().copied().zip(self.statuses);
        let statuses: Vec<_> =
            statuses.filter(|&(status, count)| count > 0 || status == Status::Ok).collect();
        // Where most are usual, so is the median, which only a summary then needs.
        let usual = self.chi2_per_ndf.iter().filter(|chi2| USUAL_CHI2.contains(chi2)).count();
        let is_needed = context.request.summarises || 4 * usual <= 3 * self.chi2_per_ndf.len();
        let chi2 = is_needed.then(|| Spread::of(self.chi2_per_ndf)).flatten();
        context.warn(self.far_hits.warning(self.lengths));
        context.warn(warnings(chi2, &statuses, config.precision));

        let score = Some(self.score).filter(|score| !score.is_empty());
        let picture = context.request.plot.as_ref().map(|_| self.picture.finish(score.as_ref()));
        let picture =
            self.study.finish_below(picture.map(|it| it.with_residuals(&self.residuals)), context);
        let (match_lines, matching) = parts(self.matches.figures().filter(|_| self.shows_matches));
        let (layer_lines, layers) =
            parts((!self.residuals.layers.is_empty()).then(|| self.residuals.figures()));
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
        lines.extend([score_lines, match_lines, layer_lines].concat());
        let statuses: Map<_, _> =
            statuses.iter().map(|(status, count)| (status.name().into(), json!(count))).collect();
        let values = json!({
            "bz": config.bz,
            "roads": self.roads,
            "statuses": statuses,
            "chi2_per_ndf": chi2,
            "notes": self.notes,
            "score": score,
            "matching": matching,
            "residuals": layers,
        });
        (figures(lines, values), picture)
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
                .text(" had a bad hit; x, y and z must be finite and in the right unit, and alpha in radians")
        }),
        roads_with(Status::NotPositive).filter(|_| precision == Precision::F32).map(|roads| {
            Message::new(format!("{roads} had too few digits in f32; "))
                .option_set_to("precision", "f64")
                .text(" may fit them")
        }),
    ];
    warnings.into_iter().flatten()
}
