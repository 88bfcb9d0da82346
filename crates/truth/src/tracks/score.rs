//! The TrackML score, the matching of ACTS, and the errors of tracks and vertices.

use std::collections::BTreeMap;

use hitcube_stages::fit::{Perigee, Status};
use hitcube_stages::tracks::{Tracks, Vertex};

use super::histogram::Histogram;
use super::{Particle, Truth};
use crate::matching::{Kinematics, Match, Matching, ParticleRow};
use crate::pulls::Pulls;

/// The efficiency is that of primaries above this pT in GeV, with at least so many hits.
pub(super) const MIN_PT: f64 = 1.0;
pub(super) const MIN_HITS: usize = 4;
/// Resolutions are those of particles above the same pT with at least so many hits, below this
/// |eta|, and made within this distance of the z axis, in cm.
pub(super) const MIN_RESOLUTION_HITS: usize = 7;
pub(super) const MAX_ETA: f64 = 3.0;
const MAX_VERTEX_RADIUS: f64 = 0.3;
/// The primaries within this distance of the z axis, in cm, tell where their collision was.
const COLLISION_RADIUS: f64 = 0.01;
/// How far in z a vertex may be from the collision that it matches, in cm.
pub(super) const MATCH_DISTANCE: f64 = 0.05;
/// Fewer tracks than this say nothing of the field's sign.
const MIN_CHARGES: usize = 20;

/// The errors of one parameter, and those over their standard deviations.
#[derive(Debug, Clone, Default)]
pub(super) struct Errors {
    pub errors: Histogram,
    pub pulls: Histogram,
    drawn: Pulls,
}

impl Errors {
    fn add(&mut self, error: f64, sigma: f64) {
        self.errors.add(error);
        self.pulls.add(error / sigma);
        self.drawn.add(error / sigma);
    }
}

/// The vertices of the events whose collisions are known.
#[derive(Debug, Clone, Default)]
pub(super) struct VertexScore {
    pub found: usize,
    pub matched: usize,
    /// The absolute errors in z.
    pub z: Errors,
}

/// The score of any number of events.
#[derive(Debug, Clone, Default)]
pub struct Score {
    /// The events that were scored.
    pub events: usize,
    /// Those whose hits have weights, and the sum of their TrackML scores.
    pub(super) weighted_events: usize,
    pub(super) trackml_sum: f64,
    /// The selected particles, those that a track matches, and those whose pT is not known.
    pub(super) particles: usize,
    pub(super) found: usize,
    pub(super) without_pt: usize,
    pub(super) tracks: usize,
    pub(super) fakes: usize,
    pub(super) duplicates: usize,
    /// The errors of d0, of z0, and of q/p as a share of itself.
    pub(super) perigee: [Errors; 3],
    pub(super) vertices: Option<VertexScore>,
    right_charges: usize,
    wrong_charges: usize,
}

/// The hits that the finder saw: all, or the anchors of the mini-doublets.
fn visible_hits(tracks: &Tracks, position: usize, count: usize) -> Vec<usize> {
    let Some(pairs) = tracks.pairs() else { return (0..count).collect() };
    let anchors = pairs.of_event(position).map(|pair| pair.anchor() as usize);
    let mut anchors: Vec<usize> = anchors.filter(|&hit| hit < count).collect();
    anchors.sort_unstable();
    anchors.dedup();
    anchors
}

impl Particle {
    fn radius(&self) -> f64 {
        libm::hypot(self.vertex[0], self.vertex[1])
    }
}

impl Truth {
    fn owner(&self, hit: usize) -> Option<i64> {
        self.owners.get(hit).copied().filter(|&owner| owner >= 0)
    }

    fn particle(&self, owner: i64) -> &Particle {
        self.particles.get(&owner).unwrap_or(&Particle::UNKNOWN)
    }

    fn weight_of(&self, hits: impl Iterator<Item = usize>) -> f64 {
        hits.filter_map(|hit| self.weights.get(hit)).sum()
    }

    /// How many of `hits` each particle has.
    fn count_hits(&self, hits: impl Iterator<Item = usize>) -> BTreeMap<i64, usize> {
        let mut counts = BTreeMap::new();
        hits.filter_map(|hit| self.owner(hit))
            .for_each(|owner| *counts.entry(owner).or_default() += 1);
        counts
    }

    /// The z of each collision, rising. It is the median of its primaries', since a few come from decays.
    fn collisions(&self) -> Vec<f64> {
        let is_prompt = |it: &&Particle| {
            it.is_primary && it.radius() < COLLISION_RADIUS && it.vertex[2].is_finite()
        };
        let prompt = self.particles.values().filter(is_prompt);
        let mut origins: Vec<(i64, f64)> =
            prompt.filter_map(|it| Some((it.collision?, it.vertex[2]))).collect();
        origins.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let median = |own: &[(i64, f64)]| own[(own.len() - 1) / 2].1.midpoint(own[own.len() / 2].1);
        let mut collisions: Vec<f64> = origins.chunk_by(|a, b| a.0 == b.0).map(median).collect();
        collisions.sort_by(f64::total_cmp);
        collisions
    }
}

/// The position among the rising `values` of the one that is nearest to `z`.
fn nearest(values: &[f64], z: f64) -> Option<usize> {
    let above = values.partition_point(|&value| value < z);
    let distance = |position: usize| (values[position] - z).abs();
    (above.saturating_sub(1)..values.len().min(above + 1))
        .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))
}

impl VertexScore {
    fn add(&mut self, vertices: &[Vertex], collisions: &[f64]) {
        let found: Vec<f64> = vertices.iter().map(|vertex| vertex.position[2].into()).collect();
        self.found += found.len();
        for (position, (vertex, &z)) in vertices.iter().zip(&found).enumerate() {
            let Some(collision) = nearest(collisions, z).map(|it| collisions[it]) else { continue };
            let distance = (z - collision).abs();
            if distance < MATCH_DISTANCE && nearest(&found, collision) == Some(position) {
                self.matched += 1;
                self.z.add(distance, f64::from(vertex.covariance[5]).sqrt());
            }
        }
    }
}

impl Score {
    /// Adds the event at `position` of `tracks`.
    pub fn add(&mut self, tracks: &Tracks, position: usize, truth: &Truth) -> Matching {
        self.events += 1;
        let mut matching = Matching::default();
        let visible = visible_hits(tracks, position, truth.owners.len());
        let sizes = truth.count_hits(visible.iter().copied());
        let (mut matches, mut good_weight) = (BTreeMap::new(), 0.0);
        for track in tracks.of_event(position) {
            self.tracks += 1;
            let hits = track.hits().iter().map(|&hit| hit as usize);
            // Double matching: the shared hits are half of the track's and half of the particle's.
            let whole = |owner: i64| hits.len().max(sizes.get(&owner).copied().unwrap_or(0));
            let best = truth.count_hits(hits.clone()).into_iter().max_by_key(|&(_, shared)| shared);
            let ghost = Match::ghost(best.map_or(0, |(_, shared)| shared), hits.len());
            let Some((owner, shared)) = best.filter(|&(owner, shared)| 2 * shared >= whole(owner))
            else {
                self.fakes += 1;
                matching.tracks.push(ghost);
                continue;
            };
            // TrackML asks for more than half.
            if 2 * shared > whole(owner) {
                good_weight += truth.weight_of(hits.filter(|&hit| truth.owner(hit) == Some(owner)));
            }
            let (fit, count) = matches.entry(owner).or_insert((track.fit(), 0));
            *fit = track.fit();
            self.duplicates += usize::from(*count > 0);
            matching.tracks.push(ghost.with(owner, count));
        }
        let weight = truth.weight_of(visible.into_iter());
        if weight > 0.0 {
            self.weighted_events += 1;
            self.trackml_sum += good_weight / weight;
        }
        for (&owner, &size) in &sizes {
            let (particle, (fit, count)) =
                (truth.particle(owner), matches.get(&owner).copied().unzip());
            let is_findable = particle.is_primary && size >= MIN_HITS;
            let is_selected = is_findable && (particle.pt > MIN_PT || particle.pt.is_nan());
            matching.particles.push(ParticleRow {
                id: owner,
                hits: size as u32,
                kinematics: Kinematics::of([
                    particle.pt,
                    particle.eta,
                    particle.phi,
                    particle.charge,
                ]),
                is_selected,
                is_too_soft: is_findable && !is_selected,
                tracks: count.unwrap_or(0),
                trials: None,
                extra: [particle.is_primary.into(), 0, 0, 0, 0, 0],
            });
            if is_selected {
                self.particles += 1;
                self.found += usize::from(fit.is_some());
                self.without_pt += usize::from(particle.pt.is_nan());
            }
            if let Some(fit) = fit.filter(|fit| fit.status() == Status::Ok) {
                self.add_fit(&fit.perigee(), particle, size);
            }
        }
        let collisions = truth.collisions();
        if !collisions.is_empty() {
            self.vertices
                .get_or_insert_default()
                .add(tracks.vertices().of_event(position), &collisions);
        }
        matching
    }

    /// The stage's own columns in the table of particles.
    pub const PARTICLE_COLUMNS: &[&str] = &["primary"];

    /// The pulls of d0, z0 and q/p, of the tracks that count for the resolutions.
    pub fn pulls(&self) -> [(&'static str, &Pulls); 3] {
        [("d0", 0), ("z0", 1), ("q/p", 2)].map(|(name, it)| (name, &self.perigee[it].drawn))
    }

    fn add_fit(&mut self, fitted: &Perigee, particle: &Particle, hits: usize) {
        let &Particle { pt, eta, phi, charge, vertex: [x, y, z], .. } = particle;
        self.right_charges += usize::from(fitted.charge * charge > 0.0);
        self.wrong_charges += usize::from(fitted.charge * charge < 0.0);
        if hits >= MIN_RESOLUTION_HITS
            && pt > MIN_PT
            && eta.abs() < MAX_ETA
            && particle.radius() < MAX_VERTEX_RADIUS
        {
            // So near the axis, so stiff a track is straight.
            let (sin, cos) = libm::sincos(phi);
            let (d0, z0) = (y * cos - x * sin, z - (x * cos + y * sin) * libm::sinh(eta));
            let qop = charge / (pt * libm::cosh(eta));
            let [sigma_d0, sigma_z0, _, _, sigma_qop] = fitted.sigmas();
            self.perigee[0].add(fitted.d0 - d0, sigma_d0);
            self.perigee[1].add(fitted.z0 - z0, sigma_z0);
            self.perigee[2].add((fitted.qop - qop) / qop.abs(), sigma_qop / qop.abs());
        }
    }

    /// Whether most matched tracks have the wrong charge, as they do if the field has the wrong sign.
    pub fn charges_are_reversed(&self) -> bool {
        self.right_charges + self.wrong_charges >= MIN_CHARGES
            && self.wrong_charges > self.right_charges
    }
}
