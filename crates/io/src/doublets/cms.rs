//! The geometry files of the CMS Phase-2 outer tracker, and what a detId says.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hitcube_stages::doublets::{Geometry, Module, Placement, Side};

use crate::error::{Error, InFile, Result};
use crate::folder::file_called;
use crate::input::Input;

const FILES: [&str; 3] = ["sensor_centroids", "tilted_barrel_orientation", "endcap_orientation"];
const LIMIT_MIB: usize = 64;

/// The sensor types of the centroid file.
const PIXEL: u32 = 23;
const STRIP_BESIDE_PIXEL: u32 = 24;
const STRIP: u32 = 25;
/// A slope of this size stands for an infinite one.
const VERTICAL: f32 = 123_456_792.0;

/// By barrel layer, and by endcap disk.
const BARREL_SCATTERING: [f64; 6] = [0.0052, 0.0038, 0.0034, 0.0034, 0.0032, 0.0034];
const ENDCAP_SCATTERING: f64 = 0.006;
const BARREL_RADII: [f64; 6] =
    [25.007152356, 37.2186993757, 52.3104270826, 68.6658656666, 85.9770373007, 108.301772384];
const FLAT_GAPS: [f64; 6] = [0.26, 0.16, 0.16, 0.18, 0.18, 0.18];
const ENDCAP_Z: [f64; 5] =
    [130.992832231, 154.813883559, 185.352604327, 221.635123002, 265.022076742];
const LAST_WIDE_RING: [u32; 5] = [10, 10, 8, 8, 9];

/// A file of packed little-endian records of `WORDS` words, by the detId that each starts with.
struct Records<const WORDS: usize> {
    path: PathBuf,
    by_id: BTreeMap<u32, [u32; WORDS]>,
}

impl<const WORDS: usize> Records<WORDS> {
    fn read(folder: &Path, stem: &str) -> Result<Self> {
        let missing = || {
            format!(
                "the folder has no {stem}.bin; it needs {}.bin, or a table called modules",
                FILES.join(".bin, ")
            )
        };
        let path = file_called(folder, stem, &["bin"]).ok_or_else(missing).in_file(folder)?;
        let bytes = Input::open(&path)?.read_all(LIMIT_MIB)?;
        if bytes.len() % (4 * WORDS) != 0 {
            let reason = format!(
                "it is truncated: its {} bytes are not whole records of {}",
                bytes.len(),
                4 * WORDS
            );
            return Err(Error::new(&path, reason));
        }
        let mut by_id = BTreeMap::new();
        for (index, record) in bytes.as_chunks::<4>().0.as_chunks::<WORDS>().0.iter().enumerate() {
            let words = record.map(u32::from_le_bytes);
            if by_id.insert(words[0], words).is_some_and(|earlier| earlier != words) {
                return Err(Error::new(
                    &path,
                    format!("record {index}: the detid {} has another record before it", words[0]),
                ));
            }
        }
        Ok(Self { path, by_id })
    }

    /// The record of the first of a module's `sensors` that has one.
    fn of(&self, sensors: &[u32]) -> Result<[u32; WORDS]> {
        let missing = || {
            format!(
                "it has no record of the detid {}; is it truncated, or of another layout?",
                sensors[0]
            )
        };
        sensors
            .iter()
            .find_map(|id| self.by_id.get(id).copied())
            .ok_or_else(missing)
            .in_file(&self.path)
    }
}

/// The module that the sensor `id` is in, without what the files must say.
fn decode(id: u32) -> Option<Module> {
    let bits = |from: u32, count: u32| id >> from & ((1 << count) - 1);
    let is_odd = bits(2, 7) % 2 == 1;
    let (placement, is_inverted, gap, scattering, lever) = match (bits(25, 3), bits(0, 2)) {
        (5, 1 | 2) => {
            let (layer, side, rod) =
                (bits(20, 3).checked_sub(1)? as usize, bits(18, 2), bits(10, 7));
            let (scattering, lever) = (*BARREL_SCATTERING.get(layer)?, BARREL_RADII[layer]);
            let is_narrow = matches!(
                (layer, side, rod),
                (2, _, _) | (1, 1, 6..) | (1, 2, ..=7) | (0, 1, 10..) | (0, 2, ..=3)
            );
            match (side, layer) {
                (3, _) => {
                    (Placement::Flat, is_odd == (layer < 3), FLAT_GAPS[layer], scattering, lever)
                }
                (1 | 2, ..3) => (
                    Placement::Tilted,
                    is_odd == (layer < 2),
                    if is_narrow { 0.26 } else { 0.40 },
                    scattering,
                    lever,
                ),
                _ => return None,
            }
        }
        (4, 1 | 2) if matches!(bits(23, 2), 1 | 2) => {
            let disk = bits(18, 3).checked_sub(1)? as usize;
            let gap = if bits(12, 4) <= *LAST_WIDE_RING.get(disk)? { 0.40 } else { 0.18 };
            (
                Placement::Endcap,
                is_odd == (bits(23, 2) == 1),
                gap,
                ENDCAP_SCATTERING,
                ENDCAP_Z[disk],
            )
        }
        _ => return None,
    };
    let (odd, even) = (id & !3 | 1, id & !3 | 2);
    let (lower, upper) = if is_inverted { (even, odd) } else { (odd, even) };
    let mut module = Module::new(lower, upper, gap, lever);
    (module.placement, module.scattering, module.flipped) =
        (placement, scattering, placement == Placement::Tilted);
    Some(module)
}

/// The azimuth at right angles to a line of `slope`, on the side of the centroid at `x`, `y`.
fn azimuth_across(slope: f32, x: f64, y: f64) -> f64 {
    let [nx, ny] = if slope.abs() < VERTICAL { [-f64::from(slope), 1.0] } else { [1.0, 0.0] };
    if nx * x + ny * y < 0.0 { (-ny).atan2(-nx) } else { ny.atan2(nx) }
}

pub(super) fn read(folder: &Path) -> Result<(Geometry, Vec<PathBuf>)> {
    let centroids = Records::<5>::read(folder, FILES[0])?;
    let tilted = Records::<3>::read(folder, FILES[1])?;
    let endcap = Records::<3>::read(folder, FILES[2])?;
    tilted
        .by_id
        .keys()
        .chain(endcap.by_id.keys())
        .try_for_each(|&id| centroids.of(&[id]).map(drop))?;
    let mut modules = Vec::new();
    for (&id, &[_, x, y, _, _]) in &centroids.by_id {
        let refuse = |reason: &str| Error::new(&centroids.path, format!("the detid {id} {reason}"));
        let mut module =
            decode(id).ok_or_else(|| refuse("is not that of a sensor in the outer tracker"))?;
        let sensors = [module.lower, module.upper];
        module.pixel = match [centroids.of(&sensors[..1])?[4], centroids.of(&sensors[1..])?[4]] {
            [PIXEL, STRIP_BESIDE_PIXEL] => Some(Side::Lower),
            [STRIP_BESIDE_PIXEL, PIXEL] => Some(Side::Upper),
            [STRIP, STRIP] => None,
            [lower, upper] => {
                return Err(refuse(&format!(
                    "is in a module with the sensor types {lower} and {upper}, which do not go together"
                )));
            }
        };
        // Every sensor with strips has an orientation, unless its module is flat.
        let own_side = if id == module.lower { Side::Lower } else { Side::Upper };
        if module.pixel != Some(own_side) && module.placement != Placement::Flat {
            if module.placement == Placement::Tilted { &tilted } else { &endcap }.of(&[id])?;
        }
        if id != module.lower {
            continue;
        }
        let [x, y] = [x, y].map(|bits| f64::from(f32::from_bits(bits)));
        module.phi = match module.placement {
            Placement::Tilted => {
                let [_, steepness, slope] = tilted.of(&sensors)?.map(f32::from_bits);
                module.tilt = f64::from(steepness).atan();
                azimuth_across(slope, x, y)
            }
            Placement::Endcap => azimuth_across(f32::from_bits(endcap.of(&sensors)?[1]), x, y),
            _ => y.atan2(x),
        };
        let is_tilt_sound = module.placement != Placement::Tilted || module.tilt != 0.0;
        if !(is_tilt_sound && (module.phi - y.atan2(x)).cos() > 0.999) {
            return Err(Error::new(
                folder,
                format!(
                    "the detid {id}: its orientation does not go with its centroid; is a file damaged?"
                ),
            ));
        }
        module
            .validate()
            .map_err(|cause| Error::new(folder, format!("the detid {id}: {cause}")))?;
        modules.push(module);
    }
    Ok((
        Geometry::new(modules).in_file(&centroids.path)?,
        vec![centroids.path, tilted.path, endcap.path],
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_detids_decode() {
        for (id, placement, gap) in [
            (441_189_381, Placement::Flat, 0.18),
            (437_783_561, Placement::Tilted, 0.26),
            (411_309_062, Placement::Endcap, 0.40),
        ] {
            let module = decode(id).unwrap();
            assert_eq!(
                (module.lower, module.upper, module.placement, module.gap),
                (id, id ^ 3, placement, gap)
            );
            assert_eq!(decode(id ^ 3), Some(module));
        }
        assert!([0, 441_189_380, u32::MAX].into_iter().all(|id| decode(id).is_none()));
    }
}
