//! Safe calls stay within their buffers, and the guards that check this really fail.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use cubecl::bytes::Bytes;
use hitcube::interop::{Pair, Segments, sort, sort_segments, zeros};
use hitcube::{BackendChoice, Error};
use hitcube_core::guard::POISON;
use hitcube_core::prelude::*;

use crate::{OnBackend, named, open};

pub const ON_BACKEND: &[OnBackend] = named![
    a_write_past_the_end_fails,
    a_write_before_the_start_fails,
    a_read_of_unwritten_memory_changes_the_result,
    a_length_that_would_wrap_is_refused,
    values_that_are_being_read_do_not_change,
    a_buffer_that_another_thread_writes_is_still_safe_to_use,
];

/// Adds 1 to the value at `index`.
#[kernel]
fn increment_kernel(work: &Work, index: u32, values: &mut [u32]) {
    if work.first() == 0 && work.team().rank == 0 {
        values[index as usize] += 1;
    }
}

/// The message of the guard's panic, if dropping `buffer` causes one.
fn complaint_on_drop(buffer: Buffer<u32>) -> Option<String> {
    catch_unwind(AssertUnwindSafe(|| drop(buffer))).err().map(|panic| *panic.downcast().unwrap())
}

fn a_write_past_the_end_fails(backend: BackendChoice) {
    let engine = open(backend);
    let write_at = |index| {
        let values = zeros(&engine, 64).unwrap();
        // SAFETY: the suite runs with guards, which are part of the allocation.
        unsafe { Increment { index, values: values.arg() }.launch(&engine, 1) };
        complaint_on_drop(values)
    };
    assert_eq!(write_at(63), None);
    let complaint = write_at(64).expect("the write must be noticed");
    assert!(complaint.contains("past the end") && complaint.contains("zeros.rs"), "{complaint}");
}

fn a_write_before_the_start_fails(backend: BackendChoice) {
    let engine = open(backend);
    let values = zeros(&engine, 64).unwrap();
    let mut earlier = values.handle().clone();
    earlier.offset_start = Some(0);
    // SAFETY: the first word of the allocation is a guard word.
    unsafe {
        Increment { index: 0, values: BufferArg::from_raw_parts(earlier, 1) }.launch(&engine, 1)
    };
    assert!(complaint_on_drop(values).unwrap().contains("before the start"));
}

/// Fresh memory is mostly zero, which would hide a counter that nobody has reset.
fn a_read_of_unwritten_memory_changes_the_result(backend: BackendChoice) {
    let engine = open(backend);
    let count = |values: Buffer<u32>| {
        // SAFETY: there is one value.
        unsafe { Increment { index: 0, values: values.arg() }.launch(&engine, 1) };
        values.to_vec().unwrap()[0]
    };
    assert_eq!(count(zeros(&engine, 1).unwrap()), 1);
    assert_eq!(count(Buffer::uninit(&engine, 1).unwrap()), POISON + 1);
    assert!(Buffer::<f32>::uninit(&engine, 1).unwrap().to_vec().unwrap()[0].is_nan());
    assert!(Buffer::<f64>::uninit(&engine, 1).unwrap().to_vec().unwrap()[0].is_nan());
}

fn a_length_that_would_wrap_is_refused(backend: BackendChoice) {
    let engine = open(backend);
    let handle = zeros(&engine, 1).unwrap().handle().clone();
    for len in [usize::MAX, usize::MAX - 14, usize::MAX / 8 + 1, usize::MAX / 4 + 1] {
        assert!(matches!(Buffer::<Pair>::uninit(&engine, len), Err(Error::OutOfMemory { .. })));
        assert!(matches!(zeros(&engine, len), Err(Error::OutOfMemory { .. })));
        assert!(Buffer::<u32>::from_handle(&engine, handle.clone(), len).is_err());
    }
}

fn values_that_are_being_read_do_not_change(backend: BackendChoice) {
    let engine = open(backend);
    let falling: Vec<Pair> = (0..100).rev().map(|key| [key, 0]).collect();
    let pairs = Buffer::from_slice(&engine, &falling).unwrap();
    let sort_meanwhile = |seen: &[Pair]| {
        sort_segments(&pairs, &Segments::new(&engine, vec![0, 100]).unwrap(), 7).unwrap();
        assert!(pairs.to_vec().unwrap().is_sorted());
        assert_eq!(std::hint::black_box(seen), falling);
    };
    pairs.read(sort_meanwhile).unwrap();
}

fn a_buffer_that_another_thread_writes_is_still_safe_to_use(backend: BackendChoice) {
    let (engine, len) = (open(backend), 4096);
    let (pairs, is_done) =
        (Buffer::<Pair>::from_vec(&engine, vec![[0; 2]; len]).unwrap(), AtomicBool::new(false));
    let counts = pairs.cast::<u32>();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for word in
                [0u32, 15].into_iter().cycle().take_while(|_| !is_done.load(Ordering::Relaxed))
            {
                let bytes = Bytes::from_elems(vec![word; counts.len()]);
                let after = counts.handle().size_in_used() - bytes.len() as u64;
                engine.client().write(&counts.handle().clone().offset_end(after), bytes);
                engine.wait().unwrap();
            }
        });
        let checked = catch_unwind(AssertUnwindSafe(|| {
            for _ in 0..30 {
                // The guards of the sorted copy are checked as it is dropped.
                assert_eq!(sort(&pairs, 4).unwrap().len(), len);
                let segments = Segments::from_counts(&counts).unwrap();
                let starts = segments.to_starts().unwrap().to_vec().unwrap();
                assert_eq!(starts[segments.count()] as usize, segments.rows());
            }
        }));
        is_done.store(true, Ordering::Relaxed);
        checked.unwrap();
    });
}
