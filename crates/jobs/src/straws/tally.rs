//! The counts, warnings, score and picture of a stream.

use hitcube_io::Message;
use hitcube_io::plot::Figure;
use hitcube_io::straws::{HitReader, StreamPicture};
use hitcube_stages::straws::{Config, Counts, Tubes};
use hitcube_truth::straws::Scorer;
use hitcube_truth::text::counted;
use hitcube_truth::{Figures, figures, parts};
use serde_json::json;

use super::Found;

/// With more hits than this for each triplet, the hits do not lie side by side in these tubes.
const HITS_PER_TRIPLET: u64 = 25;

/// What is known of the stream so far.
pub struct Tally {
    pub(super) hits: usize,
    pub(super) tracks: usize,
    z_points: usize,
    counts: Counts,
    picture: Option<StreamPicture>,
    scorer: Option<Scorer>,
}

impl Tally {
    pub(super) fn new(tubes: &Tubes, is_drawn: bool, is_scored: bool) -> Self {
        let (picture, scorer) =
            (is_drawn.then(StreamPicture::default), is_scored.then(|| Scorer::new(tubes)));
        Self { hits: 0, tracks: 0, z_points: 0, counts: Counts::default(), picture, scorer }
    }

    pub(super) fn add(&mut self, tubes: &Tubes, Found { piece, tracks, done_until }: &Found) {
        if let Some(picture) = &mut self.picture {
            picture.add(tubes, piece, tracks);
        }
        if let Some(scorer) = &mut self.scorer {
            scorer.add_hits(piece);
            scorer.add_tracks(tracks, *done_until);
        }
        self.hits += piece.tubes.len();
        self.tracks += tracks.len();
        self.z_points += tracks.iter().map(|track| track.skewlets.len()).sum::<usize>();
        self.counts += tracks.counts();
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
            tubes.iter().all(|tube| tube.row > 0).then(|| {
                Message::new("the tubes have no row 0; rows count from 0, and `pivot_rows` names three of them")
            }),
            reader.has_part_of_truth().then(|| Message::new("there is no score, which needs event, particle, true_x and true_y")),
        ];
        warnings.into_iter().flatten().collect()
    }

    pub(super) fn finish(self) -> (Figures, Figure) {
        let Self { hits, tracks, z_points, counts, picture, scorer } = self;
        let (mut lines, score) = parts(scorer.map(|scorer| scorer.finish().figures()));
        let (found, points) = (counted(tracks, "track"), counted(z_points, "z point"));
        lines.insert(0, format!("{found} with {points} in {}", counted(hits, "hit")));
        let values = json!({ "hits": hits, "tracks": tracks, "z_points": z_points, "counts": counts, "score": score });
        (figures(lines, values), picture.map(StreamPicture::finish).unwrap_or_default())
    }
}
