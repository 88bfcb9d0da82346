//! Allocations and copies.

use std::alloc::{self, Layout};

use super::{Handle, Out, Status, answer, call};
use crate::records::Record;

const PAGE_BYTES: usize = 4096;

#[unsafe(no_mangle)]
extern "C" fn cuMemAlloc_v2(address: Out<u64>, bytes: usize) -> Status {
    call(|driver| match bytes {
        0 => Err(Status::InvalidValue),
        _ => answer(address, driver.device.allocate(bytes)?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocAsync(address: Out<u64>, bytes: usize, _stream: Handle) -> Status {
    cuMemAlloc_v2(address, bytes)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFree_v2(address: u64) -> Status {
    call(|driver| Ok(driver.device.heap.free(address)?))
}

#[unsafe(no_mangle)]
extern "C" fn cuMemFreeAsync(address: u64, _stream: Handle) -> Status {
    cuMemFree_v2(address)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Status {
    call(|driver| {
        answer(free, driver.device.heap.free_bytes())?;
        answer(total, driver.device.settings.memory_bytes())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemAllocHost_v2(pointer: Out<*mut u8>, bytes: usize) -> Status {
    call(|driver| {
        let layout = Layout::from_size_align(bytes.max(1), PAGE_BYTES);
        let layout = layout.map_err(|_| Status::OutOfMemory)?;
        // SAFETY: the size is not zero.
        let memory = unsafe { alloc::alloc(layout) };
        if memory.is_null() {
            return Err(Status::OutOfMemory);
        }
        driver.host_allocations.insert(memory.addr(), layout);
        answer(pointer, memory)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemHostAlloc(pointer: Out<*mut u8>, bytes: usize, _flags: u32) -> Status {
    cuMemAllocHost_v2(pointer, bytes)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemFreeHost(memory: *mut u8) -> Status {
    call(|driver| {
        let layout = driver.host_allocations.remove(&memory.addr()).ok_or(Status::InvalidValue)?;
        // SAFETY: the memory was allocated with this layout, and has not been freed since.
        unsafe { alloc::dealloc(memory, layout) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    bytes: usize,
    _stream: Handle,
) -> Status {
    call(|driver| {
        let to = driver.device.heap.write(to, bytes)?;
        // SAFETY: `to` has this many bytes, and the caller promises as many at `from`.
        unsafe { from.copy_to_nonoverlapping(to.as_mut_ptr(), bytes) };
        Ok(driver.device.log.write(&Record::Upload { bytes: bytes as u64 })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuMemcpyDtoHAsync_v2(
    to: *mut u8,
    from: u64,
    bytes: usize,
    _stream: Handle,
) -> Status {
    call(|driver| {
        let from = driver.device.heap.read(from, bytes)?;
        // SAFETY: `from` has this many bytes, and the caller promises as many at `to`.
        unsafe { to.copy_from_nonoverlapping(from.as_ptr(), bytes) };
        Ok(driver.device.log.write(&Record::Download { bytes: bytes as u64 })?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, bytes: usize, _stream: Handle) -> Status {
    call(|driver| {
        driver.device.heap.copy(to, from, bytes)?;
        Ok(driver.device.log.write(&Record::Copy { bytes: bytes as u64 })?)
    })
}

/// The one attribute that is known is the number of the memory's device.
#[unsafe(no_mangle)]
extern "C" fn cuPointerGetAttribute(device: Out<i32>, attribute: u32, address: u64) -> Status {
    const DEVICE_ORDINAL: u32 = 9;
    call(|driver| {
        driver.device.heap.read(address, 1)?;
        if attribute == DEVICE_ORDINAL { answer(device, 0) } else { Err(Status::InvalidValue) }
    })
}

fn fill(to: u64, pattern: &[u8], count: usize) -> Status {
    call(|driver| {
        let bytes = driver.device.heap.write(to, count.saturating_mul(pattern.len()))?;
        bytes.chunks_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD8Async(to: u64, value: u8, count: usize, _stream: Handle) -> Status {
    fill(to, &[value], count)
}

#[unsafe(no_mangle)]
extern "C" fn cuMemsetD32Async(to: u64, value: u32, count: usize, _stream: Handle) -> Status {
    fill(to, &value.to_le_bytes(), count)
}
