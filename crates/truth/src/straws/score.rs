//! Efficiency, ghosts and clones, over a stream of any length.

use std::collections::{BTreeMap, HashMap, VecDeque};

use hitcube_stages::straws::{Track, Tubes};

use super::{Origin, Piece};
use crate::matching::{Kinematics, Match, ParticleRow};
use crate::pulls::Pulls;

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
struct Particle {
    /// The tube and the origin of each.
    hits: Vec<(u32, Origin)>,
    tracks: u32,
    /// The azimuth and the curvature of the first, each with its standard deviation.
    fitted: Option<[[f32; 2]; 2]>,
}

/// What became known with some tracks.
#[derive(Debug, Default)]
pub struct Matched {
    /// One for each of them.
    pub tracks: Vec<Match>,
    /// The event of each one's particle, or -1.
    pub events: Vec<i64>,
    /// The particles that no later track can match, each after its event and its first time.
    pub particles: Vec<(i64, i64, ParticleRow)>,
}

#[derive(Default)]
struct Event {
    first_time: i64,
    particles: BTreeMap<i64, Particle>,
    /// The azimuth and curvature of the tracks that have most of their hits from it.
    circles: Vec<[f64; 2]>,
}

/// Takes hits and tracks as they come, and holds only recent events.
pub struct Scorer {
    tubes: Tubes,
    score: Score,
    /// The field, in kilogauss.
    bz: f64,
    /// Of the azimuth and the curvature of the reference particles that were found.
    pulls: [Pulls; 2],
    events: HashMap<i64, Event>,
    /// The time, event and particle of each row from `first_row` on.
    owners: VecDeque<(i64, i64, i64)>,
    first_row: u64,
}

impl Scorer {
    /// The stage's own columns in the table of particles.
    pub const PARTICLE_COLUMNS: &[&str] = &["long"];

    /// The same scorer in a field of `bz` kilogauss, which gives its particles a pT and a charge.
    #[must_use]
    pub fn in_field(self, bz: f64) -> Self {
        Self { bz, ..self }
    }

    /// The pulls of the first track of each reference particle, against that one's circle.
    pub fn pulls(&self) -> [(&str, &Pulls); 2] {
        [("phi", &self.pulls[0]), ("k", &self.pulls[1])]
    }

    /// A scorer for a stream in `tubes`.
    pub fn new(tubes: &Tubes) -> Self {
        Self {
            tubes: tubes.clone(),
            score: Score::default(),
            bz: f64::NAN,
            pulls: Default::default(),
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
                event.particles.entry(origin.particle).or_default().hits.push((tube, origin));
            }
        }
    }

    /// Takes the tracks that are final once the search is `done_until` a time.
    pub fn add_tracks(&mut self, tracks: &[Track], done_until: i64) -> Matched {
        let (tracks, events) = tracks.iter().map(|track| self.add_track(track)).unzip();
        let horizon = done_until.saturating_sub(LONGEST_EVENT);
        while self.owners.pop_front_if(|owner| owner.0 < horizon).is_some() {
            self.first_row += 1;
        }
        let mut ended: Vec<_> =
            self.events.extract_if(|_, event| event.first_time < horizon).collect();
        ended.sort_by_key(|(number, event)| (event.first_time, *number));
        let mut particles = Vec::new();
        for (number, Event { first_time, particles: own, circles }) in ended {
            let rows =
                own.into_iter().map(|(id, particle)| self.add_particle(id, particle, &circles));
            particles.extend(rows.map(|row| (number, first_time, row)));
        }
        Matched { tracks, events, particles }
    }

    /// Gives its match, and the event of its particle or -1.
    fn add_track(&mut self, track: &Track) -> (Match, i64) {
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
        let ghost = Match::ghost(most.map_or(0, <[_]>::len), track.hits.len());
        let Some((same, event)) =
            most.and_then(|same| Some((same, self.events.get_mut(&same[0].0)?)))
        else {
            return (ghost, -1);
        };
        event.circles.push([track.phi.into(), track.k.into()]);
        let Some(particle) =
            event.particles.get_mut(&same[0].1).filter(|_| 5 * same.len() >= 4 * track.hits.len())
        else {
            return (ghost, -1);
        };
        self.score.ghosts -= 1;
        self.score.clones += usize::from(particle.tracks > 0);
        particle
            .fitted
            .get_or_insert([[track.phi, track.fit.sigma_phi], [track.k, track.fit.sigma_k]]);
        (ghost.with(same[0].1, &mut particle.tracks), same[0].0)
    }

    /// `circles` are those of its event.
    fn add_particle(
        &mut self,
        id: i64,
        Particle { mut hits, tracks, fitted }: Particle,
        circles: &[[f64; 2]],
    ) -> ParticleRow {
        hits.sort_by_key(|(_, origin)| origin.step);
        let row = ParticleRow { id, hits: hits.len() as u32, tracks, ..ParticleRow::default() };
        let Some(([phi, k], is_long)) = reference_circle(&hits, &self.tubes) else { return row };
        let is_alike = |&[other_phi, other_k]: &[f64; 2]| {
            let [radius, other] = [k, other_k].map(|k| 1.0 / k.abs());
            libm::cos(phi - other_phi) > libm::cos(PHI_TOLERANCE)
                && ((other - radius).abs() < RADIUS_TOLERANCE * radius
                    || radius.min(other) > LARGE_RADIUS)
        };
        let score = &mut self.score;
        score.particles += 1;
        score.found += usize::from(tracks > 0);
        score.found_kinematically += usize::from(circles.iter().any(is_alike));
        score.long_particles += usize::from(is_long);
        score.long_found += usize::from(is_long && tracks > 0);
        if let Some([[own_phi, sigma_phi], [own_k, sigma_k]]) =
            fitted.map(|it| it.map(|pair| pair.map(f64::from)))
        {
            self.pulls[0].add(libm::sin(own_phi - phi) / sigma_phi);
            self.pulls[1].add((own_k - k) / sigma_k);
        }
        let signed_pt = -crate::fit::motion::KICK * self.bz / k;
        let kinematics = Kinematics::of([signed_pt.abs(), f64::NAN, phi, signed_pt.signum()]);
        ParticleRow { kinematics, is_selected: true, extra: [is_long.into(), 0, 0, 0, 0, 0], ..row }
    }

    /// The score, once all hits and tracks have been added.
    pub fn finish(mut self) -> Score {
        self.add_tracks(&[], i64::MAX);
        self.score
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
