//! Columns as plain pointers and lengths.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{NonNull, null};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, ArrayRef, StringArray, make_array};
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use crate::error::c_string;

/// The type of a column's values: one of `HITCUBE_INT8` to `HITCUBE_TEXT`.
pub type Type = u32;

/// `int8_t`.
pub const HITCUBE_INT8: Type = 1;
/// `int16_t`.
pub const HITCUBE_INT16: Type = 2;
/// `int32_t`.
pub const HITCUBE_INT32: Type = 3;
/// `int64_t`.
pub const HITCUBE_INT64: Type = 4;
/// `uint8_t`.
pub const HITCUBE_UINT8: Type = 5;
/// `uint16_t`.
pub const HITCUBE_UINT16: Type = 6;
/// `uint32_t`.
pub const HITCUBE_UINT32: Type = 7;
/// `uint64_t`.
pub const HITCUBE_UINT64: Type = 8;
/// IEEE 754's half precision.
pub const HITCUBE_FLOAT16: Type = 9;
/// `float`.
pub const HITCUBE_FLOAT32: Type = 10;
/// `double`.
pub const HITCUBE_FLOAT64: Type = 11;
/// `const char *`, such as the `placement` of a module or the `status` of a fit.
pub const HITCUBE_TEXT: Type = 12;

const NUMBERS: [(Type, DataType); 11] = [
    (HITCUBE_INT8, DataType::Int8),
    (HITCUBE_INT16, DataType::Int16),
    (HITCUBE_INT32, DataType::Int32),
    (HITCUBE_INT64, DataType::Int64),
    (HITCUBE_UINT8, DataType::UInt8),
    (HITCUBE_UINT16, DataType::UInt16),
    (HITCUBE_UINT32, DataType::UInt32),
    (HITCUBE_UINT64, DataType::UInt64),
    (HITCUBE_FLOAT16, DataType::Float16),
    (HITCUBE_FLOAT32, DataType::Float32),
    (HITCUBE_FLOAT64, DataType::Float64),
];

/// A column of a table.
#[repr(C)]
pub struct Column {
    /// Its name, as in the command's files.
    pub name: *const c_char,
    /// The type of its values.
    pub r#type: Type,
    /// Its first value. It may be null if there is none.
    pub data: *const c_void,
    /// Its rows.
    pub length: usize,
    /// The bytes from one value to the next, as for a field of an array of structs. 0 means no gaps.
    pub stride: usize,
    /// Null, unless each row is a list, which only results have. The list of row i is then the values
    /// from `offsets[i]` up to, but without, `offsets[i + 1]`.
    pub offsets: *const usize,
}

/// Copies `len` values of `WIDTH` bytes, which may have any alignment.
unsafe fn gather<const WIDTH: usize>(first: *const u8, stride: usize, len: usize) -> Buffer {
    let mut packed = MutableBuffer::from_len_zeroed(len * WIDTH);
    for (row, value) in packed.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
        // SAFETY: the caller has so many values.
        *value = unsafe { first.add(row * stride).cast::<[u8; WIDTH]>().read() };
    }
    packed.into()
}

/// The texts at `addresses`. A null pointer is a missing value.
unsafe fn copy_texts(addresses: &ArrayRef) -> Result<ArrayRef, String> {
    let read = |&address: &u64| {
        // SAFETY: an address that is not null has a text that ends in a zero.
        (address != 0)
            .then(|| unsafe { CStr::from_ptr(address as *const c_char) }.to_str())
            .transpose()
    };
    let texts = addresses.as_primitive::<UInt64Type>().values().iter().map(read);
    let texts: Result<StringArray, _> = texts.collect();
    Ok(Arc::new(texts.map_err(|cause| format!("must be UTF-8: {cause}"))?))
}

impl Column {
    /// The same memory if it has no gaps and is aligned, or else a copy.
    pub(crate) unsafe fn to_array(&self) -> Result<ArrayRef, String> {
        if self.r#type == HITCUBE_TEXT {
            // SAFETY: the caller's memory has so many addresses, and each has a text.
            return unsafe { copy_texts(&Self { r#type: HITCUBE_UINT64, ..*self }.to_array()?) };
        }
        let kind = NUMBERS.into_iter().find(|(code, _)| *code == self.r#type).map(|(_, kind)| kind);
        let kind = kind.ok_or_else(|| format!("has the type {}, which is unknown", self.r#type))?;
        let (width, len) = (kind.primitive_width().unwrap_or(1), self.length);
        let stride = if self.stride == 0 { width } else { self.stride };
        if !self.offsets.is_null() {
            return Err("has `offsets`, and input has one value in each row".into());
        } else if stride < width {
            return Err(format!("has a stride of {stride} bytes, and values of {width}"));
        } else if len.checked_mul(stride).is_none_or(|bytes| isize::try_from(bytes).is_err()) {
            return Err(format!("has {len} rows of {stride} bytes, which no memory holds"));
        }
        // SAFETY: the caller's memory has so many values, and outlives the table.
        let values = unsafe {
            match NonNull::new(self.data.cast::<u8>().cast_mut()) {
                _ if len == 0 => MutableBuffer::new(0).into(),
                None => return Err(format!("has {len} rows, and its `data` is a null pointer")),
                Some(first) if stride == width && first.addr().get().is_multiple_of(width) => {
                    Buffer::from_custom_allocation(first, len * width, Arc::new(()))
                }
                Some(first) => {
                    let copy = [gather::<1>, gather::<2>, gather::<4>, gather::<8>]
                        [width.ilog2() as usize];
                    copy(first.as_ptr(), stride, len)
                }
            }
        };
        let data = ArrayData::builder(kind).len(len).add_buffer(values).build();
        data.map(make_array).map_err(|cause| cause.to_string())
    }
}

/// The memory that a [`Column`] of a table points to.
pub(crate) struct Plain {
    kind: Type,
    rows: usize,
    values: Buffer,
    offsets: Option<Vec<usize>>,
    /// Each different text, once.
    _texts: Vec<CString>,
}

impl Plain {
    pub fn of(array: &ArrayRef) -> Result<Self, String> {
        let rows = array.len();
        if array.null_count() > 0 {
            return Err("has missing values".into());
        } else if let Some(lists) =
            array.as_list_opt::<i32>().filter(|it| it.value_type().is_primitive())
        {
            let offsets = lists.offsets().iter().map(|&offset| offset as usize).collect();
            return Ok(Self { rows, offsets: Some(offsets), ..Self::of(lists.values())? });
        } else if let Some(lists) =
            array.as_fixed_size_list_opt().filter(|it| it.value_type().is_primitive())
        {
            let offsets = (0..=rows).map(|row| row * lists.value_length() as usize).collect();
            return Ok(Self { rows, offsets: Some(offsets), ..Self::of(lists.values())? });
        } else if let Some(words) = array.as_string_opt::<i32>() {
            let mut texts = HashMap::new();
            let address =
                |word| texts.entry(word).or_insert_with(|| c_string(word)).as_ptr() as u64;
            let values = Buffer::from_iter(words.iter().flatten().map(address));
            return Ok(Self {
                kind: HITCUBE_TEXT,
                rows,
                values,
                offsets: None,
                _texts: texts.into_values().collect(),
            });
        }
        let kind =
            NUMBERS.into_iter().find(|(_, kind)| kind == array.data_type()).map(|(code, _)| code);
        let kind = kind.ok_or_else(|| format!("has the type {}", array.data_type()))?;
        Ok(Self {
            kind,
            rows,
            values: array.to_data().buffers()[0].clone(),
            offsets: None,
            _texts: Vec::new(),
        })
    }

    pub fn column(&self, name: &CStr) -> Column {
        const { assert!(size_of::<usize>() == size_of::<u64>(), "addresses are kept as `u64`") };
        Column {
            name: name.as_ptr(),
            r#type: self.kind,
            data: self.values.as_ptr().cast(),
            length: self.rows,
            stride: 0,
            offsets: self.offsets.as_ref().map_or(null(), Vec::as_ptr),
        }
    }
}
