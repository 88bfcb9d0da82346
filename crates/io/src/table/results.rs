//! A table of a stage's results, in the user's unit of length.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use super::{Rows, TableFormat, TableWriter};
use crate::Lengths;
use crate::error::{InFile, Result};
use crate::events::{NO_RUN, RUN};
use crate::output::OutputFile;

enum Sink {
    /// Its columns are not known yet.
    Waiting(OutputFile, TableFormat),
    File(TableWriter),
    Memory(Vec<RecordBatch>),
}

/// Its first rows set its columns, since some depend on the input. It appears at its path only on
/// [`ResultTable::finish`].
pub struct ResultTable {
    path: PathBuf,
    sink: Sink,
    lengths: Lengths,
    /// Until it has rows, the columns of what was added last.
    columns: Arc<Schema>,
    has_rows: bool,
    dropped: BTreeSet<String>,
}

impl ResultTable {
    /// Starts it at `path`, or without one in memory.
    pub fn create(path: Option<&Path>, lengths: Lengths) -> Result<Self> {
        let waiting = |path| {
            TableFormat::of(path)
                .and_then(|format| Ok(Sink::Waiting(OutputFile::create(path)?, format)))
        };
        Ok(Self {
            path: path.unwrap_or(Path::new("the results")).to_owned(),
            sink: path.map_or(Ok(Sink::Memory(Vec::new())), waiting)?,
            lengths,
            columns: Arc::new(Schema::empty()),
            has_rows: false,
            dropped: BTreeSet::new(),
        })
    }

    /// Whether all further rows must have the column `name`.
    pub fn needs(&self, name: &str) -> bool {
        self.has_rows && self.columns.index_of(name).is_ok()
    }

    /// The columns that were left out, because the first rows did not have them.
    pub fn dropped(&self) -> impl Iterator<Item = &str> {
        self.dropped.iter().map(String::as_str)
    }

    pub(crate) fn add(&mut self, rows: &Rows) -> Result<()> {
        let mut rows = rows.scaled(self.lengths);
        if self.needs(RUN) {
            rows.fill(RUN, NO_RUN);
        }
        let mut batch = rows.batch().in_file(&self.path)?;
        if !self.has_rows {
            (self.columns, self.has_rows) = (batch.schema(), batch.num_rows() > 0);
        }
        if batch.num_rows() == 0 {
            return Ok(());
        }
        if batch.schema_ref().fields() != self.columns.fields() {
            let schema = batch.schema();
            let names = schema.fields().iter().map(|field| field.name());
            let dropped: Vec<_> = names.filter(|name| !self.needs(name)).cloned().collect();
            self.dropped.extend(dropped);
            let kept = self.columns.fields().iter().map(|field| schema.index_of(field.name()));
            batch = kept
                .collect::<std::result::Result<Vec<_>, _>>()
                .and_then(|kept| batch.project(&kept))
                .in_file(&self.path)?;
        }
        self.write(batch)
    }

    fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.sink = match std::mem::replace(&mut self.sink, Sink::Memory(Vec::new())) {
            Sink::Waiting(file, format) => {
                Sink::File(TableWriter::over(file, format, batch.schema(), Vec::new())?)
            }
            started => started,
        };
        match &mut self.sink {
            Sink::File(writer) => writer.write(&batch)?,
            Sink::Memory(batches) => batches.push(batch),
            Sink::Waiting(..) => {}
        }
        Ok(())
    }

    /// The rows that a table in memory has gained since the last call.
    pub fn take_batches(&mut self) -> Vec<RecordBatch> {
        if let Sink::Memory(batches) = &mut self.sink {
            std::mem::take(batches)
        } else {
            Vec::new()
        }
    }

    /// Puts the file in place; or gives the rest of a table in memory, or its columns if it has no rows.
    pub fn finish(mut self) -> Result<Vec<RecordBatch>> {
        if !self.has_rows {
            self.write(RecordBatch::new_empty(self.columns.clone()))?;
        }
        match self.sink {
            Sink::File(writer) => writer.finish().map(|()| Vec::new()),
            _ => Ok(self.take_batches()),
        }
    }
}
