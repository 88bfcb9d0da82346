//! Seeds: the pairs that, with the beam line, point at a third hit.

use std::f32::consts::{PI, TAU};

use super::helix::{Point, Turn, arc_over, chord, ln, penalty, polynomial, radial_cosine, square};
use super::index::Hit;
use super::layers::Way;
use super::pairs::partners;
use super::search::Prediction;
use super::{Outcome, Pass};
use crate::constants::*;

#[derive(Debug, Clone, Copy)]
pub struct Seed {
    /// The places of its hits.
    pub inner: usize,
    pub outer: usize,
    /// The curvature in the central field, and its variance.
    pub k: f32,
    pub k_variance: f32,
    /// The log odds of the pair alone, and with its third hit.
    pub prior: f32,
    pub worth: f32,
}

/// The best seeds of each first hit, and of those the best of each second hit. They are in the order
/// of their second hits, and then the best first.
pub fn find_seeds(pass: &Pass<'_>) -> Outcome<Vec<Seed>> {
    let (keep, mut seeds) = (pass.plan.keep as usize, Vec::new());
    for (grid, links) in pass.index.grids.iter().zip(&pass.plan.links) {
        for inner in grid.places() {
            let mut own = Vec::new();
            for link in links {
                for outer in partners(pass, &pass.index.hits[inner], link)? {
                    pass.work.charge(PAIR_WORK.into())?;
                    own.extend(weigh(pass, inner, outer)?);
                }
            }
            own.sort_by(|one, other| {
                other.worth.total_cmp(&one.worth).then(one.outer.cmp(&other.outer))
            });
            seeds.extend(own.into_iter().take(keep));
        }
    }
    // The sort is stable, so seeds of equal worth stay in the order of their first hits.
    seeds.sort_by(|one, other| one.outer.cmp(&other.outer).then(other.worth.total_cmp(&one.worth)));
    Ok(seeds
        .chunk_by(|one, other| one.outer == other.outer)
        .flat_map(|own| own.iter().take(keep))
        .copied()
        .collect())
}

/// The seed of a pair of places, if it has a third hit with which it passes the cut.
fn weigh(pass: &Pass<'_>, inner: usize, outer: usize) -> Outcome<Option<Seed>> {
    let Some(pair) = Pair::new(pass, &pass.index.hits[inner], &pass.index.hits[outer]) else {
        return Ok(None);
    };
    let seed = |worth| Seed {
        inner,
        outer,
        k: pair.k,
        k_variance: pair.k_variance,
        prior: pair.prior,
        worth,
    };
    Ok(pair.worth(pass)?.map(seed))
}

/// The helix from the beam line through two hits.
struct Pair<'a> {
    a: &'a Hit,
    b: &'a Hit,
    /// Its point at the second hit, and the arc between the two.
    end: Point,
    arc: f32,
    inverse_arc: f32,
    /// Its curvature between the hits, and in the central field.
    e: f32,
    e_variance: f32,
    k: f32,
    k_variance: f32,
    /// The variance of the azimuth that the second layer adds.
    scattering: f32,
    prior: f32,
}

impl<'a> Pair<'a> {
    /// There is none if it misses the beam spot.
    fn new(pass: &Pass<'_>, a: &'a Hit, b: &'a Hit) -> Option<Self> {
        let (layout, plan) = (pass.layout, pass.plan);
        let (of_a, of_b, chord) = (&layout.layers[a.layer], &layout.layers[b.layer], chord(a, b));
        let inverse_all = 1.0 / (chord * a.r * b.r);
        let (inverse_radii, e) = (inverse_all * chord, (a.x * b.y - a.y * b.x) * inverse_all * 2.0);
        let (inverse_a, inverse_b) = (inverse_radii * b.r, inverse_radii * a.r);
        let (arc, to_a) = (arc_over(chord, e), arc_over(a.r, e));
        let inverse_both = 1.0 / (arc * a.bend);
        let (inverse_arc, inverse_bend) = (inverse_both * a.bend, inverse_both * arc);
        let (k, t) = (e * inverse_bend, (b.z - a.z) * inverse_arc);
        let (z0, w, lever) = (a.z - t * to_a, square(t) + 1.0, to_a * inverse_arc);

        let [facing_a, facing_b] =
            [of_a, of_b].map(|it| it.either(radial_cosine(e, b.r), t.abs().max(MIN_FACING)));
        let k2 = square(k) + square(inverse_radii * plan.d0 * 2.0) + 1e-7;
        let scattering = layout.scattering(k2, w) * w / (facing_a * facing_b);
        let (in_a, in_b) =
            (scattering * facing_b * of_a.scattering, scattering * facing_a * of_b.scattering);
        let z_variance = of_a.radial_variance(t) * square(lever + 1.0)
            + of_b.radial_variance(t) * square(lever)
            + in_a * w * square(to_a)
            + plan.z_variance;
        let of_origin = (square(plan.d0) + of_a.uu * square(b.r * inverse_arc)) * square(inverse_a);
        let e_variance = (in_a * INNER_MATERIAL + of_origin + of_b.uu * square(inverse_arc))
            * square(inverse_b)
            * 4.0;

        // Curvatures have Cauchy's distribution, and origins a normal one. This is the square of their
        // density at the second hit.
        let typical = layout.typical_curvature;
        let spread2 = square(square(typical) + square(k));
        let inverse_spreads = 1.0 / (spread2 * z_variance);
        let pull2 = square(z0) * inverse_spreads * spread2;
        let density2 = square(lever * inverse_arc * inverse_b * facing_b * typical)
            * inverse_spreads
            * (4.0 / (PI * PI * TAU));
        (pull2 < square(Z_SIGMAS)).then(|| Self {
            a,
            b,
            end: Point::end_of_arc(a, b, e, inverse_all * a.r * b.r, t),
            arc,
            inverse_arc,
            e,
            e_variance,
            k,
            k_variance: e_variance * square(inverse_bend),
            scattering: in_b,
            prior: (ln(density2) - pull2) * 0.5 - pass.density_at(b),
        })
    }

    /// The variances of a and b that the pair adds to a hit which is an arc `further` on.
    fn variances_after(&self, pass: &Pass<'_>, further: f32) -> [f32; 2] {
        let (of_a, of_b, t) =
            (&pass.layout.layers[self.a.layer], &pass.layout.layers[self.b.layer], self.end.t);
        let (ratio, whole_arc) = (further * self.inverse_arc, self.arc + further);
        let of_hits =
            |first: f32, second: f32| second * square(ratio + 1.0) + first * square(ratio);
        let (sag, scattered) = (further * whole_arc * 0.5, self.scattering * square(further));
        [
            of_hits(of_a.uu, of_b.uu) + self.e_variance * square(sag) + scattered,
            of_hits(of_a.radial_variance(t), of_b.radial_variance(t))
                + scattered * (square(t) + 1.0)
                + self.e_variance * square(t * self.e * sag * whole_arc * (1.0 / 3.0)),
        ]
    }

    /// The log odds with the best hit on the next layer, if they pass the cut.
    fn worth(&self, pass: &Pass<'_>) -> Outcome<Option<f32>> {
        let e = self.k * self.b.bend;
        let Some((third, further)) = pass.layout.next_layer(self.b.layer, self.end, e, Way::OfSeed)
        else {
            return Ok(None);
        };
        let (layer, point) = (&pass.layout.layers[third], self.end.after(Turn::new(e, further)));
        let (at, [aa, bb]) = (layer.incidence(point), self.variances_after(pass, further));
        let prediction = Prediction {
            point,
            e,
            errors: layer.errors(at.cos, at.sin, point.t).plus(aa, 0.0, bb),
        };
        let density = pass.index.grids[third].density(layer.either(point.z, at.r));
        let peak = self.prior + prediction.sharpness(at) - LN_TAU - density;

        // The cut becomes a limit on χ².
        let excess = (peak - pass.plan.cut) * (1.0 / TAIL_POWER);
        if excess <= 0.0 {
            return Ok(None);
        }
        let limit = (polynomial(excess, GROWTH) * TAIL_DEGREES).min(SEED_CHI2);
        let best =
            pass.nearest(&pass.window(third, &prediction, at, limit), &prediction, limit, |_| {
                true
            })?;
        Ok(best.map(|(_, chi2)| peak - penalty(chi2)))
    }
}
