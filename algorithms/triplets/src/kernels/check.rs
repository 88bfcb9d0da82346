//! What [`Detector::check`] does on the host, for hits that never were there.

use hitcube_core::prelude::*;
use hitcube_primitives::{SegmentsInternals, reduce};

use crate::{Detector, DeviceEvents};

/// What an event without a fault reports.
const VALID: u32 = u32::MAX;

/// The range of z in which a module's hits must lie.
#[record]
struct Slab {
    low: f32,
    high: f32,
}

pub fn first_bad_event(engine: &Engine, input: &DeviceEvents) -> Result<Option<usize>> {
    let (detector, method) = &input.checked_for;
    let slabs = Buffer::from_vec(
        engine,
        detector.slabs.iter().map(|&[low, high]| Slab { low, high }).collect(),
    )?;
    let faults = Buffer::uninit(engine, input.events.count())?;
    // SAFETY: the events' rows are the columns', and a module is clamped before it is looked up.
    unsafe {
        CheckEvents {
            module_count: slabs.len() as u32,
            max_module_hits: method.max_module_hits() as u32,
            max_coordinate_bits: Detector::MAX_COORDINATE.to_bits(),
            starts: input.events.starts().arg(),
            modules: input.module.arg(),
            x: input.x.arg(),
            y: input.y.arg(),
            z: input.z.arg(),
            slabs: slabs.arg(),
            faults: faults.arg(),
        }
        .launch(engine, faults.len());
    }
    let first = reduce(&faults)?.least;
    Ok((first != VALID).then_some(first as usize))
}

/// Reads the hits and the modules' `slabs`. Writes to `faults` each bad event's number, and
/// [`VALID`] for the others.
#[kernel]
fn check_events_kernel<N: Size>(
    work: &Work,
    module_count: u32,
    max_module_hits: u32,
    max_coordinate_bits: u32,
    starts: &[u32],
    modules: &[u32],
    x: &[f32],
    y: &[f32],
    z: &[f32],
    slabs: &[u32],
    faults: &mut [u32],
) {
    let team = work.team();
    let slab = Slab::rows(0u32);
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let mut bad = words::<N>(0);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let module = lanes::gather::<u32, N>(modules, row);
            let transverse = max(
                lanes::abs_bits::<N>(lanes::gather::<f32, N>(x, row)),
                lanes::abs_bits::<N>(lanes::gather::<f32, N>(y, row)),
            );
            let any_z = lanes::gather::<f32, N>(z, row);
            let is_finite =
                lanes::abs_bits::<N>(any_z).less_than(&words::<N>(lanes::INFINITY_BITS));
            let finite_z = select_many(is_finite, any_z, floats::<N>(0.0));
            let clamped = min(module, words::<N>(module_count - 1));
            let is_valid = module
                .less_than(&words::<N>(module_count))
                .vec_and(transverse.less_equal(&words::<N>(max_coordinate_bits)))
                .vec_and(is_finite)
                .vec_and(slab.low.gather::<N>(slabs, clamped).less_than(&finite_z))
                .vec_and(finite_z.less_than(&slab.high.gather::<N>(slabs, clamped)));
            bad |= lanes::ones::<N>(lanes::not::<N>(is_valid));
        }
        let counted_modules = select(rows.count() > max_module_hits, module_count, 0u32);
        for module in range_stepped(team.rank, counted_modules, team.width) {
            let mut hits = words::<N>(0);
            for first in range_stepped(rows.start, rows.end, lanes::count::<N>()) {
                let is_own = lanes::is_filled::<N>(first, rows.end);
                let there = lanes::gather::<u32, N>(modules, lanes::rows::<N>(first, rows.end));
                hits += lanes::ones::<N>(is_own.vec_and(there.equal(&words::<N>(module))));
            }
            bad |= words::<N>(u32::cast_from(lanes::sum::<N>(hits) > max_module_hits));
        }
        let is_bad = collective::greatest(team, lanes::greatest::<N>(bad)) > 0;
        if team.rank == 0 {
            faults[event as usize] = select(is_bad, event, VALID);
        }
        event = work.next_unshared(event);
    }
}
