//! The straight-line Kalman filter, and the smoother of two of them.

use super::{Hit, Line};
use crate::config::START_VARIANCE;
use crate::data::columns::{StateColumns, YColumns};
use crate::setup::Setup;

/// What is known of a track in x, or in y.
#[derive(Debug, Clone, Copy)]
pub(super) struct Axis {
    pub position: f32,
    pub slope: f32,
    pub variance: f32,
    covariance: f32,
    slope_variance: f32,
    determinant: f32,
}

impl Axis {
    fn new(position: f32, slope: f32, variance: f32) -> Self {
        let (slope_variance, determinant) = (START_VARIANCE, variance * START_VARIANCE);
        Self { position, slope, variance, covariance: 0.0, slope_variance, determinant }
    }

    fn predict(&mut self, noise: f32, dz: f32) {
        self.slope_variance += noise;
        self.determinant += noise * self.variance;
        let covariance = self.covariance + dz * self.slope_variance;
        self.variance += dz * (self.covariance + covariance);
        self.covariance = covariance;
        self.position += self.slope * dz;
    }

    fn update(&mut self, hit: f32, hit_variance: f32) -> f32 {
        let weight = 1.0 / (self.variance + hit_variance);
        let (shrink, residual) = (weight * hit_variance, hit - self.position);
        self.position += self.variance * weight * residual;
        self.slope += self.covariance * weight * residual;
        self.variance *= shrink;
        self.covariance *= shrink;
        self.slope_variance = self.slope_variance * shrink + self.determinant * weight;
        self.determinant *= shrink;
        residual * residual * weight
    }

    fn joined(self, b: Self) -> Self {
        let mixed = self.covariance * b.covariance;
        let of_position = self.variance * b.slope_variance - mixed;
        let of_slope = self.slope_variance * b.variance - mixed;
        let inverse = 1.0 / (self.determinant + b.determinant + of_position + of_slope);
        let (own, other) = (b.determinant * inverse, self.determinant * inverse);
        let (gap, kink) = (b.position - self.position, b.slope - self.slope);
        let by_kink = (self.covariance * b.variance - self.variance * b.covariance) * inverse;
        let by_gap =
            (self.covariance * b.slope_variance - self.slope_variance * b.covariance) * inverse;
        Self {
            position: self.position + ((of_position * inverse + other) * gap + by_kink * kink),
            slope: self.slope + ((of_slope * inverse + other) * kink + by_gap * gap),
            variance: own * self.variance + other * b.variance,
            covariance: own * self.covariance + other * b.covariance,
            slope_variance: own * self.slope_variance + other * b.slope_variance,
            determinant: own * self.determinant,
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Filter {
    pub axes: [Axis; 2],
    pub z: f32,
    pub chi2: f32,
    /// The noise and the number of the module at which it stands.
    pub noise: f32,
    module: u32,
    pub hits: u32,
}

impl Filter {
    pub fn predict(&mut self, z: f32) {
        let (noise, dz) = (self.noise, z - self.z);
        self.axes.iter_mut().for_each(|axis| axis.predict(noise, dz));
        self.z = z;
    }

    pub fn update(&mut self, stop: &Stop) -> f32 {
        self.axes[0].update(stop.hit.x, stop.variances[0])
            + self.axes[1].update(stop.hit.y, stop.variances[1])
    }

    pub fn state(&self) -> (StateColumns, YColumns) {
        let [x, y] = self.axes;
        let state = StateColumns {
            x: x.position,
            y: y.position,
            z: self.z,
            tx: x.slope,
            ty: y.slope,
            var_x: x.variance,
            cov_x_tx: x.covariance,
            var_tx: x.slope_variance,
        };
        (state, YColumns { var_y: y.variance, cov_y_ty: y.covariance, var_ty: y.slope_variance })
    }
}

/// A hit as the filter takes it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Stop {
    pub hit: Hit,
    pub module: u32,
    pub variances: [f32; 2],
    pub is_used: bool,
}

/// A track's hits, from the highest module down.
pub(super) struct Walk<'a> {
    pub setup: &'a Setup,
    pub stops: &'a mut [Stop],
    pub chord: Line,
    noise: f32,
}

impl<'a> Walk<'a> {
    pub fn new(setup: &'a Setup, stops: &'a mut [Stop]) -> Self {
        let (chord, fit) =
            (Line::through(stops[0].hit, stops[stops.len() - 1].hit), &setup.config.fit);
        let noise = (chord.tx * chord.tx + chord.ty * chord.ty) * fit.slope_noise + fit.noise;
        Self { setup, stops, chord, noise }
    }

    fn noise_of(&self, module: u32) -> f32 {
        Some(self.setup.planes[module as usize].noise)
            .filter(|&own| own >= 0.0)
            .unwrap_or(self.noise)
    }

    /// Takes `filter` to `z`, through any modules on the way, up to the module `until`.
    pub fn travel(&self, filter: &mut Filter, z: f32, until: Option<u32>, rises: bool) {
        loop {
            let next = filter.module.wrapping_add_signed(if rises { 1 } else { -1 });
            let exists = next < self.setup.crossed_modules() && Some(next) != until;
            if !exists || (self.setup.planes[next as usize].z < z) != rises {
                return filter.predict(z);
            }
            filter.predict(self.setup.planes[next as usize].z);
            (filter.noise, filter.module) = (self.noise_of(next), next);
        }
    }

    /// Filters `count` hits, from the last if it `rises`, but for the one at `skipped`.
    pub fn filter(&self, rises: bool, count: usize, skipped: Option<usize>) -> Option<Filter> {
        let mut all = None::<Filter>;
        for position in
            (0..count).map(|taken| if rises { self.stops.len() - 1 - taken } else { taken })
        {
            let stop @ &Stop { hit, module, variances: [var_x, var_y], .. } = &self.stops[position];
            let axes =
                [Axis::new(hit.x, self.chord.tx, var_x), Axis::new(hit.y, self.chord.ty, var_y)];
            all.iter_mut().for_each(|filter| self.travel(filter, hit.z, Some(module), rises));
            let filter = all.get_or_insert(Filter {
                axes,
                z: hit.z,
                chi2: 0.0,
                noise: 0.0,
                module,
                hits: 0,
            });
            (filter.noise, filter.module) = (self.noise_of(module), module);
            if stop.is_used && Some(position) != skipped {
                match filter.hits {
                    0 => filter.axes = axes,
                    _ => filter.chi2 += filter.update(stop),
                }
                filter.hits += 1;
            }
        }
        all
    }

    /// The state just below `z`, from all hits.
    pub fn at(&self, z: f32) -> Filter {
        self.smoothed(z, self.stops.iter().take_while(|stop| stop.hit.z >= z).count(), None)
    }

    /// The same without the hit at `skipped`. So many hits are `above` it.
    pub fn smoothed(&self, z: f32, above: usize, skipped: Option<usize>) -> Filter {
        let (rising, falling) = (
            self.filter(true, self.stops.len() - above, skipped),
            self.filter(false, above, skipped),
        );
        let arrived = |own: Option<Filter>, other: Option<Filter>, rises| {
            let mut own = own.filter(|it| it.hits > 0)?;
            self.travel(&mut own, z, other.map(|it| it.module), rises);
            Some(own)
        };
        match (arrived(rising, falling, true), arrived(falling, rising, false)) {
            (Some(a), Some(b)) => {
                Filter { axes: [0, 1].map(|it| a.axes[it].joined(b.axes[it])), ..a }
            }
            (a, b) => a.or(b).expect("two hits are left"),
        }
    }
}
