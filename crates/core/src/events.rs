//! Events of hits in host memory, as the stages that search them take them.

use std::ops::Range;

use cubecl::bytes::Bytes;

use crate::{Column, Error, Result, batch_within};

/// The hits of one event, as columns. They may come in any order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Event<'a> {
    sensor: &'a [u32],
    x: &'a [f32],
    y: &'a [f32],
    z: &'a [f32],
    time: Option<&'a [f32]>,
    errors: Option<[&'a [f32]; 2]>,
}

impl<'a> Event<'a> {
    /// An event of hits at (`x`, `y`, `z`), in the stage's unit of length. The columns must
    /// be equally long.
    pub fn new(sensor: &'a [u32], x: &'a [f32], y: &'a [f32], z: &'a [f32]) -> Result<Self> {
        let lengths = [sensor.len(), x.len(), y.len(), z.len()];
        if lengths != [sensor.len(); 4] {
            let reason = format!("their lengths must be equal, and are {lengths:?}");
            return Err(Error::input("the columns sensor, x, y and z", reason));
        }
        Ok(Self { sensor, x, y, z, time: None, errors: None })
    }

    /// Gives each hit a time in ns, or NaN for none. Count from the event, since an `f32` has only
    /// seven digits. Only `triplets` reads times.
    pub fn with_time(self, time: &'a [f32]) -> Result<Self> {
        expect_length("time", time, self.len()).map(|()| Self { time: Some(time), ..self })
    }

    /// Gives each hit its own standard deviations in x and y, or NaN for its sensor's. Only
    /// `triplets` reads them.
    pub fn with_errors(self, sigma_x: &'a [f32], sigma_y: &'a [f32]) -> Result<Self> {
        expect_length("sigma_x", sigma_x, self.len())?;
        expect_length("sigma_y", sigma_y, self.len())?;
        Ok(Self { errors: Some([sigma_x, sigma_y]), ..self })
    }

    /// Each hit's time, if they have any.
    pub fn time(&self) -> Option<&'a [f32]> {
        self.time
    }

    /// Each hit's standard deviations in x and in y, if they have any.
    pub fn errors(&self) -> Option<[&'a [f32]; 2]> {
        self.errors
    }

    /// The number of hits.
    pub fn len(&self) -> usize {
        self.sensor.len()
    }

    /// Whether there are no hits.
    pub fn is_empty(&self) -> bool {
        self.sensor.is_empty()
    }

    /// Each hit's sensor: a module's number for `triplets`, a detId for `doublets`.
    pub fn sensor(&self) -> &'a [u32] {
        self.sensor
    }

    /// Each hit's x.
    pub fn x(&self) -> &'a [f32] {
        self.x
    }

    /// Each hit's y.
    pub fn y(&self) -> &'a [f32] {
        self.y
    }

    /// Each hit's z.
    pub fn z(&self) -> &'a [f32] {
        self.z
    }
}

fn expect_length(name: &str, column: &[f32], hits: usize) -> Result<()> {
    let reason = || format!("it has {} values, for {hits} hits", column.len());
    (column.len() == hits)
        .then_some(())
        .ok_or_else(|| Error::input(format!("the column {name}"), reason()))
}

/// A column that events may lack. Once one has it, the others have NaN.
#[derive(Debug, Clone, Default)]
struct Optional(Option<Column<f32>>);

impl Optional {
    fn push(&mut self, values: Option<&[f32]>, rows: Range<usize>) {
        if values.is_some() || self.0.is_some() {
            let column = self.0.get_or_insert_default().to_mut();
            column.resize(rows.start, f32::NAN);
            column.extend_from_slice(values.unwrap_or_default());
            column.resize(rows.end, f32::NAN);
        }
    }

    fn get(&self, rows: &Range<usize>) -> Option<&[f32]> {
        self.0.as_ref().map(|column| &column[rows.clone()])
    }
}

/// By their bits, so that events with a NaN equal themselves.
impl PartialEq for Optional {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] =
            [self, other].map(|it| it.0.as_deref().map(bytemuck::cast_slice::<_, u32>));
        ours == theirs
    }
}

/// Any number of events, end to end.
#[derive(Debug, Clone, PartialEq)]
pub struct Events {
    starts: Vec<usize>,
    sensor: Column<u32>,
    x: Column<f32>,
    y: Column<f32>,
    z: Column<f32>,
    /// The time, and the errors in x and y.
    details: [Optional; 3],
}

impl Default for Events {
    fn default() -> Self {
        Self {
            starts: vec![0],
            sensor: Column::default(),
            x: Column::default(),
            y: Column::default(),
            z: Column::default(),
            details: Default::default(),
        }
    }
}

impl Events {
    /// No events yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Events over whole columns, such as vectors or Arrow buffers, without a copy. `starts`
    /// has each event's first row, rising from 0, and then the number of rows.
    pub fn from_columns<S, C>(starts: Vec<usize>, sensor: S, [x, y, z]: [C; 3]) -> Result<Self>
    where
        S: AsRef<[u32]> + Send + 'static,
        C: AsRef<[f32]> + Send + 'static,
    {
        let (sensor, [x, y, z]) = (Column::over(sensor), [x, y, z].map(Column::over));
        let rows = Event::new(&sensor, &x, &y, &z)?.len();
        if (starts.first(), starts.last()) != (Some(&0), Some(&rows)) || !starts.is_sorted() {
            return Err(Error::input(
                "the events",
                format!("their starts must rise from 0 to the {rows} rows"),
            ));
        }
        Ok(Self { starts, sensor, x, y, z, details: Default::default() })
    }

    /// Adds a copy of `event`.
    pub fn push(&mut self, event: Event<'_>) {
        let rows = self.hit_count()..self.hit_count() + event.len();
        let details = [event.time, event.errors.map(|it| it[0]), event.errors.map(|it| it[1])];
        self.details.iter_mut().zip(details).for_each(|(own, more)| own.push(more, rows.clone()));
        self.sensor.to_mut().extend_from_slice(event.sensor);
        self.x.to_mut().extend_from_slice(event.x);
        self.y.to_mut().extend_from_slice(event.y);
        self.z.to_mut().extend_from_slice(event.z);
        self.starts.push(self.sensor.len());
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The hits of all events together.
    pub fn hit_count(&self) -> usize {
        self.sensor.len()
    }

    /// The event at `index`.
    pub fn get(&self, index: usize) -> Option<Event<'_>> {
        (index < self.len()).then(|| self.at(index))
    }

    /// The events in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        (0..self.len()).map(|index| self.at(index))
    }

    fn at(&self, index: usize) -> Event<'_> {
        let rows = self.starts[index]..self.starts[index + 1];
        let [time, sigma_x, sigma_y] = self.details.each_ref().map(|column| column.get(&rows));
        Event {
            time,
            errors: sigma_x.zip(sigma_y).map(Into::into),
            sensor: &self.sensor[rows.clone()],
            x: &self.x[rows.clone()],
            y: &self.y[rows.clone()],
            z: &self.z[rows],
        }
    }
}

/// The columns sensor, x, y and z of some of `all` events, for an upload, and where each event
/// starts in them, followed by the total.
pub fn lend(all: &Events, events: Range<usize>) -> Result<([Bytes; 4], Vec<u32>)> {
    let events = batch_within(&events, all.len(), "event")?;
    let starts = &all.starts[events.start..=events.end];
    let hits = starts[0]..starts[events.len()];
    if u32::try_from(hits.len()).is_err() {
        return Err(Error::out_of_memory(format!("{} hits do not fit one batch", hits.len())));
    }
    let [x, y, z] = [&all.x, &all.y, &all.z].map(|axis| axis.lend(hits.clone()));
    Ok((
        [all.sensor.lend(hits), x, y, z],
        starts.iter().map(|start| (start - starts[0]) as u32).collect(),
    ))
}

/// The time and the two errors of the same events, where they have those.
pub fn lend_details(all: &Events, events: &Range<usize>) -> [Option<Bytes>; 3] {
    let hits = hits_before(all, events.start)..hits_before(all, events.end);
    all.details.each_ref().map(|column| Some(column.0.as_ref()?.lend(hits.clone())))
}

/// Whether any hit has errors of its own.
pub fn has_errors(all: &Events) -> bool {
    all.details[1].0.is_some()
}

/// The rows of `event` by the `starts` of all. An event past the end has none.
pub fn rows_of(starts: &[usize], event: usize) -> Range<usize> {
    let start = |event: usize| starts[event.min(starts.len() - 1)];
    start(event)..start(event.saturating_add(1))
}

/// The hits of the events before `event`, or of all if there is no such event.
pub fn hits_before(all: &Events, event: usize) -> usize {
    all.starts[event.min(all.len())]
}

/// The hits of some `events`, as a share of the `budget` of a full batch.
pub fn share_of_batch(all: &Events, events: &std::ops::Range<usize>, budget: usize) -> f64 {
    hits_before(all, events.end).saturating_sub(hits_before(all, events.start)) as f64
        / budget as f64
}

impl<'a> FromIterator<Event<'a>> for Events {
    fn from_iter<I: IntoIterator<Item = Event<'a>>>(events: I) -> Self {
        let mut all = Self::new();
        events.into_iter().for_each(|event| all.push(event));
        all
    }
}
