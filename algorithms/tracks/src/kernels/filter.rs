//! A Kalman filter (Frühwirth, NIM A 262 (1987) 444) in the track's own frame, in which barrels and
//! disks are alike.
//!
//! The parameters are a and b, the offsets to the left and in z on the upright plane across the
//! track; the azimuth p; the slope t; and the curvature k in the central field.

use hitcube_core::prelude::*;

use super::helix::{Errors, Point, Real, Residual, Turn};
use crate::constants::LOSS_ERROR;

/// A track in each lane. A field of two letters is the covariance of those two parameters.
#[derive(CubeType)]
pub struct State<N: Size> {
    pub x: Real<N>,
    pub y: Real<N>,
    pub z: Real<N>,
    pub c: Real<N>,
    pub s: Real<N>,
    pub t: Real<N>,
    pub k: Real<N>,
    pub aa: Real<N>,
    pub ab: Real<N>,
    pub bb: Real<N>,
    pub ap: Real<N>,
    pub bp: Real<N>,
    pub pp: Real<N>,
    pub at: Real<N>,
    pub bt: Real<N>,
    pub pt: Real<N>,
    pub tt: Real<N>,
    pub ak: Real<N>,
    pub bk: Real<N>,
    pub pk: Real<N>,
    pub tk: Real<N>,
    pub kk: Real<N>,
}

/// The elements of a step's Jacobian that are not those of the identity: `a_p` is da/dp. Both
/// da/da and dp/dp are `cos`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Jacobian<N: Size> {
    cos: Real<N>,
    a_p: Real<N>,
    a_k: Real<N>,
    b_a: Real<N>,
    b_p: Real<N>,
    b_t: Real<N>,
    b_k: Real<N>,
    p_a: Real<N>,
    p_k: Real<N>,
}

#[cube]
impl<N: Size> Jacobian<N> {
    fn new_a(&self, a: Real<N>, p: Real<N>, k: Real<N>) -> Real<N> {
        self.cos * a + self.a_p * p + self.a_k * k
    }

    fn new_b(&self, a: Real<N>, b: Real<N>, p: Real<N>, t: Real<N>, k: Real<N>) -> Real<N> {
        b + self.b_t * t + (self.b_a * a + self.b_p * p + self.b_k * k)
    }

    fn new_p(&self, a: Real<N>, p: Real<N>, k: Real<N>) -> Real<N> {
        self.p_a * a + self.cos * p + self.p_k * k
    }
}

/// One parameter's covariances with the two residuals of a hit, and its gain for each.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
struct Gain<N: Size> {
    with_a: Real<N>,
    with_b: Real<N>,
    for_a: Real<N>,
    for_b: Real<N>,
}

#[cube]
impl<N: Size> Gain<N> {
    /// `weights` is the inverse of the residuals' covariance.
    fn new(with_a: Real<N>, with_b: Real<N>, weights: Errors<N>) -> Gain<N> {
        let (for_a, for_b) =
            (with_a * weights.aa + with_b * weights.ab, with_a * weights.ab + with_b * weights.bb);
        Gain::<N> { with_a, with_b, for_a, for_b }
    }

    fn shift(&self, a: Real<N>, b: Real<N>) -> Real<N> {
        self.for_a * a + self.for_b * b
    }

    /// What the hit takes from the covariance of this parameter and the `other`.
    fn loss(&self, other: Gain<N>) -> Real<N> {
        self.shift(other.with_a, other.with_b)
    }
}

#[cube]
impl<N: Size> State<N> {
    /// A track that is sound, for lanes that have none yet.
    pub fn idle(one: Real<N>) -> State<N> {
        let zero = one.constant(0.0f64);
        State::<N> {
            x: one,
            y: zero,
            z: zero,
            c: one,
            s: zero,
            t: zero,
            k: zero,
            aa: zero,
            ab: zero,
            bb: zero,
            ap: zero,
            bp: zero,
            pp: zero,
            at: zero,
            bt: zero,
            pt: zero,
            tt: zero,
            ak: zero,
            bk: zero,
            pk: zero,
            tk: zero,
            kk: zero,
        }
    }

    pub fn point(&self) -> Point<N> {
        Point::<N> {
            x: self.x.copy(),
            y: self.y.copy(),
            z: self.z.copy(),
            c: self.c.copy(),
            s: self.s.copy(),
            t: self.t.copy(),
        }
    }

    /// Starts the lanes of `mask` at `point`, the `second` hit of a pair. `by_k` is what the
    /// curvature does to the azimuth there.
    #[allow(clippy::too_many_arguments, reason = "they are the terms of one formula")]
    pub fn start(
        &mut self,
        mask: Mask<N>,
        point: Point<N>,
        first: Errors<N>,
        second: Errors<N>,
        inverse_arc: Real<N>,
        k: Real<N>,
        k_variance: Real<N>,
        by_k: Real<N>,
    ) {
        let (both, per_arc2, zero) =
            (first.plus(second.aa, second.ab, second.bb), inverse_arc.square(), k.constant(0.0f64));
        self.x = mask.select(point.x, self.x);
        self.y = mask.select(point.y, self.y);
        self.z = mask.select(point.z, self.z);
        self.c = mask.select(point.c, self.c);
        self.s = mask.select(point.s, self.s);
        self.t = mask.select(point.t, self.t);
        self.k = mask.select(k, self.k);
        self.aa = mask.select(second.aa, self.aa);
        self.ab = mask.select(second.ab, self.ab);
        self.bb = mask.select(second.bb, self.bb);
        self.ap = mask.select(second.aa * inverse_arc, self.ap);
        self.bp = mask.select(second.ab * inverse_arc, self.bp);
        self.pp = mask.select(both.aa * per_arc2 + by_k.square() * k_variance, self.pp);
        self.at = mask.select(second.ab * inverse_arc, self.at);
        self.bt = mask.select(second.bb * inverse_arc, self.bt);
        self.pt = mask.select(both.ab * per_arc2, self.pt);
        self.tt = mask.select(both.bb * per_arc2, self.tt);
        self.ak = mask.select(zero, self.ak);
        self.bk = mask.select(zero, self.bk);
        self.pk = mask.select(by_k * k_variance, self.pk);
        self.tk = mask.select(zero, self.tk);
        self.kk = mask.select(k_variance, self.kk);
    }

    /// Adds scattering by an angle of this `variance`, and the error that stands for energy loss.
    pub fn scatter(&mut self, variance: Real<N>) {
        let w = self.t.square() + 1.0f32;
        self.pp += variance * w;
        self.tt += variance * w.square();
        self.tk += variance * w * self.t * self.k;
        self.kk +=
            (variance * self.t.square() + comptime![LOSS_ERROR * LOSS_ERROR]) * self.k.square();
    }

    /// Moves along `turn`, whose curvature is `bend` times k.
    pub fn transport(&mut self, turn: Turn<N>, bend: Real<N>) {
        let (tilt, there) = (-self.t * turn.e, self.point().after(turn));
        let j = Jacobian::<N> {
            cos: turn.cos,
            a_p: turn.ahead,
            a_k: bend * turn.aside,
            b_a: tilt * turn.ahead,
            b_p: tilt * turn.aside,
            b_t: turn.arc,
            b_k: tilt * bend * turn.arc * turn.arc.square() * comptime![1.0f32 / 6.0],
            p_a: -turn.e * turn.sin,
            p_k: bend * turn.ahead,
        };
        // The covariances of each new parameter with the old ones.
        let (a_a, a_p) = (j.new_a(self.aa, self.ap, self.ak), j.new_a(self.ap, self.pp, self.pk));
        let (a_t, a_k) = (j.new_a(self.at, self.pt, self.tk), j.new_a(self.ak, self.pk, self.kk));
        let (p_a, p_p) = (j.new_p(self.aa, self.ap, self.ak), j.new_p(self.ap, self.pp, self.pk));
        let (p_t, p_k) = (j.new_p(self.at, self.pt, self.tk), j.new_p(self.ak, self.pk, self.kk));
        let b_a = j.new_b(self.aa, self.ab, self.ap, self.at, self.ak);
        let b_b = j.new_b(self.ab, self.bb, self.bp, self.bt, self.bk);
        let b_p = j.new_b(self.ap, self.bp, self.pp, self.pt, self.pk);
        let b_t = j.new_b(self.at, self.bt, self.pt, self.tt, self.tk);
        let b_k = j.new_b(self.ak, self.bk, self.pk, self.tk, self.kk);
        self.aa = j.new_a(a_a, a_p, a_k);
        self.ab = j.new_a(b_a, b_p, b_k);
        self.bb = j.new_b(b_a, b_b, b_p, b_t, b_k);
        self.ap = j.new_a(p_a, p_p, p_k);
        self.bp = j.new_p(b_a, b_p, b_k);
        self.pp = j.new_p(p_a, p_p, p_k);
        self.at = a_t;
        self.bt = b_t;
        self.pt = p_t;
        self.ak = a_k;
        self.bk = b_k;
        self.pk = p_k;
        self.x = there.x;
        self.y = there.y;
        self.z = there.z;
        self.c = there.c;
        self.s = there.s;
    }

    /// Takes in a hit with these `errors` in the lanes of `mask`, and multiplies their covariance by
    /// `scale`. The other lanes keep their values.
    pub fn update(&mut self, mask: Mask<N>, miss: Residual<N>, errors: Errors<N>, scale: Real<N>) {
        let (a, b, ahead) = (miss.a.or_zero(mask), miss.b.or_zero(mask), miss.ahead.or_zero(mask));
        let (a_a, a_b) = (self.aa + ahead * self.ap, self.ab + ahead * self.at);
        let (b_a, b_b) = (self.ab + ahead * self.bp, self.bb + ahead * self.bt);
        let (p_a, p_b) = (self.ap + ahead * self.pp, self.bp + ahead * self.pt);
        let (t_a, t_b) = (self.at + ahead * self.pt, self.bt + ahead * self.tt);
        let total = errors.plus(a_a + ahead * p_a, b_a + ahead * t_a, b_b + ahead * t_b);
        let inverse = total.inverse_determinant();
        let weights = Errors::<N> {
            aa: (total.bb * inverse).or_zero(mask),
            ab: (-total.ab * inverse).or_zero(mask),
            bb: (total.aa * inverse).or_zero(mask),
        };
        let (of_a, of_b) = (Gain::<N>::new(a_a, a_b, weights), Gain::<N>::new(b_a, b_b, weights));
        let (of_p, of_t) = (Gain::<N>::new(p_a, p_b, weights), Gain::<N>::new(t_a, t_b, weights));
        let of_k = Gain::<N>::new(self.ak + ahead * self.pk, self.bk + ahead * self.tk, weights);
        let scale = mask.select(scale, scale.constant(1.0f64));
        self.aa = (self.aa - of_a.loss(of_a)) * scale;
        self.ab = (self.ab - of_a.loss(of_b)) * scale;
        self.bb = (self.bb - of_b.loss(of_b)) * scale;
        self.ap = (self.ap - of_a.loss(of_p)) * scale;
        self.bp = (self.bp - of_b.loss(of_p)) * scale;
        self.pp = (self.pp - of_p.loss(of_p)) * scale;
        self.at = (self.at - of_a.loss(of_t)) * scale;
        self.bt = (self.bt - of_b.loss(of_t)) * scale;
        self.pt = (self.pt - of_p.loss(of_t)) * scale;
        self.tt = (self.tt - of_t.loss(of_t)) * scale;
        self.ak = (self.ak - of_a.loss(of_k)) * scale;
        self.bk = (self.bk - of_b.loss(of_k)) * scale;
        self.pk = (self.pk - of_p.loss(of_k)) * scale;
        self.tk = (self.tk - of_t.loss(of_k)) * scale;
        self.kk = (self.kk - of_k.loss(of_k)) * scale;

        let (left, half_angle, c) = (of_a.shift(a, b), of_p.shift(a, b) * 0.5f32, self.c.copy());
        self.x -= self.s * left;
        self.y += c * left;
        self.z += of_b.shift(a, b);
        self.t += of_t.shift(a, b);
        self.k += of_k.shift(a, b);
        // With the tangent of half the angle, the direction stays a unit vector.
        let norm = (half_angle.square() + 1.0f32).recip();
        let (cos, sin) = ((-half_angle.square() + 1.0f32) * norm, (half_angle + half_angle) * norm);
        self.c = c * cos - self.s * sin;
        self.s = self.s * cos + c * sin;
    }
}
