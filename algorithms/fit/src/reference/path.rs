//! A tracker's roads: the order of their hits, and their holes. It is in `f32`, since it decides.

use hitcube_core::Result;
use hitcube_core::maths::trigonometry::host::{atan2, sin_cos};
use hitcube_primitives::Plane;

use super::track::Outcome;
use crate::constants::AXIS_TOLERANCE;
use crate::data::detector::Shell;
use crate::data::hit::Axes;
use crate::{Candidates, Detector, Hit, Status};

/// What a track meets on its way.
#[derive(Debug, Clone, Copy)]
pub(super) enum Stop {
    /// A hit, its sensor's axes if it has its own, and whether its layer's material is here.
    Hit(Hit, Option<[[f64; 3]; 2]>, bool),
    /// A shell without a hit.
    Hole(Shell),
}

/// The stops of a road from the beam line outwards.
pub(super) struct Path {
    pub stops: Vec<Stop>,
    /// The position of the first hit among them.
    pub first: usize,
    pub hits: Vec<Hit>,
    /// Their rows in the input.
    pub rows: Vec<usize>,
    /// The position of the seed's second hit among the hits.
    pub middle: usize,
    pub has_sound_axes: bool,
}

fn r_and_z(hit: &Hit) -> [f32; 2] {
    let [x, y, z] = hit.position;
    [(x * x + y * y).sqrt(), z]
}

fn are_sound([u, v]: [[f32; 3]; 2]) -> bool {
    let dot = |a: [f32; 3], b: [f32; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    [dot(u, u) - 1.0, dot(v, v) - 1.0, dot(u, v)].iter().all(|it| it.abs() <= AXIS_TOLERANCE)
}

/// Whether the line between two points in r and z crosses `shell`. It must cross a barrel outwards.
fn crosses(shell: &Shell, from: [f32; 2], to: [f32; 2]) -> bool {
    let (across, along) = if shell.is_disk { (1, 0) } else { (0, 1) };
    let (before, after) =
        (from[across] - shell.position as f32, to[across] - shell.position as f32);
    let place = from[along] + (to[along] - from[along]) * (before / (before - after));
    before * after < 0.0
        && (shell.is_disk || before < 0.0)
        && place > shell.range[0] as f32
        && place < shell.range[1] as f32
}

impl Path {
    /// `shells` are the `layers`, and then the tubes.
    pub fn of(input: &Candidates, road: usize, shells: &[Shell], layers: usize) -> Outcome<Self> {
        let rows = input.list(road)?;
        let listed: Vec<Hit> = input.hits.0[rows.clone()].iter().map(Hit::unpacked).collect();
        if listed.iter().any(|hit| hit.layer as usize >= layers) {
            return Err(Status::BadIndex);
        }
        if listed.len() < 3 || listed.iter().map(super::fitter::coordinates).sum::<u32>() < 6 {
            return Err(Status::TooFewHits);
        }
        let inner =
            listed.iter().map(r_and_z).fold([1e9, 0.0], |a, b| if b[0] < a[0] { b } else { a });
        let distance = |hit: usize| {
            let [r, z] = r_and_z(&listed[hit]);
            ((r - inner[0]) * (r - inner[0]) + (z - inner[1]) * (z - inner[1])).sqrt()
        };
        let mut order: Vec<usize> = (0..listed.len()).collect();
        order.sort_by_key(|&hit| distance(hit).abs().to_bits());
        let half_way = distance(order[order.len() - 1]) * 0.5;
        let gap = |&rank: &usize| ((distance(order[rank]) - half_way).abs().to_bits(), order[rank]);
        let middle = (1..order.len() - 1).min_by_key(gap).expect("there are three hits");

        let hits: Vec<Hit> = order.iter().map(|&hit| listed[hit]).collect();
        let centre = r_and_z(&hits[middle]);
        let mut from =
            [0.0, inner[1] - inner[0] * (centre[1] - inner[1]) / (centre[0] - inner[0]).max(1e-3)];
        let mut path = Self {
            stops: Vec::new(),
            first: 0,
            hits: Vec::new(),
            rows: order.iter().map(|hit| rows.start + hit).collect(),
            middle,
            has_sound_axes: true,
        };
        let most_holes = shells.len().min(Candidates::MAX_HOLES);
        for (rank, hit) in hits.iter().enumerate() {
            let earlier = rank.checked_sub(1).map(|it| hits[it].layer);
            for (layer, shell) in (0..).zip(shells).filter(|_| earlier != Some(hit.layer)) {
                let is_other = layer != hit.layer && earlier != Some(layer);
                if is_other
                    && crosses(shell, from, r_and_z(hit))
                    && path.stops.len() - rank < most_holes
                {
                    path.stops.push(Stop::Hole(*shell));
                }
            }
            path.first = if rank == 0 { path.stops.len() } else { path.first };
            let axes = input.axes.as_ref().map(|all| {
                let Axes { ux, uy, uz, vx, vy, vz, .. } = all[rows.start + order[rank]];
                [[ux, uy, uz], [vx, vy, vz]]
            });
            let axes = axes.filter(|axes| *axes != [[0.0; 3]; 2]);
            path.has_sound_axes &= axes.is_none_or(are_sound);
            let is_last_of_layer = hits.get(rank + 1).is_none_or(|next| next.layer != hit.layer);
            path.stops.push(Stop::Hit(
                *hit,
                axes.map(|it| it.map(|axis| axis.map(f64::from))),
                is_last_of_layer,
            ));
            from = r_and_z(hit);
        }
        Ok(Self { hits, ..path })
    }
}

/// Roads of hits that each have a layer, a global position and perhaps a plane.
pub(crate) fn gather_hits(
    lists: impl Iterator<Item = impl Iterator<Item = (u32, [f32; 3], Option<Plane>)>>,
    detector: &Detector,
) -> Result<Candidates> {
    let mut axes = Vec::new();
    let mut framed = |(layer, [x, y, z], plane): (u32, [f32; 3], Option<Plane>)| {
        let (alpha, usual) =
            (atan2(y, x), detector.layers().get(layer as usize).and_then(|it| it.resolution));
        let (sin, cos) = sin_cos(alpha);
        let [u, v] = plane.map_or(usual.unwrap_or_default().map(|it| it as f32), |it| it.sigmas());
        axes.push(plane.map(|it| it.axes()).unwrap_or_default());
        Hit::new(
            layer,
            alpha,
            [x * cos + y * sin, y * cos - x * sin, z],
            [u * u.abs(), 0.0, v * v.abs()],
        )
    };
    let lists: Vec<Vec<Hit>> = lists.map(|list| list.map(&mut framed).collect()).collect();
    Candidates::from_lists(lists).with_axes(&axes)
}
