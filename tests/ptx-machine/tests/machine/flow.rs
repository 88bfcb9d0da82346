//! Grids, branches, and kernels that cannot run.

use ptx_machine::Shape;

use crate::{BODY_LINE, grid, units, unless};

#[test]
fn units_know_where_they_are() {
    let shape = Shape { cubes: [2, 3, 4], units: [5, 3, 4], dynamic_shared_bytes: 0 };
    grid(shape).gives("mov.b32 %r1, %r0;", |unit| unit);
    grid(shape).gives("mov.u32 %r1, %tid.y;", |unit| unit / 5 % 3);
    grid(shape).gives("mov.u32 %r1, %ctaid.z;", |unit| unit / 360);
    grid(shape).gives("mov.u32 %r1, %laneid;", |unit| unit % 60 % 32);
    units(1024).gives("mov.u32 %r1, %warpid;", |unit| unit / 32);
    units(32).gives("mov.u32 %r1, %lanemask_lt;", |lane| (1 << lane) - 1);
    units(32).gives("mov.u32 %r1, %lanemask_ge;", |lane| u32::MAX << lane);
}

#[test]
fn lanes_part_and_meet_again() {
    // Each unit counts the steps of its Collatz sequence, and must not be alone afterwards.
    let body = "add.s32 %r2, %r0, 1;
        AGAIN: setp.eq.u32 %p1, %r2, 1; @%p1 bra DONE;
        and.b32 %r3, %r2, 1; setp.eq.u32 %p2, %r3, 1; @!%p2 bra EVEN;
        mad.lo.s32 %r2, %r2, 3, 1; bra.uni NEXT;
        EVEN: shr.u32 %r2, %r2, 1;
        NEXT: add.s32 %r1, %r1, 1; bra.uni AGAIN;
        DONE: bar.sync 0; activemask.b32 %r3; popc.b32 %r3, %r3; mad.lo.s32 %r1, %r3, 1000, %r1;";
    let next = |&n: &u32| (n > 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    let steps = |start| std::iter::successors(Some(start), next).count() as u32 - 1;
    units(40).gives(body, |unit| steps(unit + 1) + if unit < 32 { 32_000 } else { 8000 });
    units(32).gives(&unless("ge", 5, "activemask.b32 %r1;"), |lane| if lane < 5 { 31 } else { 0 });
}

#[test]
fn a_branch_saves_lanes_but_no_instructions() {
    let body = "not.b32 %r1, %r1;".repeat(10);
    let [all, some] = [32, 8].map(|n| units(32).run(&unless("ge", n, &body)).launch.counters);
    assert_eq!(all.warp_instructions, some.warp_instructions);
    assert_eq!(all.lane_instructions - some.lane_instructions, 24 * 10);
}

#[test]
fn the_seed_decides_the_order_of_turns() {
    let tickets = |seed| {
        let mut setup = grid(Shape::linear(4, 64));
        setup.settings.seed = seed;
        setup.run("atom.global.add.u32 %r1, [%side], 1;").values
    };
    assert_eq!(tickets(1), tickets(1));
    assert_ne!(tickets(1), tickets(2));
}

#[test]
fn what_is_unknown_is_refused() {
    let text = "dp4a.u32.u32 %r1, %r0, %r0, %r0";
    let message = format!("unknown instruction `dp4a` in test, line {BODY_LINE}: {text}");
    units(1).fails(&format!("{text};"), &message);
    units(1).fails("add.cc.u32 %r1, %r0, 1;", "unknown modifier `.cc`");
    units(1).fails("add.f16 %h1, %h1, %h1;", "unknown modifier `.f16`");
    units(1).fails("mov.u32 %r1, %smid;", "unknown operand `%smid`");
    units(1).fails("bar.sync 0, 32;", "unsupported operands");
    units(1).fails("bra NOWHERE;", "unknown label");
    units(1025).fails("", "cannot launch test");
}

#[test]
fn traps_and_endless_loops_stop_a_kernel() {
    units(1).fails("trap;", "trap in test");
    units(1).fails("AGAIN: bra AGAIN;", "endless loop");
}
