//! DLPack's capsules, in the form without a version, which every library still gives and takes.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use hitcube_jobs::resident::Scalar;
use pyo3::ffi::{PyCapsule_GetPointer, PyCapsule_IsValid, PyCapsule_New, PyObject};
use pyo3::prelude::*;

/// A consumer renames a capsule when it takes the tensor over.
const UNUSED: &CStr = c"dltensor";
const CUDA: i32 = 2;
const SIGNED: u8 = 0;
const UNSIGNED: u8 = 1;
const FLOAT: u8 = 2;

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// In values. Null means row by row without gaps.
    strides: *const i64,
    byte_offset: u64,
}

#[repr(C)]
struct Managed {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Managed)>,
}

/// A tensor of ours, with all that it points to.
#[repr(C)]
struct Owned {
    managed: Managed,
    layout: Vec<i64>,
    memory: Box<dyn Any + Send>,
}

/// The address, the kind and the bits of a value, the shape, and any strides.
type Description = (u64, &'static str, u8, Vec<i64>, Option<Vec<i64>>);

/// What is in `capsule`, which keeps the memory alive for as long as it lives itself.
#[pyfunction]
pub fn inspect_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<Description> {
    // SAFETY: the call checks the object's type and name, and a capsule of that name holds a tensor.
    unsafe {
        let pointer = NonNull::new(PyCapsule_GetPointer(capsule.as_ptr(), UNUSED.as_ptr()));
        let it = pointer.ok_or_else(|| PyErr::fetch(capsule.py()))?.cast::<Tensor>().as_ref();
        let list = |start: *const i64| {
            let len = it.dimensions.max(0) as usize;
            (!start.is_null()).then(|| std::slice::from_raw_parts(start, len).to_vec())
        };
        let kind = match (it.code, it.lanes) {
            (SIGNED, 1) => "int",
            (UNSIGNED, 1) => "uint",
            (FLOAT, 1) => "float",
            _ => "other",
        };
        let address = it.data as u64 + it.byte_offset;
        Ok((address, kind, it.bits, list(it.shape).unwrap_or_default(), list(it.strides)))
    }
}

unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: it is the first field of the box from `capsule`, and a tensor is deleted once.
    drop(unsafe { Box::from_raw(managed.cast::<Owned>()) });
}

unsafe extern "C" fn delete_unless_taken(capsule: *mut PyObject) {
    // SAFETY: Python calls this with the capsule, which owns its tensor until it is renamed.
    unsafe {
        if PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
            delete(PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
        }
    }
}

/// A capsule of the values at `address` on a CUDA `device`. `memory` lives until its consumer lets go.
pub fn capsule<'py>(
    py: Python<'py>,
    memory: impl Any + Send,
    (device, address): (usize, u64),
    scalar: Scalar,
    axes: &[(i64, i64)],
) -> PyResult<Bound<'py, PyAny>> {
    let layout: Vec<i64> = axes.iter().map(|it| it.0).chain(axes.iter().map(|it| it.1)).collect();
    let tensor = Tensor {
        data: address as *mut c_void,
        device_type: CUDA,
        device_id: device as i32,
        dimensions: axes.len() as i32,
        code: match scalar {
            Scalar::Int32 | Scalar::Int64 => SIGNED,
            Scalar::Uint32 | Scalar::Uint64 => UNSIGNED,
            Scalar::Float32 | Scalar::Float64 => FLOAT,
        },
        bits: 32 * scalar.width() as u8,
        lanes: 1,
        shape: layout.as_ptr(),
        strides: layout[axes.len()..].as_ptr(),
        byte_offset: 0,
    };
    let managed = Managed { tensor, context: std::ptr::null_mut(), deleter: Some(delete) };
    let owned = Box::into_raw(Box::new(Owned { managed, layout, memory: Box::new(memory) }));
    // SAFETY: the capsule takes the box over, and its name is static.
    unsafe {
        let capsule = PyCapsule_New(owned.cast(), UNUSED.as_ptr(), Some(delete_unless_taken));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(owned.cast()))
    }
}
