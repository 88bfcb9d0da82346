//! Each road's particle, over all chunks of a run.

use std::collections::HashMap;

use hitcube_io::events::{DistinctEvents, EventName};
use hitcube_io::fit::{Batch, Owners};
use hitcube_truth::fit::{Matcher, Truth};
use hitcube_truth::matching::{Kinematics, Match};
use hitcube_truth::text::{counted, percent};
use hitcube_truth::{Figures, figures};
use serde_json::json;

use crate::study::Study;

/// The particles so far, and the counts of the summary.
#[derive(Default)]
pub(super) struct Matches {
    matcher: Matcher,
    events: DistinctEvents,
    /// The events that have runs, by their distinct numbers.
    names: HashMap<i64, EventName>,
    roads: usize,
    ghosts: usize,
    clones: usize,
    particles: usize,
    found: usize,
}

impl Matches {
    /// Gives `study` the roads of `batch`. If the input has true parameters but no particles, and those
    /// are wanted, each road is a particle of its own.
    pub fn add(
        &mut self,
        batch: Batch,
        owners: Option<&Owners>,
        truths: Option<&[Truth]>,
        study: &mut Study,
    ) {
        let event_of =
            |road: usize| owners.and_then(|it| it.events.get(road)).copied().unwrap_or(0);
        owners
            .iter()
            .flat_map(|it| &it.listed)
            .for_each(|&particle| self.matcher.add_particle(event_of(0), particle));
        let (mut hits, mut particles) = (Vec::new(), Vec::new());
        let matched = |(road, fit)| {
            batch.fitted_hits(road, &fit, &mut hits);
            particles.clear();
            particles.extend(
                hits.iter().map(|&hit| owners.map_or(batch.ids[road], |it| it.particles[hit])),
            );
            let (id, run) = (event_of(road), owners.and_then(|it| it.runs.get(road)).copied());
            let position = self.events.number(run, id);
            self.names.extend(run.map(|_| (position, EventName { position, id, run })));
            self.matcher.add_road(
                position,
                &particles,
                truths.map_or(&Truth::UNKNOWN, |all| &all[road]),
                &fit,
            )
        };
        let has_truth = owners.is_some() || truths.is_some() && study.wants_particles();
        let matches: Option<Vec<Match>> =
            has_truth.then(|| batch.fits.iter().enumerate().map(matched).collect());
        for matched in matches.iter().flatten() {
            self.roads += 1;
            self.ghosts += usize::from(matched.is_ghost());
            self.clones += usize::from(matched.is_clone);
        }
        let kinematics = |road| {
            batch.fits.get(road).map(|fit| fit.perigee()).map_or_else(Kinematics::default, |it| {
                Kinematics::of([it.pt, it.eta, it.phi, it.charge])
            })
        };
        study.add_tracks(
            (0..batch.fits.len()).map(|road| (kinematics(road), f32::NAN)),
            matches.as_deref(),
        );
    }

    /// Gives `study` all particles, once there are no more roads.
    pub fn end(&mut self, study: &mut Study) {
        for (event, particle) in std::mem::take(&mut self.matcher).into_particles() {
            self.particles += usize::from(particle.is_selected);
            self.found += usize::from(particle.is_selected && particle.tracks > 0);
            let name = self.names.get(&event).copied().unwrap_or(EventName::numbered(event));
            study.add_particle((name, particle), f32::NAN);
        }
    }

    pub fn figures(&self) -> Option<Figures> {
        let Self { roads, ghosts, clones, particles, found, .. } = *self;
        let efficiency = (particles > 0).then(|| found as f64 / particles as f64);
        let line = format!(
            "{found} of {} have a good fit ({}); {}, {}",
            counted(particles, "particle"),
            percent(efficiency),
            counted(ghosts, "ghost"),
            counted(clones, "clone")
        );
        let values = json!({ "particles": particles, "found": found, "efficiency": efficiency, "ghosts": ghosts, "clones": clones });
        (roads > 0).then(|| figures(vec![line], values))
    }
}
