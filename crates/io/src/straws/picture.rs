//! The picture of one stretch of a stream: the first that has tracks, or that of a chosen event.

use hitcube_stages::straws::{Track, Tubes};
use hitcube_truth::matching::Match;
use hitcube_truth::straws::Piece;

use crate::plot::{Figure, Scene};
use crate::{Lengths, counted};

/// The most tracks that are drawn without a chosen event, and the time in ns within which tracks start.
const MAX_TRACKS: usize = 12;
const LONGEST_STRETCH: i64 = 5000;
/// The most hits that are held while there is nothing to draw yet.
const MAX_HELD: usize = 1 << 21;

/// Watches a stream until it has something to draw.
pub struct StreamPicture {
    event: Option<i64>,
    lengths: Lengths,
    /// The first and the last time of that event's hits so far.
    times: Option<[i64; 2]>,
    /// The tube and time of each row from `first_row` on.
    hits: Vec<(u32, i64)>,
    first_row: usize,
    tracks: Vec<(Track, Match)>,
    figure: Option<Figure>,
}

impl StreamPicture {
    /// It waits for `event`, or without one for the first track.
    pub fn new(event: Option<i64>, lengths: Lengths) -> Self {
        Self {
            event,
            lengths,
            times: None,
            hits: Vec::new(),
            first_row: 0,
            tracks: Vec::new(),
            figure: None,
        }
    }

    /// Takes the stream's next hits, and the tracks that they made final, with any `matches`.
    pub fn add(&mut self, tubes: &Tubes, piece: &Piece, tracks: &[Track], matches: &[Match]) {
        if self.figure.is_some() {
            return;
        }
        let stale = if self.times.is_some() { 0 } else { self.hits.len().saturating_sub(MAX_HELD) };
        self.hits.drain(..stale);
        self.first_row += stale;
        self.hits.extend(piece.tubes.iter().copied().zip(piece.times.iter().copied()));
        for (_, &time) in piece
            .origins
            .iter()
            .zip(&piece.times)
            .filter(|(it, _)| Some(it.event) == self.event && it.particle >= 0)
        {
            let [first, last] = self.times.unwrap_or([time; 2]);
            self.times = Some([first.min(time), last.max(time)]);
        }
        let from_first = || {
            tracks.first().filter(|_| self.event.is_none()).map(|first| [first.span[0], i64::MAX])
        };
        let Some([start, end]) = self.times.or_else(from_first) else { return };
        let end = end.min(start.saturating_add(LONGEST_STRETCH));
        let matched = tracks.iter().zip(matches.iter().chain(std::iter::repeat(&Match::UNKNOWN)));
        let within = matched.filter(|(track, _)| track.span[1] >= start && track.span[0] <= end);
        self.tracks.extend(
            within
                .take(if self.event.is_some() { usize::MAX } else { MAX_TRACKS })
                .map(|(track, &it)| (track.clone(), it)),
        );
        if self.event.is_none()
            || tracks.last().is_some_and(|last| last.span[0] > end.saturating_add(LONGEST_STRETCH))
        {
            self.figure = Some(self.draw(tubes));
        }
    }

    /// The hits in time and azimuth, and along the beam, with the tracks' circles; if it has seen any.
    pub fn finish(mut self, tubes: &Tubes) -> Option<Figure> {
        self.figure.take().or_else(|| self.times.map(|_| self.draw(tubes)))
    }

    fn draw(&self, tubes: &Tubes) -> Figure {
        let hit = |row: &u64| self.hits.get((*row as usize).checked_sub(self.first_row)?);
        let times = || {
            self.tracks
                .iter()
                .flat_map(|(track, _)| &track.hits)
                .filter_map(hit)
                .map(|&(_, time)| time)
                .chain(self.times.into_iter().flatten())
        };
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
        let scene = |hits, line: &dyn Fn(&Track) -> Vec<(f32, f32)>| Scene {
            hits,
            tracks: self.tracks.iter().map(|(track, matched)| (line(track), *matched)).collect(),
            missed: Vec::new(),
        };
        let labels = [
            format!("time after {start} (ns); a line is a track's span, at its inner pivot"),
            "azimuth (degrees)".into(),
        ];
        let (lengths, tracks) = (self.lengths, counted(self.tracks.len(), "track"));
        let row = vec![
            scene(shown.iter().copied().map(in_time).collect(), &span)
                .panel(labels, false, |at| at),
            scene(shown.iter().map(|&(_, x, y)| (x, y)).collect(), &arc).panel(
                ["x", "y"].map(|it| lengths.label(it)),
                true,
                |(x, y)| (lengths.shown(x), lengths.shown(y)),
            ),
        ];
        let what = self.event.map_or(format!("The first {tracks}"), |event| {
            format!("The time of event {event}: {tracks}")
        });
        Figure { title: format!("{what}, among {}", counted(shown.len(), "hit")), rows: vec![row] }
    }
}
