//! Makes a tracker's roads from lists of global hits that are on the device.

use hitcube_core::prelude::*;
use hitcube_primitives::{DeviceHits, HitLists, gather};

use super::params::Shell;
use crate::DeviceCandidates;
use crate::data::detector::FIRST_LAYER_SHELL;
use crate::data::hit::{Axes, AxesLanes, PackedHit, PackedHitLanes};

pub fn gather_hits(
    engine: &Engine,
    hits: &DeviceHits,
    lists: &HitLists,
    shells: &Buffer<f32>,
    layers: usize,
) -> Result<DeviceCandidates> {
    let (rows, block) = (lists.rows(), engine.tuning().medium_block);
    let (count, [x, y, z]) = (rows.len(), hits.position());
    let packed = Buffer::<PackedHit>::uninit(engine, count)?;
    // SAFETY: rows stay below `count`. A hit is read only if it exists, and a shell likewise.
    unsafe {
        FrameHits {
            block_length: block as u32,
            count: count as u32,
            hit_count: x.len() as u32,
            layers: layers as u32,
            rows: rows.arg(),
            layer: gather(hits.sensor(), rows, count)?.arg(),
            x: x.arg(),
            y: y.arg(),
            z: z.arg(),
            shells: shells.arg(),
            packed: packed.cast::<u32>().arg(),
        }
        .launch(engine, count.div_ceil(block));
    }
    let axes = hits.planes().map(|_| Buffer::<Axes>::uninit(engine, count)).transpose()?;
    if let Some((planes, axes)) = hits.planes().zip(axes.as_ref()) {
        // SAFETY: the same.
        unsafe {
            FramePlanes {
                block_length: block as u32,
                count: count as u32,
                hit_count: planes.len() as u32,
                rows: rows.arg(),
                planes: planes.arg(),
                packed: packed.cast::<u32>().arg(),
                axes: axes.cast::<u32>().arg(),
            }
            .launch(engine, count.div_ceil(block));
        }
    }
    Ok(DeviceCandidates::of_lists(lists.lists(), packed, axes))
}

/// Reads the hits at `rows`, whose `layer` has been gathered. Writes each to `packed`, in the frame
/// of its own azimuth and with its layer's errors. A hit that does not exist gets no layer.
#[kernel]
fn frame_hits_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    hit_count: u32,
    layers: u32,
    rows: &[u32],
    layer: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    shells: &[f32],
    packed: &mut [u32],
) {
    let (team, shell) = (work.team(), Shell::<f32>::rows(FIRST_LAYER_SHELL * Shell::<f32>::WORDS));
    let to = PackedHit::rows(0u32);
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let places = lanes::rows::<N>(first, own.end);
            let listed = lanes::gather::<u32, N>(rows, places);
            let exists = listed.less_than(&words::<N>(hit_count));
            let row = select_many(exists, listed, words::<N>(0));
            let layer =
                select_many(exists, lanes::gather::<u32, N>(layer, places), words::<N>(layers));
            let known = min(layer, words::<N>(layers - 1));
            let global_x = math.number::<f32, N>(lanes::gather::<f32, N>(x, row));
            let global_y = math.number::<f32, N>(lanes::gather::<f32, N>(y, row));
            let alpha = global_y.atan2(global_x);
            let (sin, cos) = alpha.sin_cos();
            let hit = PackedHitLanes::<N> {
                alpha,
                x: global_x * cos + global_y * sin,
                y: global_y * cos - global_x * sin,
                z: alpha.with(lanes::gather::<f32, N>(z, row)),
                yy: alpha.with(shell.sigma_u.gather::<N>(shells, known)).square(),
                yz: alpha.constant(0.0f64),
                zz: alpha.with(shell.sigma_v.gather::<N>(shells, known)).square(),
                layer,
            };
            hit.scatter(to, packed, places);
        }
        block = work.next_unshared(block);
    }
}

/// Reads the `planes` at `rows`. Writes their errors to the `packed` hits, and their `axes` in
/// those hits' frames.
#[kernel]
fn frame_planes_kernel<N: Size>(
    work: &Work,
    math: &Math,
    block_length: u32,
    count: u32,
    hit_count: u32,
    rows: &[u32],
    planes: &[Packed<Axes>],
    packed: &mut [u32],
    axes: &mut [u32],
) {
    let (team, hit) = (work.team(), PackedHit::rows(0u32));
    let mut block = work.first();
    while block < work.items {
        let own = Rows::of_block(block, block_length, count);
        for first in range_stepped(own.start + team.first_row::<N>(), own.end, team.stride::<N>()) {
            let places = lanes::rows::<N>(first, own.end);
            let listed = lanes::gather::<u32, N>(rows, places);
            let row = select_many(listed.less_than(&words::<N>(hit_count)), listed, words::<N>(0));
            let it = AxesLanes::<N>::gather(math, planes, row);
            // With its sign, a negative error fails its road.
            hit.yy.scatter::<N>(packed, places, (it.sigma_u * it.sigma_u.abs()).lanes);
            hit.zz.scatter::<N>(packed, places, (it.sigma_v * it.sigma_v.abs()).lanes);
            let (sin, cos) =
                math.number::<f32, N>(hit.alpha.gather::<N>(&*packed, places)).sin_cos();
            let turned = AxesLanes::<N> {
                ux: it.ux * cos + it.uy * sin,
                uy: it.uy * cos - it.ux * sin,
                uz: it.uz,
                sigma_u: it.sigma_u,
                vx: it.vx * cos + it.vy * sin,
                vy: it.vy * cos - it.vx * sin,
                vz: it.vz,
                sigma_v: it.sigma_v,
            };
            turned.scatter(Axes::rows(0u32), axes, places);
        }
        block = work.next_unshared(block);
    }
}
