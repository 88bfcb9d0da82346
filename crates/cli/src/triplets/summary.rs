//! The summary of a run, with its score where the input has truth.

use anyhow::Result;
use hitcube::triplets::{Config, Tracks};
use hitcube_io::events::Skipped;
use hitcube_io::triplets::EventRecord;
use hitcube_truth::triplets::{Category, Score, Tally};
use serde_json::{Map, Value, json};

use crate::bad_events;
use crate::report::{Run, counted, percent, warn};

/// With more hits than this for each track, they do not lie on lines within the cuts.
const HITS_PER_TRACK: usize = 100;

#[derive(Default)]
pub struct Summary {
    pub events: usize,
    hits: usize,
    pub tracks: usize,
    score: Score,
}

impl Summary {
    pub fn add(&mut self, records: &[EventRecord], tracks: &Tracks) {
        self.events += records.len();
        self.tracks += tracks.len();
        for (event, record) in records.iter().enumerate() {
            self.hits += record.hits.event().len();
            if let Some(particles) = &record.extra.particles {
                self.score.add(tracks.of_event(event).map(|track| track.hits()), particles);
            }
        }
    }

    pub fn print(&self, run: &Run, config: &Config, skipped: &[Skipped]) -> Result<()> {
        let has_truth = self.score.events > 0;
        let mut lines = vec![format!(
            "{} in {} of {}{}",
            counted(self.tracks, "track"),
            counted(self.events, "event"),
            counted(self.hits, "hit"),
            bad_events::remark(skipped)
        )];
        lines.extend(has_truth.then(|| self.score_text()));
        let (mut warnings, skipped) = bad_events::report(skipped);
        let is_barren = self.hits >= 1000 && self.hits > HITS_PER_TRACK * self.tracks;
        let barren = "the hits make few tracks; are x and y in mm, or are most hits noise?";
        warnings.extend(is_barren.then(|| barren.to_owned()).inspect(|warning| warn(warning)));
        let summary = json!({
            "method": config.method,
            "events": self.events,
            "skipped_events": skipped,
            "hits": self.hits,
            "tracks": self.tracks,
            "score": has_truth.then(|| self.score_json()),
        });
        run.conclude(summary, lines, &warnings)
    }

    fn categories(&self) -> impl Iterator<Item = (&'static str, &Tally)> {
        Category::ALL.map(|category| category.name).into_iter().zip(&self.score.tallies)
    }

    fn score_text(&self) -> String {
        let score = &self.score;
        let scope = if score.events < self.events {
            format!(" in the {} with truth", counted(score.events, "event"))
        } else {
            String::new()
        };
        let mut lines = vec![
            format!(
                "ghost rate {} ({} of {}){scope}",
                percent(score.ghost_rate()),
                score.ghosts,
                counted(score.tracks, "track")
            ),
            format!(
                "{:<18}{:>10}{:>10}{:>12}{:>9}{:>9}{:>16}",
                "category",
                "particles",
                "found",
                "efficiency",
                "clones",
                "purity",
                "hit efficiency"
            ),
        ];
        for (name, tally) in self.categories().filter(|(_, tally)| tally.particles > 0) {
            let [efficiency, clones, purity, hits] =
                [tally.efficiency(), tally.clone_rate(), tally.purity(), tally.hit_efficiency()]
                    .map(percent);
            lines.push(format!(
                "{name:<18}{:>10}{:>10}{efficiency:>12}{clones:>9}{purity:>9}{hits:>16}",
                tally.particles, tally.found
            ));
        }
        lines.join("\n")
    }

    fn score_json(&self) -> Value {
        let category = |(name, tally): (&str, &Tally)| {
            let figures = json!({
                "particles": tally.particles,
                "found": tally.found,
                "efficiency": tally.efficiency(),
                "clones": tally.clones,
                "clone_rate": tally.clone_rate(),
                "purity": tally.purity(),
                "hit_efficiency": tally.hit_efficiency(),
            });
            (name.to_owned(), figures)
        };
        json!({
            "events": self.score.events,
            "tracks": self.score.tracks,
            "ghosts": self.score.ghosts,
            "ghost_rate": self.score.ghost_rate(),
            "categories": self.categories().map(category).collect::<Map<_, _>>(),
        })
    }
}
