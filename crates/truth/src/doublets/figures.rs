//! The score as text and as named numbers.

use serde_json::{Value, json};

use super::Score;
use crate::text::{self, counted, percent};
use crate::{Figures, figures};

impl Score {
    /// The score as a summary shows it.
    pub fn figures(&self) -> Figures {
        figures(self.lines(), self.values())
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec![
            format!(
                "fake rate {} ({} of {})",
                percent(self.fake_rate()),
                self.fakes,
                counted(self.pairs, "pair")
            ),
            format!("{:<16}{:>10}{:>10}{:>12}", "pT (GeV)", "crossings", "found", "efficiency"),
        ];
        let bins = self.bins().map(|(range, tally)| (text::range(&range), tally));
        for (name, tally) in
            bins.chain([("above the cut".into(), self.above_cut), ("all".into(), self.all)])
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
        if self.bins().all(|(_, tally)| tally.crossings == 0) && self.all.crossings > 0 {
            lines.push("For the efficiency against pT, give the hits a column `pt`.".into());
        }
        lines
    }

    fn values(&self) -> Value {
        let bins = self.bins().map(|(range, tally)| {
            json!({ "pt_from": range.start, "pt_to": range.end, "crossings": tally.crossings, "found": tally.found, "efficiency": tally.efficiency() })
        });
        json!({
            "events": self.events,
            "pairs": self.pairs,
            "fakes": self.fakes,
            "fake_rate": self.fake_rate(),
            "crossings": self.above_cut.crossings,
            "found": self.above_cut.found,
            "efficiency": self.above_cut.efficiency(),
            "efficiency_at_any_pt": self.all.efficiency(),
            "pt_bins": bins.collect::<Vec<_>>(),
        })
    }
}
