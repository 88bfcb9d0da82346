//! Errors as codes with a message, and the checks of pointers at the boundary.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;

use hitcube_jobs::{Error, Mention};

/// How a call ended. Later versions may add codes.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub enum Status {
    /// It succeeded.
    Ok = 0,
    /// An argument is wrong: a null pointer, an unknown type, or columns of unequal lengths.
    BadArgument = 1,
    /// The settings, a geometry or the input are wrong.
    BadInput = 2,
    /// One event, or one cell of a cloud, does not fit in memory.
    OutOfMemory = 3,
    /// A backend is absent, or the last device has failed.
    DeviceError = 4,
    /// hitcube itself has a fault. Please report it.
    InternalError = 5,
}

pub(crate) struct Failure(Status, String);

pub(crate) type Result<T> = std::result::Result<T, Failure>;

pub(crate) fn bad_argument(message: impl Display) -> Failure {
    Failure(Status::BadArgument, message.to_string())
}

pub(crate) fn bad_input(message: impl Display) -> Failure {
    Failure(Status::BadInput, message.to_string())
}

/// The spelling of an option in TOML.
pub(crate) fn as_key(Mention { name, value }: Mention) -> String {
    value.map_or_else(|| format!("`{name}`"), |value| format!("`{name} = \"{value}\"`"))
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        use hitcube::Error::{Config, Input, OutOfMemory};
        let error = error.into();
        let status = match &error {
            Error::Stage { cause: OutOfMemory { .. }, .. } => Status::OutOfMemory,
            Error::Stage { cause: Config { .. } | Input { .. }, .. } => Status::BadInput,
            Error::Stage { .. } => Status::DeviceError,
            _ => Status::BadInput,
        };
        Self(status, error.message().worded(as_key))
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// The message of the last call that failed on this thread, or "". It is valid until the next one fails there.
#[unsafe(no_mangle)]
pub extern "C" fn hitcube_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// `text` for C, which would end it at a zero.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Does `call`, and turns its error or its panic into a status.
pub(crate) fn guarded(call: impl FnOnce() -> Result<()>) -> Status {
    let outcome = hitcube_jobs::catch_panic(call);
    let outcome = outcome.unwrap_or_else(|panic| Err(Failure(Status::InternalError, panic)));
    let Err(Failure(status, message)) = outcome else { return Status::Ok };
    let _ = LAST_ERROR.try_with(|last| last.replace(c_string(&message)));
    status
}

/// Gives the caller what `make` makes through `out`, which messages call `name`, or else null.
pub(crate) unsafe fn create<T>(
    out: *mut *mut T,
    name: &str,
    make: impl FnOnce() -> Result<T>,
) -> Status {
    guarded(|| {
        // SAFETY: a pointer that is not null is valid.
        unsafe {
            write(out, name, std::ptr::null_mut())?;
            write(out, name, Box::into_raw(Box::new(make()?)))
        }
    })
}

/// Frees what [`create`] has made.
pub(crate) unsafe fn destroy<T>(object: *mut T) {
    if !object.is_null() {
        // SAFETY: it is a box, which the caller frees once.
        let owned = unsafe { Box::from_raw(object) };
        let _ = hitcube_jobs::catch_panic(|| drop(owned));
    }
}

fn null(name: &str) -> Failure {
    bad_argument(format!("`{name}` is a null pointer"))
}

/// Writes to memory of the caller's, which may hold anything.
pub(crate) unsafe fn write<T>(out: *mut T, name: &str, value: T) -> Result<()> {
    // SAFETY: a pointer that is not null is valid.
    (!out.is_null()).then(|| unsafe { out.write(value) }).ok_or_else(|| null(name))
}

pub(crate) unsafe fn needed<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: a pointer that is not null is valid.
    unsafe { pointer.as_ref() }.ok_or_else(|| null(name))
}

pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: a pointer that is not null has so many values.
    unsafe {
        Ok(if count == 0 {
            &[]
        } else {
            std::slice::from_raw_parts(needed(first, name).and(Ok(first))?, count)
        })
    }
}

pub(crate) unsafe fn optional_text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: a pointer that is not null has a text that ends in a zero.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str());
    text.transpose().map_err(|cause| bad_argument(format!("`{name}` must be UTF-8: {cause}")))
}

pub(crate) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: as there.
    unsafe { optional_text(text, name) }?.ok_or_else(|| null(name))
}
