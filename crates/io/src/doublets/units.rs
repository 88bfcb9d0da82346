//! Noticing hits in another unit.

use hitcube::doublets::{Event, Geometry, Placement};

use crate::counted;

/// Counts the hits that are less than half or more than twice as far out as their module.
#[derive(Debug, Default)]
pub struct Astray {
    looked_at: usize,
    astray: usize,
}

impl Astray {
    /// Looks at the first `most` hits of `event`.
    pub fn add(&mut self, geometry: &Geometry, event: Event<'_>, most: usize) {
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
        let hits = 0..event.len().min(most);
        self.looked_at += hits.len();
        self.astray += hits.filter(is_astray).count();
    }

    /// What to tell the user, if any hit was astray.
    pub fn warning(&self) -> Option<String> {
        (self.astray > 0).then(|| {
            format!(
                "{} of {} looked at lie far from their modules; x, y and z must be in cm",
                self.astray,
                counted(self.looked_at, "hit")
            )
        })
    }
}
