//! Track finding and point-cloud features, written once as
//! [CubeCL](https://github.com/tracel-ai/cubecl) kernels,
//! with the same answer on CUDA, on Vulkan, Metal or DX12 through wgpu, and on the CPU.
//!
//! The features `cpu`, `wgpu` and `cuda` choose the backends that are built in.
//! [`open`] gives an [`Engine`] for one device. A [`Stage`] is built on it once, and then
//! run many times:
//!
//! ```
//! use hitcube::triplets::{Config, Detector, Event, Events, Triplets};
//! use hitcube::{BackendChoice, EngineOptions, Stage};
//!
//! let engine = hitcube::open(BackendChoice::Auto, &EngineOptions::default())?;
//! let telescope = Detector::new(vec![100.0, 120.0, 140.0, 160.0], 1)?;
//! let finder = Triplets::new(&engine, &Config::default(), &telescope)?;
//!
//! let (x, y) = ([10.0, 12.0, 14.0, 16.0], [5.0, 6.0, 7.0, 8.0]);
//! let mut events = Events::new();
//! events.push(Event::new(&[0, 1, 2, 3], &x, &y, telescope.module_z())?);
//!
//! let tracks = finder.run(&events)?;
//! let track = tracks.iter().next().expect("one track");
//! assert_eq!(track.hits(), [3, 2, 1, 0]);
//! assert!((track.beam().tx - 0.1).abs() < 1e-6);
//! # Ok::<(), hitcube::Error>(())
//! ```
//!
//! All that is documented here stays in later releases. A limit such as `MAX_HITS` may rise.

mod backends;
pub mod interop;
pub mod testing;

pub use backends::{BackendChoice, devices, open, open_all};
pub use hitcube_core::{
    Check, Compare, Comparison, DeviceInfo, DeviceKind, DeviceUse, Engine, EngineOptions, Error,
    Limits, MathMode, Pool, Pooled, Result, Schedule, Stage, Transfers,
};

/// For a stage whose batches are runs of its input's items.
pub mod batches {
    pub use hitcube_core::{batches_by_weight as by_weight, even_batches as even, halves};
}

/// Pairs of hits in stacked sensors that point back to the beam line.
pub mod doublets {
    pub use hitcube_doublets::{
        Config, DeviceEvents, DevicePairs, Doublets, Event, Events, Field, Geometry, Module, Pair,
        Pairs, Placement, Side,
    };
}

/// A Kalman fit of tracks in a barrel of silicon layers inside a solenoid.
pub mod fit {
    pub use hitcube_fit::{
        Candidates, Config, Cuts, Detector, DeviceCandidates, DeviceFits, FieldPolynomial, Fit,
        Fits, Fitted, Hit, Layer, Precision, State, Status,
    };
}

/// Circles through the beam axis in a continuous stream of straw-tube hits.
pub mod straws {
    pub use hitcube_straws::{
        Config, Counts, DeviceHits, DeviceTracks, Hits, Selection, Skewlet, SkewletSearch, Straws,
        Stream, Track, Tracks, Tube, TubeSearch, Tubes,
    };
}

/// The distribution tensor, normal and shape of each point's neighbourhood in a cloud.
pub mod tensor {
    #[doc(hidden)]
    pub use hitcube_tensor::Values;
    pub use hitcube_tensor::{
        Centre, Cloud, Config, DeviceCloud, DeviceFeatures, Features, Field, Fragment, Precision,
        TYPICAL_NEIGHBOURS, Tensor, Weight, suggest_radius,
    };
}

/// Straight tracks in a pixel telescope, by triplet seeding and forwarding.
pub mod triplets {
    pub use hitcube_triplets::{
        AzimuthConfig, Config, Detector, DeviceEvents, DeviceTracks, Event, Events, FitConfig,
        Method, OriginalConfig, State, Track, Tracks, Triplets,
    };
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExample;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/pipelines.md")]
struct PipelineExamples;
