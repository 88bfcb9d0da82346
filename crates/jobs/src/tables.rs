//! The tables that one run of a tracking stage writes.

use std::path::{Path, PathBuf};

use hitcube_io::table::ResultTable;
use hitcube_io::{Lengths, Message, OutputFile};

use crate::{Context, Kept, Request, Result, Writer};

/// An option that names a further table, and its path if it is set. An empty path keeps the table in memory.
pub(crate) type Side<'a> = (&'static str, &'a Option<PathBuf>);

/// The results, and whatever else is asked for.
pub struct Tables {
    main: Option<ResultTable>,
    others: Vec<(&'static str, ResultTable)>,
    /// A file that is no table, with its text so far.
    pub(crate) text: Option<(OutputFile, String)>,
}

impl Request {
    /// The same request, with the files of `sides` as further outputs.
    pub(crate) fn with_sides(&self, sides: &[Side]) -> Self {
        let paths = sides.iter().filter_map(|(_, path)| self.file(path.as_deref()?));
        Self {
            also_written: paths.map(Path::to_owned).chain(self.also_written.clone()).collect(),
            ..self.clone()
        }
    }

    fn file<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        Some(path).filter(|path| !(self.keeps_results && path.as_os_str().is_empty()))
    }
}

impl Tables {
    /// Each table must be written to once, even if only with no rows, which gives it its columns.
    pub(crate) fn create(request: &Request, lengths: Lengths, sides: &[Side]) -> Result<Self> {
        let is_wanted = request.output.is_some() || request.keeps_results;
        let main = is_wanted
            .then(|| ResultTable::create(request.output.as_deref(), lengths))
            .transpose()?;
        let wanted =
            sides.iter().filter_map(|(name, path)| Some((*name, request.file(path.as_deref()?))));
        let others = wanted.map(|(name, path)| Ok((name, ResultTable::create(path, lengths)?)));
        Ok(Self { main, others: others.collect::<Result<_>>()?, text: None })
    }

    /// Writes to the table of results, if that is wanted.
    pub(crate) fn main(
        &mut self,
        write: impl FnOnce(&mut ResultTable) -> hitcube_io::Result<()>,
    ) -> Result<()> {
        Ok(self.main.as_mut().map_or(Ok(()), write)?)
    }

    /// Likewise for the table of the option `name`.
    pub(crate) fn side(
        &mut self,
        name: &str,
        write: impl FnOnce(&mut ResultTable) -> hitcube_io::Result<()>,
    ) -> Result<()> {
        let table = self.others.iter_mut().find(|(own, _)| *own == name);
        Ok(table.map_or(Ok(()), |(_, table)| write(table))?)
    }
}

fn kept(batches: Vec<hitcube_io::table::RecordBatch>) -> Kept {
    if batches.is_empty() { Kept::Nothing } else { Kept::Table(batches) }
}

impl Writer for Tables {
    fn take(&mut self) -> Kept {
        kept(self.main.as_mut().map(ResultTable::take_batches).unwrap_or_default())
    }

    fn finish(self, context: &Context) -> hitcube_io::Result<(Kept, Vec<(&'static str, Kept)>)> {
        let dropped: Vec<&str> = self.main.iter().flat_map(ResultTable::dropped).collect();
        context.warn((!dropped.is_empty()).then(|| {
            Message::new(format!("the results lack {}, which only later inputs give; run those apart, or name one of them first", dropped.join(", ")))
        }));
        let others = self.others.into_iter().map(|(name, table)| Ok((name, kept(table.finish()?))));
        let others = others.collect::<hitcube_io::Result<_>>()?;
        self.text.map_or(Ok(()), |(file, text)| file.finish_with(text.as_bytes()))?;
        Ok((kept(self.main.map_or(Ok(Vec::new()), ResultTable::finish)?), others))
    }
}
