//! Tables that are already in memory, as Arrow.
//!
//! Another thread may write to such a table during a run. So no value is checked on one read and
//! then used as an index on another: it is copied first, here or by the stage's upload.

use std::path::{Path, PathBuf};

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch, types};
use arrow_buffer::ScalarBuffer;

use super::arrow_in::convert;
use super::number::Numbers;
use super::{Column, Values, header};
use crate::error::{Error, InFile, Result};

/// In the metadata of a blank column, why a front end could not convert the caller's. That is an
/// error only if a stage reads the column.
const UNREADABLE: &str = "hitcube:unreadable";

/// A table in memory. Its columns are found and converted as those of a file are.
#[derive(Debug, Clone)]
pub struct Frame {
    /// What messages call it.
    pub name: &'static str,
    /// Its rows.
    pub batch: RecordBatch,
}

/// Where a table is.
#[derive(Debug, Clone)]
pub enum TableSource {
    /// In a file.
    File(PathBuf),
    /// In memory.
    Frame(Frame),
}

impl TableSource {
    /// Its path, if it is a file.
    pub fn into_file(self) -> Option<PathBuf> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

impl<P: AsRef<Path>> From<P> for TableSource {
    fn from(path: P) -> Self {
        Self::File(path.as_ref().to_owned())
    }
}

/// One of a frame's columns, and what a stage wants of it.
pub(crate) struct FrameColumn<'a> {
    frame: &'a Frame,
    wanted: &'a Column,
    array: &'a ArrayRef,
}

impl Frame {
    pub(crate) fn path(&self) -> &Path {
        Path::new(self.name)
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.batch.schema_ref().fields().iter().map(|field| field.name().clone()).collect()
    }

    /// Where each of `columns` is, if the frame has it.
    pub(crate) fn positions(&self, columns: &[Column]) -> Result<Vec<Option<usize>>> {
        let mut positions = header::locate(&self.names(), columns).in_file(self.path())?;
        for (column, position) in columns.iter().zip(&mut positions) {
            let Some(field) = position.map(|at| self.batch.schema_ref().field(at)) else {
                continue;
            };
            match field.metadata().get(UNREADABLE) {
                Some(_) if column.is_tolerant => *position = None,
                Some(why) => return Err(format!("`{}` {why}", field.name())).in_file(self.path()),
                None => {}
            }
        }
        Ok(positions)
    }

    /// Drops all columns but those at some of its [`Self::positions`].
    pub(crate) fn keep(&mut self, positions: &[usize]) {
        self.batch = self.batch.project(positions).expect("its own positions");
    }

    /// Each of `columns` that the frame has.
    pub(crate) fn find<'a>(
        &'a self,
        columns: &'a [Column],
    ) -> Result<Vec<Option<FrameColumn<'a>>>> {
        let positions = self.positions(columns)?;
        let found = |(position, wanted): (Option<usize>, &'a Column)| {
            Some(FrameColumn { frame: self, wanted, array: self.batch.column(position?) })
        };
        Ok(positions.into_iter().zip(columns).map(found).collect())
    }
}

impl FrameColumn<'_> {
    /// Its memory, if that holds `T` in the wanted unit and nothing is missing.
    fn shared<T: ArrowPrimitiveType>(&self) -> Option<ScalarBuffer<T::Native>> {
        let array = self
            .array
            .as_primitive_opt::<T>()
            .filter(|array| array.null_count() == 0 && self.wanted.scale == 1.0)?;
        Some(array.values().clone())
    }

    fn fault(&self, row: usize, cause: impl std::fmt::Display) -> Error {
        Error::new(self.frame.path(), format!("row {row}: `{}` {cause}", self.wanted.label()))
            .at_row(row)
    }

    fn converted(&self) -> Result<Values> {
        let mut values = Values::default();
        convert(self.array, self.wanted.kind, &mut Numbers::default(), &mut values)
            .map_err(|cause| self.fault(values.len(), cause))?;
        self.wanted.convert(&mut values);
        Ok(values)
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
