//! Noticing coordinates that are not what they seem: in degrees, in several units or systems, too
//! coarse for the neighbourhood, or far from their viewpoint.

use std::path::{Path, PathBuf};

use hitcube_io::cloud::{CloudFile, CoordinateSystem, extents};
use hitcube_io::{Lookup, Message};
use hitcube_stages::tensor::{Config, Field, TYPICAL_NEIGHBOURS, is_finite, suggest_radius};

use super::input::CLOUD;
use super::rounding::{float_step, rounding_steps};

/// The points by which a cloud is first judged.
const SAMPLE: usize = 64;
/// A step of this share of a neighbourhood's radius tilts normals by about a degree.
const COARSE: f64 = 0.2;
/// A step below this share of the cloud's size is not worth a search for that radius.
const FINE: f64 = 1e-6;
/// A viewpoint is implausible beyond this many times the cloud's size, and beyond this distance.
const FAR: [f64; 2] = [100.0, 1e4];

fn sample_of(points: &[[f64; 3]]) -> Vec<[f64; 3]> {
    // An odd step does not keep meeting one laser of a scanner.
    points.iter().copied().step_by((points.len() / SAMPLE) | 1).filter(is_finite).collect()
}

fn size_of(points: &[[f64; 3]]) -> f64 {
    extents(points).iter().map(|it| it.end - it.start).fold(0.0, f64::max)
}

/// Whether x and y are in the range of longitude and latitude, and z is far more spread.
fn looks_like_degrees(sample: &[[f64; 3]], points: &[[f64; 3]]) -> bool {
    let spreads_if_in_range = |points: &[[f64; 3]]| {
        let [x, y, z] = extents(points);
        let across = (x.end - x.start).max(y.end - y.start);
        let in_range = x.start >= -180.0 && x.end <= 360.0 && y.start >= -90.0 && y.end <= 90.0;
        (in_range && across < 2.0).then_some((across, z.end - z.start))
    };
    // A sample that is out of range proves that the cloud is.
    let spreads = spreads_if_in_range(sample).and_then(|_| spreads_if_in_range(points));
    spreads.is_some_and(|(across, up)| across > 0.0 && up > 100.0 * across)
}

/// The checks of each cloud or tile.
pub(super) struct Checks {
    config: Config,
    /// Whether the user has not said which way normals face.
    faces_up: bool,
    pub lookup: Lookup,
}

impl Checks {
    pub fn new(config: &Config, has_sensors: bool, lookup: &Lookup) -> Self {
        let has_normals = config.fields.contains(&Field::Normal);
        let faces_up = has_normals && !has_sensors && config.viewpoint.is_none();
        Self { config: config.clone(), faces_up, lookup: lookup.clone() }
    }

    /// That of the smallest neighbourhood. `None` if it would take a search to find that a `step` is harmless.
    fn radius(&self, step: f64, sample: &[[f64; 3]], points: &[[f64; 3]]) -> Option<f64> {
        let Config { knn, radii, radius, min_radius, .. } = &self.config;
        let given = radii.iter().chain(radius).copied().reduce(f64::min);
        if knn.is_empty() && given.is_some() {
            return given;
        }
        let k = knn.iter().min().map_or(TYPICAL_NEIGHBOURS, |&k| k as usize);
        let usual = (step > FINE * size_of(sample)).then(|| suggest_radius(points, k))?;
        Some(usual.min(given.unwrap_or(usual)).max(min_radius.unwrap_or(0.0)))
    }

    fn coarse_step(
        &self,
        file: Option<&CloudFile>,
        sample: &[[f64; 3]],
        points: &[[f64; 3]],
    ) -> Option<String> {
        let declared = file.map_or([0.0; 3], CloudFile::steps);
        let rounded = rounding_steps(points);
        let step_of = |axis: usize| {
            let values = sample.iter().map(move |point| point[axis]);
            let varies = values.clone().any(|value| value != sample[0][axis]);
            let stored = if varies { float_step(values).max(declared[axis]) } else { 0.0 };
            (["x", "y", "z"][axis], stored.max(rounded[axis]))
        };
        let (axis, step) = (0..3).map(step_of).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let has_shapes = self.config.fields.iter().any(|&it| it != Field::Neighbours);
        self.radius(step, sample, points).filter(|radius| has_shapes && step >= COARSE * radius).map(|_| {
            format!("{axis} is stored in steps of {step}, which is coarse beside the neighbourhood; save the cloud with more digits, or take more neighbours")
        })
    }

    /// Warns of what is doubtful in `points`, which may be those of `file`.
    pub fn cloud(&self, file: Option<&CloudFile>, points: &[[f64; 3]]) {
        let (path, sample) = (file.map_or(Path::new(CLOUD), CloudFile::path), &sample_of(points));
        let degrees = (file.is_some_and(|it| it.crs().is_geographic())
            || looks_like_degrees(sample, points))
        .then(|| {
            "x and y look like degrees, in which a radius means nothing; project the cloud first"
                .into()
        });
        let distortion = file.and_then(|it| it.crs().warning());
        for warning in
            [degrees, distortion, self.coarse_step(file, sample, points)].into_iter().flatten()
        {
            self.lookup.warn(path, warning.into());
        }
        let own =
            file.and_then(|it| it.viewpoint().ok()?).filter(|it| *it != [0.0; 3] && self.faces_up);
        if own.is_some() {
            let hint = Message::new("it has a viewpoint, and normals face up; ")
                .option_set_to("viewpoint", "file");
            self.lookup.warn(path, hint.text(" turns them towards it"));
        }
        self.viewpoints(path, points, self.config.viewpoint.as_slice());
    }

    /// Warns if the `viewpoints`, or sensors, of the `points` at `path` are all far away.
    pub fn viewpoints(&self, path: &Path, points: &[[f64; 3]], viewpoints: &[[f64; 3]]) {
        let sample = sample_of(points);
        let Some(point) = sample.first() else { return };
        let distance =
            |it: &[f64; 3]| (0..3).map(|axis| (it[axis] - point[axis]).powi(2)).sum::<f64>().sqrt();
        let least = sample_of(viewpoints).iter().map(distance).reduce(f64::min);
        if let Some(least) = least.filter(|&it| it > FAR[1] && it > FAR[0] * size_of(&sample)) {
            let fact = format!(
                "the viewpoint is {least:.2e} away from the cloud, in the cloud's unit; give it in the cloud's coordinates"
            );
            self.lookup.warn(path, fact.into());
        }
    }
}

/// The coordinate systems of the tiles so far.
#[derive(Default)]
pub(super) struct Systems(Vec<(Option<CoordinateSystem>, PathBuf)>);

impl Systems {
    /// Refuses a tile in another system, and warns of one that may be.
    pub fn add(&mut self, tile: &CloudFile) -> hitcube_io::Result<Option<Message>> {
        let system = tile.crs().horizontal();
        if tile.is_empty() || self.0.iter().any(|known| known.0 == system) {
            return Ok(None);
        }
        let name = |it: &Option<CoordinateSystem>| {
            it.as_ref().map_or("not named".into(), ToString::to_string)
        };
        let against = |(other, path): &(_, PathBuf)| {
            format!(
                "its coordinate system is {}, and that of {} is {}",
                name(&system),
                path.display(),
                name(other)
            )
        };
        let kind = |it: &Option<CoordinateSystem>| it.as_ref().map(std::mem::discriminant);
        if let Some(other) = self.0.iter().find(|known| kind(&known.0) == kind(&system)) {
            let reason = format!(
                "{}; the files must share one, so reproject them or run them apart",
                against(other)
            );
            return Err(hitcube_io::Error::new(tile.path(), reason));
        }
        let doubt = |first| {
            format!("{}: {}; they are taken to be the same", tile.path().display(), against(first))
        };
        let warning = self.0.first().map(doubt).map(Message::new);
        self.0.push((system, tile.path().to_owned()));
        Ok(warning)
    }
}
