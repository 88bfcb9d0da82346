//! Primary vertices: peaks in the density of tracks along z, which an adaptive fit refines all at once.
//!
//! Tracks and vertices are both in the order of z, and every sum is taken in that order.

mod fit;

use std::ops::Range;

use fit::fit_vertex;
use hitcube_core::Result;

use crate::constants::*;
use crate::{BeamTrack, Selection, Vertex, Vertices, check_track_count};

/// The vertices of each of `events`, in plain Rust. Tracks that `are_approximate` may differ from a
/// device's in their last digits.
pub fn reference_vertices<'a>(
    events: impl Iterator<Item = &'a [BeamTrack]>,
    selection: &Selection,
    are_approximate: bool,
) -> Result<Vertices> {
    let mut vertices = Vertices::default();
    vertices.are_approximate = are_approximate;
    for all in events {
        check_track_count(all.len())?;
        let (found, of_tracks) = vertices_of(all, selection);
        vertices.push_event(found, &of_tracks);
    }
    Ok(vertices)
}

fn square(value: f32) -> f32 {
    value * value
}

/// An event's vertices, and the vertex of each of its tracks.
fn vertices_of(all: &[BeamTrack], selection: &Selection) -> (Vec<Vertex>, Vec<u32>) {
    let selected = all.iter().enumerate().filter(|(_, it)| is_selected(it, selection));
    let mut tracks: Vec<Track> = selected.map(|(row, it)| Track::new(row, it)).collect();
    tracks.sort_by(|one, other| one.z.total_cmp(&other.z));
    let reach = selection.reach();
    let mut clusters = find_peaks(&tracks, reach);
    for (round, temperature) in (0..).zip(TEMPERATURES) {
        let coolness = 1.0 / temperature;
        tracks.iter_mut().for_each(|track| track.share_among(&clusters, coolness, reach));
        clusters = clusters
            .iter()
            .map(|it| it.moved(&tracks[tracks_near(&tracks, it.z, reach)], coolness))
            .collect();
        clusters = prune(
            clusters,
            if round < STRICT_ROUND { FIRST_MIN_WEIGHT } else { selection.min_weight },
            selection.min_distance,
        );
    }
    tracks.iter_mut().for_each(|track| track.share_among(&clusters, 1.0, reach));

    let fit = |(number, it): (u32, &Cluster)| {
        fit_vertex(number, it, &tracks[tracks_near(&tracks, it.z, reach)], selection)
    };
    let mut of_tracks = vec![NONE; all.len()];
    tracks.iter().for_each(|track| of_tracks[track.row] = track.vertex);
    ((0..).zip(&clusters).map(fit).collect(), of_tracks)
}

fn is_selected(track: &BeamTrack, selection: &Selection) -> bool {
    track.ndf >= selection.min_ndf
        && track.z0.abs() < MAX_Z0
        && track.var_z0 < selection.max_z_variance
        && square(track.d0) < (track.var_d0 + selection.beam_variance) * 9.0
}

/// It stands for exp(-x / 2), and is 0 from x = 16 on.
fn bell(x: f32) -> f32 {
    let base = 1.0 - x * (1.0 / 16.0);
    if base > BELL_FLOOR { square(square(square(base))) } else { 0.0 }
}

/// The positions of the `sorted` items that are within `reach` of `z`.
fn near<T>(sorted: &[T], z_of: impl Fn(&T) -> f32, z: f32, reach: f32) -> Range<usize> {
    sorted.partition_point(|it| z_of(it) < z - reach)
        ..sorted.partition_point(|it| z_of(it) < z + reach)
}

fn tracks_near(tracks: &[Track<'_>], z: f32, reach: f32) -> Range<usize> {
    near(tracks, |it| it.z, z, reach)
}

/// A selected track.
pub struct Track<'a> {
    /// Its position in its event.
    row: usize,
    pub perigee: &'a BeamTrack,
    /// Its z0, and the inverse of that one's variance.
    pub z: f32,
    pub weight: f32,
    /// The inverse of its width in the density.
    sharpness: f32,
    /// The inverse of the sum of its affinities.
    norm: f32,
    /// The cluster that has more than half of it, or [`NONE`].
    pub vertex: u32,
}

impl<'a> Track<'a> {
    fn new(row: usize, perigee: &'a BeamTrack) -> Self {
        let variance = perigee.var_z0.max(MIN_VARIANCE);
        let sharpness = 1.0 / (variance + square(DENSITY_FLOOR)).sqrt();
        Self {
            row,
            perigee,
            z: perigee.z0,
            weight: 1.0 / variance,
            sharpness,
            norm: 1.0,
            vertex: NONE,
        }
    }

    /// `coolness` is the inverse of the temperature.
    fn affinity(&self, cluster: &Cluster, coolness: f32) -> f32 {
        bell(square(self.z - cluster.z) * self.weight * coolness) * cluster.size
    }

    /// Shares the track among the `clusters` and none, by its affinity to each.
    fn share_among(&mut self, clusters: &[Cluster], coolness: f32, reach: f32) {
        let (mut sum, mut greatest, mut best) = (bell(coolness * VERTEX_CHI2), 0.0, NONE);
        for number in near(clusters, |it| it.z, self.z, reach) {
            let affinity = self.affinity(&clusters[number], coolness);
            if affinity > greatest {
                (greatest, best) = (affinity, number as u32);
            }
            sum += affinity;
        }
        (self.norm, self.vertex) = (1.0 / sum, if 2.0 * greatest > sum { best } else { NONE });
    }

    /// The share of it that `cluster` has.
    pub fn share(&self, cluster: &Cluster, coolness: f32) -> f32 {
        self.affinity(cluster, coolness) * self.norm
    }
}

/// A vertex while only its z is known.
#[derive(Debug, Clone, Copy)]
pub struct Cluster {
    pub z: f32,
    /// The sum of its shares of tracks.
    size: f32,
    /// The inverse of the variance of z.
    precision: f32,
}

impl Cluster {
    /// The cluster at the mean of its shares of the `tracks`.
    fn moved(&self, tracks: &[Track<'_>], coolness: f32) -> Self {
        let (mut size, mut precision, mut pull) = (0.0, 1e-9, 0.0);
        for track in tracks {
            let share = track.share(self, coolness);
            size += share;
            precision += share * track.weight;
            pull += share * track.weight * (track.z - self.z);
        }
        Self { z: self.z + pull / precision, size, precision }
    }

    fn is_one_with(&self, other: &Self, min_distance: f32) -> bool {
        square(self.z - other.z) < (1.0 / self.precision + 1.0 / other.precision) * MERGE_CHI2
            || (self.z - other.z).abs() < min_distance
    }
}

/// A cluster at each track where the density has a peak. Of two equal heights, the first counts.
fn find_peaks(tracks: &[Track<'_>], reach: f32) -> Vec<Cluster> {
    let density = |&Track { z, .. }: &Track<'_>| {
        let others = &tracks[tracks_near(tracks, z, reach)];
        others
            .iter()
            .fold(0.0, |sum, it| sum + bell(square((z - it.z) * it.sharpness)) * it.sharpness)
    };
    let densities: Vec<f32> = tracks.iter().map(density).collect();
    let is_peak = |&own: &usize| {
        let is_near = |&other: &usize| (tracks[own].z - tracks[other].z).abs() < PEAK_DISTANCE;
        let is_higher = |other: usize| {
            densities[other] > densities[own] || densities[other] == densities[own] && other < own
        };
        !tracks_near(tracks, tracks[own].z, 2.0 * PEAK_DISTANCE).filter(is_near).any(is_higher)
    };
    (0..tracks.len())
        .filter(is_peak)
        .map(|own| Cluster { z: tracks[own].z, size: 1.0, precision: 0.0 })
        .collect()
}

/// Sorts the `clusters`. It drops those below the `least` size, and the smaller of two neighbours that
/// are too near to tell apart, or else the upper.
fn prune(mut clusters: Vec<Cluster>, least: f32, min_distance: f32) -> Vec<Cluster> {
    clusters.sort_by(|one, other| one.z.total_cmp(&other.z));
    let mut is_kept: Vec<bool> = clusters.iter().map(|it| it.size >= least).collect();
    for (lower, pair) in clusters.windows(2).enumerate() {
        if pair[0].is_one_with(&pair[1], min_distance) {
            is_kept[if pair[0].size < pair[1].size { lower } else { lower + 1 }] = false;
        }
    }
    clusters
        .into_iter()
        .zip(is_kept)
        .filter_map(|(cluster, is_kept)| is_kept.then_some(cluster))
        .collect()
}
