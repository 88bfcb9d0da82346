//! Looking for the hit that suits a track best.

use super::helix::{Errors, Point, Residual, ln, square};
use super::index::{Hit, Window};
use super::layers::Incidence;
use super::{Outcome, Pass};

/// Where a track of curvature `e` expects a hit, and the covariance of that hit's residuals.
#[derive(Debug, Clone, Copy)]
pub struct Prediction {
    pub point: Point,
    pub e: f32,
    pub errors: Errors,
}

impl Prediction {
    /// The log of 2π times the density of the track's hit on the layer, where that is greatest.
    pub fn sharpness(&self, at: Incidence) -> f32 {
        ln(square(at.facing) * self.errors.inverse_determinant()) * 0.5
    }

    pub fn residual(&self, hit: &Hit) -> Residual {
        self.point.residual(self.e, hit)
    }
}

impl Pass<'_> {
    /// The window of all hits of `layer` that are within the χ² `limit` of a prediction.
    pub fn window(
        &self,
        layer: usize,
        prediction: &Prediction,
        at: Incidence,
        limit: f32,
    ) -> Window<'_> {
        let (grid, layer) = (&self.index.grids[layer], &self.layout.layers[layer]);
        let Prediction { point, errors, .. } = *prediction;
        let [wide, tall] =
            [errors.aa, errors.bb].map(|variance| (limit * variance).max(0.0).sqrt());
        let (cos, sin, half) = (at.cos.abs(), at.sin.abs(), layer.half);
        let (across, along) = if layer.is_barrel {
            (
                (wide + half * sin) * at.inverse_facing,
                tall + point.t.abs() * (wide * sin + half) * at.inverse_facing,
            )
        } else {
            let long = (tall + half) * at.inverse_facing;
            (wide * cos + long * sin, long * cos + wide * sin)
        };
        let middle = layer.either(point.z, at.r);
        grid.window(point.x, point.y, across * at.inverse_r, middle - along, middle + along)
    }

    /// The hit of least χ² among those in `window` that are allowed, if that χ² is below `limit`.
    pub fn nearest(
        &self,
        window: &Window<'_>,
        prediction: &Prediction,
        limit: f32,
        is_allowed: impl Fn(&Hit) -> bool,
    ) -> Outcome<Option<(&Hit, f32)>> {
        let (hits, weights) = (&self.index.hits, prediction.errors.inverse());
        let chi2 = |hit: &Hit| {
            let Residual { a, b, .. } = prediction.residual(hit);
            ((weights.aa * a + 2.0 * weights.ab * b) * a + weights.bb * square(b)).abs()
        };
        let allowed =
            window.places(&self.work)?.into_iter().filter(|&place| is_allowed(&hits[place]));
        let near =
            allowed.map(|place| (place, chi2(&hits[place]))).filter(|&(_, chi2)| chi2 < limit);
        let best = near.min_by(|one, other| one.1.total_cmp(&other.1).then(one.0.cmp(&other.0)));
        Ok(best.map(|(place, chi2)| (&hits[place], chi2)))
    }

    /// The log of the free hits per cm² around `hit`.
    pub fn density_at(&self, hit: &Hit) -> f32 {
        self.index.grids[hit.layer].density(self.layout.layers[hit.layer].either(hit.z, hit.r))
    }
}
