//! `hitcube triplets`: reading, the search and writing run side by side, a chunk at a time.

use std::path::PathBuf;
use std::sync::mpsc::sync_channel;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use hitcube::triplets::{Config, Tracks, Triplets};
use hitcube::{Engine, Stage};
use hitcube_io::OutputFile;
use hitcube_io::plot::{Figure, PictureFormat};
use hitcube_io::triplets::{EventRecord, TrackWriter, event_picture};

use super::StageArgs;
use super::chunks::{Chunk, HITS_PER_THREAD};
use super::summary::Summary;
use crate::flags::{Common, picture_path, print_config, table_path};
use crate::report;

/// Reading sets the pace beyond this many threads, or on a GPU, so larger chunks
/// would only take memory.
const MAX_CHUNK_THREADS: usize = 4;

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    stage: StageArgs,
    /// The table of tracks: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw the first event that has tracks: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
}

/// Where the tracks go.
struct Results {
    summary: Summary,
    table: Option<TrackWriter>,
    picture: Option<Figure>,
}

impl Results {
    fn add(&mut self, records: &[EventRecord], tracks: &Tracks) -> Result<()> {
        let _span = tracing::info_span!("write").entered();
        if self.summary.tracks == 0 {
            let event = tracks.iter().next().map_or(0, |track| track.event());
            self.picture = Some(event_picture(
                self.summary.events + event,
                records[event].hits.event(),
                tracks.of_event(event),
            ));
        }
        self.summary.add(records, tracks);
        Ok(self.table.as_mut().map_or(Ok(()), |table| table.write(records, tracks))?)
    }
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.flags.print_config {
        return print_config(&config, common);
    }
    let mut chunks = args.stage.chunks(
        config.method,
        &[args.output.as_deref(), args.plot.as_deref()],
        common,
    )?;
    let table = args.output.as_deref().map(TrackWriter::create).transpose()?;
    let plot = args.plot.as_deref().map(OutputFile::create).transpose()?;
    let engine = common.open()?;
    let chunk_hits =
        HITS_PER_THREAD * engine.threads().unwrap_or(usize::MAX).min(MAX_CHUNK_THREADS);
    let progress = report::progress(chunks.reader().files().len(), "files")?;
    let mut results = Results { summary: Summary::default(), table, picture: None };

    // A thread that fails hangs up, which stops the others without an error of their own.
    std::thread::scope(|scope| {
        let (send_chunk, chunks_read) = sync_channel(0);
        let (send_tracks, tracks_found) = sync_channel::<(Vec<EventRecord>, Tracks)>(0);
        let (progress, results) = (&progress, &mut results);
        let reader = scope.spawn(move || -> Result<()> {
            while let Some(chunk) = chunks.next(chunk_hits)? {
                progress.set_position(chunks.reader().files_done() as u64);
                if send_chunk.send(chunk).is_err() {
                    break;
                }
            }
            Ok(())
        });
        let writer = scope.spawn(move || {
            tracks_found.into_iter().try_for_each(|(records, tracks)| {
                results.add(&records, &tracks)?;
                progress.set_message(report::counted(results.summary.events, "event"));
                Ok(())
            })
        });
        let searched =
            search(&engine, &config, chunks_read, |found| send_tracks.send(found).is_ok());
        drop(send_tracks);
        let ended = [writer.join(), reader.join()]
            .map(|ended| ended.unwrap_or_else(|_| Err(anyhow!("a thread of hitcube failed"))));
        ended.into_iter().try_fold(searched?, |(), ended| ended)
    })?;
    drop(progress);

    if let Some((file, path)) = plot.zip(args.plot.as_deref()) {
        results.picture.unwrap_or_default().save(PictureFormat::of(path)?, file)?;
    }
    results.table.map_or(Ok(()), TrackWriter::finish)?;
    results.summary.print(&engine, &config, start.elapsed().as_secs_f64(), common)
}

/// Finds the tracks of each chunk, for as long as `deliver` takes them.
fn search(
    engine: &Engine,
    config: &Config,
    chunks: impl IntoIterator<Item = Chunk>,
    deliver: impl Fn((Vec<EventRecord>, Tracks)) -> bool,
) -> Result<()> {
    for Chunk { detector, events, records } in chunks {
        let place = || format!("in the events from {}", records[0].path.display());
        let tracks = Triplets::new(engine, config, &detector)?.run(&events).with_context(place)?;
        if !deliver((records, tracks)) {
            break;
        }
    }
    Ok(())
}
