//! Writing simulated events with their truth.

use std::path::{Path, PathBuf};

use hitcube_stages::triplets::Event;
use hitcube_truth::Hits;
use hitcube_truth::triplets::Particle;
use serde::Serialize;

use crate::error::{InFile, Result};
use crate::events::event_rows;
use crate::output::{OutputFolder, names_folder};
use crate::table::{Rows, TableWriter};

enum Sink {
    Table(TableWriter),
    Folder(OutputFolder),
}

/// Writes one table of hits, or a folder of events in the JSON format of 2021.
pub struct SimulationWriter {
    path: PathBuf,
    sink: Sink,
    modules: usize,
    events_written: i64,
}

impl SimulationWriter {
    /// Starts the output for a detector of `modules` modules.
    pub fn create(path: &Path, modules: usize) -> Result<Self> {
        let sink = if names_folder(path) {
            Sink::Folder(OutputFolder::create(path)?)
        } else {
            Sink::Table(TableWriter::start(path, &rows(0, Hits::default().event(), &[]))?)
        };
        Ok(Self { path: path.to_owned(), sink, modules, events_written: 0 })
    }

    /// Adds an event, whose hits are grouped by module.
    pub fn write(&mut self, event: Event<'_>, particles: &[Particle]) -> Result<()> {
        let number = self.events_written;
        self.events_written += 1;
        match &mut self.sink {
            Sink::Table(table) => table.add(&rows(number, event, particles)),
            Sink::Folder(folder) => {
                let text = json(event, particles, self.modules).in_file(&self.path)?;
                folder.write(&format!("event_{number:06}.json"), &text)
            }
        }
    }

    /// Puts the output in place.
    pub fn finish(self) -> Result<()> {
        match self.sink {
            Sink::Table(table) => table.finish(),
            Sink::Folder(folder) => folder.finish(),
        }
    }
}

fn rows(number: i64, event: Event<'_>, particles: &[Particle]) -> Rows {
    let mut owners = vec![-1; event.len()];
    for (id, particle) in (0..).zip(particles) {
        particle.hits.iter().for_each(|&hit| owners[hit as usize] = id);
    }
    let mut rows = event_rows(number, "module", event);
    let pt = |owner: &i64| particles.get(*owner as usize).map_or(f32::NAN, |it| it.kinematics.pt);
    let pt: Vec<f32> = owners.iter().map(pt).collect();
    rows.integers("particle", owners).floats("particle_pt", pt);
    rows
}

fn json(event: Event<'_>, particles: &[Particle], modules: usize) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Document<'a, Row> {
        description: &'a str,
        module_prefix_sum: Vec<usize>,
        x: &'a [f32],
        y: &'a [f32],
        z: &'a [f32],
        montecarlo: Truth<Row>,
    }
    #[derive(Serialize)]
    struct Truth<Row> {
        description: [&'static str; 10],
        particles: Vec<Row>,
    }
    let first_hit = |module| event.sensor().partition_point(|&other| (other as usize) < module);
    let numbered = particles.iter().enumerate();
    serde_json::to_vec(&Document {
        description: "Simulated by hitcube",
        module_prefix_sum: (0..=modules).map(first_hit).collect(),
        x: event.x(),
        y: event.y(),
        z: event.z(),
        montecarlo: Truth {
            description: [
                "key", "pid", "p", "isLong", "hasVelo", "hits", "pt", "eta", "phi", "charge",
            ],
            particles: numbered
                .map(|(key, it)| {
                    (
                        key,
                        it.pid,
                        it.p as f32,
                        u8::from(it.is_long),
                        u8::from(it.has_velo),
                        &it.hits,
                        1e3 * it.kinematics.pt,
                        it.kinematics.eta,
                        it.kinematics.phi,
                        it.kinematics.charge as i8,
                    )
                })
                .collect(),
        },
    })
}
