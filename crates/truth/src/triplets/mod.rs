//! Truth for the triplets stage.

mod cases;
mod score;
mod simulate;

pub use cases::case;
pub(crate) use cases::cases;
pub use score::{Category, Score, Tally};
pub use simulate::Simulator;

use hitcube::triplets::Event;

/// A simulated particle.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Particle {
    /// The signed PDG code.
    pub pid: i32,
    /// The momentum, in MeV.
    pub p: f64,
    /// Whether it left enough hits in the telescope to be found.
    pub has_velo: bool,
    /// Whether it also crossed the trackers downstream.
    pub is_long: bool,
    /// Whether it comes from the decay of a strange hadron.
    pub from_strange: bool,
    /// Whether it comes from the decay of a beauty hadron.
    pub from_beauty: bool,
    /// The positions of its hits in the event.
    pub hits: Vec<u32>,
}

/// The hits of one event, owned.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Hits {
    module: Vec<u32>,
    x: Vec<f32>,
    y: Vec<f32>,
    z: Vec<f32>,
}

impl Hits {
    /// Adds a hit.
    pub fn push(&mut self, module: u32, [x, y, z]: [f32; 3]) {
        self.module.push(module);
        self.x.push(x);
        self.y.push(y);
        self.z.push(z);
    }

    /// The hits as the stage takes them.
    pub fn event(&self) -> Event<'_> {
        Event::new(&self.module, &self.x, &self.y, &self.z).expect("the columns grow together")
    }
}

impl FromIterator<(u32, [f32; 3])> for Hits {
    fn from_iter<I: IntoIterator<Item = (u32, [f32; 3])>>(hits: I) -> Self {
        let hits = hits.into_iter();
        let room = hits.size_hint().0;
        let [x, y, z] = [(); 3].map(|()| Vec::with_capacity(room));
        let mut all = Self { module: Vec::with_capacity(room), x, y, z };
        hits.for_each(|(module, position)| all.push(module, position));
        all
    }
}
