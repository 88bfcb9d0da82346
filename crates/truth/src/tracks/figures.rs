//! The score as text and as named numbers.

use serde_json::{Value, json};

use super::Score;
use super::score::{
    Errors, MATCH_DISTANCE, MAX_ETA, MIN_HITS, MIN_PT, MIN_RESOLUTION_HITS, VertexScore,
};
use crate::text::{counted, percent};
use crate::{Figures, figures};

/// The share of a normal distribution within one standard deviation.
const ONE_SIGMA: f64 = 0.683;

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn micrometres(length: f64) -> String {
    format!("{:.1} um", 1e4 * length)
}

impl Errors {
    /// The resolution and the width of the pulls.
    fn widths(&self) -> Option<(f64, f64)> {
        self.errors.central_width().zip(self.pulls.central_width())
    }
}

impl VertexScore {
    /// The same in z.
    fn widths(&self) -> Option<(f64, f64)> {
        self.z.errors.quantile(ONE_SIGMA).zip(self.z.pulls.quantile(ONE_SIGMA))
    }
}

impl Score {
    /// The score as a summary shows it.
    pub fn figures(&self) -> Figures {
        figures(self.lines(), self.values())
    }

    fn trackml_score(&self) -> Option<f64> {
        (self.weighted_events > 0).then(|| self.trackml_sum / self.weighted_events as f64)
    }

    fn lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = self
            .trackml_score()
            .map(|score| format!("TrackML score {score:.4}"))
            .into_iter()
            .collect();
        let momenta = match self.without_pt {
            0 => format!("above {MIN_PT} GeV"),
            count if count == self.particles => "of any pT".into(),
            _ => format!("above {MIN_PT} GeV or of unknown pT"),
        };
        lines.push(format!(
            "efficiency {} ({} of {}: primaries {momenta} with {MIN_HITS} hits or more)",
            percent(share(self.found, self.particles)),
            self.found,
            counted(self.particles, "particle")
        ));
        lines.push(format!(
            "fake rate {}, duplicate rate {} ({} and {} of {})",
            percent(share(self.fakes, self.tracks)),
            percent(share(self.duplicates, self.tracks)),
            self.fakes,
            self.duplicates,
            counted(self.tracks, "track")
        ));
        let [d0, z0, qop] = self.perigee.each_ref().map(Errors::widths);
        let rows = [
            ("d0", d0.map(|(resolution, pull)| (micrometres(resolution), pull))),
            ("z0", z0.map(|(resolution, pull)| (micrometres(resolution), pull))),
            ("q/p", qop.map(|(resolution, pull)| (percent(Some(resolution)), pull))),
        ];
        if rows.iter().any(|(_, widths)| widths.is_some()) {
            lines.push(format!(
                "{:<6}{:>12}{:>12}   (above {MIN_PT} GeV, |eta| < {MAX_ETA}, {MIN_RESOLUTION_HITS} hits or more)",
                "", "resolution", "pull width"
            ));
        }
        for (name, widths) in rows {
            lines.extend(
                widths.map(|(resolution, pull)| format!("{name:<6}{resolution:>12}{pull:>12.2}")),
            );
        }
        if let Some(vertices) = &self.vertices {
            let VertexScore { found, matched, .. } = *vertices;
            lines.push(format!(
                "vertices: {found} found, {matched} matched to a collision within {MATCH_DISTANCE} cm, {} unmatched",
                found - matched
            ));
            let describe = |(resolution, pull)| {
                format!("vertex z: resolution {}, pull width {pull:.2}", micrometres(resolution))
            };
            lines.extend(vertices.widths().map(describe));
        }
        lines
    }

    fn values(&self) -> Value {
        let [d0, z0, qop] = self.perigee.each_ref().map(|errors| {
            let (resolution, pull) = errors.widths().unzip();
            json!({ "resolution": resolution, "pull": pull })
        });
        let vertices = self.vertices.as_ref();
        let (resolution, pull) = vertices.and_then(VertexScore::widths).unzip();
        json!({
            "trackml_score": self.trackml_score(),
            "efficiency": share(self.found, self.particles),
            "particles": self.particles,
            "found": self.found,
            "fakes": self.fakes,
            "duplicates": self.duplicates,
            "fake_rate": share(self.fakes, self.tracks),
            "duplicate_rate": share(self.duplicates, self.tracks),
            "tracks": self.tracks,
            "d0": d0,
            "z0": z0,
            "qop": qop,
            "vertices": {
                "found": vertices.map(|it| it.found),
                "matched": vertices.map(|it| it.matched),
                "unmatched": vertices.map(|it| it.found - it.matched),
                "resolution": resolution,
                "pull": pull,
            },
        })
    }
}
