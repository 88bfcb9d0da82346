//! The finder and the choice of anchors in plain Rust, one thing after the other.
//!
//! All three decide, so they are in `f32` and round as the kernels do: each formula has the same
//! operations in the same order.

mod anchors;
mod arbitration;
mod filter;
mod following;
mod helix;
mod index;
mod layers;
mod pairs;
mod search;
mod seeds;

use std::cell::Cell;

use hitcube_core::Result;

pub use anchors::select_anchors;
use index::{Hit, Index};

use crate::constants::{CROWD, MAX_WORK};
use crate::finder::too_crowded;
use crate::layout::{Layout, Plan};
use crate::{Event, Found, Measurements};

pub fn find_tracks(input: &Measurements, layout: &Layout) -> Result<Found> {
    for (position, event) in input.events().iter().enumerate() {
        Measurements::check_at(event, layout.layers.len(), position)?;
    }
    let mut found = Found::default();
    for (position, (event, first)) in input.with_first_rows().enumerate() {
        let id = |&row: &usize| input.ids.as_ref().map_or(row as u32, |ids| ids[first + row]);
        for track in tracks_of(event, layout).map_err(|TooCrowded| too_crowded(position))? {
            found.push(track.rows.iter().map(id), track.quality, track.pass);
        }
        found.end_event();
    }
    Ok(found)
}

struct Track {
    /// The positions of its hits in their event, from the inside out.
    rows: Vec<usize>,
    quality: f32,
    pass: u32,
}

/// The tracks of all passes, in the order of their first hits.
fn tracks_of(event: Event<'_>, layout: &Layout) -> Outcome<Vec<Track>> {
    let mut free: Vec<Hit> = (0..event.len()).map(|row| Hit::new(event, row, layout)).collect();
    let (mut tracks, mut is_taken) = (Vec::new(), vec![false; event.len()]);
    for (number, plan) in (0..).zip(&layout.plans) {
        let work = Work::default();
        let pass = Pass { layout, plan, index: Index::new(&free, layout, &work)?, work };
        let mut candidates = Vec::new();
        for seed in seeds::find_seeds(&pass)? {
            candidates.extend(following::follow(&pass, &seed)?);
        }
        tracks.extend(arbitration::arbitrate(candidates, number, &mut is_taken));
        free.retain(|hit| !is_taken[hit.row]);
    }
    tracks.sort_by_key(|track| track.rows[0]);
    Ok(tracks)
}

/// One pass over the free hits of one event.
struct Pass<'a> {
    layout: &'a Layout,
    plan: &'a Plan,
    index: Index,
    work: Work,
}

/// A pass has gone past [`MAX_WORK`].
struct TooCrowded;

type Outcome<T = ()> = std::result::Result<T, TooCrowded>;

/// The work that a pass has spent.
#[derive(Default)]
struct Work(Cell<u64>);

impl Work {
    fn charge(&self, work: u64) -> Outcome {
        self.0.set(self.0.get() + work);
        if self.0.get() > MAX_WORK.into() { Err(TooCrowded) } else { Ok(()) }
    }

    /// Charges for one look at so many `hits`, if they are a crowd.
    fn look_at(&self, hits: usize) -> Outcome {
        self.charge(if hits > CROWD as usize { hits as u64 } else { 0 })
    }
}
