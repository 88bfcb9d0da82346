//! What [`Detector::check`] does on the host, for hits that never were there.

use cubecl::prelude::*;
use hitcube_core::lanes::{self, floats, words};
use hitcube_core::team::{Rows, Work};
use hitcube_core::{Buffer, Result, launch_with_lanes};
use hitcube_primitives::survey;

use crate::{Detector, DeviceEvents};

const SOUND: u32 = u32::MAX;

pub fn first_bad_event(input: &DeviceEvents) -> Result<Option<usize>> {
    let (engine, (detector, method)) = (input.module.engine(), &input.checked_for);
    let slabs = Buffer::from_slice(engine, &detector.slabs)?;
    let faults = Buffer::uninit(engine, input.events.count())?;
    // SAFETY: the events' rows are the columns', and a module is held to the last before it is looked up.
    unsafe {
        launch_with_lanes!(
            engine,
            faults.len(),
            check_events_kernel(
                slabs.len() as u32,
                method.max_module_hits() as u32,
                Detector::MAX_COORDINATE.to_bits(),
                input.events.starts().arg(),
                input.module.arg(),
                input.x.arg(),
                input.y.arg(),
                input.z.arg(),
                slabs.arg(),
                faults.arg(),
            )
        );
    }
    let first = survey(&faults)?.least;
    Ok((first != SOUND).then_some(first as usize))
}

#[cube(launch_unchecked)]
fn check_events_kernel<N: Size>(
    work: &Work,
    module_count: u32,
    most_hits: u32,
    greatest_bits: u32,
    starts: &[u32],
    modules: &[u32],
    x: &[u32],
    y: &[u32],
    z: &[u32],
    slabs: &[f32],
    faults: &mut [u32],
) {
    let team = work.team();
    let mut event = work.first();
    while event < work.items {
        let rows = Rows::of_segment(starts, event);
        let mut bad = words::<N>(0);
        for first in range_stepped(rows.start + team.first_row::<N>(), rows.end, team.stride::<N>())
        {
            let row = lanes::rows::<N>(first, rows.end);
            let module = lanes::gather::<u32, N>(modules, row);
            // Sizes are compared by their bits, since a GPU may assume that no float is NaN.
            let size = words::<N>(0x7fff_ffff);
            let across =
                max(lanes::gather::<u32, N>(x, row) & size, lanes::gather::<u32, N>(y, row) & size);
            let z_bits = lanes::gather::<u32, N>(z, row);
            let is_finite = (z_bits & size).less_than(&words::<N>(0x7f80_0000));
            let along = select_many(is_finite, lanes::from_bits::<N>(z_bits), floats::<N>(0.0));
            let slab = min(module, words::<N>(module_count - 1)) << words::<N>(1);
            let is_sound = module
                .less_than(&words::<N>(module_count))
                .vec_and(across.less_equal(&words::<N>(greatest_bits)))
                .vec_and(is_finite)
                .vec_and(lanes::gather::<f32, N>(slabs, slab).less_than(&along))
                .vec_and(along.less_than(&lanes::gather::<f32, N>(slabs, slab + words::<N>(1))));
            bad |= lanes::ones::<N>(lanes::not::<N>(is_sound));
        }
        let counted_modules = select(rows.count() > most_hits, module_count, 0u32);
        for module in range_stepped(team.rank, counted_modules, team.width) {
            let mut hits = words::<N>(0);
            for first in range_stepped(rows.start, rows.end, lanes::count::<N>()) {
                let is_own = lanes::rows::<N>(first, rows.end + 1).less_than(&words::<N>(rows.end));
                let there = lanes::gather::<u32, N>(modules, lanes::rows::<N>(first, rows.end));
                hits += lanes::ones::<N>(is_own.vec_and(there.equal(&words::<N>(module))));
            }
            bad |= words::<N>(u32::cast_from(lanes::sum::<N>(hits) > most_hits));
        }
        let is_bad = team.greatest(lanes::greatest::<N>(bad)) > 0;
        if team.rank == 0 {
            faults[event as usize] = select(is_bad, event, SOUND);
        }
        event = work.next(event);
    }
}
