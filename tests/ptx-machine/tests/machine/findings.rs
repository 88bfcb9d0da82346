//! Each kind of fault is found, and kernels that synchronise properly have none.

use ptx_machine::FindingKind::*;
use ptx_machine::{Check, Shape};

use crate::{BODY_LINE, grid, units, unless};

const WARP_BARRIER: &str = "bar.warp.sync -1;";

/// Each unit writes its word, and reads that of the unit whose number differs by `partner`.
fn exchange(between: &str, partner: u32) -> String {
    format!(
        "st.shared.b32 [%slot], %r0; {between}
        xor.b32 %r2, %r0, {partner}; mad.wide.u32 %rd2, %r2, 4, %shared; ld.shared.b32 %r1, [%rd2];"
    )
}

#[test]
fn a_finding_names_both_accesses() {
    let findings = units(32).run(&exchange("", 1)).launch.findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(finding.kind.to_string(), "race: read after write");
    assert_eq!((finding.line, finding.other_line), (BODY_LINE + 1, BODY_LINE));
    assert_eq!((&*finding.instruction, finding.count), ("ld.shared.b32 %r1, [%rd2]", 32));
}

#[test]
fn races_within_a_warp() {
    units(32).finds(&exchange("fence.acq_rel.gpu;", 1), &[ReadAfterWrite]);
    units(32).gives(&exchange(WARP_BARRIER, 1), |lane| lane ^ 1);
    units(32).finds(&exchange("shfl.sync.bfly.b32 %r3, %r0, 1, 31, -1;", 1), &[ReadAfterWrite]);
    let read_again = exchange(WARP_BARRIER, 1) + "ld.shared.b32 %r3, [%slot];";
    units(32).finds(&format!("{read_again} st.shared.b32 [%slot], 99;"), &[WriteAfterRead]);
    units(32).finds(&format!("{read_again} {WARP_BARRIER} st.shared.b32 [%slot], 99;"), &[]);
}

#[test]
fn a_barrier_of_some_lanes_orders_only_those() {
    let halves =
        "setp.lt.u32 %p1, %r0, 16; selp.b32 %r3, 0xffff, 0xffff0000, %p1; bar.warp.sync %r3;";
    let odds = "and.b32 %r3, %r0, 1; shl.b32 %r3, 0x55555555, %r3; bar.warp.sync %r3;";
    units(32).finds(&exchange(halves, 1), &[]);
    units(32).finds(&exchange(halves, 17), &[ReadAfterWrite]);
    units(32).finds(&exchange(&format!("{halves}{odds}"), 17), &[]);
}

#[test]
fn races_between_warps() {
    // The first warp to run reads what the other has yet to write.
    let all = [ReadAfterWrite, WriteAfterRead, UnwrittenShared];
    units(64).finds(&exchange(WARP_BARRIER, 32), &all);
    units(1024).gives(&exchange("bar.sync 0;", 1023), |unit| unit ^ 1023);

    let through_global = "mad.wide.u32 %rd2, %r0, 4, %side; st.global.b32 [%rd2], %r0;
        fence.acq_rel.cta; bar.sync 0; xor.b64 %rd2, %rd2, 128; ld.global.b32 %r1, [%rd2];";
    units(64).side([99; 64]).gives(through_global, |unit| unit ^ 32);
}

#[test]
fn races_between_cubes() {
    let cubes = grid(Shape::linear(2, 1)).side([9]);
    cubes.finds("st.global.b32 [%side], %r0; bar.sync 0;", &[WriteAfterWrite]);
    cubes.gives("st.relaxed.gpu.global.b32 [%side], %r0;", |_| 0);
    let harmless = cubes.run("st.global.b32 [%side], 5;");
    assert_eq!((harmless.launch.findings.len(), harmless.faults()), (1, vec![]));
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let body =
        "mad.wide.u32 %rd2, %r0, 1, %side; ld.global.u8 %r1, [%rd2]; st.global.b8 [%rd2], %r0;";
    assert_eq!(units(8).side([0; 2]).gives(body, |_| 0).side, [0x0302_0100, 0x0706_0504]);
}

#[test]
fn unwritten_reads() {
    units(32).finds("ld.global.b32 %r1, [%own];", &[UnwrittenGlobal]);
    units(32).finds("atom.shared.add.u32 %r1, [%slot], 1;", &[UnwrittenShared]);
    let outcome = units(2).run("ld.shared.b32 %r1, [%slot];");
    assert_eq!(outcome.faults(), [UnwrittenShared]);
    assert_ne!(outcome.values[0], outcome.values[1]);
}

#[test]
fn the_padding_of_a_widened_load_is_not_checked() {
    let (store, load) = ("st.global.b32 [%own], 0;", "ld.global.v2.b32 {%r1, %r2}, [%own];");
    units(32).finds(&format!("{store} {load}"), &[UnwrittenGlobal]);
    units(32).finds(&format!("{store} .pragma \"used_bytes_mask 0xf\"; {load}"), &[]);
}

#[test]
fn divergent_barriers() {
    units(32).finds(&unless("ge", 5, "bar.sync 0;"), &[DivergentBarrier]);
    units(64).finds(&unless("ge", 32, "bar.sync 0;"), &[DivergentWarps]);
}

#[test]
fn divergent_plane_operations() {
    units(32).finds(&(unless("ge", 5, WARP_BARRIER) + WARP_BARRIER), &[DivergentPlane]);
    units(32).finds("bar.warp.sync 1;", &[DivergentPlane]);
    units(32).finds(&(unless("ge", 5, "bar.warp.sync 31;") + WARP_BARRIER), &[]);
    // No one waits for lanes that exit, or that do not exist.
    units(32).finds(&unless("ge", 5, WARP_BARRIER), &[]);
    units(40).finds(WARP_BARRIER, &[]);
}

#[test]
fn the_checker_can_be_turned_off() {
    let mut setup = units(32);
    setup.settings.check = Check::Off;
    setup.gives(&(exchange("", 1) + &unless("ge", 5, "bar.sync 0;")), |lane| lane ^ 1);
}
