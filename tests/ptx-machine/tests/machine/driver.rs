//! The driver's interface, the log, and injected faults.

use std::ffi::{CString, c_char};
use std::ptr::null;

use ptx_machine::{Device, Error, Record, Settings};

use crate::{kernel, units};

// The crate's own functions, which the linker finds in its library.
unsafe extern "C" {
    safe fn cuMemAlloc_v2(address: &mut u64, bytes: usize) -> u32;
    safe fn cuMemFree_v2(address: u64) -> u32;
    fn cuMemcpyDtoHAsync_v2(to: *mut u64, from: u64, bytes: usize, stream: usize) -> u32;
    fn cuModuleLoadData(module: &mut usize, text: *const c_char) -> u32;
    fn cuModuleGetFunction(function: &mut usize, module: usize, name: *const c_char) -> u32;
    #[rustfmt::skip]
    fn cuLaunchKernel(
        function: usize,
        cubes_x: u32,
        cubes_y: u32,
        cubes_z: u32,
        units_x: u32,
        units_y: u32,
        units_z: u32,
        shared_bytes: u32,
        stream: usize,
        arguments: *const &u64,
        extra: *const u8,
    ) -> u32;
}

/// The results of two units, or the status of the first call that failed.
fn drive(body: &str) -> Result<[u64; 2], u32> {
    let check = |status| if status == 0 { Ok(()) } else { Err(status) };
    let text = CString::new(kernel(body)).unwrap();
    let (mut module, mut function, mut address, mut results) = (0, 0, 0, [0; 2]);
    check(cuMemAlloc_v2(&mut address, 16))?;
    let arguments = [&address; 2];
    // SAFETY: the texts end with zeros, the kernel has two parameters, and `results` 16 bytes.
    unsafe {
        check(cuModuleLoadData(&mut module, text.as_ptr()))?;
        check(cuModuleGetFunction(&mut function, module, c"test".as_ptr()))?;
        check(cuLaunchKernel(function, 1, 1, 1, 2, 1, 1, 0, 0, arguments.as_ptr(), null()))?;
        check(cuMemcpyDtoHAsync_v2(results.as_mut_ptr(), address, 16, 0))?;
    }
    check(cuMemFree_v2(address)).map(|()| results)
}

#[test]
fn a_fault_fails_only_its_own_call_on_any_thread() {
    let faults = [
        ("st.shared.b32 [first], %r0;", 999),
        ("ld.global.b32 %r1, [0];", 999),
        ("trap;", 999),
        ("brkpt;", 218),
    ];
    std::thread::scope(|scope| {
        for (body, status) in faults {
            scope.spawn(move || {
                assert_eq!(drive(body), Err(status));
                assert_eq!(drive("st.shared.b32 [first], 1; add.s32 %r1, %r0, 5;"), Ok([5, 6]));
            });
        }
    });
}

#[test]
fn the_log_holds_each_launch() {
    let name = format!("ptx-machine-{}.jsonl", std::process::id());
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut device =
        Device::new(Settings { log: Some(path.clone()), ..Settings::default() }).unwrap();
    let outcome = units(2).try_on(&mut device, &kernel("ld.shared.b32 %r1, [%slot];")).unwrap();
    device.wait().unwrap();
    drop(device);
    let text = std::fs::read_to_string(&path).unwrap();
    std::fs::remove_file(path).unwrap();
    let [results, side] = [16, 64].map(|bytes| Record::Allocate { bytes });
    let expected = [results, side, Record::Launch(outcome.launch.into()), Record::Wait];
    assert_eq!(Record::parse_log(&text).unwrap(), expected);
    assert!(text.contains(r#"{"event":"launch","kernel":"test","cubes":1,"units":2,"#), "{text}");
}

/// Whether a kernel of this name has its effect.
fn runs(device: &mut Device, name: &str) -> Result<bool, Error> {
    let ptx = kernel("st.global.b32 [%side], 7;").replace("test(", &format!("{name}("));
    Ok(units(1).try_on(device, &ptx)?.side[0] == 7)
}

#[test]
fn a_lost_device_stays_lost() {
    let settings = Settings { lose_at: Some("sort".into()), ..Settings::default() };
    let device = &mut Device::new(settings).unwrap();
    assert!(runs(device, "scan").unwrap());
    assert!(matches!(runs(device, "radix_sort_1"), Err(Error::Lost)));
    assert!(matches!(device.wait(), Err(Error::Lost)));
    assert!(matches!(runs(device, "scan"), Err(Error::Lost)));
}

#[test]
fn launches_are_dropped_until_the_next_wait() {
    let settings = Settings { drop_at: Some("sort".into()), ..Settings::default() };
    let device = &mut Device::new(settings).unwrap();
    let names = ["scan", "radix_sort_1", "scan"];
    assert_eq!(names.map(|name| runs(device, name).unwrap()), [true, false, false]);
    device.wait().unwrap();
    assert_eq!(names.map(|name| runs(device, name).unwrap()), [true; 3]);
}

#[test]
fn memory_is_limited_and_given_back() {
    let device = &mut Device::new(Settings { memory_mb: 1, ..Settings::default() }).unwrap();
    let mut with_words = |count| units(1).side(0..count).try_on(device, &kernel("")).map(drop);
    assert!(matches!(with_words(1 << 18), Err(Error::OutOfMemory)));
    for _ in 0..2 {
        with_words(3 << 16).unwrap();
    }
}
