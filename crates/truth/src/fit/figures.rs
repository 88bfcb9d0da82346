//! The score as text and as named numbers.

use std::ops::Range;

use serde_json::{Map, Value, json};

use super::{Score, Spread};
use crate::text::{self, LEAST_SAMPLE, percent};
use crate::{Figures, figures};

impl Score {
    /// The score as a summary shows it.
    pub fn figures(&self) -> Figures {
        let spreads = Spreads {
            pulls: self.spreads().collect(),
            resolution: self.resolution(),
            by_pt: self.resolution_by_pt().collect(),
        };
        figures(spreads.lines(), spreads.values())
    }
}

impl Spread {
    /// One of its figures, unless it is of a handful of values.
    fn firm(&self, figure: f64) -> Option<f64> {
        (self.count >= LEAST_SAMPLE).then_some(figure)
    }
}

struct Spreads {
    pulls: Vec<(&'static str, Spread)>,
    resolution: Option<Spread>,
    by_pt: Vec<(Range<f64>, Spread)>,
}

impl Spreads {
    fn lines(&self) -> Vec<String> {
        let mut lines = vec![format!(
            "{:<10}{:>9}{:>9}{:>9}{:>15}",
            "pull", "roads", "mean", "width", "central width"
        )];
        lines.extend(self.pulls.iter().map(|(name, it)| {
            let [mean, width, central] = [it.mean, it.width, it.central_width]
                .map(|figure| it.firm(figure).map_or("-".into(), |figure| format!("{figure:.3}")));
            format!("{name:<10}{:>9}{mean:>9}{width:>9}{central:>15}", it.count)
        }));
        let Some(all) = self.resolution else { return lines };
        lines.push(format!(
            "{:<14}{:>9}{:>12}{:>17}",
            "pT (GeV)", "roads", "q/pT bias", "q/pT resolution"
        ));
        let bins = self.by_pt.iter().map(|(pt, spread)| (text::range(pt), *spread));
        for (name, it) in bins.chain([("all".into(), all)]) {
            lines.push(format!(
                "{name:<14}{:>9}{:>12}{:>17}",
                it.count,
                percent(it.firm(it.median)),
                percent(it.firm(it.central_width))
            ));
        }
        lines
    }

    fn values(&self) -> Value {
        let bins = self.by_pt.iter().map(|(pt, it)| json!({ "pt_from": pt.start, "pt_to": pt.end, "roads": it.count, "qpt_resolution": it.firm(it.central_width) }));
        json!({
            "pulls": self.pulls.iter().map(|(name, spread)| (name.to_string(), json!(spread))).collect::<Map<_, _>>(),
            "qpt_bias": self.resolution.and_then(|it| it.firm(it.median)),
            "qpt_resolution": self.resolution.and_then(|it| it.firm(it.central_width)),
            "pt_bins": bins.collect::<Vec<_>>(),
        })
    }
}
