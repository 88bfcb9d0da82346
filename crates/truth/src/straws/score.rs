//! Efficiency, ghosts and clones, over a stream of any length.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hitcube_stages::straws::{Track, Tubes};

use super::{Origin, Piece};

/// A reference particle starts in a row below this, has this many axial hits on its way out,
/// and stays this near its circle, in cm. A long one reaches this row.
const START_ROWS: u32 = 2;
const LEAST_AXIAL_HITS: usize = 7;
const ON_CIRCLE: f64 = 0.3;
const LONG_ROW: u32 = 18;
/// A track has a particle's kinematics within these, in radians and as a share of the radius,
/// or if both radii are above this, in cm.
const PHI_TOLERANCE: f64 = 0.1;
const RADIUS_TOLERANCE: f64 = 0.1;
const LARGE_RADIUS: f64 = 75.0;
/// An event is scored and forgotten once the search is this far past its first hit, in ns.
const LONGEST_EVENT: i64 = 100_000;

/// What was found, of the particles that look like primaries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Score {
    /// All tracks.
    pub tracks: usize,
    /// Those of which no particle has 80% of the axial hits.
    pub ghosts: usize,
    /// Those that match a particle which another track matches too.
    pub clones: usize,
    /// The reference particles.
    pub particles: usize,
    /// Those that a track matches.
    pub found: usize,
    /// Those whose event has a track of about their direction and radius.
    pub found_kinematically: usize,
    /// The reference particles that reach the outer rows.
    pub long_particles: usize,
    /// Those that a track matches.
    pub long_found: usize,
}

impl Score {
    /// The share of the reference particles that were found.
    pub fn efficiency(&self) -> Option<f64> {
        (self.particles > 0).then(|| self.found as f64 / self.particles as f64)
    }

    /// The share of the tracks that are ghosts.
    pub fn ghost_rate(&self) -> Option<f64> {
        (self.tracks > 0).then(|| self.ghosts as f64 / self.tracks as f64)
    }
}

#[derive(Default)]
struct Event {
    first_time: i64,
    /// Each particle's tubes and origins, and the number of its tracks.
    particles: BTreeMap<i64, (Vec<(u32, Origin)>, usize)>,
    /// The azimuth and curvature of the tracks that have most of their hits from it.
    circles: Vec<[f64; 2]>,
}

/// Takes hits and tracks as they come, and holds only recent events.
pub struct Scorer {
    tubes: Tubes,
    score: Score,
    events: HashMap<i64, Event>,
    /// The time, event and particle of each row from `first_row` on.
    owners: VecDeque<(i64, i64, i64)>,
    first_row: u64,
}

impl Scorer {
    /// A scorer for a stream in `tubes`.
    pub fn new(tubes: &Tubes) -> Self {
        Self {
            tubes: tubes.clone(),
            score: Score::default(),
            events: HashMap::new(),
            owners: VecDeque::new(),
            first_row: 0,
        }
    }

    /// Takes the stream's next hits, which must have their origins.
    pub fn add_hits(&mut self, piece: &Piece) {
        for ((&tube, &time), &origin) in piece.tubes.iter().zip(&piece.times).zip(&piece.origins) {
            self.owners.push_back((time, origin.event, origin.particle));
            if origin.particle >= 0 {
                let event = self
                    .events
                    .entry(origin.event)
                    .or_insert_with(|| Event { first_time: time, ..Event::default() });
                event.particles.entry(origin.particle).or_default().0.push((tube, origin));
            }
        }
    }

    /// Takes the tracks that are final once the search is `done_until` a time.
    pub fn add_tracks(&mut self, tracks: &[Track], done_until: i64) {
        tracks.iter().for_each(|track| self.add_track(track));
        let horizon = done_until.saturating_sub(LONGEST_EVENT);
        while self.owners.pop_front_if(|owner| owner.0 < horizon).is_some() {
            self.first_row += 1;
        }
        for (_, event) in self.events.extract_if(|_, event| event.first_time < horizon) {
            score_event(event, &self.tubes, &mut self.score);
        }
    }

    fn add_track(&mut self, track: &Track) {
        let owner = |&row: &u64| {
            self.owners
                .get(row.checked_sub(self.first_row)? as usize)
                .map(|&(_, event, particle)| (event, particle))
        };
        let mut owners: Vec<(i64, i64)> =
            track.hits.iter().filter_map(owner).filter(|&(_, particle)| particle >= 0).collect();
        owners.sort_unstable();
        let most = owners.chunk_by(|a, b| a == b).min_by_key(|same| std::cmp::Reverse(same.len()));
        self.score.tracks += 1;
        self.score.ghosts += 1;
        let Some((same, event)) =
            most.and_then(|same| Some((same, self.events.get_mut(&same[0].0)?)))
        else {
            return;
        };
        event.circles.push([track.phi.into(), track.k.into()]);
        if let Some((_, matches)) =
            event.particles.get_mut(&same[0].1).filter(|_| 5 * same.len() >= 4 * track.hits.len())
        {
            self.score.ghosts -= 1;
            self.score.clones += usize::from(*matches > 0);
            *matches += 1;
        }
    }

    /// The score, once all hits and tracks have been added.
    pub fn finish(mut self) -> Score {
        self.add_tracks(&[], i64::MAX);
        self.score
    }
}

fn score_event(event: Event, tubes: &Tubes, score: &mut Score) {
    for (mut hits, matches) in event.particles.into_values() {
        hits.sort_by_key(|(_, origin)| origin.step);
        let Some(([phi, k], is_long)) = reference_circle(&hits, tubes) else { continue };
        let is_alike = |&[other_phi, other_k]: &[f64; 2]| {
            let [radius, other] = [k, other_k].map(|k| 1.0 / k.abs());
            libm::cos(phi - other_phi) > libm::cos(PHI_TOLERANCE)
                && ((other - radius).abs() < RADIUS_TOLERANCE * radius
                    || radius.min(other) > LARGE_RADIUS)
        };
        score.particles += 1;
        score.found += usize::from(matches > 0);
        score.found_kinematically += usize::from(event.circles.iter().any(is_alike));
        score.long_particles += usize::from(is_long);
        score.long_found += usize::from(is_long && matches > 0);
    }
}

/// The azimuth and curvature of a particle that looks like a primary, and whether it is long.
fn reference_circle(hits: &[(u32, Origin)], tubes: &Tubes) -> Option<([f64; 2], bool)> {
    let square = |[x, y]: [f64; 2]| x * x + y * y;
    let outward = &hits[..1 + hits
        .windows(2)
        .take_while(|pair| square(pair[1].1.position) > square(pair[0].1.position))
        .count()];
    let crossed = || outward.iter().filter_map(|&(tube, _)| tubes.get(tube));
    let (p, q) = (outward[0].1.position, outward[outward.len() - 1].1.position);
    let [x, y] = [0, 1].map(|axis| p[axis] * square(q) - q[axis] * square(p));
    let (x, y) = (x / libm::hypot(x, y), y / libm::hypot(x, y));
    let k = 2.0 * (x * q[1] - y * q[0]) / square(q);
    let is_reference = crossed().next()?.row < START_ROWS
        && crossed().filter(|tube| tube.slope == 0.0).count() >= LEAST_AXIAL_HITS
        && outward.iter().all(|(_, Origin { position: at, .. })| {
            (x * at[1] - y * at[0] - k * square(*at) / 2.0).abs() < ON_CIRCLE
        });
    is_reference.then(|| ([libm::atan2(y, x), k], crossed().any(|tube| tube.row >= LONG_ROW)))
}
