//! The picture of the first stretch of a stream that has tracks.

use hitcube_stages::straws::{Track, Tubes};
use hitcube_truth::straws::Piece;

use crate::counted;
use crate::plot::{Figure, Panel};

/// The most tracks that are drawn, and the time in ns within which they start.
const MAX_TRACKS: usize = 12;
const LONGEST_STRETCH: i64 = 5000;
/// The most hits that are held while there is no track yet.
const MAX_HELD: usize = 1 << 21;

/// Watches a stream until it has something to draw.
#[derive(Default)]
pub struct StreamPicture {
    /// The tube and time of each row from `first_row` on.
    hits: Vec<(u32, i64)>,
    first_row: usize,
    figure: Option<Figure>,
}

impl StreamPicture {
    /// Takes the stream's next hits, and the tracks that they made final.
    pub fn add(&mut self, tubes: &Tubes, piece: &Piece, tracks: &[Track]) {
        if self.figure.is_some() {
            return;
        }
        let stale = self.hits.len().saturating_sub(MAX_HELD);
        self.hits.drain(..stale);
        self.first_row += stale;
        self.hits.extend(piece.tubes.iter().copied().zip(piece.times.iter().copied()));
        self.figure = tracks.first().map(|first| {
            let is_early = |track: &&Track| track.span[0] < first.span[0] + LONGEST_STRETCH;
            self.draw(tubes, &tracks[..tracks.iter().take(MAX_TRACKS).take_while(is_early).count()])
        });
    }

    /// The hits in time and azimuth, and along the beam, with the tracks' circles.
    pub fn finish(self) -> Figure {
        self.figure.unwrap_or_else(|| Figure { title: "No tracks".into(), ..Figure::default() })
    }

    fn draw(&self, tubes: &Tubes, tracks: &[Track]) -> Figure {
        let hit = |row: &u64| self.hits.get((*row as usize).checked_sub(self.first_row)?);
        let times =
            || tracks.iter().flat_map(|track| &track.hits).filter_map(hit).map(|&(_, time)| time);
        let (start, end) = (times().min().unwrap_or(0), times().max().unwrap_or(0));
        let place = |&(tube, time): &(u32, i64)| {
            tubes
                .get(tube)
                .map(|tube| ((time - start) as f32, tube.centre[0] as f32, tube.centre[1] as f32))
        };
        let shown: Vec<_> = self
            .hits
            .iter()
            .filter(|(_, time)| (start..=end).contains(time))
            .filter_map(place)
            .collect();
        let in_time = |(time, x, y): (f32, f32, f32)| (time, y.atan2(x).to_degrees());
        let reach = tubes
            .all()
            .iter()
            .map(|tube| tube.centre[0].hypot(tube.centre[1]) as f32)
            .fold(0.0, f32::max);
        let arc = |track: &Track| {
            let along = |path: f32| {
                let half_turn = track.k * path / 2.0;
                let chord =
                    if half_turn == 0.0 { path } else { path * half_turn.sin() / half_turn };
                (half_turn.abs() < std::f32::consts::FRAC_PI_2 && chord < reach).then(|| {
                    (chord * (track.phi + half_turn).cos(), chord * (track.phi + half_turn).sin())
                })
            };
            (0..=200).map_while(|step| along(step as f32 * reach / 100.0)).collect()
        };
        let span = |track: &Track| {
            let azimuth =
                hit(&track.pivots[0]).and_then(place).map_or(0.0, |pivot| in_time(pivot).1);
            track.span.map(|time| ((time - start) as f32, azimuth)).to_vec()
        };
        Figure {
            title: format!(
                "The first {}, among {}",
                counted(tracks.len(), "track"),
                counted(shown.len(), "hit")
            ),
            panels: [
                Panel {
                    points: shown.iter().copied().map(in_time).collect(),
                    lines: tracks.iter().map(span).collect(),
                    ..Panel::labelled(
                        &format!(
                            "time after {start} (ns); a line is a track's span, at its inner pivot"
                        ),
                        "azimuth (degrees)",
                    )
                },
                Panel {
                    square: true,
                    points: shown.iter().map(|&(_, x, y)| (x, y)).collect(),
                    lines: tracks.iter().map(arc).collect(),
                    ..Panel::labelled("x (cm)", "y (cm)")
                },
            ],
        }
    }
}
