//! The whole chain as one stage.

use std::ops::Range;

use hitcube_core::views::{Element, named_column};
use hitcube_core::{Buffer, Chain, Engine, EngineInternals, Error, Result, Stage};
use hitcube_doublets::{DeviceEvents, DevicePairs, Doublets};
use hitcube_fit::{Detector, DeviceFits, Fit};
use hitcube_primitives::DeviceHits;

use crate::{
    Anchors, Config, DeviceFound, DeviceVertices, Finder, Measurements, Pass, ToFit, ToVertices,
    Tracker, Tracks, VertexFinder,
};

type FromHits = Chain<Chain<Finder, Fit, ToFit>, VertexFinder, ToVertices>;

#[derive(Debug, Clone)]
enum Start {
    Hits(Box<FromHits>),
    Doublets(Box<Chain<Doublets, FromHits, Anchors>>),
}

/// From hits to fitted tracks and vertices, made ready for one engine, config and tracker. It is a
/// [`Chain`] of the [`Finder`], the fit and the [`VertexFinder`].
#[derive(Debug, Clone)]
pub struct Reconstruction {
    config: Config,
    start: Start,
}

/// A batch of events on a device. The kernels check its hits.
#[derive(Debug, Clone)]
pub struct DeviceMeasurements(Uploaded);

#[derive(Debug, Clone)]
enum Uploaded {
    Hits(Box<DeviceHits>),
    Stacked(Box<DeviceEvents>),
}

/// The results of a batch on a device.
#[derive(Debug, Clone)]
pub struct DeviceTracks {
    pairs: Option<DevicePairs>,
    rest: ((DeviceFound, DeviceFits), DeviceVertices),
}

fn from_hits(engine: &Engine, config: &Config, tracker: &Tracker) -> Result<FromHits> {
    let fit = Fit::new(engine, &config.fit_config(tracker)?, &Detector::of_tracker(tracker))?;
    let fitted = Chain::new(Finder::new(engine, config, tracker)?, ToFit, fit)?;
    Chain::new(fitted, ToVertices, VertexFinder::new(engine, config)?)
}

fn other_kind() -> Error {
    Error::input("the batch", "only one of it and this stage starts with mini-doublets")
}

impl Reconstruction {
    /// Checks `config` and uploads the tracker. Kernels are compiled on first use.
    pub fn new(engine: &Engine, config: &Config, tracker: &Tracker) -> Result<Self> {
        Ok(Self {
            config: config.clone(),
            start: Start::Hits(from_hits(engine, config, tracker)?.into()),
        })
    }

    /// The same for a tracker of stacked sensors. A hit's sensor is its detId, and tracks are made of
    /// the anchors of the pairs that `doublets` selects.
    pub fn after_doublets(doublets: Doublets, config: &Config, tracker: &Tracker) -> Result<Self> {
        let mut config = config.clone();
        config.passes.get_or_insert_with(Pass::for_doublets);
        let (anchors, rest) =
            (Anchors::new(&doublets, tracker)?, from_hits(doublets.engine(), &config, tracker)?);
        Ok(Self { config, start: Start::Doublets(Chain::new(doublets, anchors, rest)?.into()) })
    }

    fn rest(&self) -> &FromHits {
        match &self.start {
            Start::Hits(chain) => chain,
            Start::Doublets(chain) => chain.second(),
        }
    }

    /// The stage's config.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The stage's tracker.
    pub fn tracker(&self) -> &Tracker {
        self.rest().first().first().tracker()
    }

    /// Makes a batch of `hits` that are already on the device. [`Stage::process`] checks them.
    pub fn adopt(&self, hits: &DeviceHits) -> Result<DeviceMeasurements> {
        Ok(DeviceMeasurements(match &self.start {
            Start::Hits(_) => Uploaded::Hits(hits.clone().into()),
            Start::Doublets(chain) => Uploaded::Stacked(
                chain.first().adopt(hits.events(), hits.sensor(), hits.position())?.into(),
            ),
        }))
    }
}

impl DeviceTracks {
    /// What the finder found.
    pub fn found(&self) -> &DeviceFound {
        &self.rest.0.0
    }

    /// The fit of each track.
    pub fn fits(&self) -> &DeviceFits {
        &self.rest.0.1
    }

    /// The vertices.
    pub fn vertices(&self) -> &DeviceVertices {
        &self.rest.1
    }

    /// A column of any of those three, in a buffer of its own on the device.
    pub fn column<T: Element>(&self, name: &str) -> Result<Buffer<T>> {
        named_column(
            &[self.found().views(), self.fits().views(), self.vertices().views(name)?].concat(),
            name,
        )
    }
}

impl Stage for Reconstruction {
    const NAME: &'static str = "tracks";

    type Input = Measurements;
    type Output = Tracks;
    /// The positions of the batch's events.
    type Batch = Range<usize>;
    type DeviceInput = DeviceMeasurements;
    type DeviceOutput = DeviceTracks;

    fn engine(&self) -> &Engine {
        self.rest().engine()
    }

    fn batches(&self, input: &Measurements) -> Result<Vec<Range<usize>>> {
        match &self.start {
            Start::Hits(chain) => chain.batches(input),
            Start::Doublets(chain) => chain.batches(input.events()),
        }
    }

    fn split(&self, input: &Measurements, batch: &Range<usize>) -> Option<[Range<usize>; 2]> {
        self.rest().split(input, batch)
    }

    fn lone_event(&self, batch: &Range<usize>) -> Option<usize> {
        hitcube_core::lone_item(batch)
    }

    fn share(&self, input: &Measurements, batch: &Range<usize>) -> f64 {
        match &self.start {
            Start::Hits(chain) => chain.share(input, batch),
            Start::Doublets(chain) => chain.share(input.events(), batch),
        }
    }

    fn upload(&self, input: &Measurements, batch: &Range<usize>) -> Result<DeviceMeasurements> {
        self.engine().directly(|| {
            Ok(DeviceMeasurements(match &self.start {
                Start::Hits(chain) => Uploaded::Hits(chain.upload(input, batch)?.into()),
                Start::Doublets(chain) => {
                    Uploaded::Stacked(chain.upload(input.events(), batch)?.into())
                }
            }))
        })
    }

    fn process(&self, input: &DeviceMeasurements) -> Result<DeviceTracks> {
        self.engine().directly(|| match (&self.start, &input.0) {
            (Start::Hits(chain), Uploaded::Hits(hits)) => {
                Ok(DeviceTracks { pairs: None, rest: chain.process(hits)? })
            }
            (Start::Doublets(chain), Uploaded::Stacked(hits)) => {
                chain.process(hits).map(|(pairs, rest)| DeviceTracks { pairs: Some(pairs), rest })
            }
            _ => Err(other_kind()),
        })
    }

    fn download(&self, results: &DeviceTracks, output: &mut Tracks) -> Result<()> {
        match (&self.start, &results.pairs) {
            (Start::Hits(chain), None) => chain.download(&results.rest, &mut output.parts.1),
            (Start::Doublets(chain), Some(pairs)) => {
                chain.download(&(pairs.clone(), results.rest.clone()), &mut output.parts)
            }
            _ => Err(other_kind()),
        }
    }

    fn reference(&self, input: &Measurements) -> Result<Tracks> {
        let parts = match &self.start {
            Start::Hits(chain) => (Default::default(), chain.reference(input)?),
            Start::Doublets(chain) => chain.reference(input.events())?,
        };
        Ok(Tracks { parts })
    }
}
