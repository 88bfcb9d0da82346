//! Tests of the interpreter, on snippets of PTX.

mod arithmetic;
mod driver;
mod findings;
mod flow;
mod memory;
mod planes;

use ptx_machine::{Argument, Device, Error, FindingKind, Launch, Settings, Shape};

/// In a body, `%r0` is the unit's number in the grid. The unit's result is `%rd1` if the body
/// names that, or else `%r1`. `%side` points to a buffer, `%shared` to a static array, and `%slot`
/// to the unit's word in that array.
const KERNEL: &str = "
.version 8.7
.target sm_90
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.global .align 4 .b8 table[8] = {1, 0, 0, 0, 2, 1};
.visible .entry test(
  .param .u64 .ptr .global results,
  .param .u64 side
)
{
  .reg .pred %p<9>;
  .reg .b16 %h<9>;
  .reg .b32 %r<9>, %t<4>;
  .reg .b64 %rd<9>, %own, %side, %shared, %slot;
  .local .align 4 .b8 depot[8];
  .shared .align 4 .b8 first[12];
  .shared .align 16 .b8 array[4096];
  mov.b32 %r0, 0; NUMBER
  ld.param.u64 %own, [results]; mad.wide.u32 %own, %r0, 8, %own;
  ld.param.u64 %side, [side];
  mov.u64 %shared, array; mad.wide.u32 %slot, %r0, 4, %shared;
  mov.b32 %r1, 0;
  BODY
  st.global.b64 [%own], %rd1;
  ret;
}";

/// The line of the kernel at which a body starts.
const BODY_LINE: u32 = 24;

fn kernel(body: &str) -> String {
    let number = ["ctaid.z", "ctaid.y", "ctaid.x", "tid.z", "tid.y", "tid.x"].map(|name| {
        format!("mov.u32 %t1, %n{name}; mov.u32 %t2, %{name}; mad.lo.s32 %r0, %r0, %t1, %t2;")
    });
    let widen = if body.contains("%rd1") { "" } else { "\ncvt.u64.u32 %rd1, %r1;" };
    KERNEL.replace("NUMBER", &number.concat()).replace("BODY", &format!("{body}{widen}"))
}

/// Lanes for whose number `setp.{comparison}` holds branch round the body.
fn unless(comparison: &str, operand: u32, body: &str) -> String {
    format!("setp.{comparison}.u32 %p8, %r0, {operand}; @%p8 bra SKIP; {body}\nSKIP:\n")
}

struct Outcome {
    values: Vec<u64>,
    side: Vec<u32>,
    launch: Launch,
}

impl Outcome {
    fn faults(&self) -> Vec<FindingKind> {
        let mut kinds: Vec<_> = self.launch.faults().map(|finding| finding.kind).collect();
        kinds.sort();
        kinds.dedup();
        kinds
    }
}

struct Setup {
    shape: Shape,
    side: Vec<u32>,
    settings: Settings,
}

/// One cube of so many units.
fn units(count: u32) -> Setup {
    grid(Shape::linear(1, count))
}

fn grid(shape: Shape) -> Setup {
    Setup {
        shape,
        side: vec![0; 16],
        settings: Settings { patience: 100_000, ..Settings::default() },
    }
}

impl Setup {
    fn side(self, words: impl IntoIterator<Item = u32>) -> Setup {
        Setup { side: words.into_iter().collect(), ..self }
    }

    fn try_on(&self, device: &mut Device, ptx: &str) -> Result<Outcome, Error> {
        let count: u32 = self.shape.cubes.iter().chain(&self.shape.units).product();
        let (mut values, mut side) = (vec![0u64; count as usize], self.side.clone());
        let results = Argument::Output(bytemuck::cast_slice_mut(&mut values));
        let launch = device.run(ptx, self.shape, &mut [results, Argument::Buffer(&mut side)])?;
        Ok(Outcome { values, side, launch })
    }

    fn attempt(&self, body: &str) -> Result<Outcome, Error> {
        self.try_on(&mut Device::new(self.settings.clone())?, &kernel(body))
    }

    #[track_caller]
    fn run(&self, body: &str) -> Outcome {
        self.attempt(body).unwrap()
    }

    /// Each unit gives what is expected for its number, and the checker finds nothing.
    #[track_caller]
    fn gives(&self, body: &str, expected: impl Fn(u32) -> u32) -> Outcome {
        let outcome = self.run(body);
        let expected: Vec<u64> =
            (0..outcome.values.len() as u32).map(|u| expected(u).into()).collect();
        assert_eq!(outcome.values, expected, "{body}");
        assert_eq!(outcome.launch.findings, [], "{body}");
        outcome
    }

    #[track_caller]
    fn finds(&self, body: &str, kinds: &[FindingKind]) {
        assert_eq!(self.run(body).faults(), kinds, "{body}");
    }

    #[track_caller]
    fn fails(&self, body: &str, message: &str) {
        let error = self.attempt(body).err().expect(body).to_string();
        assert!(error.contains(message), "{error}");
    }
}
