//! Loads, stores and atomics, and what they cost.

use ptx_machine::{Counters, Shape};

use crate::planes::REDUCTIONS;
use crate::{grid, units};

#[test]
fn integer_atomics() {
    for (mode, step) in REDUCTIONS {
        let total = (0..128).map(|unit| (unit * 6 - 39) as u32).fold(9, step);
        let global = format!(
            "mad.lo.s32 %r2, %r0, 6, -39; atom.global.{mode} %r1, [%side], %r2;
            red.relaxed.gpu.global.{mode} [%side+4], %r2;"
        );
        let outcome = grid(Shape::linear(2, 64)).side([9, 9]).run(&global);
        assert_eq!(outcome.side, [total; 2], "{mode}");
        assert!(outcome.values.contains(&9) && outcome.launch.findings.is_empty(), "{mode}");

        let shared = format!(
            "st.relaxed.cta.shared.b32 [first], 9; bar.sync 0; mad.lo.s32 %r2, %r0, 6, -39;
            atom.shared.{mode} %r3, [first], %r2; bar.sync 0; ld.shared.b32 %r1, [first];"
        );
        units(128).gives(&shared, |_| total);
    }
}

#[test]
fn wide_and_float_atomics() {
    let body = "atom.global.add.u64 %rd2, [%side], 0x80000001;
        red.global.add.f64 [%side+8], 0d3FE0000000000000;
        atom.add.f32 %r2, [%side+16], 0f3E800000; red.global.add.f32 [%side+20], 0f00000001;
        atom.global.inc.u32 %r2, [%side+24], 9; atom.global.dec.u32 %r2, [%side+28], 9;";
    let expected = [32, 16, 0, (16f64.to_bits() >> 32) as u32, 8f32.to_bits(), 0, 2, 8];
    assert_eq!(units(32).side([0; 8]).run(body).side, expected);
}

#[test]
fn swaps() {
    let outcome = units(32).side([77]).run("atom.global.cas.b32 %r1, [%side], 77, %r0;");
    let winner = outcome.side[0].into();
    let expected = (0..32).map(|lane| if lane == winner { 77 } else { winner });
    assert_eq!(outcome.values, Vec::from_iter(expected));

    let mut outcome = units(32).side([32]).run("atom.exch.b32 %r1, [%side], %r0;");
    outcome.values.push(outcome.side[0].into());
    outcome.values.sort();
    assert_eq!(outcome.values, Vec::from_iter(0..=32));
}

#[test]
fn vectors_and_narrow_values() {
    let body = "mad.wide.u32 %rd2, %r0, 16, %side; ld.global.v2.b64 {%rd3, %rd4}, [%rd2];
        st.global.v2.b64 [%rd2], {%rd4, %rd3}; ld.global.v4.b32 {%r2, %r1, _, _}, [%rd2];";
    let outcome = units(32).side(0..128).gives(body, |lane| 4 * lane + 3);
    assert_eq!(outcome.side, Vec::from_iter((0..128).map(|word| word ^ 2)));
    units(1).side([0x8000]).gives("ld.global.s8 %r1, [%side+1];", |_| -128i32 as u32);
    units(1).side([0]).gives("st.global.b16 [%side+2], -1; ld.b32 %r1, [%side];", |_| 0xffff_0000);
}

#[test]
fn spaces_are_apart() {
    let body = "mov.u32 %r2, dynamic; mad.lo.s32 %r2, %r0, 4, %r2; st.shared.b32 [%r2], 1000;
        st.shared.b32 [%slot], %r0; st.local.b32 [depot+4], %r0; bar.sync 0;
        cvta.shared.u64 %rd2, %slot; ld.b32 %r1, [%rd2];
        ld.shared.b32 %r3, [%r2]; add.s32 %r1, %r1, %r3;
        cvta.local.u64 %rd2, depot+8; ld.b32 %r3, [%rd2+-4]; add.s32 %r1, %r1, %r3;
        ld.global.b32 %r3, [table+4]; add.s32 %r1, %r1, %r3;";
    let shape = Shape { dynamic_shared_bytes: 4096, ..Shape::linear(1, 1024) };
    grid(shape).gives(body, |unit| 2 * unit + 1000 + 258);
}

#[test]
fn counters() {
    let body = "mad.wide.u32 %rd2, %r0, 64, %side; ld.global.b32 %r1, [%rd2];
        mad.wide.u32 %rd2, %r0, 16, %shared; st.shared.b32 [%rd2], %r1;
        fence.acq_rel.gpu; fence.sc.sys; membar.gl; bar.sync 0; fence.acq_rel.cta; membar.cta;";
    let counters = units(64).side(0..1024).run(body).launch.counters;
    // The results add 16 sectors in 4 lines.
    assert_eq!((counters.sectors, counters.lines), (64 + 16, 32 + 4));
    assert_eq!((counters.global_loads, counters.global_stores), (2, 2));
    assert_eq!((counters.shared_accesses, counters.shared_turns), (2, 2 * 4));
    assert_eq!((counters.device_fences, counters.block_fences), (2 * 3, 2 * 2));
    let path = counters.longest_path;
    assert_eq!((path.loads, path.device_fences, path.barriers), (1, 3, 1));

    let twice: Counters = [counters; 2].into_iter().sum();
    assert_eq!((twice.sectors, twice.barriers, twice.all_paths.loads), (160, 2, 2));
}

#[test]
fn bad_addresses_stop_a_kernel() {
    units(1).side([0; 4]).fails("ld.global.b32 %r1, [%side+16];", "outside every allocation");
    units(1).fails("ld.global.b32 %r1, [%side+-4];", "outside every allocation");
    units(1).fails("ld.global.b32 %r1, [0];", "outside every allocation");
    units(1).fails("st.global.b32 [%side+2], 0;", "misaligned");
    units(1).fails("st.shared.b32 [dynamic], 0;", "outside shared memory");
    units(1).fails("st.local.b32 [depot+8], 0;", "outside local memory");
}
