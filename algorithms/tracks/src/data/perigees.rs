//! The input of the vertex finder: what it needs of each fitted track.

use std::ops::Range;

use hitcube_core::prelude::*;
use hitcube_core::views::{View, expect_rows};
use hitcube_core::{Error, batch_within};
use hitcube_fit::{DeviceFits, Fits, StateKind};
use hitcube_primitives::{Segments, SegmentsInternals};
use hitcube_vertices::BeamTrack;

/// The fitted tracks of a run of events, at the beam line.
#[derive(Debug, Clone)]
pub struct Perigees {
    starts: Vec<usize>,
    tracks: Vec<BeamTrack>,
    /// Whether they come from the fit's reference, and so may differ from a device's in their last digits.
    pub(crate) are_approximate: bool,
}

impl Perigees {
    /// The most tracks of one event.
    pub const MAX_EVENT_TRACKS: usize = hitcube_vertices::MAX_EVENT_TRACKS;

    /// The tracks of `fits`, of which each event in turn has one of `counts`.
    pub fn new(fits: &Fits, counts: impl IntoIterator<Item = usize>) -> Result<Self> {
        let mut starts = vec![0usize];
        counts
            .into_iter()
            .for_each(|count| starts.push(starts[starts.len() - 1].saturating_add(count)));
        expect_rows(fits.len(), &starts[starts.len() - 1..])?;
        let has_both =
            |all: Vec<_>| all.contains(&StateKind::Beam) && all.contains(&StateKind::Perigee);
        if !fits.written_states().is_none_or(has_both) {
            return Err(lacking_states());
        }
        let tracks = fits.iter().map(|fit| {
            let it = fit.perigee();
            let [d0, z0, phi, beam_tgl, var_d0, var_z0, pt] =
                [it.d0, it.z0, it.phi, fit.beam().tgl(), it.covariance[0], it.covariance[2], it.pt]
                    .map(|it| it as f32);
            BeamTrack { d0, z0, phi, beam_tgl, var_d0, var_z0, pt, ndf: fit.ndf() }
        });
        Ok(Self { starts, tracks: tracks.collect(), are_approximate: false })
    }

    /// The number of events.
    pub fn event_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub(crate) fn events(&self) -> impl Iterator<Item = &[BeamTrack]> {
        self.starts.windows(2).map(|own| &self.tracks[own[0]..own[1]])
    }

    pub(crate) fn upload(&self, engine: &Engine, batch: &Range<usize>) -> Result<DevicePerigees> {
        let batch = batch_within(batch, self.event_count(), "event")?;
        let starts = &self.starts[batch.start..=batch.end];
        // The tracks go first: once they fit a buffer, their rows fit 32 bits.
        let tracks = Buffer::from_slice(engine, &self.tracks[starts[0]..starts[batch.len()]])?;
        let events =
            Segments::new(engine, starts.iter().map(|start| (start - starts[0]) as u32).collect())?;
        Ok(DevicePerigees { events, tracks })
    }
}

fn lacking_states() -> Error {
    Error::input("the fits", "vertices need both `beam` and `perigee` among the fit's `states`")
}

/// The fitted tracks of a batch on a device.
#[derive(Debug, Clone)]
pub struct DevicePerigees {
    pub(crate) events: Segments,
    pub(crate) tracks: Buffer<BeamTrack>,
}

impl DevicePerigees {
    pub(crate) fn adopt(engine: &Engine, events: &Segments, fits: &DeviceFits) -> Result<Self> {
        engine.expect_own(events.starts(), "the events")?;
        let (views, tracks) = (fits.views(), Buffer::<BeamTrack>::uninit(engine, events.rows())?);
        for (word, name) in BeamTrack::NAMES.iter().enumerate() {
            let view: &View =
                &views.iter().find(|(own, _)| own == name).ok_or_else(lacking_states)?.1;
            expect_rows(events.rows(), &[view.rows()])?;
            if view.is_double() {
                return Err(Error::input(
                    "the fits",
                    "they are in f64, and vertices take them in f32",
                ));
            }
            view.copy_to(&tracks.cast::<u32>(), word, BeamTrack::NAMES.len())?;
        }
        Ok(Self { events: events.clone(), tracks })
    }
}
