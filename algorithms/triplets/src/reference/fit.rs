//! Each track's χ², its direction and its states; and what the vertex finder needs of it.

use hitcube_core::maths::trigonometry::host::{atan2, ln};
use hitcube_vertices::{BeamTrack, Selection};

use super::kalman::Walk;
use crate::config::{LEAST_SQUARE, MIN_SLOPE_SQUARED, MM_PER_CM};
use crate::data::columns::*;
use crate::{Method, State, Track};

/// The track's value in each column, and its outcome.
pub(super) fn fit(walk: &Walk) -> ([f32; FIT_COLUMNS], u32) {
    let (config, count) = (&walk.setup.config, walk.stops.len());
    let [head, tail] =
        [0, count - 1].map(|it| walk.stops[it].hit).map(|hit| hit.x * hit.x + hit.y * hit.y);
    let is_parallel = config.method == Method::Parallel;
    let is_backward = !is_parallel && tail > head.max(LEAST_SQUARE);
    let whole = walk.filter(is_backward, count, None).expect("a track has hits");
    let [x, y] = whole.axes;
    let z = match x.slope * x.slope + y.slope * y.slope {
        _ if is_parallel => walk.setup.planes[0].z,
        ..MIN_SLOPE_SQUARED => whole.z,
        squared => whole.z - (x.position * x.slope + y.position * y.slope) / squared,
    };
    let mut beam = whole;
    if (is_backward && z < whole.z) || (!is_backward && z > whole.z) {
        beam = walk.at(z);
    } else {
        walk.travel(&mut beam, z, None, is_backward);
    }
    let ((beam, beam_y), (end, end_y)) = (beam.state(), walk.at(config.fit.end_z).state());
    let (sign, squared) = (
        if is_backward { -1.0 } else { 1.0 },
        (beam.tx * beam.tx + beam.ty * beam.ty).max(LEAST_SQUARE),
    );
    let track = TrackColumns {
        chi2: whole.chi2,
        eta: sign * ln(((squared + 1.0).sqrt() + 1.0) / squared.sqrt()),
        phi: if squared > LEAST_SQUARE { atan2(sign * beam.ty, sign * beam.tx) } else { 0.0 },
    };
    let mut row = [0.0; FIT_COLUMNS];
    row[BEAM_STATE..TRACK].copy_from_slice(bytemuck::cast_slice(&[beam, end]));
    row[TRACK..BEAM_Y].copy_from_slice(bytemuck::cast_slice(&[track]));
    row[BEAM_Y..].copy_from_slice(bytemuck::cast_slice(&[beam_y, end_y]));
    (row, whole.hits | NDF.pack(2 * whole.hits - 4) | BACKWARD.pack(is_backward.into()))
}

pub(super) fn perigee(track: Track, selection: &Selection) -> BeamTrack {
    let (State { x, y, z, tx, ty, var_x, var_y, .. }, cm) = (track.beam(), 1.0 / MM_PER_CM);
    let variance = (var_x + var_y) * (0.5 / (MM_PER_CM * MM_PER_CM));
    let (x, y) = (x * cm - selection.beam[0], y * cm - selection.beam[1]);
    let tgl_squared = 1.0 / (tx * tx + ty * ty).max(MIN_SLOPE_SQUARED);
    BeamTrack {
        d0: (y * tx - x * ty) * tgl_squared.sqrt(),
        z0: z * cm - (x * tx + y * ty) * tgl_squared,
        phi: atan2(ty, tx),
        beam_tgl: tgl_squared.sqrt(),
        var_d0: variance,
        var_z0: (variance + selection.beam_variance) * tgl_squared,
        pt: 0.0,
        ndf: track.ndf(),
    }
}
