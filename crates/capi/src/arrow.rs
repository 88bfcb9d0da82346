//! Tables through the Arrow C data interface. A table is one array of structs.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow_schema::{ArrowError, DataType};
use arrow_select::take::TakeOptions;

use crate::error::{Status, bad_argument, create, guarded, needed, write};
use crate::table::Table;

/// A batch with the values of each dictionary in place of its keys.
fn decoded(rows: StructArray) -> Result<RecordBatch, ArrowError> {
    let plain = |column: &ArrayRef| match column.as_any_dictionary_opt() {
        Some(it) => arrow_select::take::take(
            it.values(),
            it.keys(),
            Some(TakeOptions { check_bounds: true }),
        ),
        None => Ok(Arc::clone(column)),
    };
    let columns: Result<Vec<_>, _> = rows.columns().iter().map(plain).collect();
    RecordBatch::try_from_iter(rows.column_names().into_iter().zip(columns?))
}

/// Makes a table of a record batch, without a copy. The caller frees it with `hitcube_table_free`.
///
/// `array` is moved, and so marked as released, unless an argument is null. hitcube calls its release
/// function later, perhaps on another thread. `schema` stays the caller's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_from_arrow(
    array: *mut FFI_ArrowArray,
    schema: *const FFI_ArrowSchema,
    table: *mut *mut Table,
) -> Status {
    // SAFETY: the caller keeps the header's rules, and Arrow's.
    unsafe {
        create(table, "table", || {
            let (is_released, schema) =
                (needed(array, "array")?.is_released(), needed(schema, "schema")?);
            let array = FFI_ArrowArray::from_raw(array);
            if is_released || schema.release().is_none() {
                return Err(bad_argument("the Arrow array or its schema has been released"));
            }
            let mut data = from_ffi(array, schema).map_err(bad_argument)?;
            if !matches!(data.data_type(), DataType::Struct(_)) || data.null_count() > 0 {
                return Err(bad_argument(
                    "the Arrow array must be a record batch: structs, of which none is missing",
                ));
            }
            data.align_buffers();
            data.validate().map_err(bad_argument)?;
            Ok(Table::of_batches(&[decoded(StructArray::from(data)).map_err(bad_argument)?]))
        })
    }
}

/// Gives a table as a record batch that shares its memory. The caller releases `array` and `schema`.
/// They stay valid after the table is freed, unless that was made of the caller's own columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_to_arrow(
    table: *const Table,
    array: *mut FFI_ArrowArray,
    schema: *mut FFI_ArrowSchema,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    guarded(|| unsafe {
        write(array, "array", FFI_ArrowArray::empty())?;
        write(schema, "schema", FFI_ArrowSchema::empty())?;
        let data = StructArray::from(needed(table, "table")?.batch()?).into_data();
        let (values, types) = to_ffi(&data).map_err(bad_argument)?;
        write(array, "array", values).and(write(schema, "schema", types))
    })
}
