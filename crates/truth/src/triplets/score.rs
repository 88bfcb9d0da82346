//! Scoring tracks against particles, by the rules of the velopix validator.

use super::Particle;
use crate::matching::{self, Matching, ParticleRow};

/// A kind of particle whose efficiency is counted. None takes in electrons.
pub struct Category {
    /// The validator's name for it.
    pub name: &'static str,
    includes: fn(&Particle) -> bool,
}

const FAST: f64 = 5000.0;

impl Category {
    /// Every category, in the order of [`Score::tallies`].
    pub const ALL: [Self; 7] = [
        Self { name: "velo", includes: |it| it.has_velo },
        Self { name: "long", includes: |it| it.is_long },
        Self { name: "long>5GeV", includes: |it| it.is_long && it.p > FAST },
        Self { name: "long_strange", includes: |it| it.is_long && it.from_strange },
        Self {
            name: "long_strange>5GeV",
            includes: |it| it.is_long && it.from_strange && it.p > FAST,
        },
        Self { name: "long_fromb", includes: |it| it.is_long && it.from_beauty },
        Self {
            name: "long_fromb>5GeV",
            includes: |it| it.is_long && it.from_beauty && it.p > FAST,
        },
    ];

    /// What the table of particles calls all but the first.
    pub const COLUMNS: &[&str] = &[
        "long",
        "long_5gev",
        "long_strange",
        "long_strange_5gev",
        "long_fromb",
        "long_fromb_5gev",
    ];

    fn has(&self, particle: &Particle) -> bool {
        particle.pid.unsigned_abs() != 11 && (self.includes)(particle)
    }
}

/// The counts of one category, summed over events.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tally {
    /// The particles of the category.
    pub particles: usize,
    /// Those that some track matches.
    pub found: usize,
    /// The tracks beyond the first that a particle is given.
    pub clones: usize,
    given_tracks: usize,
    purity_sum: f64,
    hit_efficiency_sum: f64,
}

fn ratio(part: f64, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part / whole as f64)
}

impl Tally {
    /// The share of particles that were found.
    pub fn efficiency(&self) -> Option<f64> {
        ratio(self.found as f64, self.particles)
    }

    /// Clones for each particle found.
    pub fn clone_rate(&self) -> Option<f64> {
        ratio(self.clones as f64, self.found)
    }

    /// The mean share of a matched track's hits that are its particle's.
    pub fn purity(&self) -> Option<f64> {
        ratio(self.purity_sum, self.found + self.clones)
    }

    /// The mean share of a particle's hits that its track has.
    pub fn hit_efficiency(&self) -> Option<f64> {
        ratio(self.hit_efficiency_sum, self.given_tracks)
    }
}

/// The counts of a run, summed over its events.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Score {
    /// The events that were scored.
    pub events: usize,
    /// Their tracks.
    pub tracks: usize,
    /// The tracks that match no particle.
    pub ghosts: usize,
    /// One for each of [`Category::ALL`].
    pub tallies: [Tally; Category::ALL.len()],
}

/// A particle that has more than 70% of a track's hits.
struct Match {
    track: usize,
    particle: usize,
    shared: usize,
    length: usize,
}

impl Score {
    /// The share of tracks that match no particle.
    pub fn ghost_rate(&self) -> Option<f64> {
        ratio(self.ghosts as f64, self.tracks)
    }

    /// Scores one event, whose tracks are lists of hit positions.
    pub fn add<'a>(
        &mut self,
        tracks: impl ExactSizeIterator<Item = &'a [u32]>,
        particles: &[Particle],
    ) -> Matching {
        let count = tracks.len();
        let (matches, ghosts) = find_matches(tracks, particles);
        let by_track = || matches.chunk_by(|a, b| a.track == b.track);
        self.events += 1;
        self.tracks += count;
        self.ghosts += count - by_track().count();

        for (category, tally) in Category::ALL.iter().zip(&mut self.tallies) {
            let is_member: Vec<bool> =
                particles.iter().map(|particle| category.has(particle)).collect();
            if !is_member.contains(&true) {
                continue;
            }
            let counted = |it: &&Match| is_member[it.particle];
            tally.particles += is_member.iter().filter(|&&it| it).count();
            let mut found = vec![false; particles.len()];
            matches.iter().filter(counted).for_each(|it| found[it.particle] = true);
            tally.found += found.iter().filter(|&&found| found).count();

            let mut has_track = vec![false; particles.len()];
            let best = |track: &'_ [Match]| {
                track
                    .iter()
                    .rev()
                    .filter(counted)
                    .max_by_key(|it| it.shared)
                    .map(|it| (it.particle, it.shared, it.length))
            };
            for (particle, shared, length) in by_track().filter_map(best) {
                tally.clones += usize::from(std::mem::replace(&mut has_track[particle], true));
                tally.given_tracks += 1;
                tally.purity_sum += shared as f64 / length as f64;
                tally.hit_efficiency_sum += shared as f64 / particles[particle].hits.len() as f64;
            }
        }
        matching(&matches, ghosts, particles)
    }
}

/// Gives each of `tracks` the particle that shares most hits, and one of the first category before any other.
fn matching(
    matches: &[Match],
    mut tracks: Vec<matching::Match>,
    particles: &[Particle],
) -> Matching {
    let row = |it: &Particle| ParticleRow {
        id: it.id,
        hits: it.hits.len() as u32,
        kinematics: it.kinematics,
        is_selected: Category::ALL[0].has(it),
        extra: std::array::from_fn(|other| Category::ALL[1 + other].has(it).into()),
        ..ParticleRow::default()
    };
    let (mut particles, mut given): (Vec<_>, _) =
        (particles.iter().map(row).collect(), vec![0; particles.len()]);
    matches.iter().for_each(|it| particles[it.particle].tracks += 1);
    for own in matches.chunk_by(|a, b| a.track == b.track) {
        if let Some(best) =
            own.iter().rev().max_by_key(|it| (particles[it.particle].is_selected, it.shared))
        {
            tracks[best.track] =
                tracks[best.track].with(particles[best.particle].id, &mut given[best.particle]);
        }
    }
    Matching { tracks, particles }
}

/// Every match, by track and then by particle; and each track as if it had none.
fn find_matches<'a>(
    tracks: impl Iterator<Item = &'a [u32]>,
    particles: &[Particle],
) -> (Vec<Match>, Vec<matching::Match>) {
    // Each hit's owners form a linked list: of a particle, and the position of the next entry.
    const END: usize = usize::MAX;
    let hits = particles.iter().flat_map(|it| &it.hits).max().map_or(0, |&hit| hit as usize + 1);
    let (mut heads, mut owners) = (vec![END; hits], Vec::<(usize, usize)>::with_capacity(hits));
    for (index, particle) in particles.iter().enumerate() {
        for &hit in &particle.hits {
            let head = &mut heads[hit as usize];
            if owners.get(*head).is_none_or(|owner| owner.0 != index) {
                owners.push((index, std::mem::replace(head, owners.len())));
            }
        }
    }

    let (mut matches, mut ghosts, mut votes) = (Vec::new(), Vec::new(), Vec::new());
    for (track, hits) in tracks.enumerate() {
        votes.clear();
        for &hit in hits {
            let first = heads.get(hit as usize).and_then(|&head| owners.get(head));
            votes.extend(
                std::iter::successors(first, |owner| owners.get(owner.1)).map(|owner| owner.0),
            );
        }
        votes.sort_unstable();
        let most = votes.chunk_by(usize::eq).map(<[_]>::len).max();
        ghosts.push(matching::Match::ghost(most.unwrap_or(0), hits.len()));
        let enough = votes
            .chunk_by(usize::eq)
            .filter(|same| hits.len() >= 2 && 10 * same.len() > 7 * hits.len());
        matches.extend(enough.map(|same| Match {
            track,
            particle: same[0],
            shared: same.len(),
            length: hits.len(),
        }));
    }
    (matches, ghosts)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn score(tracks: &[&[u32]], particles: &[(i32, std::ops::Range<u32>)]) -> Score {
        let particle = |(pid, hits): &(i32, std::ops::Range<u32>)| Particle {
            pid: *pid,
            has_velo: true,
            hits: hits.clone().collect(),
            ..Particle::default()
        };
        let mut score = Score::default();
        score.add(tracks.iter().copied(), &particles.iter().map(particle).collect::<Vec<_>>());
        score
    }

    #[test]
    fn a_match_needs_strictly_more_than_seven_tenths() {
        assert_eq!(score(&[&[0, 1, 2, 50]], &[(211, 0..7)]).ghosts, 0);
        assert_eq!(score(&[&[0, 1, 2, 3, 4, 5, 6, 50, 51, 52]], &[(211, 0..7)]).ghosts, 1);
        assert_eq!(score(&[&[0]], &[(211, 0..7)]).ghosts, 1);
    }

    #[test]
    fn a_second_track_is_a_clone_and_an_electron_is_neither_counted_nor_a_ghost() {
        let score = score(
            &[&[0, 1, 2], &[3, 4, 5], &[10, 11, 12]],
            &[(211, 0..6), (-11, 10..13), (13, 20..23)],
        );
        let velo = score.tallies[0];
        assert_eq!((score.ghosts, velo.particles, velo.found, velo.clones), (0, 2, 1, 1));
        assert_eq!((velo.purity(), velo.hit_efficiency()), (Some(1.0), Some(0.5)));
    }

    #[test]
    fn an_event_without_tracks_has_no_rates() {
        let score = score(&[], &[]);
        assert_eq!((score.ghost_rate(), score.tallies[0].efficiency()), (None, None));
    }
}
