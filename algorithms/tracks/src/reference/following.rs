//! Following a seed: outwards from its second hit, and then inwards from its first.

use super::filter::{A, B, K, PHI, State, T};
use super::helix::{
    Errors, Point, Residual, Turn, arc_over, chord, inverse, penalty, radial_cosine, square,
};
use super::index::Hit;
use super::layers::{Incidence, Way, is_short_step};
use super::search::Prediction;
use super::seeds::Seed;
use super::{Outcome, Pass};
use crate::constants::*;

pub struct Candidate {
    /// The positions of its hits in their event, from the inside out. One may be there twice.
    pub rows: Vec<usize>,
    pub quality: f32,
}

/// The candidate that `seed` leads to, if it passes the cuts.
pub fn follow(pass: &Pass<'_>, seed: &Seed) -> Outcome<Option<Candidate>> {
    let (inner, outer) = (&pass.index.hits[seed.inner], &pass.index.hits[seed.outer]);
    let start = Progress {
        rows: Vec::new(),
        layers: 0,
        quality: seed.prior,
        k: seed.k,
        k_variance: seed.k_variance,
    };
    let outward = Walker::new(pass, Way::Outward, inner, outer, start).walk()?;
    if outward.layers == 1 {
        return Ok(None);
    }
    // Inwards, the curvature is the mean of the seed's and the one found outwards.
    let found_variance = outward.k_variance.max(0.0) + square(outward.k * (2.0 * LOSS_ERROR));
    let share = seed.k_variance / (found_variance + seed.k_variance);
    let (k, k_variance) = (-(seed.k + (outward.k - seed.k) * share), found_variance * share);
    let outward_hits = outward.rows.len();
    let both = Walker::new(pass, Way::Inward, outer, inner, Progress { k, k_variance, ..outward })
        .walk()?;

    let (way_out, way_in) = both.rows.split_at(outward_hits);
    let rows = way_in.iter().rev().chain(way_out).copied().collect();
    let is_good = both.layers >= pass.plan.layers && both.quality > pass.plan.quality;
    Ok(is_good.then_some(Candidate { rows, quality: both.quality }))
}

/// What is known of a track at a checkpoint.
#[derive(Debug, Clone)]
struct Progress {
    /// Its hits in the order in which they were found, and the number of layers that they are on.
    rows: Vec<usize>,
    layers: u32,
    quality: f32,
    k: f32,
    k_variance: f32,
}

/// A track on its way in one direction.
struct Walker<'a> {
    pass: &'a Pass<'a>,
    way: Way,
    state: State,
    /// The layer that it is on, its hit there, and its bend on the way to it.
    layer: usize,
    hit: Option<&'a Hit>,
    bend: f32,
    rows: Vec<usize>,
    layers: u32,
    quality: f32,
    checkpoint: Progress,
    /// The holes since that.
    holes: u32,
}

impl<'a> Walker<'a> {
    /// Starts at the hit `to`, on the arc from the hit `from`.
    fn new(pass: &'a Pass<'a>, way: Way, from: &Hit, to: &'a Hit, start: Progress) -> Self {
        let (bend, chord) = ((from.bend + to.bend) * 0.5, chord(from, to));
        let e = start.k * bend;
        let arc = arc_over(chord, e);
        let inverse_all = 1.0 / (chord * arc * to.r);
        let (inverse_arc, inverse_r) = (inverse_all * chord * to.r, inverse_all * chord * arc);
        let point =
            Point::end_of_arc(from, to, e, inverse_all * arc * to.r, (to.z - from.z) * inverse_arc);
        let (cos, sin) = (point.forward() * inverse_r, -point.leftward() * inverse_r);
        let errors = [from, to].map(|hit| pass.layout.layers[hit.layer].errors(cos, sin, point.t));
        Self {
            pass,
            way,
            state: State::of_pair(
                point,
                errors,
                inverse_arc,
                start.k,
                start.k_variance,
                bend * arc * 0.5,
            ),
            layer: to.layer,
            hit: Some(to),
            bend: to.bend,
            rows: [&start.rows[..], &[to.row]].concat(),
            layers: start.layers + 1,
            quality: start.quality,
            checkpoint: start,
            holes: 0,
        }
    }

    /// Goes as far as it can. It gives the last checkpoint, less one hole if any came after that.
    fn walk(mut self) -> Outcome<Progress> {
        self.leave_layer()?;
        for _ in 0..MAX_STEPS {
            let Some(step) = self.move_to_next_layer() else { break };
            if !self.search_layer(step)? {
                break;
            }
            self.leave_layer()?;
        }
        if self.holes > 0 {
            self.checkpoint.quality -= HOLE_COST;
        }
        Ok(self.checkpoint)
    }

    /// Whether another hit fits, with one left for the start of the way in.
    fn has_capacity(&self) -> bool {
        self.rows.len() < MAX_HITS as usize - 1
    }

    /// Takes more hits on the present layer, sets a checkpoint, and passes the layer's material.
    fn leave_layer(&mut self) -> Outcome {
        let (layout, State { point, k, c }) = (self.pass.layout, &self.state);
        let layer = &layout.layers[self.layer];
        let (at, k2) = (layer.incidence(*point), square(*k) + c[K][K].max(0.0));
        let scattering =
            layout.scattering(k2, square(point.t) + 1.0) * layer.scattering * at.inverse_facing;
        if let Some(hit) = self.hit {
            self.take_overlaps(hit, at, scattering)?;
            if self.quality > self.checkpoint.quality - HOLE_COST {
                let (k, k_variance) = (self.state.k, self.state.c[K][K]);
                self.checkpoint = Progress {
                    rows: self.rows.clone(),
                    layers: self.layers,
                    quality: self.quality,
                    k,
                    k_variance,
                };
                self.holes = 0;
            }
        }
        self.state.scatter(scattering);
        Ok(())
    }

    /// Takes hits from other sensors of the layer than that of the `first`.
    fn take_overlaps(&mut self, first: &Hit, at: Incidence, scattering: f32) -> Outcome {
        let (pass, here) = (self.pass, self.state.point);
        let (layer, w) = (&pass.layout.layers[self.layer], square(here.t) + 1.0);
        // An overlap may be anywhere in the layer's depth, so the search is centred on that.
        let depth = layer.position - layer.either(at.r, here.z);
        let ahead =
            if layer.either(at.cos, here.t) < 0.0 { -depth } else { depth } * at.inverse_facing;
        let gap2 = square(layer.half * at.inverse_facing);
        let errors = layer.errors(at.cos, at.sin, here.t).plus(
            scattering * w * gap2,
            0.0,
            scattering * square(w) * gap2,
        );
        let bend = self.bend;
        let predict = |State { point, k, c }: &State| Prediction {
            point: point.nudged(k * bend, ahead),
            e: k * bend,
            errors: errors.plus(c[A][A] + gap2 * c[PHI][PHI], c[A][B], c[B][B] + gap2 * c[T][T]),
        };
        let centre = Incidence { r: at.r + ahead * at.cos, ..at };
        let window = pass.window(self.layer, &predict(&self.state), centre, OVERLAP_CHI2);

        let depth_of = |hit: &Hit| layer.either(hit.r, hit.z);
        let mut depths = vec![depth_of(first)];
        while depths.len() <= MAX_OVERLAPS as usize && self.has_capacity() {
            let prediction = predict(&self.state);
            let is_on_new_sensor =
                |hit: &Hit| depths.iter().all(|known| (depth_of(hit) - known).abs() >= OVERLAP_GAP);
            let Some((hit, chi2)) =
                pass.nearest(&window, &prediction, OVERLAP_CHI2, is_on_new_sensor)?
            else {
                break;
            };
            let gain = prediction.sharpness(at) - LN_TAU - pass.density_at(hit) + LN_OVERLAP_CHANCE
                - penalty(chi2);
            if gain <= 0.0 {
                break;
            }
            let miss = prediction.residual(hit);
            self.state.update(Residual { ahead: miss.ahead + ahead, ..miss }, errors, 1.0);
            self.quality += gain;
            self.rows.push(hit.row);
            depths.push(depth_of(hit));
        }
        Ok(())
    }

    /// Moves to the next layer, if there is one.
    fn move_to_next_layer(&mut self) -> Option<Step> {
        let (layout, state) = (self.pass.layout, &mut self.state);
        let (from, k) = (state.point, state.k);
        let (next, guess) = layout.next_layer(self.layer, from, k * self.bend, self.way)?;

        // The field half way bends the track, and its part across the beam also tilts it.
        let middle = from.after(Turn::new(k * self.bend, guess * 0.5));
        let [along, outward] = layout.field(middle.r2().sqrt(), middle.z);
        let (bend, w) = (along - from.t * outward * middle.forward(), square(from.t) + 1.0);
        let (e, tilt) = (k * bend, -k * guess * outward * middle.leftward());
        state.point.t += tilt * w * 0.5;
        let layer = &layout.layers[next];
        let arc = layer.either(guess, (layer.position - from.z) * inverse(state.point.t));
        if !is_short_step(arc, e) {
            return None;
        }
        let field_variance = square((1.0 - bend) * k * FIELD_ERROR);
        state.c[K][K] += field_variance;
        state.c[T][T] += field_variance * w * square(guess * 0.5);
        state.transport(Turn::new(e, arc), bend);
        state.point.t += tilt * w * 0.5;
        state.k *= state.point.t * tilt + 1.0;
        (self.layer, self.bend) = (next, bend);
        Some(Step { e, w })
    }

    /// Takes the best hit of the layer that `step` has led to, or counts a hole. It gives whether to go on.
    fn search_layer(&mut self, step: Step) -> Outcome<bool> {
        let (pass, State { point, c, .. }) = (self.pass, self.state.clone());
        let layer = &pass.layout.layers[self.layer];
        let at = layer.incidence(point);
        let errors = layer.errors(at.cos, at.sin, point.t);
        let (mut total, mut left) = (errors.plus(c[A][A], c[A][B], c[B][B]), 0.0);
        if let Some((shift, narrowing)) = self.towards_beam(step, at) {
            (total, left) =
                (Errors { aa: total.aa - narrowing, ab: errors.ab, bb: total.bb }, shift);
        }
        let prediction = Prediction { point: point.shifted(left), e: step.e, errors: total };
        let along = layer.either(point.z, at.r);
        let peak = prediction.sharpness(at) - LN_TAU - pass.index.grids[self.layer].density(along);
        let is_sound = total.aa > 0.0 && total.determinant() > 0.0;
        if !is_sound || peak <= MIN_GAIN || !self.has_capacity() {
            return Ok(false);
        }

        let window = pass.window(self.layer, &prediction, at, HIT_CHI2);
        let best = pass
            .nearest(&window, &prediction, HIT_CHI2, |_| true)?
            .filter(|&(_, chi2)| peak - penalty(chi2) > MIN_GAIN);
        self.hit = best.map(|(hit, _)| hit);
        if let Some((hit, chi2)) = best {
            // A far hit says that the track has scattered more than usual.
            let (miss, scale) = (
                prediction.residual(hit),
                ((chi2 + TAIL_DEGREES) * (1.0 / (TAIL_DEGREES + 2.0))).max(1.0),
            );
            self.state.update(Residual { a: miss.a + left, ..miss }, errors, scale);
            self.quality += peak - penalty(chi2);
            self.rows.push(hit.row);
            self.layers += 1;
            return Ok(true);
        }
        let blur = layer.half * layer.either(point.t.abs(), 1.0) + total.bb.max(0.0).sqrt() * 2.0;
        if (along - layer.low).min(layer.high - along)
            < layer.either(blur, blur * at.inverse_facing) + EDGE
        {
            self.quality -= EDGE_COST;
            return Ok(true);
        }
        self.quality -= HOLE_COST;
        self.holes += 1;
        Ok(self.holes < MAX_HOLES && self.quality >= MIN_QUALITY)
    }

    /// What knowing that the track comes from the beam line does to a: its shift, and what its variance
    /// loses. That holds only on the way in, and for a track that agrees with it.
    fn towards_beam(&self, Step { e, w }: Step, at: Incidence) -> Option<(f32, f32)> {
        let (Pass { layout, plan, .. }, State { point, k, c }) = (self.pass, &self.state);
        let scattering = layout.scattering(square(*k), w)
            * layout.layers[self.layer].scattering
            * at.inverse_facing;
        let of_origin = scattering * w * square(at.r) * INNER_MATERIAL + square(plan.d0);
        let (by_phi, by_k) = (at.r * radial_cosine(e, at.r), square(at.r) * 0.5);
        let h_times = |values: [f32; 5]| values[A] + by_phi * values[PHI] + by_k * values[K];
        let (c_ht, miss) = (c.map(h_times), -(point.leftward() + e * by_k));
        let variance = (h_times(c_ht) + of_origin).max(1e-12);
        let gain = c_ht[A] / variance;
        (self.way == Way::Inward && square(miss) < variance * 9.0)
            .then_some((gain * miss, gain * c_ht[A]))
    }
}

/// The way from one layer to the next: its curvature, and 1 + t² at its start.
#[derive(Debug, Clone, Copy)]
struct Step {
    e: f32,
    w: f32,
}
