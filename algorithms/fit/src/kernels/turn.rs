//! Brings hits with global positions into their tracking frames, as [`Hit::from_global`](crate::Hit::from_global) does.

use hitcube_core::prelude::*;
use hitcube_core::views::expect_rows;

use crate::data::device::GlobalHits;
use crate::data::hit::PackedHit;

pub fn turn_hits(engine: &Engine, hits: &GlobalHits, packed: &Buffer<PackedHit>) -> Result<()> {
    let GlobalHits { alpha, x, y, errors: [error_y, error_z], are_variances, .. } = hits;
    let columns = [alpha.as_ref().unwrap_or(x), x, y, error_y, error_z];
    expect_rows(packed.len(), &columns.map(Buffer::len))?;
    columns.iter().try_for_each(|column| engine.expect_own(column, "a column"))?;
    let block = engine.tuning().medium_block;
    // SAFETY: rows stay below `count`, and every buffer has that many.
    unsafe {
        TurnHits {
            block_length: block as u32,
            count: packed.len() as u32,
            has_alpha: alpha.is_some().into(),
            are_variances: (*are_variances).into(),
            alpha: columns[0].arg(),
            x: x.arg(),
            y: y.arg(),
            error_y: error_y.arg(),
            error_z: error_z.arg(),
            packed: packed.cast::<u32>().arg(),
        }
        .launch(engine, packed.len().div_ceil(block));
    }
    Ok(())
}

/// Reads the columns, and writes the frame, the position in it and the variances to `packed`.
#[kernel]
fn turn_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    has_alpha: u32,
    are_variances: u32,
    alpha: &[f64],
    x: &[f64],
    y: &[f64],
    error_y: &[f64],
    error_z: &[f64],
    packed: &mut [u32],
) {
    let (team, hit) = (work.team(), PackedHit::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let rows = lanes::rows::<N>(first, own.end);
            let global_x = math.number::<f64, N>(lanes::gather::<f64, N>(x, rows));
            let global_y = math.number::<f64, N>(lanes::gather::<f64, N>(y, rows));
            let mut angle = math.number::<f64, N>(lanes::gather::<f64, N>(alpha, rows));
            if has_alpha == 0 {
                angle = global_y.atan2(global_x);
            }
            // The frame is that of the angle as it is stored.
            let (sin, cos) = angle.with_single(angle.single()).sin_cos();
            hit.alpha.scatter::<N>(packed, rows, angle.single());
            hit.x.scatter::<N>(packed, rows, (global_x * cos + global_y * sin).single());
            hit.y.scatter::<N>(packed, rows, (global_y * cos - global_x * sin).single());

            let mut yy = math.number::<f64, N>(lanes::gather::<f64, N>(error_y, rows));
            let mut zz = math.number::<f64, N>(lanes::gather::<f64, N>(error_z, rows));
            if are_variances == 0 {
                // With its sign, a negative error fails its road.
                yy *= yy.abs();
                zz *= zz.abs();
            }
            hit.yy.scatter::<N>(packed, rows, yy.single());
            hit.zz.scatter::<N>(packed, rows, zz.single());
        }
        block = work.next_unshared(block);
    }
}
