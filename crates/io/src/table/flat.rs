//! The wanted columns of an Arrow batch, with a row for each hit.
//!
//! A table of lists, as from ROOT, has a row for each event or track. Its lists are put end to end,
//! and its other cells stand for all hits of their row.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, RecordBatch};
use arrow_schema::{DataType, Fields};

use super::wanted::Positions;
use super::{Column, Kind, Wanted};
use crate::Message;

/// In the metadata of a blank column, why a front end could not convert the caller's. That is an
/// error only if a stage reads the column.
const UNREADABLE: &str = "hitcube:unreadable";

/// One column.
pub(super) struct Cells {
    pub name: String,
    /// Its cells, or why they cannot be read.
    pub array: Result<ArrayRef, String>,
    /// Whether it has a cell for each row of lists, and not for each hit.
    pub is_outer: bool,
}

/// The wanted columns that a batch has.
pub(super) struct Flat {
    pub columns: Vec<Option<Cells>>,
    /// The number of hits.
    pub len: usize,
    /// In a table of lists, the hits of each row.
    pub lengths: Option<Vec<usize>>,
}

fn is_list(kind: &DataType) -> bool {
    matches!(kind, DataType::List(_) | DataType::LargeList(_) | DataType::FixedSizeList(..))
}

/// The first column that is needed and holds lists, which makes a table one of lists.
pub(super) fn first_list(
    fields: &Fields,
    positions: &[Option<usize>],
    columns: &[Column],
) -> Option<usize> {
    let needed = columns.iter().zip(positions).filter(|it| it.0.required && !it.0.is_group);
    needed.filter_map(|it| *it.1).find(|&at| is_list(fields[at].data_type()))
}

/// [`Wanted::locate`] for `fields` of these `names`.
pub(super) fn locate(
    wanted: &Wanted,
    path: &Path,
    names: &[String],
    fields: &Fields,
) -> Result<Positions, Message> {
    let nested = fields.iter().any(|field| is_list(field.data_type())).then(|| wanted.nested());
    let is_so = |nested: &Wanted| {
        nested.positions(names).map_or(true, |it| first_list(fields, &it, wanted.columns).is_some())
    };
    nested.filter(is_so).as_ref().unwrap_or(wanted).locate(path, names)
}

/// The items of a column of lists, and the length of each list. A missing list is empty.
fn items_of(array: &dyn Array) -> Option<(ArrayRef, Vec<usize>)> {
    let (items, starts): (_, Vec<usize>) = match array.data_type() {
        DataType::List(_) => {
            let lists = array.as_list::<i32>();
            (lists.values(), lists.offsets().iter().map(|&start| start as usize).collect())
        }
        DataType::LargeList(_) => {
            let lists = array.as_list::<i64>();
            (lists.values(), lists.offsets().iter().map(|&start| start as usize).collect())
        }
        &DataType::FixedSizeList(_, count) => {
            let starts = (0..=array.len()).map(|row| row * count as usize);
            (array.as_fixed_size_list().values(), starts.collect())
        }
        _ => return None,
    };
    let items = items.slice(starts[0], starts[array.len()] - starts[0]);
    let lengths = starts.windows(2).map(|pair| pair[1] - pair[0]).enumerate();
    if array.null_count() == 0 {
        return Some((items, lengths.map(|it| it.1).collect()));
    }
    let kept = lengths.clone().flat_map(|(row, len)| std::iter::repeat_n(array.is_valid(row), len));
    let items = arrow_select::filter::filter(&items, &kept.collect::<BooleanArray>()).ok()?;
    Some((items, lengths.map(|(row, len)| if array.is_valid(row) { len } else { 0 }).collect()))
}

impl Flat {
    /// The `columns` at `positions` in `batch`, which starts at `first_row` of its table.
    pub fn new(
        batch: &RecordBatch,
        positions: &[Option<usize>],
        columns: &[Column],
        first_row: usize,
    ) -> Self {
        let fields = batch.schema_ref().fields();
        let model = first_list(fields, positions, columns);
        let lengths = model.and_then(|at| items_of(batch.column(at))).map(|it| it.1);
        let cells = |(column, position): (&Column, &Option<usize>)| {
            let Some(at) = *position else {
                let rows = (first_row as i64..).take(batch.num_rows());
                return (column.is_group && model.is_some()).then(|| Cells {
                    name: column.role().into(),
                    array: Ok(Arc::new(Int64Array::from_iter_values(rows))),
                    is_outer: true,
                });
            };
            let (name, array) = (fields[at].name().clone(), batch.column(at));
            let items = lengths.as_ref().zip(model).and_then(|it| Some((it, items_of(array)?)));
            let is_outer = model.is_some() && items.is_none();
            let array = match (fields[at].metadata().get(UNREADABLE), items) {
                (Some(why), _) => Err(why.to_string()),
                (_, None) => Ok(Arc::clone(array)),
                (_, Some(((lengths, model), (items, own)))) => {
                    match own.iter().zip(lengths).position(|(own, length)| own != length) {
                        None => Ok(items),
                        Some(row) => Err(format!(
                            "has lists of other lengths than `{}`, first in row {}",
                            fields[model].name(),
                            first_row + row
                        )),
                    }
                }
            };
            Some(Cells { name, array, is_outer })
        };
        let columns = columns.iter().zip(positions).map(cells).collect();
        Self {
            columns,
            len: lengths.as_ref().map_or(batch.num_rows(), |it| it.iter().sum()),
            lengths,
        }
    }

    /// The lengths of its groups, if each row of lists is one. A list of ids says otherwise.
    pub fn groups(&self, columns: &[Column]) -> Option<&[usize]> {
        let mut both = columns.iter().zip(&self.columns);
        let has_ids = both.any(|it| it.0.is_group && it.1.as_ref().is_some_and(|it| it.is_outer));
        self.lengths.as_deref().filter(|_| has_ids)
    }

    /// Whether `column` is not about hits: lists of an event's particles have lengths of their own.
    pub fn lists_particles(&self, position: usize, column: &Column) -> bool {
        let is_uneven = self.columns[position].as_ref().is_some_and(|it| it.array.is_err());
        let is_truth = !column.required && column.kind != Kind::Integer && column.is_of_particle();
        self.lengths.is_some() && is_uneven && is_truth
    }
}
