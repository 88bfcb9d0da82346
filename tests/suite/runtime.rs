//! Users' own kernels and clients, on the CPU's runtime.

use hitcube::interop::cubecl::{self, prelude::*};
use hitcube::interop::{Buffer, EngineExt, Runtime, exclusive_scan};
use hitcube::{BackendChoice, Engine, EngineOptions, Error};

use crate::{Once, named, open};

pub const ON_CPU: &[Once] = named![
    more_units_than_cores_meet_at_barriers,
    a_kernel_may_say_how_many_cubes_the_next_has,
    a_kernel_that_does_not_compile_fails_only_what_it_writes,
    a_client_of_cubecls_own_runtime_makes_an_engine,
];

const UNITS: u32 = 7;

#[cube(launch)]
fn reverse(values: &mut [u32]) {
    let mut shared = Shared::<[u32]>::new_slice(UNITS as usize);
    shared[UNIT_POS as usize] = values[ABSOLUTE_POS];
    sync_cube();
    values[ABSOLUTE_POS] = shared[(UNITS - 1 - UNIT_POS) as usize];
    sync_cube();
}

fn more_units_than_cores_meet_at_barriers() {
    let engine = open(BackendChoice::Cpu);
    let values = Buffer::from_vec(&engine, (0..3 * UNITS).collect()).unwrap();
    reverse::launch(engine.client(), CubeCount::new_1d(3), CubeDim::new_1d(UNITS), values.arg());
    let expected = (0..3).flat_map(|cube| (cube * UNITS..(cube + 1) * UNITS).rev());
    assert_eq!(values.to_vec().unwrap(), Vec::from_iter(expected));
}

#[cube(launch)]
fn add_position(values: &mut [u32]) {
    values[ABSOLUTE_POS] += ABSOLUTE_POS as u32 + 1;
}

fn a_kernel_may_say_how_many_cubes_the_next_has() {
    let engine = open(BackendChoice::Cpu);
    let (client, one) = (engine.client(), CubeDim::new_1d(1));
    let count = client.create_from_slice(bytemuck::cast_slice(&[3u32, 1, 1]));
    // SAFETY: it has three words.
    add_position::launch(client, CubeCount::new_1d(1), one, unsafe {
        BufferArg::from_raw_parts(count.clone(), 3)
    });
    let values = Buffer::from_vec(&engine, vec![0u32; 6]).unwrap();
    add_position::launch(client, CubeCount::Dynamic(count.binding()), one, values.arg());
    assert_eq!(values.to_vec().unwrap(), [1, 2, 3, 4, 0, 0]);
}

#[cube(launch)]
fn refused(values: &mut [u32]) {
    push_validation_error("this kernel is wrong".to_string());
    values[0] = 1;
}

fn a_kernel_that_does_not_compile_fails_only_what_it_writes() {
    let engine = open(BackendChoice::Cpu);
    let [written, other] = [(); 2].map(|()| Buffer::from_vec(&engine, vec![5u32]).unwrap());
    refused::launch(engine.client(), CubeCount::new_1d(1), CubeDim::new_1d(1), written.arg());
    let error = written.to_vec().unwrap_err();
    assert!(
        matches!(error, Error::Device { .. }) && error.to_string().contains("is wrong"),
        "{error}"
    );
    assert_eq!(exclusive_scan(&other).unwrap().to_vec().unwrap(), [0, 5]);
}

fn a_client_of_cubecls_own_runtime_makes_an_engine() {
    let client = cubecl_cpu::CpuRuntime::client(&cubecl_cpu::CpuDevice);
    let engine = Engine::from_client(client, &EngineOptions::default()).unwrap();
    assert!(!engine.shares_device(&open(BackendChoice::Cpu)));
    let values = Buffer::from_vec(&engine, vec![1u32; 100_000]).unwrap();
    assert!(exclusive_scan(&values).unwrap().to_vec().unwrap().into_iter().eq(0..=100_000));
}
