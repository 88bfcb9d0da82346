//! `hitcube straws`: reading, the search and writing run side by side, a piece at a time.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use hitcube::straws::{Counts, Hits, Straws, Stream, Tracks};
use hitcube::{Pooled, Stage};
use hitcube_io::plot::PictureFile;
use hitcube_io::straws::{HitReader, Places, StreamPicture, create_tracks, write_tracks};
use hitcube_io::table::TableWriter;
use hitcube_truth::straws::{Piece, Score, Scorer};
use serde_json::json;

use super::StageArgs;
use crate::flags::{Common, picture_path, print_config, table_path};
use crate::overlap::overlap;
use crate::report::{self, Run, counted, percent};
use crate::workload::StageFlags;

/// With more hits than this for each triplet, the hits do not lie side by side in these tubes.
const HITS_PER_TRIPLET: u64 = 25;

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    stage: StageArgs,
    /// The table of tracks: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw the first tracks among their hits: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
}

/// Where the tracks go.
struct Results {
    hits: usize,
    tracks: usize,
    z_points: usize,
    counts: Counts,
    table: Option<TableWriter>,
    picture: Option<StreamPicture>,
    scorer: Option<Scorer>,
}

impl Results {
    fn add(
        &mut self,
        stage: &Straws,
        piece: &Piece,
        tracks: &Tracks,
        done_until: i64,
    ) -> Result<()> {
        if let Some(table) = &mut self.table {
            write_tracks(table, self.tracks, tracks)?;
        }
        if let Some(picture) = &mut self.picture {
            picture.add(stage.tubes(), piece, tracks);
        }
        if let Some(scorer) = &mut self.scorer {
            scorer.add_hits(piece);
            scorer.add_tracks(tracks, done_until);
        }
        self.hits += piece.tubes.len();
        self.tracks += tracks.len();
        self.z_points += tracks.iter().map(|track| track.skewlets.len()).sum::<usize>();
        self.counts += tracks.counts();
        Ok(())
    }
}

/// A table that is not in order of time comes whole, and is searched whole.
fn search_whole(stage: &Pooled<Straws>, piece: &Piece, places: &Places) -> hitcube::Result<Tracks> {
    if let Some(hit) =
        piece.tubes.iter().position(|&tube| stage.first().tubes().get(tube).is_none())
    {
        return Err(hitcube::Error::input(
            places.name(hit),
            format!("the tube {} is not in the detector", piece.tubes[hit]),
        ));
    }
    stage.run(&Hits::new(&piece.tubes, &piece.times)?)
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.flags.print_config {
        return print_config(&config, common);
    }
    let (mut reader, tubes) =
        args.stage.open(&[args.output.as_deref(), args.plot.as_deref()], common)?;
    let table = args.output.as_deref().map(create_tracks).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let tube_file = || {
        args.stage
            .tubes
            .as_ref()
            .map_or("the built-in tubes".into(), |path| path.display().to_string())
    };
    let pool = common.open()?;
    let pooled =
        pool.build(|engine| Straws::new(engine, &config, &tubes)).with_context(tube_file)?;
    let stage = pooled.first();
    let (picture, scorer) = (
        plot.is_wanted().then(StreamPicture::default),
        reader.has_truth().then(|| Scorer::new(&tubes)),
    );
    let mut results = Results {
        hits: 0,
        tracks: 0,
        z_points: 0,
        counts: Counts::default(),
        table,
        picture,
        scorer,
    };
    let (progress, is_in_order) = (report::spinner()?, reader.is_in_order());
    let (mut stream, input) =
        (Stream::new(pooled.clone()), || args.stage.input().display().to_string());

    overlap(
        || Ok(reader.next_piece()?),
        |(piece, places)| {
            let tracks = match is_in_order {
                true => stream.push_named(&piece.tubes, &piece.times, |hit| places.name(hit)),
                false => search_whole(&pooled, &piece, &places),
            };
            Ok((piece, tracks.with_context(input)?, stream.done_until()))
        },
        |(piece, tracks, done_until)| {
            results.add(stage, &piece, &tracks, done_until)?;
            progress.set_message(counted(results.hits, "hit"));
            Ok(())
        },
    )?;
    results.add(
        stage,
        &Piece::default(),
        &Stream::finish(stream).with_context(input)?,
        i64::MAX,
    )?;
    drop(progress);

    let warnings = warnings(&results, &reader, stage);
    let Results { hits, tracks, z_points, counts, table, picture, scorer } = results;
    plot.finish_after(
        || picture.unwrap_or_default().finish(),
        || table.map_or(Ok(()), TableWriter::finish),
    )?;
    let score = scorer.map(Scorer::finish);
    warnings.iter().for_each(|warning| report::warn(warning));
    let mut lines = vec![format!(
        "{} with {} in {}",
        counted(tracks, "track"),
        counted(z_points, "z point"),
        counted(hits, "hit")
    )];
    lines.extend(score.as_ref().map(score_text));
    let summary = json!({
        "hits": hits,
        "tracks": tracks,
        "z_points": z_points,
        "counts": counts,
        "score": score.map(|score| {
            let mut figures = json!(score);
            (figures["efficiency"], figures["ghost_rate"]) = (json!(score.efficiency()), json!(score.ghost_rate()));
            figures
        }),
    });
    Run { stage: Straws::NAME, pool: &pool, start, common }.conclude(summary, lines, &warnings)
}

fn warnings(results: &Results, reader: &HitReader, stage: &Straws) -> Vec<&'static str> {
    let (tubes, hits) = (stage.tubes().all(), results.hits as u64);
    let suspicions = [
        (
            hits >= 1000 && hits > HITS_PER_TRIPLET * results.counts.triplets.iter().sum::<u64>(),
            "the hits make few triplets; are the times in ns, is --tubes their detector's table, or are most of them noise?",
        ),
        (
            results.tracks >= 50
                && 5 * results.z_points < results.tracks
                && tubes.iter().any(|tube| tube.slope != 0.0),
            "few tracks have a z; is --tubes their detector's table?",
        ),
        (
            reader.events_pile_up(2 * i64::from(stage.config().window)),
            "all events lie at about one time, so tracks mix them; times must run on from event to event",
        ),
        (
            tubes.iter().all(|tube| tube.row > 0),
            "the tubes have no row 0; rows count from 0, and `pivot_rows` names three of them",
        ),
        (
            reader.has_part_of_truth(),
            "there is no score, which needs event, particle, true_x and true_y",
        ),
    ];
    suspicions.into_iter().filter_map(|(holds, warning)| holds.then_some(warning)).collect()
}

fn score_text(score: &Score) -> String {
    let share = |part: usize, whole: usize| {
        format!("{} ({part} of {whole})", percent((whole > 0).then(|| part as f64 / whole as f64)))
    };
    format!(
        "efficiency {}, for long particles {}, by kinematics {}\nghost rate {}, {}",
        share(score.found, score.particles),
        share(score.long_found, score.long_particles),
        share(score.found_kinematically, score.particles),
        share(score.ghosts, score.tracks),
        counted(score.clones, "clone")
    )
}
