//! The search in plain Rust, one bunch after the other. Its floats are the kernels' to the bit.

mod association;
mod clones;
mod fit;
mod skewlets;
mod triplets;

use association::Road;
use hitcube_core::maths::trigonometry::host::atan2;
use skewlets::Skewlets;

use crate::bunches::Bunch;
use crate::config::{HIT_CREDIT, RANK_BASE};
use crate::layout::{AxialPlace, Layout, ROLES, SkewedPlace};
use crate::{Config, Counts, Hits, Track, Tracks};

/// The first and last time of some hits, from the start of their bunch.
#[derive(Debug, Clone, Copy)]
struct TimeSpan(i32, i32);

impl TimeSpan {
    fn with(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn length(self) -> i32 {
        self.1 - self.0
    }
}

/// One bunch's hits, grouped by tube and by role. A hit is its position in the bunch.
struct Grouped<'a> {
    layout: &'a Layout,
    config: &'a Config,
    tubes: Vec<u32>,
    times: Vec<i32>,
    core: std::ops::Range<u32>,
    /// Where each tube's hits start in `by_tube`, which has their times too.
    starts: Vec<u32>,
    by_tube: Vec<(i32, u32)>,
    by_role: [Vec<u32>; ROLES as usize],
}

impl<'a> Grouped<'a> {
    fn new(input: &Hits, bunch: &Bunch, config: &'a Config, layout: &'a Layout) -> Self {
        let first = bunch.hits.start;
        let tubes: Vec<u32> = input.words[bunch.hits.clone()].iter().map(|hit| hit.tube).collect();
        let times: Vec<i32> = input.times[bunch.hits.clone()]
            .iter()
            .map(|time| (time - input.times[first]) as i32)
            .collect();
        let mut starts = vec![0; layout.roles.len() + 2];
        tubes.iter().for_each(|&tube| starts[tube as usize + 2] += 1);
        for tube in 2..starts.len() {
            starts[tube] += starts[tube - 1];
        }
        let (mut by_tube, mut by_role) =
            (vec![(0, 0); tubes.len()], <[Vec<u32>; ROLES as usize]>::default());
        for (hit, (&tube, &time)) in (0..).zip(tubes.iter().zip(&times)) {
            by_tube[starts[tube as usize + 1] as usize] = (time, hit);
            starts[tube as usize + 1] += 1;
            by_role[layout.roles[tube as usize] as usize].push(hit);
        }
        let core = (bunch.core.start - first) as u32..(bunch.core.end - first) as u32;
        Self { layout, config, tubes, times, core, starts, by_tube, by_role }
    }

    fn window(&self) -> i32 {
        self.config.window as i32
    }

    fn instant(&self, hit: u32) -> TimeSpan {
        TimeSpan(self.times[hit as usize], self.times[hit as usize])
    }

    fn links(&self, hit: u32) -> &[u32] {
        &self.layout.links[self.tubes[hit as usize] as usize * self.layout.links_per_tube..]
            [..self.layout.links_per_tube]
    }

    fn axial_place(&self, hit: u32) -> AxialPlace {
        self.layout.axial_places[self.tubes[hit as usize] as usize]
    }

    fn skewed_place(&self, hit: u32) -> SkewedPlace {
        self.layout.skewed_places[self.tubes[hit as usize] as usize]
    }

    /// The hit of `tube` that agrees in time with `span`, and is nearest its middle.
    fn pick(&self, tube: u32, span: TimeSpan) -> Option<u32> {
        let own = &self.by_tube
            [self.starts[tube as usize] as usize..self.starts[tube as usize + 1] as usize];
        let agreeing = own
            .iter()
            .filter(|(time, _)| (span.1 - self.window()..=span.0 + self.window()).contains(time));
        agreeing
            .min_by_key(|(time, _)| ((time - span.0) + (time - span.1)).abs())
            .map(|&(_, hit)| hit)
    }

    /// Those of `items`, which are in the order of their hits, whose hit is within a window of `hit`.
    fn near_in_time<'b, T>(
        &self,
        items: &'b [T],
        hit_of: impl Fn(&T) -> u32,
        hit: u32,
    ) -> impl Iterator<Item = &'b T> {
        let (time, time_of) =
            (self.times[hit as usize], move |item: &T| self.times[hit_of(item) as usize]);
        let start = items.partition_point(|item| time_of(item) < time - self.window());
        items[start..].iter().take_while(move |item| time_of(item) <= time + self.window())
    }
}

/// A track that may yet be a clone. Its hits are positions in the input.
struct Good {
    track: Track,
    time: i64,
    rank: u32,
    is_owned: bool,
}

pub(crate) fn find_tracks(
    input: &Hits,
    bunches: &[Bunch],
    config: &Config,
    layout: &Layout,
) -> Tracks {
    let (mut good, mut all_counts) = (Vec::new(), Counts::default());
    for bunch in bunches {
        let mut counts = Counts::default();
        search(input, bunch, &Grouped::new(input, bunch, config, layout), &mut counts, &mut good);
        if bunch.is_owned {
            all_counts += counts;
        }
    }
    let mut tracks = clones::without_clones(good, config);
    for track in &mut tracks {
        track.hits.sort_unstable_by_key(|&hit| input.words[hit as usize].tube);
        let place = |&hit: &u64| layout.axial_places[input.words[hit as usize].tube as usize];
        let tubes: Vec<_> = track.hits.iter().map(place).collect();
        fit::fit(track, tubes.iter().map(|it| [it.x, it.y]), &config.fit);
        let all_hits = track
            .hits
            .iter_mut()
            .chain(&mut track.pivots)
            .chain(track.skewlets.iter_mut().flat_map(|it| &mut it.hits));
        all_hits.for_each(|hit| *hit = input.rows[*hit as usize]);
    }
    Tracks { tracks, counts: all_counts }
}

fn search(input: &Hits, bunch: &Bunch, hits: &Grouped, counts: &mut Counts, good: &mut Vec<Good>) {
    let (selection, first) = (&hits.config.selection, bunch.hits.start);
    let (skewlets, mut axial) = (Skewlets::new(hits, counts), Vec::new());
    for candidate in triplets::candidates(hits, counts) {
        let (road, pair) = (
            Road::new(candidate.inner.position, candidate.outer.position, selection.road_width),
            candidate.pair,
        );
        let span = candidate.inner.span.with(candidate.outer.span);
        let crossed = road.axial_hits(hits, span, &mut axial);
        let count = axial.len() as u32;
        if count < selection.min_hits[pair]
            || (count as f32) < selection.min_coverage[pair] * crossed as f32
        {
            continue;
        }
        let skewlets = skewlets.on_road(hits, &road, span, first as u64);
        if (skewlets.len() as u32) < selection.min_skewlets[pair] {
            continue;
        }
        counts.good += 1;
        let merit = RANK_BASE + HIT_CREDIT * count - selection.miss_penalty * (crossed - count);
        let position = |hit: u32| first as u64 + u64::from(hit);
        good.push(Good {
            time: input.times[position(candidate.inner.pivot) as usize],
            rank: 16 * merit + 4 * skewlets.len() as u32 + [0, 2, 1][pair],
            is_owned: bunch.is_owned,
            track: Track {
                pair: pair as u32,
                pivots: [candidate.inner.pivot, candidate.outer.pivot].map(position),
                phi: atan2(road.direction[1], road.direction[0]),
                k: road.curvature,
                span: [span.0, span.1].map(|time| input.times[first] + i64::from(time)),
                hits: axial.iter().copied().map(position).collect(),
                skewlets,
                fit: Default::default(),
            },
        });
    }
}
