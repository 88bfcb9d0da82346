//! The pairs of hits on a link that a track from the beam spot could have made.

use super::helix::{arc_over, inverse, square};
use super::index::Hit;
use super::{Outcome, Pass};
use crate::constants::{MIN_FACING, Z_SIGMAS};
use crate::layout::{Layer, Link};

/// The places of the hits on `link` that make a pair with `hit`.
pub fn partners(pass: &Pass<'_>, hit: &Hit, link: &Link) -> Outcome<Vec<usize>> {
    let (from, to) = (&pass.layout.layers[hit.layer], &pass.layout.layers[link.layer]);
    if !(link.low..=link.high).contains(&from.either(hit.z, hit.r)) {
        return Ok(Vec::new());
    }
    let (inverse_r, curvature, d0) = (1.0 / hit.r, hit.bend * pass.plan.curvature, pass.plan.d0);
    let (e, spread) = (curvature.min(inverse_r * 1.8), spread_along_beam(pass, hit, from, to));
    let range = if to.is_barrel {
        Some(range_on_barrel(hit, to, e, spread))
    } else {
        range_on_disk(hit, to, e, spread)
    };
    let Some([low, high]) = range.filter(|&[low, high]| high > to.low && low < to.high) else {
        return Ok(Vec::new());
    };
    let widest = to.either(to.position + to.half, high.min(to.high)).max(hit.r);
    let angle = e * (arc_over(widest, e) - arc_over(hit.r, e)) * 0.5
        + (inverse_r - 1.0 / widest) * d0 * 2.0;

    let mut places =
        pass.index.grids[link.layer].window(hit.x, hit.y, angle, low, high).places(&pass.work)?;
    places.retain(|&place| {
        let other = &pass.index.hits[place];
        // The limit on the curvature, squared and without its divisions.
        let (cross, chord2) =
            (hit.x * other.y - hit.y * other.x, square(other.x - hit.x) + square(other.y - hit.y));
        let (limit, along) =
            (curvature * hit.r * other.r * 0.5 + 2.0 * d0, to.either(other.z, other.r));
        square(cross) < square(limit) * chord2 && other.r > hit.r && along > low && along < high
    });
    Ok(places)
}

/// How far from the origin the line through `hit` and a hit on the layer `to` may meet the beam.
fn spread_along_beam(pass: &Pass<'_>, hit: &Hit, from: &Layer, to: &Layer) -> f32 {
    let inverse_r = 1.0 / hit.r;
    let t = hit.z * inverse_r;
    let w = square(t) + 1.0;
    let lever = 1.0 / (to.position * to.either(inverse_r, inverse(hit.z)) - 1.0).max(0.05);
    let facing = from.either(1.0, t.abs().max(MIN_FACING));
    let scattering =
        pass.layout.scattering(square(pass.plan.curvature), w) * from.scattering / facing;
    let variance = from.radial_variance(t) * square(lever + 1.0)
        + to.radial_variance(t) * square(lever)
        + scattering * square(w * hit.r)
        + pass.plan.z_variance;
    variance.sqrt() * Z_SIGMAS
}

/// The z of tracks from both ends of the beam spot, straight to the near side or curved to the far one.
fn range_on_barrel(hit: &Hit, to: &Layer, e: f32, spread: f32) -> [f32; 2] {
    let straight = (to.position - to.half) * (1.0 / hit.r);
    let curved = arc_over(to.position + to.half, e) / arc_over(hit.r, e);
    let from = |z0: f32| [straight, curved].map(|ratio| z0 + (hit.z - z0) * ratio);
    let (lows, highs) = (from(spread), from(-spread));
    [lows[0].min(lows[1]), highs[0].max(highs[1])]
}

/// The r of a track that curves from the far end of the beam spot, and of a straight one from the near end.
fn range_on_disk(hit: &Hit, to: &Layer, e: f32, spread: f32) -> Option<[f32; 2]> {
    let (z, distance) = (if to.position < 0.0 { -hit.z } else { hit.z }, to.position.abs());
    let turn = e * arc_over(hit.r, e) * (distance - to.half + spread) / (z + spread).max(1e-6);
    let half_turn = (turn * 0.5).min(1.5);
    let inner = half_turn * (1.0 - square(half_turn) * (1.0 / 6.0)) * 2.0 / e;
    let outer = if z > spread {
        hit.r * (distance + to.half - spread) / (z - spread).max(1e-6)
    } else {
        f32::MAX
    };
    (z + spread > 0.0).then_some([inner, outer.min(to.high + 1.0)])
}
