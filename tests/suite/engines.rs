//! Opening devices, and what happens when they fail.

use hitcube::interop::shared_wgpu::{binding, engine_on};
use hitcube::interop::{Buffer, EngineExt};
use hitcube::{BackendChoice, DeviceKind, Engine, EngineOptions, Error};
use hitcube_primitives::exclusive_scan;

use crate::{OnBackend, Once, named, open, open_with};

pub const ON_BACKEND: &[OnBackend] = named![
    the_device_passes_its_self_test,
    a_callers_client_makes_an_engine,
    a_device_past_the_last_is_an_error,
    a_buffer_past_the_limit_is_an_error,
];

pub const ON_WGPU: &[Once] = named![
    auto_takes_no_software_device,
    a_callers_wgpu_buffers_go_in_and_come_out,
    a_lost_device_is_an_error,
    a_gpu_is_listed_once,
];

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

/// A wgpu device that hitcube has not opened, and an engine on it.
pub fn callers_wgpu_device() -> (wgpu::Device, wgpu::Queue, Engine) {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapters = pollster::block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    let name = open(BackendChoice::Wgpu).device().name.clone();
    let adapter = adapters.into_iter().find(|adapter| adapter.get_info().name == name).unwrap();
    let required_features = adapter.features()
        & (wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::MEMORY_DECORATION_COHERENT);
    let wishes = wgpu::DeviceDescriptor {
        required_features,
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(adapter.request_device(&wishes)).unwrap();
    let engine =
        engine_on(instance, adapter, device.clone(), queue.clone(), &EngineOptions::default());
    (device, queue, engine.unwrap())
}

fn a_callers_wgpu_buffers_go_in_and_come_out() {
    use wgpu::BufferUsages as Usages;
    let (device, queue, engine) = callers_wgpu_device();
    let own = |usage| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 16,
            usage,
            mapped_at_creation: false,
        })
    };
    let copy = |from: wgpu::BufferSlice, to: wgpu::BufferSlice, bytes: u64| {
        let mut encoder = device.create_command_encoder(&Default::default());
        encoder.copy_buffer_to_buffer(
            from.buffer(),
            from.offset(),
            to.buffer(),
            to.offset(),
            bytes,
        );
        queue.submit([encoder.finish()]);
    };
    let (source, target) =
        (own(Usages::COPY_SRC | Usages::COPY_DST), own(Usages::COPY_DST | Usages::MAP_READ));
    queue.write_buffer(&source, 0, [5u32, 6, 7].map(u32::to_ne_bytes).as_flattened());

    let counts = Buffer::<u32>::uninit(&engine, 3).unwrap();
    copy(source.slice(..), binding(&counts).unwrap().slice(), 12);
    let sums = exclusive_scan(&counts).unwrap();
    copy(binding(&sums).unwrap().slice(), target.slice(..), 16);

    target.map_async(wgpu::MapMode::Read, .., Result::unwrap);
    device.poll(wgpu::PollType::wait_indefinitely()).unwrap();
    assert_eq!(
        &target.get_mapped_range(..).unwrap()[..],
        [0u32, 5, 11, 18].map(u32::to_ne_bytes).as_flattened()
    );
    assert!(binding(&Buffer::<u32>::uninit(&open(BackendChoice::Cpu), 1).unwrap()).is_err());
}

fn a_lost_device_is_an_error() {
    let (device, _, engine) = callers_wgpu_device();
    let scan = || exclusive_scan(&Buffer::from_vec(&engine, vec![1, 2])?)?.to_vec();
    assert_eq!(scan().unwrap(), [0, 1, 3]);
    device.destroy();
    for _ in 0..2 {
        let error = scan().unwrap_err();
        assert!(matches!(error, Error::DeviceLost { .. }), "{error}");
    }
}

fn a_gpu_is_listed_once() {
    use wgpu::Backend::{Dx12, Vulkan};
    let adapter = |name: &str, device, backend| wgpu::AdapterInfo {
        name: name.into(),
        device,
        ..wgpu::AdapterInfo::new(wgpu::DeviceType::DiscreteGpu, backend)
    };
    // Two cards of one kind through both interfaces, and one that only DX12 shows.
    let all = [
        adapter("A", 1, Vulkan),
        adapter("A", 1, Vulkan),
        adapter("A (DX12)", 1, Dx12),
        adapter("A (DX12)", 1, Dx12),
        adapter("B", 2, Dx12),
    ];
    assert_eq!(
        all.each_ref().map(|it| hitcube_wgpu::is_repeat(it, &all)),
        [false, false, true, true, false]
    );
}
