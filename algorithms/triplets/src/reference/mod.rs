//! The stage in plain sequential Rust: the oracle of the tests, and the speed baseline.

mod azimuth;
mod details;
mod fit;
mod kalman;
mod original;
mod smooth;

use details::Details;
use hitcube_core::Result;
use kalman::Walk;

use crate::data::tracks::Form;
use crate::setup::Setup;
use crate::{Event, Events, Method, Tracks};

#[derive(Debug, Clone, Copy, Default)]
struct Hit {
    x: f32,
    y: f32,
    z: f32,
    azimuth: i16,
    side: u8,
    used: bool,
    has_seed: bool,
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
    /// The first groups, which are not under test.
    searched: usize,
}

impl Groups {
    /// Groups of `modules_per_group` modules, each in the input's order.
    fn new(event: Event<'_>, setup: &Setup, modules_per_group: usize) -> Self {
        let detector = &setup.detector;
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
        let searched =
            starts.len() - 1 - setup.tested * detector.modules_per_station() / modules_per_group;
        Self { hits, azimuths: Vec::new(), starts, searched }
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
    fn seed(&self, groups: &mut Groups, group: usize, live: &mut Vec<Candidate>);
    /// Extends the tracks that have ended beyond their seeds.
    fn extend_upwards(&self, _groups: &mut Groups, _tracks: &mut [Candidate]) {}
    fn keeps_triplet(&self, hits: [Hit; 3]) -> bool;
}

pub fn find_tracks(events: &Events, setup: &Setup) -> Result<Tracks> {
    let form =
        Form { has_y: setup.writes_y(events), tested: setup.smooths().then_some(setup.tested) };
    let mut tracks = Tracks::default();
    for given in events.iter() {
        tracks.form = form;
        let details = &Details { setup, event: given };
        let aligned = setup.moves_hits().then(|| details.aligned());
        let event = aligned
            .as_ref()
            .map_or(Ok(given), |(places, (x, y))| Event::new(places, x, y, given.z()))?;
        match setup.config.method {
            Method::Original => {
                let search = original::Original { cuts: &setup.config.original, setup };
                search_event(&search, event, details, &mut tracks);
            }
            _ => search_event(&azimuth::Azimuth { setup, details }, event, details, &mut tracks),
        }
        tracks.end_event();
    }
    if let Some(selection) = setup.vertex_selection() {
        let perigees: Vec<_> = tracks.iter().map(|track| fit::perigee(track, &selection)).collect();
        let events = tracks.event_starts.windows(2).map(|own| &perigees[own[0]..own[1]]);
        tracks.vertices = hitcube_vertices::reference_vertices(events, &selection, false)?;
    }
    Ok(tracks)
}

impl Setup {
    /// The z of the module that has this place.
    fn z_at(&self, place: usize) -> f32 {
        self.planes[self.planes[place].placed as usize].z
    }
}

fn search_event(search: &impl Search, event: Event<'_>, details: &Details, tracks: &mut Tracks) {
    let (setup, config) = (details.setup, &details.setup.config);
    let mut groups = search.sort(event);
    let (mut live, mut ended): (Vec<Candidate>, Vec<Candidate>) = (Vec::new(), Vec::new());
    for group in (0..groups.searched - 2 * search.stride()).rev() {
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
        search.seed(&mut groups, group, &mut live);
    }
    ended.append(&mut live);
    ended.sort_unstable_by_key(|track| track.seed);
    search.extend_upwards(&mut groups, &mut ended);

    let mut stops = Vec::new();
    for Candidate { rows, .. } in
        ended.iter().filter(|it| it.rows.len() >= config.min_hits as usize)
    {
        if let &[a, b, c] = &rows[..] {
            let hits = [a, b, c].map(|row| groups.hits[row]);
            if hits.iter().any(|hit| hit.used) || !search.keeps_triplet(hits) {
                continue;
            }
        }
        stops.clear();
        stops.extend(rows.iter().map(|&row| details.stop(groups.hits[row])));
        let mut walk = Walk::new(setup, &mut stops);
        if setup.smooths() {
            let own = smooth::smooth(&mut walk);
            let tested = (0..setup.tested)
                .map(|it| smooth::test(&walk, &groups, search.stride(), details, it));
            for row in own.into_iter().chain(tested) {
                tracks.residuals.iter_mut().zip(row).for_each(|(column, word)| column.push(word));
            }
        }
        tracks.push(rows.iter().map(|&row| groups.hits[row].position), fit::fit(&walk));
    }
}
