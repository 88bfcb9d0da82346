//! Choosing a radius from the data.

use crate::config::RADII;
use crate::grid::{Bounds, sample};

/// The neighbours that a radius is chosen for, where a config has none.
pub const TYPICAL_NEIGHBOURS: usize = 30;

const PROBES: usize = 96;
/// The points that all probes are compared with before the next are loaded.
const BLOCK: usize = 1024;

/// A radius within which a typical point of `cloud` has about `neighbours` neighbours.
///
/// It is the median, over up to 96 evenly spread points, of the distance to the last of
/// those neighbours, to three digits. Piles of identical points are passed over, and a
/// cloud that has nothing else gets 1.
pub fn suggest_radius(cloud: &[[f64; 3]], neighbours: usize) -> f64 {
    let neighbours = neighbours.clamp(1, cloud.len().max(1));
    let bounds: Vec<Bounds> = cloud
        .chunks(BLOCK)
        .map(|block| block.iter().fold(Bounds::default(), Bounds::with))
        .collect();
    let squared = |gap: [f64; 3]| gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2];
    let search = |probe: &[f64; 3], block: usize, nearest: &mut Vec<f64>| {
        let Bounds { low, high } = bounds[block];
        let to_block = squared(
            [0, 1, 2].map(|axis| (low[axis] - probe[axis]).max(probe[axis] - high[axis]).max(0.0)),
        );
        for point in cloud[block * BLOCK..].iter().take(if to_block < nearest[neighbours - 1] {
            BLOCK
        } else {
            0
        }) {
            let distance = squared([0, 1, 2].map(|axis| point[axis] - probe[axis]));
            if distance < nearest[neighbours - 1] {
                nearest.pop();
                nearest.insert(nearest.partition_point(|&other| other < distance), distance);
            }
        }
    };
    // A probe's own block comes first, since it rules out most others.
    let start = |probe| {
        let (own, mut nearest) =
            (cloud.element_offset(probe).unwrap_or(0) / BLOCK, vec![f64::INFINITY; neighbours]);
        search(probe, own, &mut nearest);
        ((probe, own), nearest)
    };
    let mut probes: Vec<_> = sample(cloud, PROBES).map(start).collect();
    for block in 0..bounds.len() {
        let others = probes.iter_mut().filter(|((_, own), _)| *own != block);
        others.for_each(|((probe, _), nearest)| search(probe, block, nearest));
    }
    let farthest = probes
        .iter()
        .filter_map(|(_, nearest)| nearest.iter().rfind(|distance| distance.is_finite()));
    let mut distances: Vec<f64> =
        farthest.filter(|&&distance| distance > 0.0).map(|distance| distance.sqrt()).collect();
    distances.sort_by(f64::total_cmp);
    let median = distances.get(distances.len() / 2).copied().unwrap_or(1.0);
    format!("{median:.2e}").parse().unwrap_or(median).clamp(*RADII.start(), *RADII.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plane_of_unit_density_gets_the_radius_of_a_disc_of_thirty() {
        let mut cloud: Vec<_> =
            (0..10_000).map(|at| [f64::from(at % 100) + 6e6, f64::from(at / 100), 0.0]).collect();
        cloud.extend([[0.0; 3]; 20_000]);
        cloud.push([f64::NAN; 3]);
        assert_eq!(suggest_radius(&cloud, 30), 3.16);
    }

    #[test]
    fn tiny_clouds_get_a_usable_radius() {
        assert_eq!(suggest_radius(&[], 30), 1.0);
        assert_eq!(suggest_radius(&[[5.0; 3]], 30), 1.0);
        assert_eq!(suggest_radius(&[[0.0; 3], [0.0, 0.0, 2.0], [f64::NAN; 3]], 30), 2.0);
    }
}
