//! The tracks as the vertex finder takes them, in cm.

use hitcube_core::prelude::*;
use hitcube_vertices::{BeamTrack, BeamTrackLanes, Selection};

use crate::config::{MIN_SLOPE_SQUARED, MM_PER_CM};
use crate::data::columns::{BEAM_STATE, BEAM_Y, NDF, StateColumns, StateColumnsLanes};

pub fn make_perigees(
    engine: &Engine,
    fits: &Buffer<f32>,
    outcomes: &Buffer<u32>,
    selection: &Selection,
) -> Result<Buffer<BeamTrack>> {
    let (count, block) = (outcomes.len(), engine.tuning().medium_block);
    let perigees = Buffer::uninit(engine, count)?;
    let has_y = fits.len() > BEAM_Y * count;
    let var_y = if has_y { BEAM_Y } else { BEAM_STATE + word_of!(StateColumns, var_x) };
    // SAFETY: rows stay below `count`, which is the length of every column.
    unsafe {
        MakePerigees {
            block_length: block as u32,
            count: count as u32,
            var_y_start: (var_y * count) as u32,
            beam_x: selection.beam[0],
            beam_y: selection.beam[1],
            beam_variance: selection.beam_variance,
            fits: fits.arg(),
            outcomes: outcomes.arg(),
            perigees: perigees.arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    Ok(perigees)
}

/// Reads the beam states in `fits`, and the `outcomes`. Writes the `perigees`.
#[kernel]
fn make_perigees_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    var_y_start: u32,
    beam_x: f32,
    beam_y: f32,
    beam_variance: f32,
    fits: &[u32],
    outcomes: &[u32],
    perigees: &mut [u32],
) {
    let (team, cm) = (work.team(), comptime![1.0 / MM_PER_CM]);
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let it = StateColumnsLanes::<N>::gather(
                math,
                StateColumns::columns(0u32, count),
                fits,
                rows,
            );
            let var_y = lanes::from_bits::<N>(lanes::gather::<u32, N>(
                fits,
                words::<N>(var_y_start) + rows,
            ));
            let variance = (it.var_x + it.x.with(var_y)) * comptime![0.5 / (MM_PER_CM * MM_PER_CM)];
            let (x, y) = (it.x * cm - beam_x, it.y * cm - beam_y);
            let tgl_squared = (it.tx.square() + it.ty.square()).at_least(MIN_SLOPE_SQUARED).recip();
            let tgl = tgl_squared.sqrt();
            let perigee = BeamTrackLanes::<N> {
                d0: (y * it.tx - x * it.ty) * tgl,
                z0: it.z * cm - (x * it.tx + y * it.ty) * tgl_squared,
                phi: it.ty.atan2(it.tx),
                beam_tgl: tgl,
                var_d0: variance,
                // So forward a track meets the axis far from a collision that is beside the axis.
                var_z0: (variance + beam_variance) * tgl_squared,
                pt: x.constant(0.0f64),
                ndf: NDF.get_lanes::<N>(lanes::gather::<u32, N>(outcomes, rows)),
            };
            perigee.scatter(BeamTrack::rows(0u32), perigees, rows);
        }
        block = work.next_unshared(block);
    }
}
