//! The files and the results in memory of the tensor job.

use std::path::{Path, PathBuf};

use hitcube_io::cloud::{CloudFile, CloudFormat, CloudWriter};
use hitcube_io::{Error, Message};
use hitcube_stages::tensor::Features;

use super::input::Input;
use super::options::Options;
use crate::{Context, Kept, Request, Writer};

/// The clouds' new files, and what goes into them.
pub struct Output {
    paths: Vec<PathBuf>,
    decimals: Option<u8>,
    scales_colours: bool,
    /// The only file is started at once, so that a bad path is found before the work is done.
    started: Option<CloudWriter>,
    /// The only cloud, if it is in memory. It is written last, after the picture.
    pub(super) held: Option<(Option<CloudFile>, Features)>,
    /// The results of tiles, if they are kept.
    pub(super) tiles: Option<Vec<Features>>,
    losses: Vec<Message>,
}

impl Output {
    pub(super) fn create(
        input: &Input,
        options: &Options,
        request: &Request,
    ) -> crate::Result<Self> {
        let is_las = |path: &PathBuf| matches!(CloudFormat::of(path), Ok(CloudFormat::Las { .. }));
        if options.decimals.is_some() && !input.outputs.iter().any(is_las) {
            return Err(Message::default()
                .option("decimals")
                .text(" is for output in LAS or LAZ")
                .into());
        }
        let is_named = input.outputs.len() == 1 && request.output.as_ref() == input.outputs.first();
        let keeps_tiles = input.has_tiles && request.keeps_results && request.output.is_none();
        Ok(Self {
            paths: input.outputs.clone(),
            decimals: options.decimals,
            scales_colours: options.scale_colours,
            started: is_named.then(|| CloudWriter::create(&input.outputs[0])).transpose()?,
            held: None,
            tiles: keeps_tiles.then(Vec::new),
            losses: Vec::new(),
        })
    }

    /// The writer of the output `index`, if there are outputs.
    pub(super) fn start(&mut self, index: usize) -> hitcube_io::Result<Option<CloudWriter>> {
        let create = |path: &Path| {
            let folder = path.parent().unwrap_or(path);
            std::fs::create_dir_all(folder).map_err(|cause| Error::new(folder, cause))?;
            CloudWriter::create(path)
        };
        let writer = self.started.take().map(Ok).or_else(|| Some(create(self.paths.get(index)?)));
        Ok(writer.transpose()?.map(|writer| {
            writer.with_decimals(self.decimals).with_colours_scaled(self.scales_colours)
        }))
    }

    /// Warns of those `losses` that no earlier file had.
    pub(super) fn warn(&mut self, mut losses: Vec<Message>, context: &Context) {
        losses.retain(|loss| !self.losses.contains(loss));
        self.losses.extend(losses.clone());
        context.warn(losses);
    }
}

impl Writer for Output {
    /// A cloud's file needs its features, so they are given only once it is written.
    fn take(&mut self) -> Kept {
        self.tiles.as_mut().and_then(Vec::pop).map_or(Kept::Nothing, Kept::Features)
    }

    fn finish(
        mut self,
        context: &Context,
    ) -> hitcube_io::Result<(Kept, Vec<(&'static str, Kept)>)> {
        let Some((file, features)) = self.held.take() else {
            return Ok((self.tiles.map_or(Kept::Nothing, Kept::Tiles), Vec::new()));
        };
        if let Some((writer, file)) = self.start(0)?.zip(file) {
            context.observer.status("written");
            let progress = |done| context.observer.progress(done, file.len(), "points");
            self.warn(writer.write(&file, Some(&features), &progress)?, context);
        }
        let kept = match self.tiles {
            Some(_) => Kept::Tiles(vec![features]),
            None if context.request.keeps_results => Kept::Features(features),
            None => Kept::Nothing,
        };
        Ok((kept, Vec::new()))
    }
}
