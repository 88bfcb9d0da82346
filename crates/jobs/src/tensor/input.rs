//! The input of the tensor job: one cloud in memory, or any number in parts.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hitcube_io::cloud::{CloudFile, CloudFormat, QUERIES, find_clouds};
use hitcube_io::{Message, is_ordinary_file};
use hitcube_stages::tensor::Cloud;

use super::coordinates::{Checks, Systems};
use super::options::Options;
use super::parts::{Budget, Parts};
use super::search::Targets;
use super::{StageJob, warnings};
use crate::{Context, Data, Lookup, Pace, Request, Result, Source, Workers};

/// What messages call a cloud in memory.
pub(super) const CLOUD: &str = "the cloud";

/// An opened input.
pub struct Input {
    /// The files, or else the points, until they have been read.
    files: Vec<PathBuf>,
    points: Option<Cloud>,
    checks: Checks,
    /// Where each file is written, or the one file of the queries.
    pub(super) outputs: Vec<PathBuf>,
    /// Whether the files are tiles, each with its output in a folder.
    pub(super) has_tiles: bool,
    /// Where temporary files go, if the cloud is not held in memory.
    pub(super) scratch: Option<PathBuf>,
    options: Options,
    budget: Option<Budget>,
    given: Targets,
    /// The radius, if the user is to be warned of a bad one before the stage runs.
    radius_to_check: Option<f64>,
    /// The parts, once they are read, and the next file of them.
    next: Option<(Arc<Parts>, usize)>,
}

/// What is computed at once.
pub struct Tile {
    /// The cloud's points, unless it is in parts.
    pub points: Cloud,
    /// Any queries and sensors.
    pub targets: Targets,
    /// The file that the results are added to, if it is in memory.
    pub(super) file: Option<CloudFile>,
    /// The parts, and the file whose turn it is.
    pub(super) parts: Option<(Arc<Parts>, usize)>,
}

impl Tile {
    /// Whether `points` has the whole cloud.
    pub fn is_whole(&self) -> bool {
        self.parts.is_none()
    }
}

/// Whether `path` is to be a folder even for one cloud.
pub fn asks_for_folder(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().to_string_lossy().ends_with(std::path::is_separator)
}

/// The nearest folder that exists around `output`. The system's own may well be in memory.
fn scratch_for(output: Option<&Path>) -> PathBuf {
    let output = output.and_then(|path| std::path::absolute(path).ok());
    let around = output.as_deref().and_then(|path| path.ancestors().find(|it| it.is_dir()));
    around.map_or_else(std::env::temp_dir, Path::to_owned)
}

/// Where each of `files` is written. No two may have the same name.
fn outputs_in(folder: &Path, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut sources = HashMap::new();
    let output_of = |file| {
        let output = folder.join(CloudFormat::name_for(file));
        let Some(other) = sources.insert(output.clone(), file) else { return Ok(output) };
        let (other, output) = (other.display(), output.display());
        let reason = format!("it and {other} would both be written to {output}; rename one");
        Err(hitcube_io::Error::new(file, reason).into())
    };
    files.iter().map(PathBuf::as_path).map(output_of).collect()
}

impl Input {
    pub(super) fn open(
        job: &StageJob,
        input: Data,
        lookup: &Lookup,
        request: &Request,
    ) -> Result<Self> {
        let (options, config, output) = (&job.options, &job.config, request.output.as_deref());
        let (named, points) = match input {
            Data::Files(paths) if !paths.is_empty() => (paths, None),
            Data::Points(_) | Data::Table(_) => {
                (Vec::new(), Some(input.into_points(CLOUD, lookup)?))
            }
            other => return Err(other.mismatch(CLOUD, "an array of points")),
        };
        let has_queries = options.at.is_some() || job.targets.queries.is_some();
        let writes_file = if has_queries { options.at.is_some() } else { points.is_none() };
        let for_files = [
            ("output", output.is_some() && !writes_file),
            ("sensor", options.sensor.is_some() && !writes_file),
            ("viewpoint", options.file_viewpoint && !writes_file),
            ("exclude_classes", !options.exclude_classes.is_empty() && points.is_some()),
            ("scale_colours", options.scale_colours && !writes_file),
            ("memory", options.memory.is_some() && points.is_some()),
        ];
        if let Some((option, _)) = for_files.into_iter().find(|it| it.1) {
            return Err(Message::default()
                .option(option)
                .text(" is for a cloud that is given as a file")
                .into());
        }
        let files = find_clouds(&named, lookup)?;
        let has_tiles = !has_queries && (files != named || files.len() > 1);
        let is_in_parts = files.len() > 1 || options.memory.is_some();
        if is_in_parts {
            expect_parts(job, &files, request)?;
        }
        let outputs: Vec<PathBuf> = match output {
            Some(folder)
                if has_tiles
                    && !asks_for_folder(folder)
                    && (folder.exists() || CloudFormat::of(folder).is_ok()) =>
            {
                let reason = "each of several clouds gets its own file, so this must name a folder";
                return Err(hitcube_io::Error::new(folder, reason).into());
            }
            Some(folder) if has_tiles || asks_for_folder(folder) => {
                let written = if has_queries { options.at.as_slice() } else { &files };
                outputs_in(folder, written)?
            }
            _ => output.into_iter().map(Path::to_owned).collect(),
        };
        let also_written = [&outputs[..], &request.also_written].concat();
        Request { output: None, also_written, ..request.clone() }
            .keep_apart(files.iter().chain(&options.at))?;
        let has_sensors =
            options.sensor.is_some() || options.file_viewpoint || job.targets.sensors.is_some();
        Ok(Self {
            files,
            points,
            checks: Checks::new(config, has_sensors, lookup),
            outputs,
            has_tiles,
            scratch: is_in_parts.then(|| scratch_for(output)),
            options: options.clone(),
            budget: options.memory.map(|memory| Budget::new(memory, config)),
            given: job.targets.clone(),
            radius_to_check: job.largest_radius().filter(|_| request.summarises),
            next: None,
        })
    }

    fn read_parts(
        &self,
        files: Vec<PathBuf>,
        scratch: &Path,
        systems: Systems,
        context: &Context,
    ) -> Result<Parts> {
        let output = |index: usize| self.outputs.get(index).filter(|_| self.options.at.is_none());
        let with_format =
            |(index, file)| Ok((file, output(index).map(|it| CloudFormat::of(it)).transpose()?));
        let files: Vec<_> =
            files.into_iter().enumerate().map(with_format).collect::<Result<_>>()?;
        let parts = Parts::read(
            &files,
            &self.options,
            self.budget,
            scratch,
            (systems, &self.checks),
            context,
        )?;
        if let Some((radius, part)) =
            self.radius_to_check.zip(parts.parts.iter().max_by_key(|it| it.len))
        {
            context.warn(warnings::large_radius(&parts.points(part)?, radius));
        }
        Ok(parts)
    }
}

/// Refuses what needs the whole cloud at once, or files that can be read only once.
fn expect_parts(job: &StageJob, files: &[PathBuf], request: &Request) -> Result<()> {
    let needs_whole = [
        ("propagate", job.config.propagate),
        ("lists", job.config.lists),
        ("halo", !job.halo.is_empty()),
        ("sensor", job.targets.sensors.is_some() && job.targets.queries.is_none()),
    ];
    if let Some((option, _)) = needs_whole.into_iter().find(|it| it.1) {
        let reason = " needs the whole cloud at once, and so one cloud and no ";
        return Err(Message::default().option(option).text(reason).option("memory").into());
    }
    let has_queries = job.options.at.is_some() || job.targets.queries.is_some();
    if job.options.memory.is_some()
        && request.keeps_results
        && request.output.is_none()
        && !has_queries
    {
        return Err(Message::default().option("memory").text(" needs ").option("output").into());
    }
    match files.iter().find(|file| !is_ordinary_file(file)) {
        Some(file) => {
            Err(hitcube_io::Error::new(file, "it is read twice, and so must be an ordinary file")
                .into())
        }
        None => Ok(()),
    }
}

impl Source for Input {
    type Chunk = Tile;

    fn pace(&self) -> Pace {
        if self.files.is_empty() { Pace::InMemory } else { Pace::Whole }
    }

    fn read(&mut self, _: Workers, context: &Context) -> Result<Option<Tile>> {
        let mut tile =
            Tile { points: Cloud::new(), targets: self.given.clone(), file: None, parts: None };
        if self.files.is_empty() && self.points.is_none() {
            tile.parts = self.next.take().filter(|(parts, file)| *file < parts.files.len());
            self.next = tile.parts.clone().map(|(parts, file)| (parts, file + 1));
            return Ok(tile.parts.is_some().then_some(tile));
        }
        context.observer.status("reading");
        let lookup = &self.checks.lookup;
        let queries = self
            .options
            .at
            .as_deref()
            .map(|path| CloudFile::read(path, &lookup.of(QUERIES)))
            .transpose()?;
        let (mut files, mut systems) = (std::mem::take(&mut self.files), Systems::default());
        queries.iter().try_for_each(|queries| systems.add(queries).map(drop))?;
        if let Some(scratch) = &self.scratch {
            tile.parts = Some((Arc::new(self.read_parts(files, scratch, systems, context)?), 0));
        } else {
            tile.file = files.pop().map(|path| CloudFile::read(&path, lookup)).transpose()?;
            let read = tile
                .file
                .as_ref()
                .map(|file| file.points(&self.options.exclude_classes))
                .transpose()?;
            tile.file.iter().try_for_each(|file| systems.add(file).map(drop))?;
            tile.points = read.or(self.points.take()).unwrap_or_default();
            self.checks.cloud(tile.file.as_ref(), &tile.points);
            context.warn(
                self.radius_to_check
                    .and_then(|radius| warnings::large_radius(&tile.points, radius)),
            );
        }
        if let Some(queries) = queries {
            tile.targets.queries = Some(Arc::new(queries.points(&[])?));
            tile.file = Some(queries);
        } else if tile.targets.queries.is_some() {
            tile.file = None;
        } else {
            self.next = tile.parts.clone().map(|(parts, _)| (parts, 1));
        }
        let sensors = tile.file.as_ref().map(|file| self.options.sensors_of(file)).transpose()?;
        tile.targets.sensors = sensors.flatten().map(Arc::new).or(tile.targets.sensors);
        if let Some(sensors) = &tile.targets.sensors {
            let path = tile.file.as_ref().map_or(Path::new(CLOUD), CloudFile::path);
            self.checks.viewpoints(
                path,
                tile.targets.queries.as_deref().unwrap_or(&tile.points),
                sensors,
            );
        }
        Ok(Some(tile))
    }
}
