//! The input: events of hits, perhaps each with the plane of its sensor.

use std::ops::Range;

use hitcube_core::{Buffer, BufferInternals, Column, Engine, Error, Result, events};
use hitcube_primitives::{DeviceHits, Plane, Segments, SegmentsInternals};

use crate::{Event, Events};

/// Events of hits in cm. A hit's sensor is the position of its layer in the
/// [`Tracker`](crate::Tracker), or for a stage that starts with mini-doublets its detId.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Measurements {
    events: Events,
    planes: Option<Column<Plane>>,
    /// What results call each hit, if not its position in its event.
    pub(crate) ids: Option<Column<u32>>,
}

impl From<Events> for Measurements {
    fn from(events: Events) -> Self {
        Self { events, planes: None, ids: None }
    }
}

impl Measurements {
    /// The most hits of one event.
    pub const MAX_EVENT_HITS: usize = 4_000_000;
    /// The limit on each coordinate's size, in cm.
    pub const MAX_COORDINATE: f32 = 1e4;
    /// The least distance of a hit from the z axis, in cm.
    pub const MIN_DISTANCE: f32 = 1e-3;

    /// Gives each hit of all events a plane and errors of its own. Only the fit uses them.
    pub fn with_planes(self, planes: Vec<Plane>) -> Result<Self> {
        if planes.len() != self.events.hit_count() {
            let reason =
                format!("there are {}, for {} hits", planes.len(), self.events.hit_count());
            return Err(Error::input("the planes", reason));
        }
        Ok(Self { planes: Some(planes.into()), ..self })
    }

    /// The hits.
    pub fn events(&self) -> &Events {
        &self.events
    }

    /// See [`Measurements::with_planes`].
    pub fn planes(&self) -> Option<&[Plane]> {
        self.planes.as_deref()
    }

    /// Checks that every hit of `event` is on one of so many `layers`, and within the limits.
    /// `name_hit` words the place of a hit from its position in the event.
    #[doc(hidden)]
    pub fn check(
        event: Event<'_>,
        layers: usize,
        name_hit: impl Fn(usize) -> String,
    ) -> Result<()> {
        let fault = |hit: usize| {
            let ([x, y, z], layer) =
                ([event.x()[hit], event.y()[hit], event.z()[hit]], event.sensor()[hit]);
            let wild = [("x", x), ("y", y), ("z", z)]
                .into_iter()
                .find(|(_, it)| it.is_nan() || it.abs() > Self::MAX_COORDINATE);
            if hit >= Self::MAX_EVENT_HITS {
                Some(format!("an event may have at most {} hits", Self::MAX_EVENT_HITS))
            } else if layer as usize >= layers {
                Some(format!("its layer is {layer}, and the tracker has {layers}, numbered from 0"))
            } else if let Some((name, value)) = wild {
                Some(format!(
                    "{name} is {value}, and must be finite and at most {} cm in size",
                    Self::MAX_COORDINATE
                ))
            } else {
                (x.abs().max(y.abs()) < Self::MIN_DISTANCE).then(|| {
                    format!(
                        "x is {x} and y is {y}, so the hit is on the beam axis, and has no azimuth"
                    )
                })
            }
        };
        let first = (0..event.len()).find_map(|hit| Some((hit, fault(hit)?)));
        first.map_or(Ok(()), |(hit, reason)| Err(Error::input(name_hit(hit), reason).at_row(hit)))
    }

    /// The same for the event at `position` of an input.
    pub(crate) fn check_at(event: Event<'_>, layers: usize, position: usize) -> Result<()> {
        Self::check(event, layers, |hit| format!("event {position}, hit {hit}"))
            .map_err(|error| error.in_event(position))
    }

    /// Each event with the row of its first hit.
    pub(crate) fn with_first_rows(&self) -> impl Iterator<Item = (Event<'_>, usize)> {
        self.events
            .iter()
            .scan(0, |row, event| Some((event, std::mem::replace(row, *row + event.len()))))
    }

    pub(crate) fn upload(&self, engine: &Engine, batch: Range<usize>) -> Result<DeviceHits> {
        let ([layer, x, y, z], starts) = events::lend(&self.events, batch.clone())?;
        let events = Segments::new(engine, starts)?;
        let first = events::hits_before(&self.events, batch.start);
        let (count, rows) = (events.rows(), first..first + events.rows());
        let layer = Buffer::from_columns(engine, count, [layer].into_iter())?;
        let [x, y, z] =
            [x, y, z].map(|axis| Buffer::from_columns(engine, count, [axis].into_iter()));
        let mut hits = DeviceHits::new(&events, &layer, [&x?, &y?, &z?])?.starting_at(batch.start);
        if let Some(planes) = &self.planes {
            hits = hits.with_planes(&Buffer::from_rows(engine, planes, rows.clone())?)?;
        }
        match &self.ids {
            Some(ids) => hits.with_ids(&Buffer::from_rows(engine, ids, rows)?),
            None => Ok(hits),
        }
    }
}

/// Names the first bad hit, after the kernels have found that there is one.
pub(crate) fn name_bad_hit(hits: &DeviceHits, layers: usize) -> Result<Error> {
    let (starts, layer) = (hits.events().starts().to_vec()?, hits.sensor().to_vec()?);
    let [x, y, z] = hits.position().map(Buffer::to_vec);
    let (x, y, z) = (x?, y?, z?);
    for (position, own) in (hits.first_event()..).zip(starts.windows(2)) {
        let rows = own[0] as usize..own[1] as usize;
        let event = Event::new(&layer[rows.clone()], &x[rows.clone()], &y[rows.clone()], &z[rows])?;
        Measurements::check_at(event, layers, position)?;
    }
    Ok(Error::input("the batch", "the device refused a hit that is valid"))
}
