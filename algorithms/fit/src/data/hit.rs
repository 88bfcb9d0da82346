//! A measured point, in its sensor's frame.

use hitcube_core::prelude::*;

/// A hit in its *tracking frame*: the global frame turned about z by `alpha`, so that its x
/// axis is the sensor's outward normal. The sensor is the plane of `x`, and measures y and z.
///
/// In a [`Tracker`](crate::Tracker), a sensor may have other
/// [axes](crate::Candidates::with_axes), and the covariance is along those. If it has none, the axes
/// on a disk are along the azimuth and along the radius. An infinite second variance there marks a
/// strip that measures only along the first axis.
///
/// Its layout in memory may change.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
// In the order of `PackedHit`, so that packing moves nothing.
#[repr(C)]
pub struct Hit {
    /// The frame's angle.
    pub alpha: f32,
    /// Its x, y and z in the frame, in cm.
    pub position: [f32; 3],
    /// The variance of y, the covariance of y and z, and the variance of z, in cm².
    pub covariance: [f32; 3],
    /// The position of its layer in the detector, from 0.
    pub layer: u32,
}

/// A [`Hit`] as kernels read it.
#[record(packed, lanes)]
pub(crate) struct PackedHit {
    pub alpha: f32,
    pub x: f32,
    pub y: f32,
    pub z: f32,
    pub yy: f32,
    pub yz: f32,
    pub zz: f32,
    pub layer: u32,
}

/// The directions u and v in a hit's sensor, in the hit's frame. Zeros stand for those that its
/// layer implies.
#[record(packed, lanes)]
pub(crate) struct Axes {
    pub ux: f32,
    pub uy: f32,
    pub uz: f32,
    /// In a [`Plane`](hitcube_primitives::Plane), which has this layout, the error along u.
    pub sigma_u: f32,
    pub vx: f32,
    pub vy: f32,
    pub vz: f32,
    pub sigma_v: f32,
}

impl Axes {
    /// Global directions in the frame of this sine and cosine.
    pub fn turned([u, v]: [[f32; 3]; 2], (sin, cos): (f32, f32)) -> Self {
        let [[ux, uy, uz], [vx, vy, vz]] =
            [u, v].map(|[x, y, z]| [x * cos + y * sin, y * cos - x * sin, z]);
        Self { ux, uy, uz, sigma_u: 0.0, vx, vy, vz, sigma_v: 0.0 }
    }
}

impl Hit {
    /// The limit on the absolute value of each coordinate, in cm.
    pub const MAX_COORDINATE: f32 = 1e4;
    /// The limit on the absolute value of `alpha`.
    pub const MAX_ALPHA: f32 = 7.0;
    /// The limits on each variance, in cm².
    pub const VARIANCES: std::ops::RangeInclusive<f32> = 1e-14..=1e4;
    /// The limit on the square of the correlation of y and z.
    #[doc(hidden)]
    pub const MAX_CORRELATION_SQUARED: f32 = 0.9999;

    /// A hit at `position` in the frame `alpha`.
    pub fn new(layer: u32, alpha: f32, position: [f32; 3], covariance: [f32; 3]) -> Self {
        Self { layer, alpha, position, covariance }
    }

    /// A hit at a global position. Without `alpha`, its sensor is taken to face the z axis.
    #[inline]
    pub fn from_global(
        layer: u32,
        alpha: Option<f64>,
        [x, y, z]: [f64; 3],
        covariance: [f32; 3],
    ) -> Self {
        let alpha = alpha.unwrap_or_else(|| y.atan2(x)) as f32;
        let (sin, cos) = f64::from(alpha).sin_cos();
        Self::new(
            layer,
            alpha,
            [x * cos + y * sin, y * cos - x * sin, z].map(|it| it as f32),
            covariance,
        )
    }

    /// Its global position.
    pub fn global(&self) -> [f64; 3] {
        let ((sin, cos), [x, y, z]) =
            (f64::from(self.alpha).sin_cos(), self.position.map(f64::from));
        [x * cos - y * sin, x * sin + y * cos, z]
    }

    /// What a list's hits are ordered by: the layer, and then the distance from the z axis.
    #[doc(hidden)]
    pub fn outward_key(&self) -> (u32, u32) {
        let [x, y, _] = self.position;
        (self.layer, (x * x + y * y).to_bits())
    }

    pub(crate) fn packed(&self) -> PackedHit {
        let Self { alpha, position: [x, y, z], covariance: [yy, yz, zz], layer } = *self;
        PackedHit { alpha, x, y, z, yy, yz, zz, layer }
    }

    pub(crate) fn unpacked(&PackedHit { alpha, x, y, z, yy, yz, zz, layer }: &PackedHit) -> Self {
        Self::new(layer, alpha, [x, y, z], [yy, yz, zz])
    }
}
