//! Feeds any bytes to each reader, as files. An error is a right answer; a panic is not.
//!
//! `seeds/` has good inputs for each reader, and `findings/` those that once broke one.

use std::path::{Path, PathBuf};

use hitcube::{straws, tensor, tracks, triplets};
use hitcube_io::cloud::{CloudFile, CloudWriter};
use hitcube_io::{self as io, Lookup};
use hitcube_jobs::Data;
use hitcube_jobs::by_name::{AnyStage, STAGES};

/// What stands between the files of one input.
const DIVIDER: &[u8] = b"\n====\n";

/// What a reader makes of an input.
pub type Outcome = Result<(), Box<dyn std::error::Error>>;
/// It puts an input's files in a folder, and reads them.
pub type Reader = fn(&Files) -> Outcome;

/// Each reader, by the name of its seeds' folder.
pub const READERS: &[(&str, Reader)] = &[
    ("events", event_tables),
    ("json", |files| triplet_events(&files.put(["event.json"]))),
    ("binary", |files| triplet_events(&files.put(["event.dat"]))),
    ("cms", cms_geometry),
    ("straws", straw_tables),
    ("fit", fit_tables),
    ("tracks", tracks_tables),
    ("las", |files| cloud(files, "las")),
    ("ply", |files| cloud(files, "ply")),
    ("pcd", |files| cloud(files, "pcd")),
    ("cloud", |files| cloud(files, "csv")),
    ("settings", settings),
    ("stages", any_stage),
];

/// The parts of an input, and a folder for them.
pub struct Files<'a> {
    parts: Vec<&'a [u8]>,
    folder: &'a Path,
}

impl Files<'_> {
    fn put<const N: usize>(&self, names: [&str; N]) -> [PathBuf; N] {
        let paths = names.map(|name| self.folder.join(name));
        for (path, part) in paths.iter().zip(&self.parts) {
            std::fs::write(path, part).expect("the folder can be written");
        }
        paths
    }
}

/// Runs `reader` on the files in `bytes`.
pub fn feed(reader: Reader, mut bytes: &[u8]) -> Outcome {
    // The fuzzer's own hook would abort on a codec's panic, which the readers turn into an error.
    io::hide_codec_panics();
    let (folder, mut parts) = (tempfile::tempdir().expect("a temporary folder"), Vec::new());
    while let Some(end) = memchr::memmem::find(bytes, DIVIDER) {
        parts.push(&bytes[..end]);
        bytes = &bytes[end + DIVIDER.len()..];
    }
    parts.push(bytes);
    reader(&Files { parts, folder: folder.path() })
}

fn triplet_events(paths: &[PathBuf]) -> Outcome {
    let reading = io::triplets::Reading { time_window: Some(1.0), ..Default::default() };
    let mut reader = io::triplets::EventReader::new(paths, reading)?;
    reader.skip_bad_events();
    let mut chunks = io::triplets::Chunks::new(reader, None, triplets::Method::Azimuth);
    while chunks.next(1 << 10)?.is_some() {}
    Ok(())
}

/// Hits for `triplets`; or hits, modules and perhaps particles for `doublets`.
fn event_tables(files: &Files) -> Outcome {
    let paths = files.put(["hits.csv", "modules.csv", "particles.csv"]);
    if files.parts.len() == 1 {
        return triplet_events(&paths[..1]);
    }
    let (geometry, _) = io::doublets::read_geometry(&paths[1], &Lookup::default())?;
    let reader = io::doublets::EventReader::new(&paths[..1], None, &Lookup::default())?;
    let mut chunks = io::doublets::Chunks { reader, geometry, is_built_in: false };
    while chunks.next(1 << 10)?.is_some() {}
    Ok(())
}

fn cms_geometry(files: &Files) -> Outcome {
    files.put(["sensor_centroids.bin", "tilted_barrel_orientation.bin", "endcap_orientation.bin"]);
    Ok(io::doublets::read_geometry(files.folder, &Lookup::default()).map(drop)?)
}

/// Hits, and perhaps tubes, with which the hits have no times.
fn straw_tables(files: &Files) -> Outcome {
    let [hits, tubes] = files.put(["hits.csv", "tubes.csv"]);
    let tubes =
        tubes.exists().then(|| io::straws::read_tubes(tubes, &Lookup::default())).transpose()?;
    let (ids, times) = io::straws::read_stream(hits.into(), tubes.map(|_| 50), &Lookup::default())?;
    Ok(straws::Hits::new(&ids, &times).map(drop)?)
}

/// By the number of files: a table of hits, roads of cells, or a TrackML event.
fn fit_tables(files: &Files) -> Outcome {
    let mut selection = io::fit::Selection::default();
    let path = match files.parts.len() {
        1 => files.put(["tracks.csv"])[0].clone(),
        ..=4 => {
            files.put(["roads.csv", "cells.csv", "clusters.csv", "truth.csv"]);
            files.folder.to_owned()
        }
        _ => {
            let names = [
                "event1-hits.csv",
                "detectors.csv",
                "event1-truth.csv",
                "event1-particles.csv",
                "mine.csv",
            ];
            let [hits, .., mine] = files.put(names);
            selection.candidates = (!files.parts[4].is_empty()).then_some(mine.into());
            hits
        }
    };
    let source = io::fit::Source::of(&path, &Lookup::default())?;
    let input = source.read(&source.usual_detector(), &selection, None, &Lookup::default())?;
    Ok(input.tracks.into_candidates(1).map(drop)?)
}

/// By the number of files: a table of hits, with a field map, or an event of TrackML or of ACTS.
fn tracks_tables(files: &Files) -> Outcome {
    let path = match files.parts.len() {
        ..=2 => {
            let [hits, map] = files.put(["hits.csv", "field.csv"]);
            map.exists()
                .then(|| io::tracks::read_field(map.into(), &Lookup::default()))
                .transpose()?;
            hits
        }
        3 => files.put(["event1-hits.csv", "event1-truth.csv", "event1-particles.csv"])[0].clone(),
        _ => {
            let parts = ["measurements", "measurement-simhit-map", "hits", "particles"];
            let [a, b, c, d] = parts.map(|part| format!("event1-{part}.csv"));
            files.put([&a, "detectors.csv", &b, &c, &d]);
            files.folder.to_owned()
        }
    };
    Ok(hitcube_jobs::tracks::library::read_events(path, &tracks::Tracker::trackml()).map(drop)?)
}

/// A cloud that can be read is written in some format, and must then have as many points.
fn cloud(files: &Files, extension: &str) -> Outcome {
    const FORMATS: [&str; 7] = ["csv", "xyz", "ply", "pcd", "las", "parquet", "laz"];
    let [path] = files.put([&format!("in.{extension}")]);
    let file = CloudFile::read(&path, &Lookup::default())?;
    tensor::suggest_radius(&file.points(&[])?, tensor::TYPICAL_NEIGHBOURS);
    let _ = (file.crs().horizontal(), file.crs().warning());
    let choice = files.parts[0].iter().map(|&byte| usize::from(byte)).sum::<usize>();
    let copy = files.folder.join("out").with_extension(FORMATS[choice % FORMATS.len()]);
    CloudWriter::create(&copy)?.with_colours_scaled(choice % 2 == 0).write(&file, None, &|_| ())?;
    assert_eq!(
        CloudFile::read(&copy, &Lookup::default()).expect("our own file reads back").len(),
        file.len()
    );
    Ok(())
}

/// Good if it is any kind of config or detector.
fn settings(files: &Files) -> Outcome {
    let [path] = &files.put(["settings.toml"]);
    let json = io::settings::read_as_json(path)?;
    let given = io::settings::Settings::Given("the settings", json);
    let mut kinds =
        vec![io::triplets::read_detector(path).is_ok(), io::fit::read_detector(path).is_ok()];
    for settings in [&path.into(), &given] {
        kinds.extend(STAGES.iter().map(|stage| stage.check_config(settings).is_ok()));
    }
    if kinds.contains(&true) { Ok(()) } else { Err("these are no settings".into()) }
}

/// Good if it is the input of any stage, with any choice of columns as a second part. A new stage needs only a seed.
fn any_stage(files: &Files) -> Outcome {
    let input = Data::Files(files.put(["input.csv"]).into());
    let columns = files.parts.get(1).map_or(Ok(""), |part| str::from_utf8(part))?;
    let options = &serde_json::json!({ "columns": columns }).to_string();
    let read = |stage: &dyn AnyStage| {
        stage.job(None, options, Default::default(), None)?.read_through(input.clone())
    };
    let takers = STAGES.iter().filter(|&&stage| read(stage).is_ok()).count();
    if takers > 0 { Ok(()) } else { Err("no stage takes this".into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome of each input in `folder`, with its path.
    fn outcomes(folder: &str) -> Vec<(PathBuf, Outcome)> {
        let of_reader = |&(name, reader): &(&str, Reader)| {
            let own = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(name);
            let paths = std::fs::read_dir(own).into_iter().flatten().map(|it| it.unwrap().path());
            paths.map(move |path| (path.clone(), feed(reader, &std::fs::read(path).unwrap())))
        };
        READERS.iter().flat_map(of_reader).collect()
    }

    #[test]
    fn every_seed_is_read() {
        let outcomes = outcomes("seeds");
        assert!(outcomes.len() >= READERS.len());
        for (path, outcome) in outcomes {
            outcome.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        }
    }

    /// A finding's name starts with `read` or `refused`.
    #[test]
    fn every_finding_is_read_or_refused_as_its_name_says() {
        for (path, outcome) in outcomes("findings") {
            let is_sound = path.file_name().unwrap().to_string_lossy().starts_with("read");
            assert_eq!(outcome.is_ok(), is_sound, "{}: {outcome:?}", path.display());
        }
    }
}
