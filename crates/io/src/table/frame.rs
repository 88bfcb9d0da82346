//! Tables that are already in memory, as Arrow.
//!
//! Another thread may write to such a table during a run. So no value is checked on one read and
//! then used as an index on another: it is copied first, here or by the stage's upload.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, types};
use arrow_buffer::ScalarBuffer;

use super::arrow_in::{ArrowTable, convert, rows_at_once};
use super::flat::{self, Cells, Flat};
use super::number::Numbers;
use super::{Column, Positions, Values, Wanted};
use crate::Lookup;
use crate::error::{Error, InFile, Result};

/// A table in memory. Its columns are found and converted as those of a file are.
#[derive(Debug, Clone)]
pub struct Frame {
    /// What messages call it.
    pub name: &'static str,
    /// Its rows.
    pub batch: RecordBatch,
}

/// The wanted columns of a frame. None is converted until it is asked for.
pub(crate) struct FrameColumns {
    pub path: &'static Path,
    wanted: &'static [Column],
    lookup: Lookup,
    flat: Flat,
}

/// One of those, and what a stage wants of it.
pub(crate) struct FrameColumn<'a> {
    path: &'a Path,
    wanted: &'a Column,
    lookup: &'a Lookup,
    cells: &'a Cells,
    /// How many hits each cell stands for, if not one.
    counts: Option<&'a [usize]>,
}

impl Frame {
    pub(crate) fn path(&self) -> &'static Path {
        Path::new(self.name)
    }

    /// Where each `wanted` column is, if the frame has it.
    pub(crate) fn positions(&self, wanted: &Wanted) -> Result<Positions> {
        let fields = self.batch.schema_ref().fields();
        let names: Vec<String> = fields.iter().map(|field| field.name().clone()).collect();
        flat::locate(wanted, self.path(), &names, fields)
            .map_err(|it| Error::worded(self.path(), it))
    }

    pub(crate) fn find(&self, wanted: &Wanted) -> Result<FrameColumns> {
        let flat = Flat::new(&self.batch, &self.positions(wanted)?, wanted.columns, 0);
        Ok(FrameColumns {
            path: self.path(),
            wanted: wanted.columns,
            lookup: wanted.lookup.clone(),
            flat,
        })
    }

    /// The same, to be read a chunk at a time.
    pub(super) fn table(&self, wanted: &Wanted) -> Result<ArrowTable> {
        let (batch, positions) = (self.batch.clone(), self.positions(wanted)?);
        let (rows, fields) = (batch.num_rows(), batch.schema_ref().fields().clone());
        let hits = Flat::new(&batch, &positions, wanted.columns, 0).len;
        let step = rows_at_once(rows as u64, hits as u64);
        let slice = move |first| Ok(batch.slice(first, step.min(rows - first)));
        let batches = (0..rows).step_by(step).map(slice);
        ArrowTable::new(batches, &fields, hits as u64, self.path(), wanted, positions)
            .in_file(self.path())
    }
}

impl FrameColumns {
    /// The number of hits.
    pub fn len(&self) -> usize {
        self.flat.len
    }

    /// The hits of each row, if it is a table of lists whose rows are its events or tracks.
    pub fn groups(&self) -> Option<&[usize]> {
        self.flat.groups(self.wanted)
    }

    /// The column at `position` among those wanted.
    pub fn get(&self, position: usize) -> Option<FrameColumn<'_>> {
        let (wanted, cells) = (&self.wanted[position], self.flat.columns[position].as_ref()?);
        let counts = self.flat.lengths.as_deref().filter(|_| cells.is_outer);
        let is_of_hits = !self.flat.lists_particles(position, wanted);
        is_of_hits.then_some(FrameColumn {
            path: self.path,
            wanted,
            lookup: &self.lookup,
            cells,
            counts,
        })
    }

    /// The integers of that column, if it has one for each row of lists.
    pub fn keys(&self, position: usize) -> Result<Vec<i64>> {
        let outer =
            self.get(position).filter(|it| it.counts.is_some() && it.wanted.kind.is_integer());
        outer.map_or(Ok(Vec::new()), |it| {
            Ok(FrameColumn { counts: None, ..it }.converted()?.integers)
        })
    }
}

impl FrameColumn<'_> {
    /// Its memory, if that holds `T` in the wanted unit and nothing is missing.
    fn shared<T: ArrowPrimitiveType>(&self) -> Option<ScalarBuffer<T::Native>> {
        let array = self.cells.array.as_ref().ok()?.as_primitive_opt::<T>().filter(|array| {
            array.null_count() == 0 && self.wanted.scale == 1.0 && self.counts.is_none()
        })?;
        Some(array.values().clone())
    }

    fn fault(&self, row: usize, cause: impl std::fmt::Display) -> Error {
        Error::new(self.path, format!("row {row}: `{}` {cause}", self.cells.name)).at_row(row)
    }

    fn converted(&self) -> Result<Values> {
        let mut values = Values::default();
        let unreadable = |why| Error::new(self.path, format!("`{}` {why}", self.cells.name));
        convert(
            self.cells.array.as_ref().map_err(unreadable)?,
            self.wanted.kind,
            &mut Numbers::of(self.path, self.lookup),
            &mut values,
        )
        .map_err(|cause| self.fault(values.len(), cause))?;
        self.wanted.convert(&mut values);
        Ok(self.counts.map(|counts| values.repeated(counts)).unwrap_or(values))
    }

    /// Its integers and its floats. Only those of its kind are there.
    pub fn values(&self) -> Result<(ScalarBuffer<i64>, ScalarBuffer<f64>)> {
        let kind = self.wanted.kind;
        if let Some(integers) = self.shared::<types::Int64Type>().filter(|_| kind.is_integer()) {
            Ok((integers, Vec::new().into()))
        } else if let Some(floats) = self.shared::<types::Float64Type>().filter(|_| kind.is_float())
        {
            Ok((Vec::new().into(), floats))
        } else {
            self.converted().map(|values| (values.integers.into(), values.floats.into()))
        }
    }

    /// Its memory, if the stage wants floats and it holds `f32`.
    pub fn singles(&self) -> Option<ScalarBuffer<f32>> {
        self.shared::<types::Float32Type>().filter(|_| self.wanted.kind.is_float())
    }

    pub fn floats(&self) -> Result<ScalarBuffer<f32>> {
        let rounded = || Ok(self.values()?.1.iter().map(|&value| value as f32).collect());
        self.singles().map_or_else(rounded, Ok)
    }

    fn shared_ids(&self) -> Option<ScalarBuffer<u32>> {
        let is_natural = |ids: &ScalarBuffer<i32>| ids.iter().fold(0, |all, id| all | id) >= 0;
        let signed =
            || Some(self.shared::<types::Int32Type>().filter(is_natural)?.into_inner().into());
        self.shared::<types::UInt32Type>().or_else(signed)
    }

    /// Its integers as `u32`, in the caller's memory if they have that form.
    pub fn ids(&self) -> Result<ScalarBuffer<u32>> {
        self.shared_ids().map_or_else(|| self.copied_ids().map(ScalarBuffer::from), Ok)
    }

    pub fn copied_ids(&self) -> Result<Vec<u32>> {
        if let Some(ids) = self.shared_ids() {
            let mut copy = Vec::new();
            hitcube_core::host::append(&mut copy, &ids);
            return Ok(copy);
        }
        let integers = self.values()?.0;
        let mut all_bits = 0;
        let ids = integers.iter().inspect(|&&id| all_bits |= id).map(|&id| id as u32).collect();
        let first_wrong =
            || integers.iter().copied().enumerate().find(|&(_, id)| u32::try_from(id).is_err());
        match (all_bits >> 32 != 0).then(first_wrong).flatten() {
            Some((row, id)) => {
                Err(self.fault(row, format!("is {id}, and must be from 0 to {}", u32::MAX)))
            }
            None => Ok(ids),
        }
    }
}
