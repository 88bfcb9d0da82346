//! Writing a cloud with its new fields, whole or a piece at a time.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_schema::DataType;
use hitcube_stages::tensor::Features;

use super::colours::{Brightest, Colours};
use super::las::{LasFile, LasSink};
use super::packed::Packed;
use super::scalar::Scalar;
use super::write::{Job, Written};
use super::{Attribute, CloudFile, CloudFormat, Content, Extras, chunks, pcd, ply};
use crate::Message;
use crate::error::{Error, InFile, Result};
use crate::output::OutputFile;
use crate::table::{TableFormat, TableWriter};

enum Sink {
    Las(LasSink),
    Ply(OutputFile, ply::Extras),
    Pcd(OutputFile, pcd::Extras),
    Table(TableWriter, TableFormat),
}

/// A cloud's file that appears at its path only once it is complete.
pub struct CloudWriter {
    path: PathBuf,
    format: CloudFormat,
    decimals: Option<u8>,
    scales_colours: bool,
    brightest: Brightest,
    /// Their conversion, once the first piece has come.
    colours: Option<Colours>,
    warnings: Vec<Message>,
    /// The file, until the first piece makes a sink of it.
    file: Option<OutputFile>,
    sink: Option<Sink>,
}

/// The name and the type of an attribute, and its type in a binary format, which gaps change.
type Type = (String, DataType, Option<Scalar>);

impl CloudFile {
    pub(super) fn is_in(&self, format: CloudFormat) -> bool {
        matches!(
            (format, &self.content),
            (CloudFormat::Las { .. }, Content::Las(_))
                | (CloudFormat::Ply, Content::Table(_, Extras::Ply(_)))
                | (CloudFormat::Pcd, Content::Table(_, Extras::Pcd(_)))
        )
    }

    fn types(&self) -> Vec<Type> {
        let scalar = |it: &Attribute| Packed::of(it).map(|it| it.scalar);
        let of = |it: &Attribute| (it.name.clone(), it.values.data_type().clone(), scalar(it));
        self.rows(0..0).iter().map(of).collect()
    }
}

impl CloudFormat {
    /// Refuses a cloud that cannot be written in this format a piece at a time. It gives a check for
    /// each piece after the `first`.
    pub fn expect_pieces(self, first: &CloudFile) -> impl Fn(&CloudFile) -> Result<()> + use<> {
        let is_converted = matches!((self, &first.content), (Self::Las { .. }, Content::Table(..)));
        let needs_all = is_converted.then_some("it becomes LAS only when it is held whole");
        let types = first.types();
        move |piece| {
            let differs = |(ours, theirs): &(&Type, Type)| match self {
                Self::Table(TableFormat::Text { .. }) => false,
                Self::Table(_) => ours.1 != theirs.1,
                _ => *ours != theirs,
            };
            let changed = types.iter().zip(piece.types()).find(differs);
            let changed =
                changed.map(|(ours, _)| format!("`{}` changes its type within the file", ours.0));
            let Some(reason) = needs_all.map(str::to_owned).or(changed) else { return Ok(()) };
            Err(Error::new(
                piece.path(),
                format!("{reason}; choose another format for the output, or raise "),
            )
            .option("memory"))
        }
    }
}

impl CloudWriter {
    /// Starts the file, so that a bad path is found before the work is done.
    pub fn create(path: &Path) -> Result<Self> {
        let (format, file) = (CloudFormat::of(path)?, OutputFile::create(path)?);
        let path = file.path().to_owned();
        Ok(Self {
            path,
            format,
            decimals: None,
            scales_colours: false,
            brightest: Brightest::default(),
            colours: None,
            warnings: Vec::new(),
            file: Some(file),
            sink: None,
        })
    }

    /// In LAS, stores the ratios among the new fields as integers with `decimals`, from 1 to 4.
    #[must_use]
    pub fn with_decimals(self, decimals: Option<u8>) -> Self {
        Self {
            decimals: decimals.filter(|_| matches!(self.format, CloudFormat::Las { .. })),
            ..self
        }
    }

    /// Converts colours to the range that readers of the format expect, if `scales_colours`.
    #[must_use]
    pub fn with_colours_scaled(self, scales_colours: bool) -> Self {
        Self { scales_colours, ..self }
    }

    /// Judges the range of colours by all pieces and tiles of a cloud.
    #[must_use]
    pub fn with_brightest(self, brightest: Brightest) -> Self {
        Self { brightest, ..self }
    }

    /// Writes `source` with `features` after its attributes, and tells `progress` the
    /// points done. Gives a warning for all that the format could not hold.
    pub fn write(
        mut self,
        source: &CloudFile,
        features: Option<&Features>,
        progress: &dyn Fn(usize),
    ) -> Result<Vec<Message>> {
        self.add(source, features, source.len(), progress)?;
        self.finish()
    }

    /// Writes the next piece of a cloud of `total` points. See [`CloudFormat::expect_pieces`].
    pub fn add(
        &mut self,
        source: &CloudFile,
        features: Option<&Features>,
        total: usize,
        progress: &dyn Fn(usize),
    ) -> Result<()> {
        let _span = tracing::info_span!("write").entered();
        let Self {
            path,
            format,
            decimals,
            scales_colours,
            brightest,
            colours,
            warnings,
            file,
            sink,
        } = self;
        let is_judged = file.is_some() && Colours::are_judged(source, *format, *scales_colours);
        if let Some(found) = is_judged.then(|| Colours::of(source, *format, *brightest)).flatten() {
            *colours = scales_colours.then_some(found);
            warnings.extend(found.warning().filter(|_| !*scales_colours));
        }
        let mut job = Job {
            source,
            features,
            format: *format,
            decimals: *decimals,
            colours: *colours,
            warnings,
            progress,
        };
        job.warn_of_marks();
        let converted = match (*format, &source.content) {
            (CloudFormat::Las { .. }, Content::Table(..)) => {
                Some(LasFile::from_table(&mut job).in_file(path)?)
            }
            _ => None,
        };
        let las =
            if let Content::Las(las) = &source.content { Some(las) } else { converted.as_ref() };
        if let Some(file) = file.take() {
            job.warn_of_extras();
            *sink = Some(start(file, las, total, &mut job)?);
        }
        match (sink.as_mut().expect("the first piece has started it"), las) {
            (Sink::Table(table, format), _) => chunks(source.len())
                .try_for_each(|rows| table.write(&job.batch(rows, *format).in_file(path)?.0)),
            (Sink::Las(sink), Some(las)) => sink.add(las, &mut job).in_file(path),
            (Sink::Ply(file, extras), _) => chunks(source.len())
                .try_for_each(|rows| {
                    file.write_all(&extras.rows(&job.packed_rows(rows.clone()), rows.len()))
                })
                .in_file(path),
            (Sink::Pcd(file, extras), _) => add_to_pcd(file, extras, &mut job).in_file(path),
            (Sink::Las(_), None) => unreachable!("a table has been converted"),
        }
    }

    /// Puts the file in place, after at least one piece. Gives the warnings.
    pub fn finish(self) -> Result<Vec<Message>> {
        let _span = tracing::info_span!("write").entered();
        match self.sink.expect("a piece has been added") {
            Sink::Las(sink) => sink.finish().in_file(&self.path)?.finish(),
            Sink::Ply(file, extras) => file.finish_with(extras.end()),
            Sink::Pcd(file, _) => file.finish(),
            Sink::Table(table, _) => table.finish(),
        }?;
        Ok(self.warnings)
    }
}

/// Writes all that comes before the points.
fn start(mut file: OutputFile, las: Option<&LasFile>, total: usize, job: &mut Job) -> Result<Sink> {
    let path = &file.path().to_owned();
    let extras =
        if let Content::Table(_, extras) = &job.source.content { extras } else { &Extras::None };
    Ok(match (job.format, las) {
        (CloudFormat::Table(format), _) => {
            let (batch, origins) = job.batch(0..0, format).in_file(path)?;
            let notes = job.source.notes().for_output(&batch.schema(), &origins);
            Sink::Table(TableWriter::over(file, format, batch.schema(), notes)?, format)
        }
        (CloudFormat::Las { compressed }, Some(las)) => {
            Sink::Las(las.start(file, compressed, job).in_file(path)?)
        }
        (CloudFormat::Pcd, _) => {
            let extras =
                if let Extras::Pcd(own) = extras { own.clone() } else { Default::default() };
            let mut columns = job.packed_rows(0..0);
            extras.settle_types(&mut columns);
            let is_skipped =
                |it: &Packed| it.scalar == Scalar::F64 && ["x", "normal_x"].contains(&&*it.name);
            if extras.encoding != pcd::Encoding::Ascii && columns.iter().any(is_skipped) {
                job.warn(Message::new("Open3D's `io.read_point_cloud` reads zeros for the doubles of a PCD; use its `t.io.read_point_cloud`, or write .ply"));
            }
            if extras.encoding == pcd::Encoding::Compressed {
                job.warn(Message::new(
                    "the PCD stays compressed, which PDAL refuses; write .ply for it",
                ));
            }
            file.write_all(&extras.header(&columns, total)).in_file(path)?;
            Sink::Pcd(file, extras)
        }
        _ => {
            let extras =
                if let Extras::Ply(own) = extras { own.clone() } else { Default::default() };
            file.write_all(&extras.start(&job.packed_rows(0..0), total)).in_file(path)?;
            Sink::Ply(file, extras)
        }
    })
}

fn add_to_pcd(file: &mut OutputFile, extras: &pcd::Extras, job: &mut Job) -> Written {
    let len = job.source.len();
    let mut write = |rows: std::ops::Range<usize>| -> Written {
        let mut columns = job.packed_rows(rows.clone());
        extras.settle_types(&mut columns);
        Ok(file.write_all(&extras.rows(&columns, rows.len())?)?)
    };
    if extras.encoding == pcd::Encoding::Compressed {
        write(0..len)
    } else {
        chunks(len).try_for_each(write)
    }
}
