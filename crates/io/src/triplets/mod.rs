//! The files of the triplets stage.

mod binary;
mod chunks;
mod detector;
mod json;
mod picture;
mod read;
mod results;
mod simulated;

use hitcube_stages::triplets::{Detector, Method};
use hitcube_truth::triplets::Particle;

pub use chunks::{Chunk, Chunks, HITS_PER_THREAD};
pub use detector::read_detector;
pub use picture::event_picture;
pub use read::{EventReader, Reading, lookup};
pub use results::{Promised, write_residuals, write_tracks};
pub use simulated::SimulationWriter;

use crate::error::{Error, InFile, Result};
use crate::events::Record;

/// What an event's file has beside its hits.
#[derive(Debug, Clone, Default)]
pub struct Extra {
    /// The modules' z, where the file has them.
    module_z: Option<Vec<f32>>,
    /// The truth, where the file has it.
    pub particles: Option<Vec<Particle>>,
}

/// One event as a file gives it.
pub type EventRecord = Record<Extra>;

impl EventRecord {
    /// The detector, where the file describes it. Such formats are all the VELO's, with
    /// two modules to a station.
    pub fn detector(&self) -> Result<Option<Detector>> {
        let explain =
            |cause| format!("the stored detector is wrong: {cause}; describe the right one");
        let detector = self.extra.module_z.clone().map(|module_z| Detector::new(module_z, 2));
        detector.transpose().map_err(explain).in_file(&self.path)
    }

    /// Checks the hits as the stage will, but with their place in the file in the message.
    pub fn check(&self, detector: &Detector, method: Method) -> Result<()> {
        let checked = detector.check(self.hits.event(), method, |hit| self.place(hit));
        checked.map_err(|cause| Error::of_stage(&self.path, &cause))
    }
}

/// Each hit's module, from the modules' first hits and counts, which must tile all `hits`.
fn modules_of_hits(
    starts: &[i64],
    counts: &[i64],
    hits: usize,
) -> std::result::Result<Vec<u32>, String> {
    let mut modules = Vec::with_capacity(hits);
    for (module, (&start, &count)) in (0..).zip(starts.iter().zip(counts)) {
        let before = modules.len();
        if start != before as i64 {
            return Err(format!(
                "wrong offsets: module {module} starts at hit {start}, but those before it hold {before}"
            ));
        }
        let room = hits - before;
        let count = usize::try_from(count).ok().filter(|&count| count <= room).ok_or_else(|| {
            format!("wrong offsets: module {module} has {count} hits, but {room} of the event's {hits} are left")
        })?;
        modules.resize(before + count, module);
    }
    if modules.len() < hits {
        return Err(format!(
            "wrong offsets: the modules hold {} hits, but the event has {hits}",
            modules.len()
        ));
    }
    Ok(modules)
}
