//! Noticing hits in another unit, and modules that do not describe their hits.

use hitcube::doublets::{Event, Geometry, Module, Pair, Placement};

use crate::counted;

/// The pairs of each event that are looked at.
const PAIR_SAMPLE: usize = 1000;
/// The factor by which a sound length may differ from the table's.
const LEEWAY: std::ops::Range<f64> = 0.5..2.0;

/// Counts the hits that are far from their module, and the pairs that do not span its gap.
#[derive(Debug, Default)]
pub struct Astray {
    hits: usize,
    far_hits: usize,
    pairs: usize,
    reversed_pairs: usize,
    pairs_off_gap: usize,
}

/// How far out `hit` is, along the lever of its `module`.
fn distance(module: &Module, event: Event<'_>, hit: usize) -> f64 {
    let (x, y, z) = (event.x()[hit], event.y()[hit], event.z()[hit]);
    f64::from(if module.placement == Placement::Endcap { z.abs() } else { (x * x + y * y).sqrt() })
}

impl Astray {
    /// Looks at the first `most` hits of `event`, and at the first of its `pairs`.
    pub fn add<'a>(
        &mut self,
        geometry: &Geometry,
        event: Event<'_>,
        most: usize,
        pairs: impl Iterator<Item = Pair<'a>>,
    ) {
        let is_far = |&hit: &usize| {
            geometry.find(event.sensor()[hit]).is_some_and(|(index, _)| {
                let module = &geometry.modules()[index];
                !LEEWAY.contains(&(distance(module, event, hit) / module.lever))
            })
        };
        let hits = 0..event.len().min(most);
        self.hits += hits.len();
        self.far_hits += hits.filter(is_far).count();
        for pair in pairs.take(PAIR_SAMPLE) {
            let module = &geometry.modules()[pair.module()];
            // There a strip's length hides the gap.
            if module.placement == Placement::Tilted {
                continue;
            }
            let [lower, upper] =
                [pair.lower(), pair.upper()].map(|hit| distance(module, event, hit as usize));
            self.pairs += 1;
            self.reversed_pairs += usize::from(upper < lower);
            self.pairs_off_gap += usize::from(!LEEWAY.contains(&((upper - lower) / module.gap)));
        }
    }

    /// What to tell the user, if anything.
    pub fn warning(&self) -> Option<String> {
        let of_pairs = |count| format!("in {count} of {} looked at", counted(self.pairs, "pair"));
        if self.far_hits > 0 {
            Some(format!(
                "{} of {} looked at lie far from their modules; x, y and z must be in cm",
                self.far_hits,
                counted(self.hits, "hit")
            ))
        } else if 2 * self.reversed_pairs > self.pairs {
            Some(format!(
                "{} the upper hit is nearer the collisions; are the modules' `lower` and `upper` swapped?",
                of_pairs(self.reversed_pairs)
            ))
        } else {
            (2 * self.pairs_off_gap > self.pairs).then(|| {
                format!(
                    "{} the sensors are not the module's `gap` apart; it must be in cm",
                    of_pairs(self.pairs_off_gap)
                )
            })
        }
    }
}
