//! Noticing coordinates in degrees or in several systems, and a search that does not suit the cloud.

use std::path::PathBuf;

use hitcube_io::Message;
use hitcube_io::cloud::{CloudFile, CoordinateSystem, extents};
use hitcube_stages::tensor::{Config, Field, TYPICAL_NEIGHBOURS, suggest_radius};
use hitcube_truth::text::{counted, percent};

use super::summary::Neighbours;

/// A warning is due when more than this share of the points have too few neighbours.
const MANY: f64 = 0.1;
/// A warning is due when a point has more neighbours than this.
const CROWDED: f64 = 10_000.0;
/// A warning is due when the radius is this many times the usual one.
const VAST: f64 = 1e5;
/// The points that are enough to see that most clouds are not in degrees.
const SAMPLE: usize = 64;

/// A warning if some `files` of a folder were not taken as tiles.
pub(super) fn passed_over(files: &[PathBuf]) -> Option<Message> {
    let (first, count) = (files.first()?.display(), counted(files.len(), "file"));
    Some(Message::new(format!(
        "passed over {count} of .txt or .csv beside the tiles, such as {first}; name those that are tiles too"
    )))
}

/// A warning if x and y are degrees, by the file's coordinate system or by the points' extents.
pub(super) fn degrees(file: Option<&CloudFile>, points: &[[f64; 3]]) -> Option<Message> {
    let warning =
        "x and y look like degrees, in which a radius means nothing; project the cloud first";
    (file.is_some_and(CloudFile::is_geographic) || looks_like_degrees(points))
        .then(|| Message::new(warning))
}

/// Whether x and y are in the range of longitude and latitude, and z is far more spread.
fn looks_like_degrees(points: &[[f64; 3]]) -> bool {
    let spreads_if_in_range = |points: &[[f64; 3]]| {
        let [x, y, z] = extents(points);
        let across = (x.end - x.start).max(y.end - y.start);
        let in_range = x.start >= -180.0 && x.end <= 360.0 && y.start >= -90.0 && y.end <= 90.0;
        (in_range && across < 2.0).then_some((across, z.end - z.start))
    };
    // A sample that is out of range proves that the cloud is.
    let sample: Vec<_> = points.iter().copied().step_by(points.len() / SAMPLE + 1).collect();
    let spreads = spreads_if_in_range(&sample).and_then(|_| spreads_if_in_range(points));
    spreads.is_some_and(|(across, up)| across > 0.0 && up > 100.0 * across)
}

/// A warning if `radius` would give a point on a surface so many neighbours that the run is slow,
/// or is too large for the points to keep their digits.
pub(super) fn large_radius(points: &[[f64; 3]], radius: f64) -> Option<Message> {
    let typical = suggest_radius(points, TYPICAL_NEIGHBOURS);
    let neighbours =
        (TYPICAL_NEIGHBOURS as f64 * (radius / typical).powi(2)).min(points.len() as f64);
    if radius > VAST * typical {
        return Some(Message::new(format!(
            "points are rounded to 4e-9 of the radius, so one this large blurs them; {typical} gives about {TYPICAL_NEIGHBOURS} neighbours"
        )));
    }
    (neighbours > CROWDED).then(|| {
        Message::new(format!("this radius gives a point some {neighbours:.0} neighbours, which is slow; {typical} gives about {TYPICAL_NEIGHBOURS}"))
    })
}

/// A warning if points have fewer neighbours than k, or many have too few for their features.
pub(super) fn few_neighbours(scales: &[Neighbours], config: &Config) -> Option<Message> {
    let (&Neighbours { searched, sparse, .. }, largest) = (scales.first()?, scales.last()?);
    let is_unbounded = config.radius.is_none() && !config.best_k;
    if let Some(k) = largest.k.filter(|&k| is_unbounded && (1..k).contains(&largest.most)) {
        let fact = format!(
            " is {k}, and the cloud has only {}, which are all neighbours",
            counted(largest.most as usize, "point")
        );
        return Some(Message::default().option("knn").text(fact));
    }
    let has_features = !config.lists || config.fields.iter().any(|&it| it != Field::Neighbours);
    (has_features && sparse as f64 > MANY * searched as f64).then(|| {
        let share = Message::new(percent(Some(sparse as f64 / searched as f64)))
            .text(" of the points have fewer than 3 neighbours; choose a larger ");
        match scales[0].k {
            Some(k) if k < 3 || config.radius.is_none() => share.option("knn"),
            _ => share.option("radius").text(", and check the cloud's unit"),
        }
    })
}

/// The coordinate systems of the tiles so far.
#[derive(Default)]
pub(super) struct Systems(Vec<(Option<CoordinateSystem>, PathBuf)>);

impl Systems {
    /// Refuses a tile in another system, and warns of one that may be.
    pub fn add(&mut self, tile: &CloudFile) -> hitcube_io::Result<Option<Message>> {
        let system = tile.coordinate_system();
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
