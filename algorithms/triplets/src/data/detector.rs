//! The telescope's geometry, and the check of hits against it.

use hitcube_core::{Error, Result, within};

use super::planes::SIGMAS;
use crate::config::MIN_Z_STEP;
use crate::{Event, Method, Plane};

pub(crate) const VELO_Z: [i16; 52] = [
    -288, -275, -263, -250, -238, -225, -213, -200, -138, -125, -63, -50, -38, -25, -13, 0, 11, 24,
    36, 49, 61, 74, 86, 99, 111, 124, 136, 149, 161, 174, 186, 199, 211, 224, 236, 249, 261, 274,
    311, 324, 386, 399, 486, 499, 586, 599, 636, 649, 686, 699, 736, 749,
];

/// The limit on the size of a hit's time, in ns.
const MAX_TIME: f32 = 1e18;
/// The least distance between stations, in mm.
const MIN_STATION_GAP: f32 = 0.1;

/// Modules that stand across the z axis. Neighbouring modules form stations: of two,
/// one on each side of the beam, as in the VELO, or of one, as in a plain telescope.
#[derive(Debug, Clone, PartialEq)]
pub struct Detector {
    module_z: Vec<f32>,
    modules_per_station: usize,
    planes: Vec<Plane>,
    /// For each module, the z between which its hits lie. Those of different stations
    /// never meet, so no line through two hits divides by zero.
    pub(crate) slabs: Vec<[f32; 2]>,
}

impl Default for Detector {
    fn default() -> Self {
        Self::velo()
    }
}

impl Detector {
    /// The most modules in a detector.
    pub const MAX_MODULES: usize = 1024;
    /// The most for the smoother, whose time grows with the square of a track's length.
    pub const MAX_SMOOTHED_MODULES: usize = 128;
    /// The greatest size of a coordinate, in mm.
    pub const MAX_COORDINATE: f32 = 1e5;

    /// The 52 modules of the LHCb vertex locator.
    pub fn velo() -> Self {
        Self::new(VELO_Z.map(f32::from).to_vec(), 2).expect("the VELO is a valid detector")
    }

    /// A detector whose module `m` stands at `module_z[m]`. It needs at least three
    /// stations, in order of rising z.
    pub fn new(module_z: Vec<f32>, modules_per_station: usize) -> Result<Self> {
        within("modules_per_station", modules_per_station, 1..=2)?;
        let (count, least) = (module_z.len(), 3 * modules_per_station);
        if !(least..=Self::MAX_MODULES).contains(&count)
            || !count.is_multiple_of(modules_per_station)
        {
            let reason = format!(
                "has {count} modules, and must have whole stations of {modules_per_station}, \
                 from {least} to {} modules in all",
                Self::MAX_MODULES
            );
            return Err(Error::config("module_z", reason));
        }
        for (module, &z) in module_z.iter().enumerate() {
            within(
                &format!("module_z[{module}]"),
                z,
                -Self::MAX_COORDINATE..=Self::MAX_COORDINATE,
            )?;
        }
        let slabs = station_slabs(&module_z, modules_per_station)?;
        let slabs = (0..count).map(|module| slabs[module / modules_per_station]).collect();
        Ok(Self { module_z, modules_per_station, planes: vec![Plane::default(); count], slabs })
    }

    /// The same detector with a [`Plane`] for each module. A station is under test as a whole, and
    /// at least three must not be.
    pub fn with_planes(self, planes: Vec<Plane>) -> Result<Self> {
        let (count, sides) = (self.module_z.len(), self.modules_per_station);
        if planes.len() != count {
            return Err(Error::config(
                "planes",
                format!("has {}, for {count} modules", planes.len()),
            ));
        }
        planes.iter().enumerate().try_for_each(|(module, plane)| plane.validate(module))?;
        if let Some(station) =
            planes.chunks(sides).position(|it| it[0].under_test != it[sides - 1].under_test)
        {
            let reason = format!(
                "must be the same for the modules {} and {}, which are one station",
                2 * station,
                2 * station + 1
            );
            return Err(Error::config("under_test", reason));
        } else if planes.iter().filter(|plane| !plane.under_test).count() < 3 * sides {
            return Err(Error::config("under_test", "must leave three stations to find tracks in"));
        }
        Ok(Self { planes, ..self })
    }

    /// Each module's errors, material and alignment.
    pub fn planes(&self) -> &[Plane] {
        &self.planes
    }

    /// The nominal z of each module, in mm.
    pub fn module_z(&self) -> &[f32] {
        &self.module_z
    }

    /// The number of modules in a station, 1 or 2.
    pub fn modules_per_station(&self) -> usize {
        self.modules_per_station
    }

    /// Checks that `method` can search `event`: every hit has a module of this detector,
    /// finite coordinates and a z nearer its own station than any other, and no module
    /// is past [`Method::max_module_hits`]. `name_hit` words the place of a hit from its
    /// position in the event.
    pub fn check(
        &self,
        event: Event<'_>,
        method: Method,
        name_hit: impl Fn(usize) -> String,
    ) -> Result<()> {
        let limit = method.max_module_hits();
        if self.holds_all(event) && event.len() <= limit {
            return Ok(());
        }
        let mut counts = vec![0; self.module_z.len()];
        for hit in 0..event.len() {
            let refuse = |reason| Err(Error::input(name_hit(hit), reason).at_row(hit));
            if let Some(reason) = self.fault(event, hit) {
                return refuse(reason);
            }
            let module = event.sensor()[hit] as usize;
            counts[module] += 1;
            if counts[module] > limit {
                return refuse(format!(
                    "module {module} has more than {limit} hits in one event, which is the limit of this method"
                ));
            }
        }
        Ok(())
    }

    /// The quick form of [`Detector::fault`], without branches.
    fn holds_all(&self, event: Event<'_>) -> bool {
        let bounded = |values: &[f32]| {
            values.iter().fold(true, |all, value| all & (value.abs() <= Self::MAX_COORDINATE))
        };
        let in_slabs = event.sensor().iter().zip(event.z()).fold(true, |all, (&module, &z)| {
            let [low, high] = *self.slabs.get(module as usize).unwrap_or(&[0.0; 2]);
            all & (low < z) & (z < high)
        });
        let has_details = event.time().is_some() || event.errors().is_some();
        in_slabs
            && bounded(event.x())
            && bounded(event.y())
            && !(has_details && (0..event.len()).any(|hit| detail_fault(event, hit).is_some()))
    }

    fn fault(&self, event: Event<'_>, hit: usize) -> Option<String> {
        let (module, z) = (event.sensor()[hit] as usize, event.z()[hit]);
        let Some(&[low, high]) = self.slabs.get(module) else {
            let last = self.module_z.len() - 1;
            return Some(format!(
                "module {module} is not in the detector, whose modules are 0 to {last}"
            ));
        };
        for (name, value) in [("x", event.x()[hit]), ("y", event.y()[hit]), ("z", z)] {
            if !value.is_finite() {
                return Some(format!("{name} is {value}, and must be finite"));
            } else if name != "z" && value.abs() > Self::MAX_COORDINATE {
                return Some(format!(
                    "{name} is {value} mm, past the limit of {} mm",
                    Self::MAX_COORDINATE
                ));
            }
        }
        (z <= low || z >= high)
            .then(|| {
                format!(
                    "z is {z} mm, but module {module} of the detector stands at {} mm; check the \
                 units and the module numbers, or describe the detector that made these hits",
                    self.module_z[module]
                )
            })
            .or_else(|| detail_fault(event, hit))
    }
}

fn detail_fault(event: Event<'_>, hit: usize) -> Option<String> {
    if let Some(time) = event.time().map(|it| it[hit]).filter(|time| time.abs() > MAX_TIME) {
        return Some(format!(
            "the time is {time} ns from the event's, past the limit of {MAX_TIME:e} ns"
        ));
    }
    let mut sigmas = ["sigma_x", "sigma_y"].into_iter().zip(event.errors()?.map(|it| it[hit]));
    let (name, sigma) = sigmas.find(|(_, sigma)| !sigma.is_nan() && !SIGMAS.contains(sigma))?;
    Some(format!(
        "{name} is {sigma} mm, and must be from {} to {} mm",
        SIGMAS.start(),
        SIGMAS.end()
    ))
}

/// Each station's share of the z axis: up to half way to its neighbours.
fn station_slabs(module_z: &[f32], modules_per_station: usize) -> Result<Vec<[f32; 2]>> {
    let extent = |station: &[f32]| {
        let (first, last) = (station[0], station[station.len() - 1]);
        [first.min(last), first.max(last)]
    };
    let extents: Vec<[f32; 2]> = module_z.chunks(modules_per_station).map(extent).collect();
    let gaps: Vec<f32> = extents.windows(2).map(|pair| pair[1][0] - pair[0][1]).collect();
    if let Some(station) = gaps.iter().position(|&gap| gap < MIN_STATION_GAP) {
        let reason = format!(
            "must rise by at least {MIN_STATION_GAP} mm from station to station, but goes from \
             {} to {} at module {}",
            extents[station][1],
            extents[station + 1][0],
            (station + 1) * modules_per_station
        );
        return Err(Error::config("module_z", reason));
    }
    let mut borders = vec![extents[0][0] - gaps[0] / 2.0];
    for (station, [_, high]) in extents.iter().enumerate() {
        borders.push(high + gaps[station.min(gaps.len() - 1)] / 2.0);
    }
    Ok(borders.windows(2).map(|pair| [pair[0] + MIN_Z_STEP, pair[1] - MIN_Z_STEP]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn complaint(module: u32, x: f32, z: f32) -> Option<String> {
        let (module, x, z) = ([0, module], [1.0, x], [-288.0, z]);
        let event = Event::new(&module, &x, &[0.0; 2], &z).unwrap();
        let checked = Detector::velo().check(event, Method::Azimuth, |hit| format!("hit {hit}"));
        checked.err().map(|error| error.to_string())
    }

    #[test]
    fn a_bad_hit_is_named_with_its_cause() {
        assert_eq!(complaint(15, 0.0, 1.9), None);
        assert_eq!(complaint(15, f32::NAN, 0.0).unwrap(), "hit 1: x is NaN, and must be finite");
        assert_eq!(
            complaint(15, 0.0, f32::INFINITY).unwrap(),
            "hit 1: z is inf, and must be finite"
        );
        assert!(complaint(15, 2e5, 0.0).unwrap().contains("past the limit of 100000 mm"));
        assert!(complaint(52, 0.0, 0.0).unwrap().contains("modules are 0 to 51"));
        assert!(
            complaint(15, 0.0, 11.0).unwrap().contains("module 15 of the detector stands at 0")
        );
    }

    #[test]
    fn a_crowded_module_is_refused_just_past_the_limit() {
        let check = |hits| {
            let (module, zeros) = (vec![15; hits], vec![0.0; hits]);
            let event = Event::new(&module, &zeros, &zeros, &zeros).unwrap();
            Detector::velo().check(event, Method::Original, |hit| hit.to_string())
        };
        assert!(check(2048).is_ok());
        assert!(check(2049).unwrap_err().to_string().contains("more than 2048 hits"));
    }

    #[test]
    fn stations_must_be_whole_and_in_order() {
        assert!(Detector::new(vec![0.0, 10.0, 20.0], 1).is_ok());
        assert!(Detector::new(vec![5.0, 0.0, 10.0, 10.0, 20.0, 25.0], 2).is_ok());
        for (module_z, modules_per_station) in [
            (vec![0.0, 10.0], 1),
            (vec![0.0, 10.0, 10.0], 1),
            (vec![20.0, 10.0, 0.0], 1),
            (vec![0.0, f32::NAN, 20.0], 1),
            (vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0], 2),
            (vec![0.0, 10.0, 20.0], 0),
        ] {
            assert!(Detector::new(module_z, modules_per_station).is_err());
        }
    }
}
