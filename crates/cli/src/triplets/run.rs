//! `hitcube triplets`: reading, the search and writing run side by side, a chunk at a time.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use hitcube::Stage;
use hitcube::triplets::{Tracks, Triplets};
use hitcube_io::plot::{Figure, PictureFile};
use hitcube_io::table::TableWriter;
use hitcube_io::triplets::{
    Chunk, EventRecord, HITS_PER_THREAD, create_tracks, event_picture, write_tracks,
};

use super::StageArgs;
use super::summary::Summary;
use crate::bad_events::{self, BadEvents};
use crate::flags::{Common, picture_path, print_config, table_path};
use crate::overlap::overlap;
use crate::report::{self, Run};
use crate::workload::StageFlags;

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
    #[command(flatten)]
    bad_events: BadEvents,
}

/// Where the tracks go.
struct Results {
    summary: Summary,
    table: Option<TableWriter>,
    picture: Option<Figure>,
}

impl Results {
    fn add(&mut self, records: Vec<EventRecord>, tracks: Tracks) -> Result<()> {
        let (records, tracks) = (&records, &Arc::new(tracks));
        if self.summary.tracks == 0 {
            let event = tracks.iter().next().map_or(0, |track| track.event());
            self.picture = Some(event_picture(
                self.summary.events + event,
                records[event].hits.event(),
                tracks.of_event(event),
            ));
        }
        if let Some(table) = &mut self.table {
            write_tracks(table, self.summary.events, records, tracks)?;
        }
        self.summary.add(records, tracks);
        Ok(())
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
    args.bad_events.apply_to(&mut chunks.reader);
    let table = args.output.as_deref().map(create_tracks).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let pool = common.open()?;
    let chunk_hits = HITS_PER_THREAD
        * pool
            .engines()
            .iter()
            .map(|engine| engine.threads().unwrap_or(usize::MAX).min(MAX_CHUNK_THREADS))
            .sum::<usize>();
    let progress = report::progress(chunks.reader.files().len(), "files")?;
    let mut results = Results { summary: Summary::default(), table, picture: None };

    overlap(
        || {
            let chunk = chunks
                .next(chunk_hits)
                .map_err(|error| bad_events::explain(error, &chunks.reader))?;
            progress.set_position(chunks.reader.files_done() as u64);
            Ok(chunk)
        },
        |Chunk { detector, events, records }| {
            let place = || format!("in the events from {}", records[0].path.display());
            let tracks = pool
                .build(|engine| Triplets::new(engine, &config, &detector))?
                .run(&events)
                .with_context(place)?;
            Ok((records, tracks))
        },
        |(records, tracks)| {
            results.add(records, tracks)?;
            progress.set_message(report::counted(results.summary.events, "event"));
            Ok(())
        },
    )?;
    drop(progress);

    let Results { summary, table, picture } = results;
    plot.finish_after(
        || picture.unwrap_or_default(),
        || table.map_or(Ok(()), TableWriter::finish),
    )?;
    summary.print(
        &Run { stage: Triplets::NAME, pool: &pool, start, common },
        &config,
        chunks.reader.skipped(),
    )
}
