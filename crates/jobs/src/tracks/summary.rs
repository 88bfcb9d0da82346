//! The results of a chunk on their way to the tables, the summary and the picture.

use hitcube_io::events::{Numbering, Skipped};
use hitcube_io::plot::Figure;
use hitcube_io::tracks::{event_picture, write_submission, write_tracks};
use hitcube_io::{Lengths, Message};
use hitcube_stages::doublets::Geometry;
use hitcube_stages::fit::Status;
use hitcube_stages::tracks::{Track, Tracks};
use hitcube_truth::matching::Kinematics;
use hitcube_truth::text::{counted, counted_vertices, percent};
use hitcube_truth::tracks::Score;
use hitcube_truth::{Figures, figures, parts};
use serde_json::{Map, json};

use super::input::Chunk;
use crate::doublets::UnitCheck;
use crate::events::{refusals, report_skipped};
use crate::study::Study;
use crate::{Context, Request, Result, Tables};

/// The hits from which on a track is expected to fit.
const LONG_TRACK: usize = 5;
/// Most fits above this χ² / ndf say that the set-up is not the data's.
const HIGH_CHI2: f64 = 5.0;
/// So does a smaller share than this of the hits on tracks, or a greater share far from their layers.
const LEAST_USED: f64 = 0.2;
const MOST_FAR: f64 = 0.01;
/// So does a smaller share than this of the long tracks fitted.
const LEAST_FITTED: f64 = 0.9;
/// Fewer hits than this say nothing of the set-up.
const TELLING_HITS: usize = 200;

/// The counts, the score and the picture so far.
#[derive(Default)]
pub struct Tally {
    pub(super) events: usize,
    hits: usize,
    /// The hits, or else the mini-doublets.
    points: usize,
    used_points: usize,
    far_hits: usize,
    units: UnitCheck,
    statuses: [usize; Status::ALL.len()],
    long_tracks: usize,
    long_fitted: usize,
    long_high_chi2: usize,
    vertices: usize,
    refused: Vec<Skipped>,
    score: Score,
    study: Study,
    lengths: Lengths,
}

impl Tally {
    pub(super) fn new(study: Study, lengths: Lengths) -> Self {
        Self { study, lengths, ..Self::default() }
    }

    pub(super) fn write(
        &mut self,
        tables: &mut Tables,
        events: Numbering,
        tracks: &Tracks,
        hit_counts: &[usize],
    ) -> Result<()> {
        self.study.write(tables, |table, matches| write_tracks(table, events, tracks, matches))?;
        tables.side("vertices", |table| events.write_vertices(table, tracks.vertices(), true))?;
        tables.side("submission", |table| write_submission(table, events, tracks, hit_counts))
    }

    fn tracks(&self) -> usize {
        self.statuses.iter().sum()
    }

    fn add_track(&mut self, track: Track) {
        let fit = track.fit();
        self.statuses[fit.status() as usize] += 1;
        self.used_points += track.hits().len();
        if track.hits().len() >= LONG_TRACK {
            self.long_tracks += 1;
            self.long_fitted += usize::from(fit.status().is_fitted());
            self.long_high_chi2 += usize::from(fit.chi2() > HIGH_CHI2 * f64::from(fit.ndf()));
        }
    }

    pub(super) fn add(
        &mut self,
        chunk: &Chunk,
        tracks: &Tracks,
        geometry: Option<&Geometry>,
        tables: &mut Tables,
        request: &Request,
    ) -> Result<()> {
        let numbering = Numbering { first_event: self.events, names: &chunk.records };
        tracks.iter().for_each(|track| self.add_track(track));
        for (position, record) in chunk.records.iter().enumerate() {
            match geometry {
                Some(geometry) => self.units.add(geometry, record.hits.event(), usize::MAX),
                None => self.far_hits += record.far_hits(&chunk.tracker),
            }
            let (own, name, event) =
                (tracks.of_event(position), numbering.of(position), record.hits.event());
            let truth = record.extra.truth.as_ref();
            let matching = truth.map(|truth| self.score.add(tracks, position, truth));
            self.study.offer_event(name.id, own.len(), || {
                event_picture(
                    name.id,
                    event,
                    (tracks, position),
                    matching.as_ref().zip(truth),
                    self.lengths,
                )
            });
            let kinematics = own
                .map(|track| track.fit().perigee())
                .map(|it| Kinematics::of([it.pt, it.eta, it.phi, it.charge]));
            self.study.add_event(
                name,
                event.len(),
                kinematics,
                matching.filter(|_| request.summarises),
            );
        }
        self.refused.extend(refusals(&chunk.records));
        let events = chunk.hits.events();
        self.write(
            tables,
            numbering,
            tracks,
            &events.iter().map(|event| event.len()).collect::<Vec<_>>(),
        )?;
        self.events += events.len();
        self.hits += events.hit_count();
        self.points += tracks.pairs().map_or(events.hit_count(), |pairs| pairs.len());
        self.vertices += tracks.vertices().len();
        Ok(())
    }

    fn warnings(&self, bz: f64, are_stacked: bool) -> impl Iterator<Item = Message> {
        let check = |finding: String| {
            Message::new(format!("{finding}; check the field (it is {bz} kG), the units, "))
                .option("beam_z")
                .text(" and the errors and material of ")
                .option("detector")
        };
        // Most mini-doublets are chance.
        let least_used = if are_stacked { LEAST_USED / 10.0 } else { LEAST_USED };
        let (used, is_telling) =
            (self.used_points as f64 / self.points as f64, self.points >= TELLING_HITS);
        let far = format!(
            "{} of {} lie far from their layers, where no track will take them; ",
            self.far_hits,
            counted(self.hits, "hit")
        );
        let warnings = [
            self.units.warning(self.lengths).map(Message::new),
            (self.far_hits as f64 > MOST_FAR * self.hits as f64).then(|| Message::new(far).option("detector").text(" describes the layers")),
            (is_telling && used < least_used).then(|| check(format!("only {} of the hits are on tracks", percent(Some(used))))),
            (is_telling && 2 * self.long_high_chi2 > self.long_tracks).then(|| check(format!("most tracks have a chi2 / ndf above {HIGH_CHI2}"))),
            (is_telling && (self.long_fitted as f64) < LEAST_FITTED * self.long_tracks as f64)
                .then(|| check(format!("only {} of {} could be fitted", self.long_fitted, counted(self.long_tracks, "long track")))),
            self.score.charges_are_reversed().then(|| {
                Message::new(format!("most tracks have the opposite of their true charge; should the field be {} kG? ", -bz)).option("bz").text(" sets it")
            }),
        ];
        warnings.into_iter().flatten()
    }

    pub(super) fn conclude(
        self,
        bz: f64,
        are_stacked: bool,
        skipped: &[Skipped],
        context: &Context,
    ) -> (Figures, Figure) {
        let (remark, skipped) = report_skipped(skipped, &self.refused, context);
        context.warn(self.warnings(bz, are_stacked));
        let statuses = || {
            Status::ALL
                .iter()
                .map(|status| status.name())
                .zip(self.statuses)
                .filter(|&(name, count)| count > 0 || name == "ok")
        };
        let fitted_share =
            (self.long_tracks > 0).then(|| self.long_fitted as f64 / self.long_tracks as f64);
        let vertices = counted_vertices(self.vertices);
        let counts: Vec<String> =
            statuses().map(|(name, count)| format!("{count} {name}")).collect();
        let mut lines = vec![
            format!(
                "{} and {vertices} in {} of {}{remark}",
                counted(self.tracks(), "track"),
                counted(self.events, "event"),
                counted(self.hits, "hit")
            ),
            format!("fits in {} kG: {}", bz as f32, counts.join(", ")),
        ];
        let (score_lines, score) = parts((self.score.events > 0).then(|| self.score.figures()));
        lines.extend(score_lines);
        let values = json!({
            "bz": bz,
            "events": self.events,
            "skipped_events": skipped,
            "hits": self.hits,
            "tracks": self.tracks(),
            "vertices": self.vertices,
            "statuses": statuses().map(|(name, count)| (name.into(), json!(count))).collect::<Map<_, _>>(),
            "fitted_share": fitted_share,
            "score": score,
        });
        (figures(lines, values), self.study.finish(context).with_pulls(self.score.pulls()))
    }
}
