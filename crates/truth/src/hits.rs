//! The hits of one event, as simulators and readers make them.

use hitcube_stages::triplets::Event;

/// The hits of one event, owned.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Hits {
    sensor: Vec<u32>,
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
    time: Option<Vec<f32>>,
    errors: Option<[Vec<f32>; 2]>,
}

impl Hits {
    /// Adds a hit.
    pub fn push(&mut self, sensor: u32, [x, y, z]: [f32; 3]) {
        self.sensor.push(sensor);
        self.x.push(x);
        self.y.push(y);
        self.z.push(z);
    }

    /// Adds hits from columns of equal length.
    pub fn extend(&mut self, sensors: impl IntoIterator<Item = u32>, position: [&[f64]; 3]) {
        self.sensor.extend(sensors);
        for (own, more) in [&mut self.x, &mut self.y, &mut self.z].into_iter().zip(position) {
            own.extend(more.iter().map(|&value| value as f32));
        }
    }

    /// Gives each hit its time, and its errors in x and y, where the input has those. No more may be added.
    #[must_use]
    pub fn with_details(self, time: Option<Vec<f32>>, errors: Option<[Vec<f32>; 2]>) -> Self {
        Self { time, errors, ..self }
    }

    /// The hits as the stage takes them.
    pub fn event(&self) -> Event<'_> {
        Event::new(&self.sensor, &self.x, &self.y, &self.z)
            .and_then(|event| self.time.as_ref().map_or(Ok(event), |time| event.with_time(time)))
            .and_then(|event| {
                self.errors.as_ref().map_or(Ok(event), |[x, y]| event.with_errors(x, y))
            })
            .expect("the columns grow together")
    }
}

impl FromIterator<(u32, [f32; 3])> for Hits {
    fn from_iter<I: IntoIterator<Item = (u32, [f32; 3])>>(hits: I) -> Self {
        let hits = hits.into_iter();
        let room = hits.size_hint().0;
        let [x, y, z] = [(); 3].map(|()| Vec::with_capacity(room));
        let mut all = Self { sensor: Vec::with_capacity(room), x, y, z, ..Self::default() };
        hits.for_each(|(sensor, position)| all.push(sensor, position));
        all
    }
}
