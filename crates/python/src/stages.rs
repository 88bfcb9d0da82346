//! The stages whose results are tables. They read and write with the command's own code.

use std::path::PathBuf;
use std::sync::Arc;

use hitcube::{Pooled, doublets as md, fit as kalman, straws as stt, triplets as velo};
use hitcube_io::table::{Frame, TableSource};
use hitcube_io::{self as io};
use pyo3::prelude::*;

use crate::engine::Pool;
use crate::error::{Result, value_error, with_keywords};
use crate::source::{self, Batches, Source, batches};

const HITS: &str = "the hits";
/// The hits that are looked at for their unit.
const UNIT_SAMPLE: usize = 1000;

/// A table, and any warning.
type Warned = (Batches, Option<String>);

#[pyfunction]
pub fn triplets(
    py: Python<'_>,
    pool: &Pool,
    hits: Source,
    config: String,
    detector: Option<String>,
) -> Result<Batches> {
    pool.run(py, || {
        let config: velo::Config = source::config(config).read()?;
        config.validate()?;
        let detector =
            detector.map(source::detector).map(io::triplets::read_detector).transpose()?;
        let build = |detector: &velo::Detector| {
            pool.pool.build(|engine| velo::Triplets::new(engine, &config, detector))
        };
        let mut table = io::triplets::create_tracks(None)?;
        match hits {
            Source::Table(batch) => {
                let (input, detector) = (
                    io::triplets::frame_events(&Frame { name: HITS, batch: batch.0 })?,
                    detector.unwrap_or_default(),
                );
                let tracks =
                    build(&detector)?.run(&input.events).or_else(|error| -> Result<_> {
                        input.check(|event, name| detector.check(event, config.method, name))?;
                        Err(error.into())
                    })?;
                io::triplets::write_tracks(&mut table, 0, &input, &Arc::new(tracks))?;
            }
            Source::Files(paths) => {
                let reader = io::triplets::EventReader::new(&paths)?;
                let (mut chunks, mut done) =
                    (io::triplets::Chunks::new(reader, detector, config.method), 0);
                while let Some(chunk) =
                    chunks.next(4 * io::triplets::HITS_PER_THREAD * pool.pool.engines().len())?
                {
                    let tracks = Arc::new(build(&chunk.detector)?.run(&chunk.events)?);
                    io::triplets::write_tracks(&mut table, done, &chunk.records, &tracks)?;
                    done += chunk.records.len();
                }
            }
        }
        Ok(batches(table))
    })
}

#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct Doublets {
    pool: Py<Pool>,
    stage: Pooled<md::Doublets>,
    is_built_in: bool,
}

#[pymethods]
impl Doublets {
    #[new]
    fn new(
        py: Python<'_>,
        pool: Py<Pool>,
        config: String,
        geometry: Option<Source>,
    ) -> Result<Self> {
        let is_built_in = geometry.is_none();
        let stage = pool.get().run(py, || {
            let config: md::Config = source::config(config).read()?;
            let geometry = match geometry.map(|it| it.one("the geometry")).transpose()? {
                None => hitcube_truth::doublets::Tracker::new().geometry().clone(),
                Some(TableSource::File(path)) => io::doublets::read_geometry(&path)?.0,
                Some(frame) => io::doublets::read_modules(frame)?,
            };
            Ok(pool.get().pool.build(|engine| md::Doublets::new(engine, &config, &geometry))?)
        })?;
        Ok(Self { pool, stage, is_built_in })
    }

    fn run(&self, py: Python<'_>, hits: Source) -> Result<Warned> {
        let (config, geometry) = (self.stage.first().config(), self.stage.first().geometry());
        let pool = self.pool.get();
        pool.run(py, || {
            let mut table = io::doublets::create_pairs(None, config)?;
            let mut astray = io::doublets::Astray::default();
            let mut look_at = |events: &md::Events| {
                events.iter().take(1).for_each(|event| astray.add(geometry, event, UNIT_SAMPLE))
            };
            match hits {
                Source::Table(batch) => {
                    let input = io::doublets::frame_events(&Frame { name: HITS, batch: batch.0 })?;
                    let pairs = self.stage.run(&input.events).or_else(|error| -> Result<_> {
                        input.check(|event, name| geometry.check(event, name))?;
                        Err(error.into())
                    })?;
                    look_at(&input.events);
                    io::doublets::write_pairs(&mut table, config, 0, &input, &Arc::new(pairs))?;
                }
                Source::Files(paths) => {
                    let (reader, mut done) = (io::doublets::EventReader::new(&paths)?, 0);
                    let mut chunks = io::doublets::Chunks {
                        reader,
                        geometry: geometry.clone(),
                        is_built_in: self.is_built_in,
                    };
                    while let Some((records, events)) =
                        chunks.next(io::doublets::CHUNK_HITS * pool.pool.engines().len())?
                    {
                        io::doublets::write_pairs(
                            &mut table,
                            config,
                            done,
                            &records,
                            &Arc::new(self.stage.run(&events)?),
                        )?;
                        look_at(&events);
                        done += records.len();
                    }
                }
            }
            Ok((batches(table), astray.warning()))
        })
    }
}

#[pyclass(frozen, module = "hitcube._hitcube")]
pub struct Straws {
    pool: Py<Pool>,
    stage: Pooled<stt::Straws>,
}

#[pymethods]
impl Straws {
    #[new]
    fn new(
        py: Python<'_>,
        pool: Py<Pool>,
        config: String,
        tubes: Option<Source>,
        is_plain: Option<bool>,
    ) -> Result<Self> {
        let stage = pool.get().run(py, || {
            let mut config: stt::Config = source::config(config).read()?;
            if let Some(is_plain) = is_plain {
                config.selection =
                    if is_plain { stt::Selection::plain() } else { stt::Selection::default() };
            }
            let tubes = tubes.map(|it| it.one("the tubes")).transpose()?;
            let tubes = tubes.map(io::straws::read_tubes).transpose()?.unwrap_or_default();
            Ok(pool.get().pool.build(|engine| stt::Straws::new(engine, &config, &tubes))?)
        })?;
        Ok(Self { pool, stage })
    }

    fn run(&self, py: Python<'_>, hits: Source, event_gap: Option<i64>) -> Result<Batches> {
        self.pool.get().run(py, || {
            let (tubes, times) = io::straws::read_stream(hits.one(HITS)?, event_gap)?;
            let tracks = self.stage.run(&stt::Hits::new(&tubes, &times)?)?;
            let mut table = io::straws::create_tracks(None)?;
            io::straws::write_tracks(&mut table, 0, &tracks)?;
            Ok(batches(table))
        })
    }
}

/// Which candidates of a TrackML event are fitted.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct TrackMl {
    candidates: Option<PathBuf>,
    modules: Option<PathBuf>,
    layers: Option<usize>,
    min_hits: Option<usize>,
    min_pt: Option<f64>,
    max_tgl: Option<f64>,
}

#[pyfunction]
pub fn fit(
    py: Python<'_>,
    pool: &Pool,
    tracks: Source,
    config: String,
    has_field: bool,
    detector: Option<String>,
    trackml: Option<TrackMl>,
) -> Result<Warned> {
    pool.run(py, || {
        let mut config: kalman::Config = source::config(config).read()?;
        let source = match tracks.one("the tracks")? {
            TableSource::File(path) => io::fit::Source::of(&path)?,
            frame => io::fit::Source::Lists(frame),
        };
        config.bz = source.usual_field().filter(|_| !has_field).unwrap_or(config.bz);
        let mut selection = io::fit::Selection {
            modules: None,
            candidates: None,
            layers: None,
            min_hits: 3,
            min_pt: None,
            max_tgl: None,
        };
        if let Some(TrackMl { candidates, modules, layers, min_hits, min_pt, max_tgl }) = trackml {
            if !matches!(source, io::fit::Source::TrackMl(_)) {
                return Err(value_error("`trackml` is given, but the input is no TrackML event"));
            }
            selection = io::fit::Selection {
                candidates,
                modules,
                layers,
                min_hits: min_hits.unwrap_or(selection.min_hits),
                min_pt,
                max_tgl,
            };
        }
        let detector = detector.map(source::detector).map(io::fit::read_detector).transpose()?;
        let detector = detector.unwrap_or_else(|| source.usual_detector());
        let stage = pool.pool.build(|engine| kalman::Fit::new(engine, &config, &detector))?;
        let input = source.read(&detector, &selection)?;
        let warning = input.tracks.unit_warning(&detector, UNIT_SAMPLE).map(with_keywords);
        let fits = Arc::new(stage.run(&input.tracks.into_candidates(1)?)?);
        let mut table = io::fit::create_fits(None, config.precision)?;
        io::fit::write_fits(&mut table, config.precision, &input.ids, &fits, |_| ())?;
        Ok((batches(table), warning))
    })
}
