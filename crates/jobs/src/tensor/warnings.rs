//! Noticing a search that does not suit the cloud.

use hitcube_io::Message;
use hitcube_stages::tensor::{Config, Field, TYPICAL_NEIGHBOURS, suggest_radius};
use hitcube_truth::text::{counted, percent};

use super::summary::Neighbours;

/// A warning is due when more than this share of the points have too few neighbours.
const MANY: f64 = 0.1;
/// A warning is due when a point has more neighbours than this.
const CROWDED: f64 = 10_000.0;
/// A warning is due when the radius is this many times the usual one.
const VAST: f64 = 1e5;

/// A warning if `radius` would give a point on a surface so many neighbours that the run is slow,
/// or is too large for the points to keep their digits.
pub(super) fn large_radius(points: &[[f64; 3]], radius: f64) -> Option<Message> {
    let typical = suggest_radius(points, TYPICAL_NEIGHBOURS);
    let neighbours =
        (TYPICAL_NEIGHBOURS as f64 * (radius / typical).powi(2)).min(points.len() as f64);
    if radius > VAST * typical {
        return Some(Message::new(format!(
            "points are rounded to 4e-9 of the radius, so one this large blurs them; {typical} gives about {TYPICAL_NEIGHBOURS} neighbours"
        )));
    }
    (neighbours > CROWDED).then(|| {
        Message::new(format!("this radius gives a point some {neighbours:.0} neighbours, which is slow; {typical} gives about {TYPICAL_NEIGHBOURS}"))
    })
}

/// A warning if points have fewer neighbours than k, or many have too few for their features.
pub(super) fn few_neighbours(scales: &[Neighbours], config: &Config) -> Option<Message> {
    let (&Neighbours { searched, sparse, .. }, largest) = (scales.first()?, scales.last()?);
    let is_unbounded = config.radius.is_none() && !config.best_k;
    if let Some(k) = largest.k.filter(|&k| is_unbounded && (1..k).contains(&largest.most)) {
        let fact = format!(
            " is {k}, and the cloud has only {}, which are all neighbours",
            counted(largest.most as usize, "point")
        );
        return Some(Message::default().option("knn").text(fact));
    }
    let has_features = !config.lists || config.fields.iter().any(|&it| it != Field::Neighbours);
    (has_features && sparse as f64 > MANY * searched as f64).then(|| {
        let share = Message::new(percent(Some(sparse as f64 / searched as f64)))
            .text(" of the points have fewer than 3 neighbours; choose a larger ");
        match scales[0].k {
            Some(k) if k < 3 || config.radius.is_none() => share.option("knn"),
            _ => share.option("radius").text(", and check the cloud's unit"),
        }
    })
}
