//! The files that one run writes.

use hitcube_io::OutputFile;
use hitcube_io::table::TableWriter;
use hitcube_io::tracks::{Batch, Description, TableKind};
use hitcube_stages::tracks::Tracks;

use super::Options;
use super::input::Chunk;
use crate::{Context, Kept, Request, Result, Writer};

/// The tracks, and whatever else is asked for.
pub struct Outputs {
    tracks: Option<TableWriter>,
    others: Vec<(TableKind, TableWriter)>,
    detector: Option<(OutputFile, Description)>,
}

impl Outputs {
    pub(super) fn create(
        options: &Options,
        description: &Description,
        request: &Request,
    ) -> Result<Self> {
        let mut others = Vec::new();
        for (kind, path) in
            [(TableKind::Vertices, &options.vertices), (TableKind::Submission, &options.submission)]
        {
            others.extend(
                path.as_deref()
                    .map(|path| kind.create(path))
                    .transpose()?
                    .map(|table| (kind, table)),
            );
        }
        let detector = options.write_detector.as_deref().map(OutputFile::create).transpose()?;
        Ok(Self {
            tracks: request.table(|path| TableKind::Tracks.create(path))?,
            others,
            detector: detector.map(|file| (file, description.clone())),
        })
    }

    pub(super) fn write(&mut self, chunk: &Chunk, tracks: &Tracks) -> Result<()> {
        if let (Some((_, description)), Some(surveyed)) = (&mut self.detector, &chunk.surveyed) {
            description.clone_from(surveyed);
        }
        let hit_counts: Vec<usize> = chunk.hits.events().iter().map(|event| event.len()).collect();
        let batch = Batch {
            tracks,
            first_event: chunk.first_event,
            names: &chunk.records,
            hit_counts: &hit_counts,
        };
        self.tracks.iter_mut().try_for_each(|table| TableKind::Tracks.write(table, &batch))?;
        Ok(self.others.iter_mut().try_for_each(|(kind, table)| kind.write(table, &batch))?)
    }
}

impl Writer for Outputs {
    fn take(&mut self) -> Kept {
        Writer::take(&mut self.tracks)
    }

    fn finish(self, context: &Context) -> hitcube_io::Result<Kept> {
        self.others.into_iter().try_for_each(|(_, table)| table.finish())?;
        if let Some((file, description)) = self.detector {
            file.finish_with(description.to_text()?.as_bytes())?;
        }
        self.tracks.finish(context)
    }
}
