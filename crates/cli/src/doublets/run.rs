//! `hitcube doublets`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use hitcube::Stage;
use hitcube::doublets::{Doublets, Pairs};
use hitcube_io::doublets::{
    Astray, CHUNK_HITS, EventRecord, create_pairs, event_picture, with_efficiency, write_pairs,
};
use hitcube_io::events::Skipped;
use hitcube_io::plot::{Figure, PictureFile};
use hitcube_io::table::TableWriter;
use hitcube_truth::doublets::Score;
use serde_json::{Value, json};

use super::StageArgs;
use crate::bad_events::{self, BadEvents};
use crate::flags::{Common, picture_path, print_config, table_path};
use crate::overlap::overlap;
use crate::report::{self, Run, counted, percent};
use crate::workload::StageFlags;

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    stage: StageArgs,
    /// The table of pairs: .csv, .csv.gz or .parquet [default: the summary alone]
    #[arg(short, long, value_name = "OUT", value_parser = table_path())]
    output: Option<PathBuf>,
    /// Draw the first event that has pairs, and with truth the efficiency: .svg or .png
    #[arg(long, value_name = "FILE", value_parser = picture_path())]
    plot: Option<PathBuf>,
    #[command(flatten)]
    bad_events: BadEvents,
}

#[derive(Default)]
struct Summary {
    events: usize,
    hits: usize,
    pairs: usize,
    astray: Astray,
    score: Score,
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.flags.print_config {
        return print_config(&config, common);
    }
    let mut input = args.stage.open(&[args.output.as_deref(), args.plot.as_deref()], common)?;
    args.bad_events.apply_to(&mut input.reader);
    let mut table = args.output.as_deref().map(|path| create_pairs(path, &config)).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let pool = common.open()?;
    let stage = pool.build(|engine| Doublets::new(engine, &config, &input.geometry))?;
    let progress = report::progress(input.reader.files().len(), "files")?;
    let (mut summary, mut picture) = (Summary::default(), Figure::default());

    overlap(
        || {
            let chunk = input.next(CHUNK_HITS * pool.engines().len());
            let chunk = chunk.map_err(|error| bad_events::explain(error, &input.reader))?;
            progress.set_position(input.reader.files_done() as u64);
            Ok(chunk)
        },
        |(records, events)| {
            let place = || format!("in the events from {}", records[0].path.display());
            Ok((Arc::new(stage.run(&events).with_context(place)?), records))
        },
        |(pairs, records)| {
            if plot.is_wanted() && summary.pairs == 0 {
                let event = pairs.iter().next().map_or(0, |pair| pair.event());
                picture = event_picture(
                    summary.events + event,
                    records[event].hits.event(),
                    pairs.of_event(event),
                );
            }
            if let Some(table) = &mut table {
                write_pairs(table, &config, summary.events, &records, &pairs)?;
            }
            summary.add(stage.first(), &records, &pairs);
            progress.set_message(counted(summary.events, "event"));
            Ok(())
        },
    )?;
    drop(progress);

    plot.finish_after(
        || with_efficiency(picture, &summary.score),
        || table.map_or(Ok(()), TableWriter::finish),
    )?;
    summary.print(
        &Run { stage: Doublets::NAME, pool: &pool, start, common },
        config.pt_cut,
        input.reader.skipped(),
    )
}

impl Summary {
    fn add(&mut self, stage: &Doublets, records: &[EventRecord], pairs: &Pairs) {
        self.events += records.len();
        self.pairs += pairs.len();
        for (event, record) in records.iter().enumerate() {
            self.hits += record.hits.event().len();
            self.astray.add(stage.geometry(), record.hits.event(), usize::MAX);
            if let Some(truth) = &record.extra {
                self.score.add(
                    stage.geometry(),
                    record.hits.event(),
                    truth,
                    pairs.of_event(event),
                    stage.config().pt_cut,
                );
            }
        }
    }

    fn print(&self, run: &Run, pt_cut: f64, skipped: &[Skipped]) -> Result<()> {
        let has_truth = self.score.events > 0;
        let mut lines = vec![format!(
            "{} above {pt_cut} GeV in {} of {}{}",
            counted(self.pairs, "pair"),
            counted(self.events, "event"),
            counted(self.hits, "hit"),
            bad_events::remark(skipped)
        )];
        lines.extend(has_truth.then(|| self.score_text()));
        let (mut warnings, skipped) = bad_events::report(skipped);
        warnings.extend(self.astray.warning().inspect(|warning| report::warn(warning)));
        let summary = json!({
            "pt_cut": pt_cut,
            "events": self.events,
            "skipped_events": skipped,
            "hits": self.hits,
            "pairs": self.pairs,
            "score": has_truth.then(|| self.score_json()),
        });
        run.conclude(summary, lines, &warnings)
    }

    fn score_text(&self) -> String {
        let score = &self.score;
        let mut lines = vec![
            format!(
                "fake rate {} ({} of {})",
                percent(score.fake_rate()),
                score.fakes,
                counted(score.pairs, "pair")
            ),
            format!("{:<16}{:>10}{:>10}{:>12}", "pT (GeV)", "crossings", "found", "efficiency"),
        ];
        let bins = score.bins().map(|(range, tally)| (report::range(&range), tally));
        for (name, tally) in
            bins.chain([("above the cut".into(), score.above_cut), ("all".into(), score.all)])
        {
            if tally.crossings > 0 {
                lines.push(format!(
                    "{name:<16}{:>10}{:>10}{:>12}",
                    tally.crossings,
                    tally.found,
                    percent(tally.efficiency())
                ));
            }
        }
        if score.bins().all(|(_, tally)| tally.crossings == 0) && score.all.crossings > 0 {
            lines.push("For the efficiency against pT, give the hits a column `pt`.".into());
        }
        lines.join("\n")
    }

    fn score_json(&self) -> Value {
        let score = &self.score;
        let bins = score.bins().map(|(range, tally)| {
            json!({ "pt_from": range.start, "pt_to": range.end, "crossings": tally.crossings, "found": tally.found, "efficiency": tally.efficiency() })
        });
        json!({
            "events": score.events,
            "pairs": score.pairs,
            "fakes": score.fakes,
            "fake_rate": score.fake_rate(),
            "efficiency": score.above_cut.efficiency(),
            "efficiency_at_any_pt": score.all.efficiency(),
            "pt_bins": bins.collect::<Vec<_>>(),
        })
    }
}
