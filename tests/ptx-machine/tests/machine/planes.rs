//! Operations among the lanes of a warp.

use crate::{units, unless};

/// The lane that a shuffle reads, as CUDA C describes it rather than by PTX's masks.
fn source(mode: &str, lane: u32, by: u32, width: u32) -> Option<u32> {
    let start = lane - lane % width;
    match mode {
        "up" => lane.checked_sub(by).filter(|&source| source >= start),
        "down" => Some(lane + by).filter(|&source| source < start + width),
        "bfly" => Some(lane ^ by).filter(|&source| source < start + width),
        _ => Some(start + by % width),
    }
}

#[test]
fn shuffles() {
    for mode in ["up", "down", "bfly", "idx"] {
        for (by, width) in [(3, 32), (5, 8), (9, 8)] {
            let bounds = (32 - width) << 8 | if mode == "up" { 0 } else { 31 };
            let body = format!(
                "mov.b32 %r1, %r0; shfl.sync.{mode}.b32 %r1|%p1, %r1, {by}, {bounds}, -1;
                @!%p1 add.s32 %r1, %r1, 1000;"
            );
            units(32).gives(&body, |lane| source(mode, lane, by, width).unwrap_or(1000 + lane));
        }
    }
}

#[test]
fn a_shuffle_from_an_absent_lane_gives_noise() {
    let values = units(32).run(&unless("ge", 2, "shfl.sync.idx.b32 %r1, %r0, 9, 31, 3;")).values;
    assert!(values[0] != values[1] && !values.contains(&9), "{values:?}");
}

#[test]
fn votes() {
    let ballot = "setp.lt.u32 %p1, %r0, 37; vote.sync.ballot.b32 %r1, !%p1, -1;";
    units(64).gives(ballot, |unit| if unit < 32 { 0 } else { !31 });
    for (mode, by_warp) in [("all", [1, 0, 0]), ("any", [1, 1, 0]), ("uni", [1, 0, 1])] {
        let body = format!(
            "setp.lt.u32 %p1, %r0, 37; vote.sync.{mode}.pred %p2, %p1, -1; selp.b32 %r1, 1, 0, %p2;"
        );
        units(96).gives(&body, |unit| by_warp[unit as usize / 32]);
    }
}

/// The modes of reductions and atomics, each with the step that it takes.
pub const REDUCTIONS: [(&str, Reduction); 8] = [
    ("add.s32", u32::wrapping_add),
    ("min.s32", |a, b| (a as i32).min(b as i32) as u32),
    ("max.s32", |a, b| (a as i32).max(b as i32) as u32),
    ("min.u32", u32::min),
    ("max.u32", u32::max),
    ("and.b32", |a, b| a & b),
    ("or.b32", |a, b| a | b),
    ("xor.b32", |a, b| a ^ b),
];

type Reduction = fn(u32, u32) -> u32;

#[test]
fn reductions() {
    for (mode, step) in REDUCTIONS {
        let total = (0..32).map(|lane| (lane * 6 - 39) as u32).reduce(step).unwrap();
        let body = format!("mad.lo.s32 %r2, %r0, 6, -39; redux.sync.{mode} %r1, %r2, -1;");
        units(32).gives(&body, |_| total);
    }
    let two_groups = "setp.lt.u32 %p1, %r0, 16; selp.b32 %r2, 0xffff, 0xffff0000, %p1;
        redux.sync.add.u32 %r1, %r0, %r2;";
    units(32).gives(two_groups, |lane| if lane < 16 { 120 } else { 376 });
}

#[test]
fn matches() {
    let thirds = |lane: u32| 0x4924_9249 << (lane % 3);
    units(32).gives("rem.u32 %r2, %r0, 3; match.any.sync.b32 %r1, %r2, -1;", thirds);
    let wide = "rem.u32 %r2, %r0, 3; mov.b64 %rd2, {%r1, %r2}; match.any.sync.b64 %r1, %rd2, -1;";
    units(32).gives(wide, thirds);
    let all =
        "max.u32 %r2, %r0, 31; match.all.sync.b32 %r1|%p1, %r2, -1; @!%p1 add.s32 %r1, %r1, 7;";
    units(64).gives(all, |unit| if unit < 32 { u32::MAX } else { 7 });
}

#[test]
fn a_leader_takes_slots_for_the_active_lanes() {
    let take = "activemask.b32 %r2; popc.b32 %r3, %r2;
        mov.u32 %r4, %lanemask_lt; and.b32 %r4, %r4, %r2; popc.b32 %r4, %r4;
        setp.eq.u32 %p1, %r4, 0; @%p1 atom.relaxed.cta.shared.add.u32 %r5, [first], %r3;
        brev.b32 %r6, %r2; clz.b32 %r6, %r6; shfl.sync.idx.b32 %r5, %r5, %r6, 31, %r2;
        add.s32 %r1, %r5, %r4;";
    let body = format!(
        "setp.eq.u32 %p1, %r0, 0; @%p1 st.shared.b32 [first], 1; fence.acq_rel.cta; bar.sync 0;
        {} bar.sync 0;",
        unless("lt", 20, take)
    );
    let mut outcome = units(128).run(&body);
    outcome.values[20..].sort();
    assert_eq!(outcome.values[20..], Vec::from_iter(1..=108));
    assert_eq!(outcome.launch.findings, []);
    assert_eq!(outcome.launch.counters.plane_operations, 4);
}
