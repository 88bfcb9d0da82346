//! What the finder needs of each track, and which tracks it takes.
#![expect(missing_docs, reason = "the record's macro makes undocumented items")]

use hitcube_core::Error;
use hitcube_core::prelude::*;

use crate::constants::{DENSITY_FLOOR, TEMPERATURES};

/// A track at the beam line. The names are those of the columns of `fit`.
#[record(packed, lanes)]
pub struct BeamTrack {
    pub d0: f32,
    pub z0: f32,
    pub phi: f32,
    pub beam_tgl: f32,
    pub var_d0: f32,
    pub var_z0: f32,
    pub pt: f32,
    /// 0 if the fit failed.
    pub ndf: u32,
}

/// Which tracks make vertices, and where the beam is.
#[derive(Debug, Clone, Copy)]
pub struct Selection {
    pub min_ndf: u32,
    pub max_z_variance: f32,
    pub beam_variance: f32,
    pub beam: [f32; 2],
    /// The least sum of weights of a vertex, and the least distance between two.
    pub min_weight: f32,
    pub min_distance: f32,
    /// A centimetre, in the unit of the results.
    pub centimetre: f32,
}

impl Selection {
    /// No track adds to anything that is farther away than this.
    pub(crate) fn reach(&self) -> f32 {
        4.01 * (TEMPERATURES[0] * self.max_z_variance + DENSITY_FLOOR * DENSITY_FLOOR).sqrt()
    }
}

/// The most tracks of one event.
pub const MAX_EVENT_TRACKS: usize = 500_000;

/// Refuses events of which one has `most` tracks, if that is past the limit.
pub fn check_track_count(most: usize) -> Result<()> {
    let reason =
        || format!("one has {most} tracks, and the limit for vertices is {MAX_EVENT_TRACKS}");
    (most <= MAX_EVENT_TRACKS).then_some(()).ok_or_else(|| Error::input("the events", reason()))
}
