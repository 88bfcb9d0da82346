//! A vertex's x, y and z by least squares, with the beam as a prior on the first two.

use hitcube_core::maths::trigonometry::host::sin_cos;

use super::{Cluster, Track, square};
use crate::constants::{MAX_PT, MIN_VARIANCE};
use crate::{Selection, Vertex};

/// The vertex of `cluster`, which has this `number`, from the `tracks` near it.
pub fn fit_vertex(
    number: u32,
    cluster: &Cluster,
    tracks: &[Track<'_>],
    selection: &Selection,
) -> Vertex {
    let prior = 1.0 / selection.beam_variance;
    let mut sums = Normal { xx: prior, yy: prior, zz: 1e-9, ..Normal::default() };
    let (mut weight, mut sum_pt2) = (0.0, 0.0);
    for track in tracks {
        let (share, it) = (track.share(cluster, 1.0), track.perigee);
        let ((sin, cos), t) = (sin_cos(it.phi), it.beam_tgl);
        // A track measures d0 = y cos - x sin, and z0 = z - t (x cos + y sin).
        sums.measure(share * (1.0 / it.var_d0.max(MIN_VARIANCE)), [-sin, cos, 0.0], it.d0);
        sums.measure(share * track.weight, [-cos * t, -sin * t, 1.0], track.z - cluster.z);
        weight += share;
        sum_pt2 += share * square(it.pt.min(MAX_PT));
    }
    let ([x, y, z], covariance) = sums.solve(square(prior));
    let position = [x + selection.beam[0], y + selection.beam[1], cluster.z + z]
        .map(|it| it * selection.centimetre);
    let covariance = covariance.map(|it| it * square(selection.centimetre));
    let tracks = tracks.iter().filter(|track| track.vertex == number).count() as u32;
    Vertex { position, covariance, weight, sum_pt2, tracks }
}

/// The normal equations: a symmetric matrix, and the right side.
#[derive(Default)]
struct Normal {
    xx: f32,
    xy: f32,
    yy: f32,
    xz: f32,
    yz: f32,
    zz: f32,
    x: f32,
    y: f32,
    z: f32,
}

impl Normal {
    /// Adds a measured `value` of the sum of x, y and z times these factors.
    fn measure(&mut self, weight: f32, [x, y, z]: [f32; 3], value: f32) {
        self.xx += weight * x * x;
        self.xy += weight * x * y;
        self.yy += weight * y * y;
        self.xz += weight * x * z;
        self.yz += weight * y * z;
        self.zz += weight * z * z;
        self.x += weight * x * value;
        self.y += weight * y * value;
        self.z += weight * z * value;
    }

    /// The solution, and the lower triangle of its covariance. z is eliminated first, and rounding may
    /// not bring the determinant of the rest below `least_determinant`.
    fn solve(&self, least_determinant: f32) -> ([f32; 3], [f32; 6]) {
        let inverse_zz = 1.0 / self.zz;
        let (x_by_z, y_by_z) = (self.xz * inverse_zz, self.yz * inverse_zz);
        let (xx, xy, yy) =
            (self.xx - x_by_z * self.xz, self.xy - x_by_z * self.yz, self.yy - y_by_z * self.yz);
        let (of_x, of_y) = (self.x - x_by_z * self.z, self.y - y_by_z * self.z);
        let inverse = 1.0 / (xx * yy - square(xy)).max(least_determinant);
        let (var_x, cov_x_y, var_y) = (yy * inverse, -xy * inverse, xx * inverse);
        let (x, y) = (var_x * of_x + cov_x_y * of_y, cov_x_y * of_x + var_y * of_y);
        let (cov_x_z, cov_y_z) =
            (-(var_x * x_by_z + cov_x_y * y_by_z), -(cov_x_y * x_by_z + var_y * y_by_z));
        let var_z = inverse_zz - x_by_z * cov_x_z - y_by_z * cov_y_z;
        (
            [x, y, self.z * inverse_zz - x_by_z * x - y_by_z * y],
            [var_x, cov_x_y, var_y, cov_x_z, cov_y_z, var_z],
        )
    }
}
