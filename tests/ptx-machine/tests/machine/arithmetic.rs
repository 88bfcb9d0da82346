//! Instructions within a lane, against Rust's results and the examples of the PTX manual.

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::{Setup, units};

/// Operands for a full warp and a partial one, which take different loops.
fn operands() -> Vec<[u64; 3]> {
    let floats = [0.0, -0.0, 1.0, -2.5, 1e-40, f32::MAX, f32::INFINITY, f32::NAN];
    let mut edges = vec![1, 7, 31, 32, 64, 0xffff, u32::MAX.into(), 1 << 63, u64::MAX];
    edges.extend(floats.map(|value| u64::from(value.to_bits())));
    let mut random = Pcg64Mcg::seed_from_u64(1);
    let mut pick = || match random.random_range(0..3) {
        0 => random.random(),
        _ => edges[random.random_range(0..edges.len())],
    };
    (0..1000).map(|_| [pick(), pick(), pick()]).collect()
}

/// The operands are in `%rd2` to `%rd4`, and cut short in `%r2` to `%r4` and `%h2` to `%h4`.
#[track_caller]
fn agrees(snippet: &str, expected: impl Fn([u64; 3]) -> u64) {
    let operands = operands();
    let loads = [2, 3, 4].map(|n| {
        let load = format!("ld.global.b64 %rd{n}, [%rd8+{}];", 8 * (n - 2));
        load + &format!("cvt.u32.u64 %r{n}, %rd{n}; cvt.u16.u64 %h{n}, %rd{n};")
    });
    let ending = match snippet {
        _ if snippet.contains("%p1") => "selp.b32 %r1, 1, 0, %p1;",
        _ if snippet.contains("%h1") => "cvt.u32.u16 %r1, %h1;",
        _ => "",
    };
    let body = format!("mad.wide.u32 %rd8, %r0, 24, %side; {} {snippet}; {ending}", loads.concat());
    let setup = units(operands.len() as u32).side(bytemuck::cast_slice(&operands).iter().copied());
    for (value, operands) in setup.run(&body).values.into_iter().zip(operands) {
        assert_eq!(value, expected(operands), "{snippet} of {operands:x?}");
    }
}

#[test]
fn integers_agree_with_rust() {
    let unsigned = |name: &str, expected: fn(u32, u32) -> u32| {
        agrees(&format!("{name} %r1, %r2, %r3"), |[a, b, _]| expected(a as u32, b as u32).into());
    };
    unsigned("add.s32", u32::wrapping_add);
    unsigned("sub.s32", u32::wrapping_sub);
    unsigned("mul.lo.s32", u32::wrapping_mul);
    unsigned("mul.hi.u32", |a, b| ((u64::from(a) * u64::from(b)) >> 32) as u32);
    unsigned("div.u32", |a, b| a.checked_div(b).unwrap_or(u32::MAX));
    unsigned("rem.u32", |a, b| a.checked_rem(b).unwrap_or(u32::MAX));
    unsigned("min.u32", u32::min);
    unsigned("max.u32", u32::max);
    unsigned("xor.b32", |a, b| a ^ b);
    unsigned("shl.b32", u32::unbounded_shl);
    unsigned("shr.u32", u32::unbounded_shr);
    let signed = |name: &str, expected: fn(i32, i32) -> i32| {
        let expected = |[a, b, _]: [u64; 3]| (expected(a as i32, b as i32) as u32).into();
        agrees(&format!("{name} %r1, %r2, %r3"), expected);
    };
    signed("mul.hi.s32", |a, b| ((i64::from(a) * i64::from(b)) >> 32) as i32);
    signed("div.s32", |a, b| if b == 0 { -1 } else { a.wrapping_div(b) });
    signed("rem.s32", |a, b| if b == 0 { -1 } else { a.wrapping_rem(b) });
    signed("max.s32", i32::max);
    signed("min.relu.s32", |a, b| a.min(b).max(0));
    signed("shr.s32", |a, b| a.unbounded_shr(b as u32));

    agrees("abs.s32 %r1, %r2", |[a, ..]| (a as i32).unsigned_abs().into());
    agrees("popc.b32 %r1, %r2", |[a, ..]| (a as u32).count_ones().into());
    agrees("clz.b32 %r1, %r2", |[a, ..]| (a as u32).leading_zeros().into());
    agrees("clz.b64 %r1, %rd2", |[a, ..]| a.leading_zeros().into());
    agrees("brev.b32 %r1, %r2", |[a, ..]| (a as u32).reverse_bits().into());
    agrees("shf.l.wrap.b32 %r1, %r2, %r2, %r3", |[a, b, _]| {
        (a as u32).rotate_left(b as u32).into()
    });
    agrees("shf.r.wrap.b32 %r1, %r2, %r2, %r3", |[a, b, _]| {
        (a as u32).rotate_right(b as u32).into()
    });
    agrees("lop3.b32 %r1, %r2, %r3, %r4, 0xCA", |[a, b, c]| ((a & b | !a & c) as u32).into());
    agrees("mul.wide.s32 %rd1, %r2, %r3", |[a, b, _]| (a as i32 as i64 * b as i32 as i64) as u64);
    agrees("mad.lo.s64 %rd1, %rd2, %rd3, %rd4", |[a, b, c]| a.wrapping_mul(b).wrapping_add(c));
    agrees("mul.hi.u64 %rd1, %rd2, %rd3", |[a, b, _]| ((a as u128 * b as u128) >> 64) as u64);
    agrees("min.s64 %rd1, %rd2, %rd3", |[a, b, _]| (a as i64).min(b as i64) as u64);
    agrees("shr.s16 %h1, %h2, 3", |[a, ..]| ((a as i16 >> 3) as u16).into());
    agrees("setp.lt.s32 %p1, %r2, %r3", |[a, b, _]| ((a as i32) < b as i32).into());
    agrees("setp.hi.u16 %p1, %h2, %h3", |[a, b, _]| (a as u16 > b as u16).into());
    agrees("setp.ge.s64 %p2|%p1, %rd2, %rd3", |[a, b, _]| ((a as i64) < b as i64).into());
    agrees("mov.b64 %rd1, {%r2, %r3}", |[a, b, _]| b << 32 | a & 0xffff_ffff);
    agrees("mov.b64 {_, %r1}, %rd2", |[a, ..]| a >> 32);
}

fn float(register: u64) -> f32 {
    f32::from_bits(register as u32)
}

fn register(value: f32) -> u64 {
    if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() }
}

#[test]
fn floats_agree_with_rust() {
    let single = |snippet: &str, expected: fn([f32; 3]) -> f32| {
        agrees(snippet, |operands| register(expected(operands.map(float))));
    };
    single("add.rn.f32 %r1, %r2, %r3", |[a, b, _]| a + b);
    single("sub.f32 %r1, %r2, %r3", |[a, b, _]| a - b);
    single("mul.f32 %r1, %r2, %r3", |[a, b, _]| a * b);
    single("div.rn.f32 %r1, %r2, %r3", |[a, b, _]| a / b);
    single("fma.rn.f32 %r1, %r2, %r3, %r4", |[a, b, c]| a.mul_add(b, c));
    single("sqrt.rn.f32 %r1, %r2", |[a, ..]| a.sqrt());
    single("rcp.rn.f32 %r1, %r2", |[a, ..]| 1.0 / a);
    single("neg.f32 %r1, %r2", |[a, ..]| -a);
    single("sin.approx.f32 %r1, %r2", |[a, ..]| a.sin());
    single("lg2.approx.f32 %r1, %r2", |[a, ..]| a.log2());
    single("cvt.rmi.f32.f32 %r1, %r2", |[a, ..]| a.floor());
    single("cvt.rni.f32.f32 %r1, %r2", |[a, ..]| a.round_ties_even());
    agrees("setp.le.f32 %p1, %r2, %r3", |[a, b, _]| (float(a) <= float(b)).into());
    agrees("setp.neu.f32 %p1, %r2, %r3", |[a, b, _]| (float(a) != float(b)).into());
    agrees("testp.infinite.f32 %p1, %r2", |[a, ..]| float(a).is_infinite().into());
    agrees("copysign.f32 %r1, %r2, %r3", |[a, b, _]| a & 1 << 31 | b & 0x7fff_ffff);
    agrees("cvt.rzi.s32.f32 %r1, %r2", |[a, ..]| (float(a) as i32 as u32).into());
    agrees("cvt.rzi.u32.f32 %r1, %r2", |[a, ..]| (float(a) as u32).into());
    agrees("cvt.rn.f32.s64 %r1, %rd2", |[a, ..]| register(a as i64 as f32));
    agrees("cvt.rn.f32.f64 %r1, %rd2", |[a, ..]| register(f64::from_bits(a) as f32));
    agrees("cvt.s64.s8 %rd1, %h2", |[a, ..]| a as i8 as u64);
    agrees("cvt.sat.u16.s32 %h1, %r2", |[a, ..]| (a as i32).clamp(0, 0xffff) as u64);
    let quotient = "cvt.rn.f64.u64 %rd5, %rd2; div.rn.f64 %rd1, %rd5, 0d4008000000000000";
    agrees(quotient, |[a, ..]| (a as f64 / 3.0).to_bits());
}

#[test]
fn bit_fields_match_the_manual() {
    for (instruction, expected) in [
        ("bmsk.wrap.b32 %r1, 1, 2;", 6),
        ("bmsk.wrap.b32 %r1, 4, 32;", 0),
        ("bmsk.clamp.b32 %r1, 4, 40;", 0xffff_fff0),
        ("szext.clamp.s32 %r1, 0x1f0, 8;", 0xffff_fff0),
        ("szext.wrap.u32 %r1, -1, 0;", 0),
        ("bfind.s32 %r1, -9;", 3),
        ("bfind.u32 %r1, 0;", u32::MAX),
        ("bfind.shiftamt.u32 %r1, 9;", 28),
        ("bfe.s32 %r1, 0xf00, 8, 4;", u32::MAX),
        ("bfe.u32 %r1, -1, 28, 8;", 15),
        ("bfi.b32 %r1, 0xff, 1, 28, 8;", 0xf000_0001),
        ("prmt.b32 %r1, 0x11223384, 0x55, 0x4831U;", 0x55ff_1133),
    ] {
        units(1).gives(instruction, |_| expected);
    }
}

#[track_caller]
fn computes(setup: &Setup, name: &str, operands: &[f32], expected: f32) {
    let operands: String = operands.iter().map(|x| format!(", 0f{:08X}", x.to_bits())).collect();
    setup.gives(&format!("{name} %r1{operands};"), |_| register(expected) as u32);
}

#[test]
fn float_modifiers_and_special_values() {
    let one = units(1);
    computes(&one, "rcp.approx.ftz.f32", &[1e-40], f32::INFINITY);
    computes(&one, "rsqrt.approx.f32", &[16.0], 0.25);
    computes(&one, "ex2.approx.ftz.f32", &[-3.0], 0.125);
    computes(&one, "mul.ftz.f32", &[1e-20, -1e-20], -0.0);
    computes(&one, "add.sat.f32", &[1.0, 1.0], 1.0);
    computes(&one, "min.f32", &[0.0, -0.0], -0.0);
    computes(&one, "max.f32", &[-0.0, 0.0], 0.0);
    computes(&one, "max.f32", &[f32::NAN, 2.0], 2.0);
    computes(&one, "max.NaN.f32", &[f32::NAN, 2.0], f32::NAN);
    one.gives("cvt.rz.f32.u32 %r1, -1;", |_| 4_294_967_040f32.to_bits());
    one.gives("cvt.rm.f32.s32 %r1, -16777217;", |_| (-16_777_218f32).to_bits());
    one.gives("cvt.rp.f32.f64 %r1, 0d0000000000000001;", |_| 1);
}

#[test]
fn a_flushing_device_loses_subnormals() {
    let mut faulty = units(1);
    computes(&faulty, "add.f32", &[1e-40, 0.0], 1e-40);
    faulty.settings.flush = true;
    computes(&faulty, "mul.f32", &[1e-40, 1e10], 0.0);
    computes(&faulty, "div.rn.f32", &[-1e-30, 1e10], -0.0);
    computes(&faulty, "mov.f32", &[1e-40], 1e-40);
    faulty.gives("setp.eq.f32 %p1, 0f00000001, 0f00000000; selp.b32 %r1, 1, 0, %p1;", |_| 1);
}

#[test]
fn a_truncating_device_rounds_sums_towards_zero() {
    let mut faulty = units(1);
    faulty.settings.truncate = true;
    computes(&faulty, "add.f32", &[1.0, 1e-7], 1.0);
    computes(&faulty, "add.f32", &[1e-30, -1.0], (-1f32).next_up());
    computes(&faulty, "sub.f32", &[1.0, 1e-30], 1f32.next_down());
    computes(&faulty, "add.f32", &[f32::MAX, f32::MAX], f32::MAX);
    computes(&faulty, "add.f32", &[f32::INFINITY, -1.0], f32::INFINITY);
    computes(&faulty, "add.f32", &[1.5, -1.5], 0.0);
    computes(&faulty, "div.rn.f32", &[1.0, 3.0], 1.0 / 3.0);
}
