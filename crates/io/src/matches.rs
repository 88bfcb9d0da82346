//! What truth adds to every tracking stage's output: each track's match, and the table of particles.

use hitcube_truth::matching::{Kinematics, Match, ParticleRow};

use crate::error::Result;
use crate::events::EventName;
use crate::table::{ResultTable, Rows};

/// A particle, after its event.
pub type Listed = (EventName, ParticleRow);

impl Rows {
    /// The columns of each track's match, if there is truth.
    pub(crate) fn matches(&mut self, matches: Option<&[Match]>) -> &mut Self {
        let Some(matches) = matches else { return self };
        self.integers("particle", matches.iter().map(|it| it.particle.unwrap_or(-1)))
            .floats("purity", matches.iter().map(|it| it.purity))
            .integers("ghost", matches.iter().map(|it| it.is_ghost().into()))
            .integers("clone", matches.iter().map(|it| it.is_clone.into()))
    }
}

/// Adds `particles`, with the stage's `own` columns.
pub fn write_particles(table: &mut ResultTable, own: &[&str], particles: &[Listed]) -> Result<()> {
    let (all, mut rows) = (|| particles.iter().map(|(_, particle)| particle), Rows::default());
    rows.integers("event", particles.iter().map(|(event, _)| event.position))
        .integers("particle", all().map(|it| it.id))
        .integers("n_hits", all().map(|it| it.hits.into()));
    for (column, name) in Kinematics::NAMES.into_iter().enumerate() {
        rows.floats(name, all().map(|it| it.kinematics.values()[column]));
    }
    rows.integers("selected", all().map(|it| it.is_selected.into()))
        .integers("found", all().map(|it| (it.tracks > 0).into()))
        .integers("tracks", all().map(|it| it.tracks.into()));
    for (column, name) in own.iter().enumerate() {
        rows.integers(name, all().map(|it| it.extra[column].into()));
    }
    table.add(rows.event_ids(particles.iter().map(|&(event, _)| (event, 1))))
}
