//! Tables, for input and results alike.

use std::ffi::{CString, c_char};
use std::sync::{Arc, OnceLock};

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use crate::columns::{Column, Plain};
use crate::error::{
    Result, Status, bad_argument, bad_input, c_string, create, destroy, guarded, list, needed,
    text, write,
};

/// Named columns of equal length.
pub struct Table {
    schema: SchemaRef,
    rows: usize,
    columns: Vec<Stored>,
}

/// A column, whose parts are joined only if it is asked for.
struct Stored {
    name: CString,
    parts: Vec<ArrayRef>,
    whole: OnceLock<std::result::Result<ArrayRef, String>>,
    plain: OnceLock<std::result::Result<Plain, String>>,
}

impl Stored {
    fn whole(&self) -> Result<&ArrayRef> {
        let join = || {
            let parts: Vec<&dyn Array> = self.parts.iter().map(|part| &**part).collect();
            arrow_select::concat::concat(&parts).map_err(|cause| cause.to_string())
        };
        let joined = self.whole.get_or_init(join).as_ref();
        joined.map_err(|cause| {
            bad_input(format!("{:?} is too long for one array: {cause}", self.name))
        })
    }

    fn column(&self) -> Result<Column> {
        let whole = self.whole()?;
        let plain = self.plain.get_or_init(|| Plain::of(whole)).as_ref();
        let fault =
            |cause| bad_argument(format!("{:?} {cause}; take the table as Arrow", self.name));
        Ok(plain.map_err(fault)?.column(&self.name))
    }
}

impl Table {
    /// There must be at least one batch.
    pub(crate) fn of_batches(batches: &[RecordBatch]) -> Self {
        let schema = batches[0].schema();
        let stored = schema.fields().iter().enumerate().map(|(column, field)| Stored {
            name: c_string(field.name()),
            parts: batches.iter().map(|batch| Arc::clone(batch.column(column))).collect(),
            whole: OnceLock::new(),
            plain: OnceLock::new(),
        });
        Self {
            columns: stored.collect(),
            rows: batches.iter().map(RecordBatch::num_rows).sum(),
            schema,
        }
    }

    pub(crate) fn batch(&self) -> Result<RecordBatch> {
        let columns = self.columns.iter().map(|it| it.whole().cloned()).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)
            .map_err(bad_argument)
    }

    fn find(&self, name: &str) -> Result<&Stored> {
        let missing = || {
            let names: Vec<&str> =
                self.schema.fields().iter().map(|it| it.name().as_str()).collect();
            bad_argument(format!("there is no column `{name}`; there are {}", names.join(", ")))
        };
        self.schema.index_of(name).map(|column| &self.columns[column]).map_err(|_| missing())
    }
}

/// Makes a table of `count` columns, which the caller frees with `hitcube_table_free`.
///
/// The names are copied. The values stay the caller's, and must live unchanged until the table is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_from_columns(
    columns: *const Column,
    count: usize,
    table: *mut *mut Table,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    unsafe {
        create(table, "table", || {
            let (columns, mut arrays) = (list(columns, count, "columns")?, Vec::new());
            let first =
                columns.first().ok_or_else(|| bad_argument("a table needs at least one column"))?;
            for column in columns {
                let name = text(column.name, "a column's name")?;
                if column.length != first.length {
                    let (own, other, usual) = (column.length, text(first.name, "")?, first.length);
                    return Err(bad_argument(format!(
                        "the column `{name}` has {own} rows, and `{other}` has {usual}"
                    )));
                }
                let array = column
                    .to_array()
                    .map_err(|cause| bad_argument(format!("the column `{name}` {cause}")));
                arrays.push((name, array?));
            }
            Ok(Table::of_batches(&[RecordBatch::try_from_iter(arrays).map_err(bad_argument)?]))
        })
    }
}

/// The rows of a table, or 0 for null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_rows(table: *const Table) -> usize {
    // SAFETY: the caller keeps the header's rules.
    unsafe { table.as_ref() }.map_or(0, |it| it.rows)
}

/// The name of the column at `index`, from 0, or null after the last. The table owns the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_column_name(
    table: *const Table,
    index: usize,
) -> *const c_char {
    // SAFETY: the caller keeps the header's rules.
    let column = unsafe { table.as_ref() }.and_then(|it| it.columns.get(index));
    column.map_or(std::ptr::null(), |it| it.name.as_ptr())
}

/// Describes the column called `name` in `column`, without gaps between its values. The table owns all
/// that this points to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_column(
    table: *const Table,
    name: *const c_char,
    column: *mut Column,
) -> Status {
    // SAFETY: the caller keeps the header's rules.
    guarded(|| unsafe {
        write(column, "column", needed(table, "table")?.find(text(name, "name")?)?.column()?)
    })
}

/// Frees a table that the caller has made. Those of results are freed with the results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hitcube_table_free(table: *mut Table) {
    // SAFETY: the caller keeps the header's rules.
    unsafe { destroy(table) }
}
