//! `hitcube doublets`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use hitcube::Stage;
use hitcube::doublets::{Doublets, Event, Geometry, Pairs, Placement};
use hitcube_io::doublets::{
    CHUNK_HITS, EventRecord, create_pairs, event_picture, with_efficiency, write_pairs,
};
use hitcube_io::plot::{Figure, PictureFile};
use hitcube_io::table::TableWriter;
use hitcube_truth::doublets::Score;
use serde_json::{Value, json};

use super::StageArgs;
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
}

#[derive(Default)]
struct Summary {
    events: usize,
    hits: usize,
    pairs: usize,
    /// The hits that are less than half or more than twice as far out as their module.
    astray: usize,
    score: Score,
}

pub fn run(args: &RunArgs, common: &Common) -> Result<()> {
    let start = Instant::now();
    let config = args.stage.config()?;
    if args.stage.flags.print_config {
        return print_config(&config, common);
    }
    let mut input = args.stage.open(&[args.output.as_deref(), args.plot.as_deref()], common)?;
    let mut table = args.output.as_deref().map(|path| create_pairs(path, &config)).transpose()?;
    let plot = PictureFile::create(args.plot.as_deref())?;
    let pool = common.open()?;
    let stage = pool.build(|engine| Doublets::new(engine, &config, &input.geometry))?;
    let progress = report::progress(input.reader.files().len(), "files")?;
    let (mut summary, mut picture) = (Summary::default(), Figure::default());

    overlap(
        || {
            let chunk = input.next(CHUNK_HITS * pool.engines().len())?;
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
    summary.print(&Run { stage: Doublets::NAME, pool: &pool, start, common }, config.pt_cut)
}

fn count_astray(geometry: &Geometry, event: Event<'_>) -> usize {
    let is_astray = |&hit: &usize| {
        geometry.find(event.sensor()[hit]).is_some_and(|(index, _)| {
            let module = &geometry.modules()[index];
            let (x, y, z) = (event.x()[hit], event.y()[hit], event.z()[hit]);
            let distance = if module.placement == Placement::Endcap {
                z.abs()
            } else {
                (x * x + y * y).sqrt()
            };
            !(0.5..2.0).contains(&(f64::from(distance) / module.lever))
        })
    };
    (0..event.len()).filter(is_astray).count()
}

impl Summary {
    fn add(&mut self, stage: &Doublets, records: &[EventRecord], pairs: &Pairs) {
        self.events += records.len();
        self.pairs += pairs.len();
        for (event, record) in records.iter().enumerate() {
            self.hits += record.hits.event().len();
            self.astray += count_astray(stage.geometry(), record.hits.event());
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

    fn print(&self, run: &Run, pt_cut: f64) -> Result<()> {
        let has_truth = self.score.events > 0;
        let mut lines = vec![format!(
            "{} above {pt_cut} GeV in {} of {}",
            counted(self.pairs, "pair"),
            counted(self.events, "event"),
            counted(self.hits, "hit")
        )];
        lines.extend(has_truth.then(|| self.score_text()));
        let warning = (self.astray > 0).then(|| {
            let share = percent(Some(self.astray as f64 / self.hits as f64));
            format!(
                "{} ({share}) lie far from their modules; x, y and z must be in cm",
                counted(self.astray, "hit")
            )
        });
        warning.iter().for_each(|warning| report::warn(warning));
        let summary = json!({
            "pt_cut": pt_cut,
            "events": self.events,
            "hits": self.hits,
            "pairs": self.pairs,
            "score": has_truth.then(|| self.score_json()),
        });
        run.conclude(summary, lines, warning.as_slice())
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
