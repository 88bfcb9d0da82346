//! Opening devices, and what happens when they fail.

use cubecl_wgpu::{RuntimeOptions, WgpuRuntime, WgpuSetup, init_device};
use hitcube::interop::{Buffer, EngineExt, Runtime};
use hitcube::{BackendChoice, DeviceKind, Engine, EngineOptions, Error};
use hitcube_primitives::exclusive_scan;

use crate::{OnBackend, Once, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    the_device_passes_its_self_test,
    a_callers_client_makes_an_engine,
    a_device_past_the_last_is_an_error,
    a_buffer_past_the_limit_is_an_error,
];

pub const ON_WGPU: &[Once] = named![auto_takes_no_software_device, a_lost_device_is_an_error];

fn assert_passes_self_test(engine: &Engine) {
    let checks = engine.self_test().unwrap();
    assert!(
        checks.len() >= 13 && checks.iter().all(|check| check.failure.is_none()),
        "{checks:#?}"
    );
}

fn the_device_passes_its_self_test(backend: BackendChoice) {
    assert_passes_self_test(&open(backend));
}

fn a_callers_client_makes_an_engine(backend: BackendChoice) {
    let ours = open(backend);
    let theirs = Engine::from_client(ours.client().clone(), &EngineOptions::default()).unwrap();
    assert!(theirs.shares_device(&ours));
    assert_eq!(theirs.team_width(), ours.team_width());
    assert_passes_self_test(&theirs);
}

fn a_device_past_the_last_is_an_error(backend: BackendChoice) {
    let mut options = EngineOptions::default();
    options.device = Some(99);
    assert!(
        hitcube::open(backend, &options).unwrap_err().to_string().contains("there is no device 99")
    );
}

fn a_buffer_past_the_limit_is_an_error(backend: BackendChoice) {
    let engine = open_with(backend, |options| options.buffer_bytes = 4096.try_into().ok());
    assert!(Buffer::<u32>::uninit(&engine, 1024).is_ok());
    assert!(matches!(Buffer::<u32>::uninit(&engine, 1025), Err(Error::OutOfMemory { .. })));
}

fn auto_takes_no_software_device() {
    assert_ne!(open(BackendChoice::Auto).device().kind, DeviceKind::Software);
}

fn a_lost_device_is_an_error() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let name = open(BackendChoice::Wgpu).device().name.clone();
    let adapter = adapters.into_iter().find(|adapter| adapter.get_info().name == name).unwrap();
    let required_features = adapter.features() & wgpu::Features::TIMESTAMP_QUERY;
    let wishes = wgpu::DeviceDescriptor { required_features, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&wishes)).unwrap();
    let setup = WgpuSetup {
        instance,
        backend: adapter.get_info().backend,
        adapter,
        device: device.clone(),
        queue,
    };
    let client = <WgpuRuntime>::client(&init_device(setup, RuntimeOptions::default()));
    let engine = Engine::from_client(client, &EngineOptions::default()).unwrap();

    let scan = || exclusive_scan(&Buffer::from_vec(&engine, vec![1, 2])?)?.to_vec();
    assert_eq!(scan().unwrap(), [0, 1, 3]);
    device.destroy();
    for _ in 0..2 {
        let error = scan().unwrap_err();
        assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
    }
}
