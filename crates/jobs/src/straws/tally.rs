//! The counts, warnings, score and picture of a stream.

use std::collections::BTreeMap;

use hitcube_io::Message;
use hitcube_io::events::EventName;
use hitcube_io::plot::Figure;
use hitcube_io::straws::{HitReader, StreamPicture, write_tracks};
use hitcube_stages::straws::{Config, Counts, Track, Tubes};
use hitcube_truth::matching::Kinematics;
use hitcube_truth::straws::Scorer;
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::json;

use super::Found;
use crate::study::Study;
use crate::{Context, Result, Tables};

/// With more hits than this for each triplet, the hits do not lie side by side in these tubes.
const HITS_PER_TRIPLET: u64 = 25;
/// The occupancy is the number of hits in a step of this many ns. So many steps are remembered.
const OCCUPANCY_STEP: i64 = 1000;
const STEPS_KEPT: i64 = 1000;

/// What is known of the stream so far.
pub struct Tally {
    pub(super) hits: usize,
    tracks: usize,
    z_points: usize,
    counts: Counts,
    picture: Option<StreamPicture>,
    scorer: Option<Scorer>,
    occupancy: BTreeMap<i64, u32>,
    study: Study,
}

impl Tally {
    pub(super) fn new(
        study: Study,
        picture: Option<StreamPicture>,
        scorer: Option<Scorer>,
    ) -> Self {
        Self {
            hits: 0,
            tracks: 0,
            z_points: 0,
            counts: Counts::default(),
            picture,
            scorer,
            occupancy: BTreeMap::new(),
            study,
        }
    }

    pub(super) fn add(
        &mut self,
        tubes: &Tubes,
        Found { piece, tracks, done_until }: &Found,
        tables: &mut Tables,
    ) -> Result<()> {
        let matched = self.scorer.as_mut().map(|scorer| {
            scorer.add_hits(piece);
            scorer.add_tracks(tracks, *done_until)
        });
        if let Some(picture) = &mut self.picture {
            picture.add(tubes, piece, tracks, matched.as_ref().map_or(&[], |it| &it.tracks));
            piece.times.iter().for_each(|time| {
                *self.occupancy.entry(time.div_euclid(OCCUPANCY_STEP)).or_default() += 1
            });
        }
        let occupancy = |time: i64| {
            self.occupancy
                .get(&time.div_euclid(OCCUPANCY_STEP))
                .map_or(f32::NAN, |&hits| hits as f32)
        };
        let kinematics = |it: &Track| Kinematics {
            pt: it.fit.pt,
            eta: it.fit.dip.tan().asinh(),
            phi: it.phi,
            charge: it.fit.charge,
        };
        self.study.add_tracks(
            tracks.iter().map(|it| (kinematics(it), occupancy(it.span[0]))),
            matched.as_ref().map(|it| &it.tracks[..]),
        );
        for &(event, time, particle) in matched.iter().flat_map(|it| &it.particles) {
            self.study.add_particle((EventName::numbered(event), particle), occupancy(time));
        }
        self.occupancy =
            self.occupancy.split_off(&(done_until.div_euclid(OCCUPANCY_STEP) - STEPS_KEPT));
        let events = matched.as_ref().map(|it| &it.events[..]);
        self.study.write(tables, |table, matches| {
            write_tracks(table, self.tracks, tracks, matches.zip(events))
        })?;
        self.hits += piece.tubes.len();
        self.tracks += tracks.len();
        self.z_points += tracks.iter().map(|track| track.skewlets.len()).sum::<usize>();
        self.counts += tracks.counts();
        Ok(())
    }

    pub(super) fn warnings(
        &self,
        reader: &HitReader,
        tubes: &Tubes,
        config: &Config,
    ) -> Vec<Message> {
        let (tubes, hits) = (tubes.all(), self.hits as u64);
        let has_few_triplets =
            hits >= 1000 && hits > HITS_PER_TRIPLET * self.counts.triplets.iter().sum::<u64>();
        let has_few_z = self.tracks >= 50
            && 5 * self.z_points < self.tracks
            && tubes.iter().any(|tube| tube.slope != 0.0);
        let warnings = [
            has_few_triplets.then(|| {
                Message::new("the hits make few triplets; are the times in ns, is ")
                    .option("tubes")
                    .text(" their detector's table, or are most of them noise?")
            }),
            has_few_z.then(|| Message::new("few tracks have a z; is ").option("tubes").text(" their detector's table?")),
            reader.events_pile_up(2 * i64::from(config.window)).then(|| {
                Message::new("all events lie at about one time, so tracks mix them; times must run on from event to event")
            }),
            reader.runs_overlap().then(|| {
                Message::new("the times of the runs overlap, so tracks mix them; give each run on its own")
            }),
            tubes.iter().all(|tube| tube.row > 0).then(|| {
                Message::new("the tubes have no row 0; rows count from 0, and `pivot_rows` names three of them")
            }),
            reader.has_part_of_truth().then(|| Message::new("there is no score, which needs event, particle, true_x and true_y")),
        ];
        warnings.into_iter().flatten().collect()
    }

    pub(super) fn finish(self, tubes: &Tubes, context: &Context) -> (Figures, Figure) {
        let Self { hits, tracks, z_points, counts, picture, scorer, study, .. } = self;
        let picture = study
            .finish_below(picture.and_then(|it| it.finish(tubes)), context)
            .with_pulls(scorer.iter().flat_map(Scorer::pulls));
        let (mut lines, score) = parts(scorer.map(|scorer| scorer.finish().figures()));
        let (found, points) = (counted(tracks, "track"), counted(z_points, "z point"));
        lines.insert(0, format!("{found} with {points} in {}", counted(hits, "hit")));
        let values = json!({ "hits": hits, "tracks": tracks, "z_points": z_points, "counts": counts, "score": score });
        (figures(lines, values), picture)
    }
}
