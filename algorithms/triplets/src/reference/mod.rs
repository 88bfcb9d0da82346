//! The stage in plain sequential Rust: the oracle of the tests, and the speed baseline.

mod azimuth;
mod fit;
mod original;

use crate::{Config, Detector, Event, Events, Method, Tracks};

#[derive(Debug, Clone, Copy, Default)]
struct Hit {
    x: f32,
    y: f32,
    z: f32,
    azimuth: i16,
    side: u8,
    used: bool,
    /// The hit's position in the event.
    position: u32,
}

/// A line through a hit, with slopes dx/dz and dy/dz.
struct Line {
    from: Hit,
    tx: f32,
    ty: f32,
}

impl Line {
    fn through(a: Hit, b: Hit) -> Self {
        let per_z = 1.0 / (b.z - a.z);
        Self { from: a, tx: (b.x - a.x) * per_z, ty: (b.y - a.y) * per_z }
    }

    fn after(&self, dz: f32) -> (f32, f32) {
        (self.from.x + self.tx * dz, self.from.y + self.ty * dz)
    }

    fn residuals(&self, hit: &Hit) -> (f32, f32) {
        let (x, y) = self.after(hit.z - self.from.z);
        (x - hit.x, y - hit.y)
    }
}

/// An event's hits, sorted by group (station or module) and within each group.
struct Groups {
    hits: Vec<Hit>,
    /// The hits' azimuths again, packed for binary searches.
    azimuths: Vec<i16>,
    starts: Vec<usize>,
}

impl Groups {
    /// Groups of `modules_per_group` modules, each in the input's order.
    fn new(event: Event<'_>, detector: &Detector, modules_per_group: usize) -> Self {
        let shift = modules_per_group.ilog2();
        let mut starts = vec![0; detector.module_z().len() / modules_per_group + 1];
        event.sensor().iter().for_each(|module| starts[(module >> shift) as usize + 1] += 1);
        (1..starts.len()).for_each(|group| starts[group] += starts[group - 1]);
        let mut next = starts.clone();
        let mut hits = vec![Hit::default(); event.len()];
        for (position, module) in event.sensor().iter().enumerate() {
            let (x, y, z) = (event.x()[position], event.y()[position], event.z()[position]);
            let (group, side) = ((module >> shift) as usize, (module & shift) as u8);
            hits[next[group]] = Hit { x, y, z, side, position: position as u32, ..Hit::default() };
            next[group] += 1;
        }
        Self { hits, azimuths: Vec::new(), starts }
    }

    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    fn rows(&self, group: usize) -> std::ops::Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }
}

struct Candidate {
    seed: usize,
    rows: Vec<usize>,
    misses: u32,
}

impl Candidate {
    fn new(seed: usize, triplet: [usize; 3]) -> Self {
        let mut rows = Vec::with_capacity(16);
        rows.extend(triplet);
        Self { seed, rows, misses: 0 }
    }
}

/// What the two methods do differently.
trait Search {
    /// The distance in groups between the hits of a seed.
    fn stride(&self) -> usize;
    fn sort(&self, event: Event<'_>) -> Groups;
    /// The row in `group` that continues a track that ends in `a` and `b`.
    fn next_hit(&self, groups: &Groups, group: usize, a: Hit, b: Hit) -> Option<usize>;
    /// Adds the seeds that end in `group`.
    fn seed(&self, groups: &Groups, group: usize, live: &mut Vec<Candidate>);
    fn keeps_triplet(&self, hits: [Hit; 3]) -> bool;
}

pub fn find_tracks(events: &Events, config: &Config, detector: &Detector) -> Tracks {
    let mut tracks = Tracks::default();
    let window = config.azimuth.window_units() as u16;
    for event in events.iter() {
        match config.method {
            Method::Azimuth => search_event(
                &azimuth::Azimuth { config, detector, window },
                event,
                config,
                &mut tracks,
            ),
            Method::Original => search_event(
                &original::Original { cuts: &config.original, detector },
                event,
                config,
                &mut tracks,
            ),
        }
        tracks.end_event();
    }
    tracks
}

fn search_event(search: &impl Search, event: Event<'_>, config: &Config, tracks: &mut Tracks) {
    let mut groups = search.sort(event);
    let (mut live, mut ended): (Vec<Candidate>, Vec<Candidate>) = (Vec::new(), Vec::new());
    for group in (0..groups.count() - 2 * search.stride()).rev() {
        ended.extend(live.extract_if(.., |track| {
            let [a, b] = [2, 1].map(|back| groups.hits[track.rows[track.rows.len() - back]]);
            if let Some(row) = search.next_hit(&groups, group, a, b) {
                track.rows.push(row);
                track.misses = 0;
                let newly_used = if track.rows.len() == 4 { &track.rows[..] } else { &[row] };
                newly_used.iter().for_each(|&row| groups.hits[row].used = true);
            } else {
                track.misses += 1;
            }
            track.misses > config.max_misses()
        }));
        search.seed(&groups, group, &mut live);
    }
    ended.append(&mut live);
    ended.sort_unstable_by_key(|track| track.seed);

    let mut hits = Vec::new();
    for track in ended {
        hits.clear();
        hits.extend(track.rows.iter().map(|&row| groups.hits[row]));
        let kept = match hits[..] {
            [a, b, c] => !(a.used || b.used || c.used) && search.keeps_triplet([a, b, c]),
            _ => true,
        };
        if kept {
            tracks.push(hits.iter().map(|hit| hit.position), fit::fit(&hits, config));
        }
    }
}
