//! Streams and events. All work is already done, so they have nothing to order.

use std::time::Instant;

use super::{Handle, Out, Status, answer, call};

fn succeed() -> Status {
    call(|_| Ok(()))
}

fn wait() -> Status {
    call(|driver| Ok(driver.device.wait()?))
}

fn create(handle: Out<Handle>) -> Status {
    call(|driver| {
        driver.last_handle += 1;
        answer(handle, driver.last_handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    wait()
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    call(|_| answer(least, 0).and(answer(greatest, 0)))
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, _flags: u32) -> Status {
    create(stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, _: u32, _priority: i32) -> Status {
    create(stream)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(_stream: Handle) -> Status {
    succeed()
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamQuery(_stream: Handle) -> Status {
    succeed()
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamSynchronize(_stream: Handle) -> Status {
    wait()
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamWaitEvent(_stream: Handle, _event: Handle, _flags: u32) -> Status {
    succeed()
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, _flags: u32) -> Status {
    create(event)
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    call(|driver| {
        driver.events.remove(&event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventRecord(event: Handle, _stream: Handle) -> Status {
    call(|driver| {
        driver.events.insert(event, Instant::now());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(_event: Handle) -> Status {
    succeed()
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(_event: Handle) -> Status {
    wait()
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    call(|driver| {
        let time = |event| driver.events.get(&event).copied().ok_or(Status::InvalidHandle);
        answer(milliseconds, (time(end)? - time(start)?).as_secs_f32() * 1e3)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    cuEventElapsedTime(milliseconds, start, end)
}
