//! The least-squares fit of a track's circle and dip angle.

use hitcube_core::maths::trigonometry::host::{asin, atan2, sin_cos};

use crate::config::{KICK, LEAST_CURVATURE, LEAST_HALF_TURN, MIN_PIVOT};
use crate::data::records::TrackFit;
use crate::{FitConfig, Track};

/// Replaces the seed's circle in `track` by that of its skewlets and of its axial hits, which are at `tubes`.
pub(super) fn fit(track: &mut Track, tubes: impl Iterator<Item = [f32; 2]>, config: &FitConfig) {
    let ((sin, cos), skewlets) =
        (sin_cos(track.phi), || track.skewlets.iter().map(|it| it.position));
    let [mut uu, mut uw, mut ww, mut du, mut dw, mut dd] = [0.0f32; 6];
    for [x, y] in tubes.chain(skewlets().map(|[x, y, _]| [x, y])) {
        let (u, w) = (cos * x + sin * y, (x * x + y * y) * 0.5);
        let d = cos * y - sin * x - track.k * w;
        [uu, uw, ww, du, dw, dd] =
            [uu + u * u, uw + u * w, ww + w * w, du + d * u, dw + d * w, dd + d * d];
    }
    let inverse = 1.0 / (uu * ww - uw * uw).max(uu * ww * MIN_PIVOT).max(MIN_PIVOT);
    let (a, b) = ((du * ww - dw * uw) * inverse, (dw * uu - du * uw) * inverse);
    let k = (track.k + b) / (a * a + 1.0).sqrt();
    let [hit_variance, z_variance] = [config.hit_error, config.z_error].map(|it| it * it);
    let (scale, size) = (inverse * hit_variance, k.abs().max(LEAST_CURVATURE));
    let signed_pt = -KICK * config.bz / if k < -LEAST_CURVATURE { -size } else { size };

    let [mut arc_arc, mut arc_rise, mut rise_rise] = [0.0f32; 3];
    for [x, y, z] in skewlets() {
        let (radius, rise) = ((x * x + y * y).sqrt(), z - config.vertex_z);
        let sine = (size * radius * 0.5).clamp(LEAST_HALF_TURN, 1.0);
        let arc = radius * (asin(sine) / sine);
        [arc_arc, arc_rise, rise_rise] =
            [arc_arc + arc * arc, arc_rise + arc * rise, rise_rise + rise * rise];
    }
    let points = track.skewlets.len();
    let (slope, sigma_k) = (if points > 0 { arc_rise / arc_arc } else { 0.0 }, (uu * scale).sqrt());
    let or_nan = |value: f32| if points > 0 { value } else { f32::NAN };
    let fit = TrackFit {
        sigma_phi: (ww * scale).sqrt(),
        sigma_k,
        cov_phi_k: -uw * scale,
        pt: signed_pt.abs(),
        sigma_pt: signed_pt.abs() * (sigma_k / size),
        charge: if signed_pt < 0.0 { -1.0 } else { 1.0 },
        dip: or_nan(atan2(slope, 1.0)),
        sigma_dip: or_nan((z_variance / arc_arc).sqrt() / (slope * slope + 1.0)),
        chi2: (dd - (a * du + b * dw)).max(0.0) / hit_variance
            + (rise_rise - slope * arc_rise).max(0.0) / z_variance,
        ndf: ((track.hits.len() + points).saturating_sub(2) + points.saturating_sub(1)) as u32,
    };
    (track.phi, track.k, track.fit) = (atan2(sin + a * cos, cos - a * sin), k, fit.into());
}
