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
//! The feature `io` adds functions to each stage's module that read and write its files, and
//! `simulate` adds its simulator and its score. Both are off by default.
//!
//! All that is documented here stays in later releases. A limit such as `MAX_HITS` may rise.

mod backends;
pub mod interop;
pub mod testing;

pub use backends::{BackendChoice, devices, open, open_all, open_pool};
pub use hitcube_core::{
    Chain, Check, Compare, Comparison, DeviceInfo, DeviceKind, DeviceUse, Engine, EngineOptions,
    Error, Limits, Link, MathMode, Pool, Pooled, Result, Schedule, Stage, Transfers,
};

#[cfg(any(feature = "io", feature = "simulate"))]
pub use hitcube_truth::Figures;

/// What the file functions of all stages share. It needs the feature `io`.
///
/// An error about a file is an [`Error::Input`] whose place is the file. [`Error::event`] and
/// [`Error::row`] say where in it the fault is.
///
/// The LAZ and Parquet decoders panic on some damaged files. That becomes an error too, but the
/// program's panic hook sees it first, and with `panic = "abort"` it ends the program.
#[cfg(feature = "io")]
pub mod io {
    pub use hitcube_jobs::library::{Files, Report, Warning, read_config};
    pub use hitcube_jobs::{ColumnMap, LengthUnit};
}

/// For a stage whose batches are runs of its input's items.
pub mod batches {
    pub use hitcube_core::{batches_by_weight as by_weight, even_batches as even, halves};
}

/// Pairs of hits in stacked sensors that point back to the beam line.
pub mod doublets {
    pub use hitcube_stages::doublets::{
        Config, DeviceEvents, DevicePairs, Doublets, Event, Events, Field, Geometry, Module, Pair,
        Pairs, Placement, Side,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::doublets::library::{
        Options, read_events, read_events_with, read_geometry, run_files, write_pairs,
    };
    #[cfg(any(feature = "io", feature = "simulate"))]
    pub use hitcube_truth::doublets::scenario::default_geometry;
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::doublets::scenario::{Scenario, Simulated, simulate};
}

/// A Kalman fit of tracks in silicon barrels and disks inside a solenoid.
pub mod fit {
    pub use hitcube_stages::fit::{
        Candidates, Config, Cuts, Detector, DeviceCandidates, DeviceFits, FieldPolynomial, Fit,
        Fits, Fitted, Hit, Layer, Perigee, Precision, Residual, State, StateKind, Status,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::fit::library::{
        Options, TrackMl, config_for, read_candidates, read_detector, run_files, write_fits,
        write_residuals,
    };
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::fit::scenario::{Scenario, Simulated, simulate};
}

/// Circles through the beam axis in a continuous stream of straw-tube hits.
pub mod straws {
    pub use hitcube_stages::straws::{
        Config, Counts, DeviceHits, DeviceTracks, Fit, FitConfig, Hits, Selection, Skewlet,
        SkewletSearch, Straws, Stream, Track, Tracks, Tube, TubeSearch, Tubes,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::straws::library::{
        Options, read_hits, read_hits_with, read_tubes, run_files, write_tracks,
    };
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::straws::scenario::{Scenario, Simulated, simulate};
}

/// The distribution tensor, normal and shape of each point's neighbourhood in a cloud.
pub mod tensor {
    #[doc(hidden)]
    pub use hitcube_stages::tensor::Values;
    pub use hitcube_stages::tensor::{
        Centre, Cloud, Config, Convention, DeviceCloud, DeviceFeatures, Features, Field, Fragment,
        MAX_K, NO_NEIGHBOUR, Precision, TYPICAL_NEIGHBOURS, Tensor, Weight, suggest_radius,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::tensor::library::{CloudFile, Options, run_files};
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::tensor::scenario::{Scenario, Simulated, simulate};
}

/// Curved tracks in a silicon tracker, from hits to fits and primary vertices.
pub mod tracks {
    pub use hitcube_stages::tracks::{
        Anchors, Candidate, Coil, Config, DeviceFound, DeviceMeasurements, DevicePerigees,
        DeviceTracks, DeviceVertices, Event, Events, Field, FieldMap, Finder, Found, Measurements,
        Pass, Perigees, Plane, Preset, Reconstruction, Shape, Surface, ToFit, ToVertices, Track,
        Tracker, TrackerLayer, Tracks, Vertex, VertexConfig, VertexFinder, Vertices,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::tracks::library::{
        Options, read_events, read_events_with, read_tracker, run_files, write_tracks,
        write_vertices,
    };
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::tracks::scenario::{Scenario, Simulated, simulate};
}

/// Straight tracks in a pixel telescope, by triplet seeding and forwarding.
pub mod triplets {
    pub use hitcube_stages::triplets::{
        AzimuthConfig, Config, Detector, DeviceEvents, DeviceTracks, DeviceVertices, Event, Events,
        FitConfig, Method, OriginalConfig, ParallelConfig, Plane, Residual, State, Track, Tracks,
        Triplets, Vertex, VertexConfig, Vertices,
    };

    #[cfg(feature = "io")]
    pub use hitcube_jobs::triplets::library::{
        Options, read_detector, read_events, read_events_for, read_events_with, run_files,
        write_residuals, write_tracks, write_vertices,
    };
    #[cfg(feature = "simulate")]
    pub use hitcube_truth::triplets::scenario::{Scenario, Simulated, simulate};
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
struct ReadmeExample;

#[cfg(all(doctest, feature = "io", feature = "simulate"))]
#[doc = include_str!("../../../docs/pipelines.md")]
struct PipelineExamples;
