//! Noticing hits in another unit, and modules that do not describe their hits.

use std::collections::HashMap;

use hitcube_io::Lengths;
use hitcube_stages::doublets::{Event, Geometry, Module, Placement, Side};
use hitcube_truth::text::counted;

/// The hits of each event by which the gaps are measured.
const GAP_HITS: usize = 1000;
/// The measured gaps after which more events are not asked.
const ENOUGH_GAPS: usize = 1000;
/// The factor by which a sound length may differ from the table's.
const LEEWAY: std::ops::Range<f64> = 0.5..2.0;
/// A hit of a flat module is this near its azimuth, as a cosine.
const FACING: f64 = 0.9;

/// Counts the hits that are far from their module, and the modules whose hits belie their gap.
#[derive(Debug, Default)]
pub(crate) struct UnitCheck {
    hits: usize,
    far_hits: usize,
    modules: usize,
    reversed: usize,
    off_gap: usize,
}

/// How far out a hit is, along the lever of its `module`.
fn distance(module: &Module, [x, y, z]: [f64; 3]) -> f64 {
    if module.placement == Placement::Endcap { z.abs() } else { (x * x + y * y).sqrt() }
}

/// The same for the plane of its sensor, if the hit shows that.
fn plane(module: &Module, hit: [f64; 3]) -> Option<f64> {
    match module.placement {
        Placement::Endcap => Some(distance(module, hit)),
        Placement::Flat => Some(hit[0] * module.phi.cos() + hit[1] * module.phi.sin())
            .filter(|&along| along > FACING * distance(module, hit)),
        _ => None,
    }
}

impl UnitCheck {
    /// Looks at the first `most` hits of `event`.
    pub fn add(&mut self, geometry: &Geometry, event: Event<'_>, most: usize) {
        let mut planes = HashMap::<usize, [Option<f64>; 2]>::new();
        for hit in 0..event.len().min(most) {
            let Some((index, side)) = geometry.find(event.sensor()[hit]) else { continue };
            let module = &geometry.modules()[index];
            let position = [event.x(), event.y(), event.z()].map(|axis| f64::from(axis[hit]));
            self.hits += 1;
            self.far_hits +=
                usize::from(!LEEWAY.contains(&(distance(module, position) / module.lever)));
            if hit < GAP_HITS && self.modules < ENOUGH_GAPS {
                let sensors = planes.entry(index).or_default();
                sensors[usize::from(side == Side::Upper)] = plane(module, position);
            }
        }
        for (index, sensors) in planes {
            let [Some(lower), Some(upper)] = sensors else { continue };
            let gaps = (upper - lower) / geometry.modules()[index].gap;
            self.modules += 1;
            self.reversed += usize::from(gaps < 0.0);
            self.off_gap += usize::from(!LEEWAY.contains(&gaps));
        }
    }

    /// What to tell the user, if anything.
    pub fn warning(&self, lengths: Lengths) -> Option<String> {
        let share = |count, all, noun| format!("{count} of {} looked at", counted(all, noun));
        if self.far_hits > 0 {
            let hits = share(self.far_hits, self.hits, "hit");
            Some(format!(
                "{hits} lie far from their modules; x, y and z must be in {}",
                lengths.name()
            ))
        } else if 2 * self.reversed > self.modules {
            let modules = share(self.reversed, self.modules, "module");
            Some(format!(
                "in {modules} the upper hits are nearer the collisions; are `lower` and `upper` swapped?"
            ))
        } else if 2 * self.off_gap > self.modules {
            let modules = share(self.off_gap, self.modules, "module");
            Some(format!("in {modules} the hits are not `gap` apart; it must be in cm"))
        } else {
            None
        }
    }
}
