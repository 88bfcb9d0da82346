//! What a telescope needs of a hit beside its position: alignment, errors and time.

use super::kalman::Stop;
use super::{Hit, Line};
use crate::config::{LEAST_NEGATIVE, LIGHT_SPEED};
use crate::setup::Setup;
use crate::{Event, Method};

/// An event as the input has it.
pub(super) struct Details<'a> {
    pub setup: &'a Setup,
    pub event: Event<'a>,
}

impl Details<'_> {
    /// Each hit's module's place, and its global x and y.
    pub fn aligned(&self) -> (Vec<u32>, (Vec<f32>, Vec<f32>)) {
        let align = |(&module, (&u, &v)): (&u32, (&f32, &f32))| {
            let it = &self.setup.planes[module as usize];
            (it.place, (u * it.cos - v * it.sin + it.shift_x, u * it.sin + v * it.cos + it.shift_y))
        };
        self.event.sensor().iter().zip(self.event.x().iter().zip(self.event.y())).map(align).unzip()
    }

    pub fn stop(&self, hit: Hit) -> Stop {
        let (row, module) = (hit.position as usize, self.event.sensor()[hit.position as usize]);
        let plane = &self.setup.planes[module as usize];
        let own = |axis: usize| {
            Some(self.event.errors()?[axis][row]).filter(|it| !it.is_nan()).map(|it| it * it)
        };
        let (u, v) = (own(0).unwrap_or(plane.var_u), own(1).unwrap_or(plane.var_v));
        let (along, across) = (plane.cos * plane.cos, plane.sin * plane.sin);
        let variances =
            if u == v { [u, v] } else { [u * along + v * across, u * across + v * along] };
        Stop { hit, module, variances, is_used: true }
    }

    /// Whether `other` is in time for a particle on `line` that made `hit`.
    #[inline(always)]
    pub fn is_in_time(&self, hit: &Hit, line: &Line, other: &Hit) -> bool {
        let Some((window, times)) = self.setup.config.time_window.zip(self.event.time()) else {
            return true;
        };
        let pace = (line.tx * line.tx + line.ty * line.ty + 1.0).sqrt() * (1.0 / LIGHT_SPEED);
        let is_backward = self.setup.config.method != Method::Parallel
            && hit.x * line.tx + hit.y * line.ty < LEAST_NEGATIVE;
        let flight = if is_backward { -pace } else { pace } * (other.z - hit.z);
        let delay = times[other.position as usize] - times[hit.position as usize] - flight;
        delay.is_nan() || delay.abs() <= window
    }
}
