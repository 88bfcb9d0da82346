//! The score as text and as named numbers.

use serde_json::{Map, Value, json};

use super::{Category, Score, Tally};
use crate::text::{counted, percent};
use crate::{Figures, figures};

impl Score {
    /// The score of a run over `events` events, of which only some may have had truth.
    pub fn figures(&self, events: usize) -> Figures {
        figures(self.lines(events), self.values())
    }

    fn categories(&self) -> impl Iterator<Item = (&'static str, &Tally)> {
        Category::ALL.map(|category| category.name).into_iter().zip(&self.tallies)
    }

    fn lines(&self, events: usize) -> Vec<String> {
        let scope = if self.events < events {
            format!(" in the {} with truth", counted(self.events, "event"))
        } else {
            String::new()
        };
        let mut lines = vec![
            format!(
                "ghost rate {} ({} of {}){scope}",
                percent(self.ghost_rate()),
                self.ghosts,
                counted(self.tracks, "track")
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
        lines
    }

    fn values(&self) -> Value {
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
            "events": self.events,
            "tracks": self.tracks,
            "ghosts": self.ghosts,
            "ghost_rate": self.ghost_rate(),
            "categories": self.categories().map(category).collect::<Map<_, _>>(),
        })
    }
}
