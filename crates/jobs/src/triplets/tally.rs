//! The results of a chunk on their way to the tables, the summary and the picture.

use std::sync::Arc;

use hitcube_io::events::{Numbering, Skipped};
use hitcube_io::plot::Figure;
use hitcube_io::triplets::{Extra, Promised, event_picture, write_residuals, write_tracks};
use hitcube_io::{Lengths, Message};
use hitcube_stages::triplets::{Config, Detector, Method, Track, Tracks};
use hitcube_truth::matching::{Kinematics, Matching};
use hitcube_truth::pulls::Residuals;
use hitcube_truth::text::{counted, counted_vertices};
use hitcube_truth::triplets::{Particle, Score, aligned, searched};
use hitcube_truth::{Figures, figures, parts};
use serde_json::json;

use crate::events::{Chunk, refusals, report_skipped};
use crate::study::Study;
use crate::{Context, Request, Result, Tables};

/// With more hits than this for each track, they do not lie on lines within the cuts.
const HITS_PER_TRACK: usize = 100;
const MICRONS_PER_MM: f64 = 1e3;

/// The counts, the score and the picture so far.
pub struct Tally {
    pub(super) events: usize,
    hits: usize,
    timed_hits: usize,
    tracks: usize,
    vertices: usize,
    refused: Vec<Skipped>,
    score: Score,
    residuals: Residuals,
    study: Study,
    lengths: Lengths,
    promised: Promised,
}

impl Tally {
    pub(super) fn new(study: Study, lengths: Lengths, promised: Promised) -> Self {
        Self {
            events: 0,
            hits: 0,
            timed_hits: 0,
            tracks: 0,
            vertices: 0,
            refused: Vec::new(),
            score: Score::default(),
            residuals: Residuals::new("module", ["x", "y"]),
            study,
            lengths,
            promised,
        }
    }

    fn score<'a>(
        &mut self,
        tracks: impl ExactSizeIterator<Item = Track<'a>>,
        particles: &[Particle],
        config: &Config,
    ) -> Matching {
        if config.outliers.is_none() {
            return self.score.add(tracks.map(|track| track.hits()), particles);
        }
        let lists: Vec<Vec<u32>> = tracks.map(|track| track.fitted_hits().collect()).collect();
        self.score.add(lists.iter().map(Vec::as_slice), particles)
    }

    pub(super) fn add(
        &mut self,
        (chunk, detector): &(Chunk<Extra>, Detector),
        tracks: &Arc<Tracks>,
        tables: &mut Tables,
        config: &Config,
        request: &Request,
    ) -> Result<()> {
        let (events, numbering) =
            (chunk.events(), Numbering { first_event: self.events, names: chunk });
        for (position, event) in events.iter().enumerate() {
            let (own, name) = (tracks.of_event(position), numbering.of(position));
            let particles = chunk
                .records()
                .get(position)
                .and_then(|it| it.extra.particles.as_deref())
                .filter(|_| request.summarises);
            let particles = particles.map(|all| searched(all, event, detector));
            let particles = particles.as_deref();
            let mut matching =
                particles.map(|particles| self.score(own.clone(), particles, config));
            if let Some((matching, particles)) =
                matching.as_mut().zip(particles).filter(|_| self.study.wants_particles())
            {
                let global = aligned(event, detector);
                for (row, particle) in matching.particles.iter_mut().zip(particles) {
                    row.kinematics =
                        particle.kinematics_in(global.event(), config.method == Method::Parallel);
                }
            }
            self.study.offer_event(name.id, own.len(), || {
                event_picture(
                    name.id,
                    aligned(event, detector).event(),
                    own.clone(),
                    matching.as_ref().zip(particles),
                    self.lengths,
                )
            });
            let kinematics =
                own.map(|it| Kinematics { eta: it.eta(), phi: it.phi(), ..Kinematics::default() });
            self.study.add_event(name, event.len(), kinematics, matching);
            self.timed_hits +=
                event.time().map_or(0, |times| times.iter().filter(|it| !it.is_nan()).count());
        }
        for residual in tracks
            .iter()
            .take(if request.summarises { usize::MAX } else { 0 })
            .flat_map(|track| track.residuals())
        {
            if residual.is_under_test() {
                self.residuals.add_test(residual.module(), residual.hit().is_none());
            }
            if residual.hit().is_some() {
                let microns = residual.unbiased().map(|it| MICRONS_PER_MM * f64::from(it));
                self.residuals.add(
                    residual.module(),
                    residual.is_outlier(),
                    microns,
                    residual.pulls().map(f64::from),
                );
            }
        }
        self.write(tables, numbering, tracks)?;
        self.refused.extend(refusals(chunk.records()));
        self.events += events.len();
        self.hits += events.hit_count();
        self.tracks += tracks.len();
        self.vertices += tracks.vertices().len();
        Ok(())
    }

    pub(super) fn write(
        &mut self,
        tables: &mut Tables,
        events: Numbering,
        tracks: &Arc<Tracks>,
    ) -> Result<()> {
        self.study.write(tables, |table, matches| {
            write_tracks(table, events, tracks, matches, self.promised)
        })?;
        tables.side("residuals", |table| write_residuals(table, events, tracks))?;
        tables.side("vertices", |table| events.write_vertices(table, tracks.vertices(), false))
    }

    pub(super) fn conclude(
        self,
        config: &Config,
        skipped: &[Skipped],
        context: &Context,
    ) -> (Figures, Figure) {
        let Self {
            events,
            hits,
            timed_hits,
            tracks,
            vertices,
            refused,
            score,
            residuals,
            study,
            lengths,
            ..
        } = self;
        let (remark, skipped) = report_skipped(skipped, &refused, context);
        context.warn((hits >= 1000 && hits > HITS_PER_TRACK * tracks).then(|| {
            Message::new(format!(
                "the hits make few tracks; are x and y in {}, are the cuts too tight, or are most hits noise?",
                lengths.name()
            ))
        }));
        context.warn((config.time_window.is_some() && timed_hits < hits).then(|| {
            Message::new(format!(
                "{} of {} have no `time`, so ",
                hits - timed_hits,
                counted(hits, "hit")
            ))
            .option("time_window")
            .text(" does not apply to them")
        }));
        let (mut lines, score) = parts((score.events > 0).then(|| score.figures(events)));
        let (layer_lines, layers) =
            parts((!residuals.layers.is_empty()).then(|| residuals.figures()));
        lines.extend(layer_lines);
        let vertices = config.vertices.find.then_some(vertices);
        let found = counted(tracks, "track")
            + &vertices.map_or(String::new(), |count| format!(" and {}", counted_vertices(count)));
        lines.insert(
            0,
            format!("{found} in {} of {}{remark}", counted(events, "event"), counted(hits, "hit")),
        );
        let values = json!({
            "method": config.method,
            "events": events,
            "skipped_events": skipped,
            "hits": hits,
            "tracks": tracks,
            "vertices": vertices,
            "score": score,
            "residuals": layers,
        });
        (figures(lines, values), study.finish(context).with_residuals(&residuals))
    }
}
