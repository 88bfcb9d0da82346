//! What follows from a config and a detector together, for the kernels and the reference alike.

use hitcube_core::{Error, Result, events};
use hitcube_vertices::Selection;

use crate::config::{MM_PER_CM, PARALLEL_UNITS, PARALLEL_WINDOW};
use crate::data::planes::{PlaneRecord, plane_records};
use crate::{Config, Detector, Events, Method, Plane};

/// The cuts of the methods that search station by station.
#[derive(Debug, Clone, Copy)]
pub struct StationCuts {
    /// In units of the sort key.
    pub window: u32,
    /// The units of the key for each mm in x, or 0 if the key is the azimuth.
    pub units_per_mm: f32,
    pub max_scatter: f32,
    pub max_slope: f32,
    pub candidates: u32,
    pub first_candidates: u32,
    pub max_three_hit_chi2: f32,
    pub seed_gaps: u32,
    pub both_ways: bool,
}

#[derive(Debug, Clone)]
pub struct Setup {
    pub config: Config,
    pub detector: Detector,
    pub cuts: StationCuts,
    pub planes: Vec<PlaneRecord>,
    /// The stations under test.
    pub tested: usize,
}

impl Setup {
    pub fn new(config: &Config, detector: &Detector) -> Result<Self> {
        config.validate()?;
        let (sides, planes) = (detector.modules_per_station(), plane_records(detector, config)?);
        let tested = detector.planes().iter().filter(|plane| plane.under_test).count() / sides;
        let (azimuth, parallel) = (&config.azimuth, &config.parallel);
        let is_plain = config.method == Method::Azimuth && sides == 1;
        let cuts = match config.method {
            Method::Parallel => StationCuts {
                window: PARALLEL_WINDOW,
                units_per_mm: PARALLEL_UNITS / parallel.tolerance,
                max_scatter: parallel.tolerance * parallel.tolerance,
                max_slope: parallel.max_slope,
                candidates: parallel.candidates,
                first_candidates: parallel.candidates,
                max_three_hit_chi2: f32::MAX,
                seed_gaps: config.seed_gaps.unwrap_or(2),
                both_ways: config.both_ways.unwrap_or(true),
            },
            _ => StationCuts {
                window: azimuth.window_units(),
                units_per_mm: 0.0,
                max_scatter: azimuth.max_scatter,
                max_slope: f32::MAX,
                candidates: azimuth.candidates,
                first_candidates: azimuth.first_candidates,
                max_three_hit_chi2: azimuth.max_three_hit_chi2,
                seed_gaps: config.seed_gaps.unwrap_or(is_plain.into()),
                both_ways: config.both_ways.unwrap_or(is_plain || config.time_window.is_some()),
            },
        };
        let setup =
            Self { config: config.clone(), detector: detector.clone(), cuts, planes, tested };
        if setup.smooths() && setup.planes.len() > Detector::MAX_SMOOTHED_MODULES {
            let reason = format!(
                "has {} modules, and the limit for residuals, outliers and modules under test is {}",
                setup.planes.len(),
                Detector::MAX_SMOOTHED_MODULES
            );
            return Err(Error::config("module_z", reason));
        }
        Ok(setup)
    }

    pub fn smooths(&self) -> bool {
        self.config.smooth || self.config.outliers.is_some() || self.tested > 0
    }

    /// Whether hits must be moved, or their modules numbered anew.
    pub fn moves_hits(&self) -> bool {
        let is_moved = |plane: &Plane| plane.shift != [0.0; 2] || plane.rotation != 0.0;
        self.tested > 0 || self.detector.planes().iter().any(is_moved)
    }

    /// Whether the search does more than in the VELO.
    pub fn is_extended(&self) -> bool {
        let StationCuts { seed_gaps, both_ways, .. } = self.cuts;
        self.config.method == Method::Parallel
            || seed_gaps > 0
            || both_ways
            || self.config.time_window.is_some()
    }

    /// The modules that scatter a track which has no hit in them: all or none. Of a station's two
    /// modules, it is not known which the track crossed.
    pub fn crossed_modules(&self) -> u32 {
        if self.detector.modules_per_station() == 1 { self.planes.len() as u32 } else { 0 }
    }

    /// Whether x and y may have different errors, if hits do or do not have their `own_errors`.
    pub fn has_y_errors(&self, own_errors: bool) -> bool {
        own_errors || self.detector.planes().iter().any(|plane| plane.resolution.is_some())
    }

    /// Whether the fit needs more of a hit than its position.
    pub fn is_detailed(&self, own_errors: bool) -> bool {
        self.has_y_errors(own_errors)
            || self.smooths()
            || self.crossed_modules() > 0
            || self.planes.iter().any(|plane| plane.noise >= 0.0)
    }

    /// Whether the results for `input` have the columns of y's errors.
    pub fn writes_y(&self, input: &Events) -> bool {
        self.has_y_errors(events::has_errors(input))
    }

    /// The tracks that make vertices, if those are wanted.
    pub fn vertex_selection(&self) -> Option<Selection> {
        let (it, squared_cm) =
            (&self.config.vertices, |mm: f32| (mm / MM_PER_CM) * (mm / MM_PER_CM));
        it.find.then(|| Selection {
            min_ndf: 2 * it.min_hits - 4,
            max_z_variance: squared_cm(it.max_z0_error),
            beam_variance: squared_cm(it.beam_width),
            beam: it.beam.map(|it| it / MM_PER_CM),
            // No track has quite its whole weight.
            min_weight: it.min_tracks as f32 - 0.2,
            min_distance: it.min_distance / MM_PER_CM,
            centimetre: MM_PER_CM,
        })
    }
}
