//! Writing LAS and LAZ, with the new fields as extra bytes.

use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;

use laz::{LazItemRecordBuilder, LazVlr, ParLasZipCompressor};
use rayon::prelude::*;

use super::layout::{ExtraField, standard_fields, standard_size};
use super::{COMPRESSED, EXTRA_BYTES, LASZIP, LasFile, Record, WAVEFORMS, at, put};
use crate::cloud::Content;
use crate::cloud::colours::CHANNELS;
use crate::cloud::packed::Packed;
use crate::cloud::scalar::Scalar;
use crate::cloud::write::{Job, Written};
use crate::codec::without_panic;
use crate::output::OutputFile;

/// Whole chunks of LAZ for each of a few threads.
const BATCH_POINTS: usize = 16 * 50_000;

const WAVEFORM_FORMATS: [u8; 4] = [4, 5, 9, 10];

impl Record {
    fn to_bytes(&self) -> Result<Vec<u8>, String> {
        let length = (self.data.len() as u64).to_le_bytes();
        if !self.is_extended && self.data.len() > u16::MAX.into() {
            return Err(format!(
                "the LAS record {:?} would be longer than 65,535 bytes; are there too many fields?",
                self.user()
            ));
        }
        Ok([
            &self.label[..],
            &length[..if self.is_extended { 8 } else { 2 }],
            &self.description,
            &self.data,
        ]
        .concat())
    }
}

/// The record that says how points of `format` are compressed.
fn laszip_record(format: u8, extra_bytes: u16) -> Written<Vec<u8>> {
    /// Where its items start, each of which is a type, a size and a version.
    const ITEMS: usize = 34;
    const WAVE_PACKET: [u8; 2] = 9u16.to_le_bytes();
    let items = LazItemRecordBuilder::default_for_point_format_id(format, extra_bytes)?;
    let mut record = Vec::new();
    LazVlr::from_laz_items(items).write_to(&mut record)?;
    // This item has only one coding. The crate calls it version 2, which LASzip refuses.
    let items = record[ITEMS..].chunks_exact_mut(6);
    items.filter(|item| item.starts_with(&WAVE_PACKET)).for_each(|item| item[4] = 1);
    Ok(record)
}

enum Points {
    Plain(OutputFile),
    Compressed(Box<ParLasZipCompressor<OutputFile>>),
}

/// A file whose header and records are written, and which takes its points piece by piece.
pub struct LasSink {
    points: Points,
    header: Vec<u8>,
    /// The records that follow the points.
    extended: Vec<Record>,
    /// The bytes of a point that are copied.
    kept: Vec<Range<usize>>,
    point_size: usize,
}

const FAILED: &str = "the points cannot be compressed; write .las";

impl LasFile {
    /// What PDAL would miss in an output of this version and point format.
    fn hint_for_pdal(&self, has_fields: bool) -> Option<String> {
        let (minor, format) = (self.header[at::VERSION + 1], self.format);
        let fact =
            format!("the output is LAS 1.{minor} with point format {format}, as the input is");
        if minor > 4 || WAVEFORM_FORMATS.contains(&format) {
            return Some(format!("{fact}, which PDAL 2.10 does not read"));
        }
        (has_fields && minor < 4)
            .then(|| format!("{fact}; PDAL shows its new fields only with its option `use_eb_vlr`"))
    }

    pub fn start(&self, mut file: OutputFile, compressed: bool, job: &mut Job) -> Written<LasSink> {
        let standard = standard_size(self.format);
        let fields = job.fields(0..0);
        job.warnings.extend(self.hint_for_pdal(!fields.is_empty()).map(Into::into));
        let mut extras: Vec<ExtraField> = self
            .extras
            .iter()
            .filter(|extra| !job.replaces(&extra.slot.name, &fields))
            .cloned()
            .collect();
        let kept = joined(std::iter::once(0..standard).chain(
            extras.iter().map(|extra| extra.slot.offset..extra.slot.offset + extra.slot.size()),
        ));
        let describe = |field: Packed, decimals: Option<u8>| {
            let extra = ExtraField::new(&field.name, field.scalar, None, 0);
            match (field.scalar, decimals) {
                (Scalar::I8 | Scalar::I16, Some(decimals)) => {
                    let least = -1 << (8 * field.scalar.size() - 1);
                    extra.scaled(10f64.powi(decimals.into()).recip(), least)
                }
                _ => extra,
            }
        };
        extras.extend(job.pack(&fields).into_iter().map(|field| describe(field, job.decimals)));
        let extra_bytes: usize = extras.iter().map(|extra| extra.slot.size()).sum();
        let point_size = u16::try_from(standard + extra_bytes)
            .map_err(|_| "a LAS point holds at most 65,535 bytes")?;

        let mut records: Vec<Record> =
            self.records.iter().filter(|record| !record.is_extended).cloned().collect();
        records.extend((!extras.is_empty()).then(|| {
            Record::new(EXTRA_BYTES, extras.iter().flat_map(|extra| extra.descriptor).collect())
        }));
        let laszip = laszip_record(self.format, extra_bytes as u16)?;
        records.extend(compressed.then(|| Record::new(LASZIP, laszip.clone())));
        let mut header = self.header.clone();
        file.write_all(&header)?;
        records
            .iter()
            .try_for_each(|record| -> Written { Ok(file.write_all(&record.to_bytes()?)?) })?;
        file.write_all(&self.gap)?;
        put(&mut header, at::POINTS_START, &u32::try_from(file.stream_position()?)?.to_le_bytes());
        put(&mut header, at::RECORD_COUNT, &(records.len() as u32).to_le_bytes());
        put(
            &mut header,
            at::POINT_FORMAT,
            &[self.format | if compressed { COMPRESSED } else { 0 }],
        );
        put(&mut header, at::POINT_SIZE, &point_size.to_le_bytes());

        let points = if compressed {
            let mut compressor = ParLasZipCompressor::new(file, LazVlr::from_buffer(laszip)?)?;
            compressor.reserve_offset_to_chunk_table()?;
            Points::Compressed(Box::new(compressor))
        } else {
            Points::Plain(file)
        };
        let extended = self.records.iter().filter(|record| record.is_extended).cloned().collect();
        Ok(LasSink { points, header, extended, kept, point_size: point_size.into() })
    }

    /// Some points' `kept` bytes, each followed by its new fields.
    fn extended_points(
        &self,
        rows: Range<usize>,
        kept: &[Range<usize>],
        point_size: usize,
        job: &mut Job,
    ) -> Vec<u8> {
        (job.progress)(rows.start);
        let fields = job.pack(&job.fields(rows.clone()));
        let mut bytes = hitcube_core::host::zeros(rows.len() * point_size);
        bytes.par_chunks_exact_mut(point_size).enumerate().for_each(|(row, mut rest)| {
            let point = &self.points[(rows.start + row) * self.point_size..];
            for cell in kept
                .iter()
                .map(|part| &point[part.clone()])
                .chain(fields.iter().map(|field| field.cell(row)))
            {
                rest.split_off_mut(..cell.len()).expect("the point has room").copy_from_slice(cell);
            }
        });
        // A table's colours were converted as it became LAS.
        if job.colours.is_some() && matches!(job.source.content, Content::Las(_)) {
            self.convert_colours(rows, &mut bytes, point_size, job);
        }
        bytes
    }

    /// Converts the colours of some `rows`, whose records of `size` are `bytes`.
    fn convert_colours(&self, rows: Range<usize>, bytes: &mut [u8], size: usize, job: &mut Job) {
        let (mut columns, slots) = (job.source.rows(rows), standard_fields(self.format));
        job.convert_colours(&mut columns);
        for name in CHANNELS {
            let slot = slots.iter().find(|slot| slot.name == name);
            let column = columns.iter().find(|it| it.name == name).and_then(Packed::of);
            let Some((slot, column)) = slot.zip(column) else {
                return job.warn(
                    "the colours are not converted, since they are in extra bytes".to_owned(),
                );
            };
            let points = bytes.chunks_exact_mut(size).enumerate();
            points.for_each(|(row, point)| put(point, slot.offset, column.cell(row)));
        }
    }
}

impl LasSink {
    pub fn add(&mut self, piece: &LasFile, job: &mut Job) -> Written {
        for start in (0..piece.len()).step_by(BATCH_POINTS) {
            let rows = start..piece.len().min(start + BATCH_POINTS);
            let points = piece.extended_points(rows, &self.kept, self.point_size, job);
            match &mut self.points {
                Points::Plain(file) => file.write_all(&points)?,
                Points::Compressed(it) => {
                    without_panic(|| it.compress_many(&points)).ok_or(FAILED)??
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Written<OutputFile> {
        let Self { points, mut header, extended: records, .. } = self;
        let mut file = match points {
            Points::Plain(file) => file,
            Points::Compressed(mut compressor) => {
                without_panic(|| compressor.done()).ok_or(FAILED)??;
                compressor.into_inner()
            }
        };
        let (header, start) = (&mut header[..], file.seek(SeekFrom::End(0))?);
        let minor = header[at::VERSION + 1];
        for record in &records {
            if record.is(WAVEFORMS) || minor == 3 {
                put(header, at::WAVEFORM_START, &file.stream_position()?.to_le_bytes());
            }
            file.write_all(&record.to_bytes()?)?;
        }
        if minor >= 4 {
            put(
                header,
                at::EXTENDED_START,
                &if records.is_empty() { 0 } else { start }.to_le_bytes(),
            );
            put(header, at::EXTENDED_COUNT, &(records.len() as u32).to_le_bytes());
        }
        file.rewind()?;
        file.write_all(header)?;
        Ok(file)
    }
}

/// `parts`, with those that touch made one.
fn joined(parts: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut parts: Vec<Range<usize>> = parts.collect();
    parts.dedup_by(|next, last| {
        let touch = next.start == last.end;
        last.end = if touch { next.end } else { last.end };
        touch
    });
    parts
}
