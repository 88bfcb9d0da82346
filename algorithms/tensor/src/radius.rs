//! Choosing a radius from the data.

use std::convert::Infallible;

use crate::Sample;
use crate::config::RADII;
use crate::grid::Bounds;

/// The neighbours that a radius is chosen for, where a config has none.
pub const TYPICAL_NEIGHBOURS: usize = 30;

const PROBES: usize = 96;
/// The points that all probes are compared with before the next are loaded.
const BLOCK: usize = 1024;

/// A radius within which a typical point of `cloud` has about `neighbours` neighbours.
///
/// It is the median, over up to 96 points of a random sample, of the distance to the last of those
/// neighbours, to three digits. The order of the points does not change it. Piles of identical
/// points are passed over, and a cloud that has nothing else gets 1.
pub fn suggest_radius(cloud: &[[f64; 3]], neighbours: usize) -> f64 {
    let neighbours = neighbours.min(cloud.len());
    let Ok(radius) = suggest_radius_for_parts(neighbours, |visit| {
        visit(cloud);
        Ok::<_, Infallible>(())
    });
    radius
}

fn squared(gap: [f64; 3]) -> f64 {
    gap[0] * gap[0] + gap[1] * gap[1] + gap[2] * gap[2]
}

/// Keeps the least squared distances from `probe` in `nearest`, which rise.
fn search(probe: &[f64; 3], block: &[[f64; 3]], nearest: &mut Vec<f64>) {
    for point in block {
        let distance = squared([0, 1, 2].map(|axis| point[axis] - probe[axis]));
        if distance < nearest[nearest.len() - 1] {
            nearest.pop();
            nearest.insert(nearest.partition_point(|&other| other < distance), distance);
        }
    }
}

/// [`suggest_radius`] for a cloud in parts. Each call of `for_each_part` must visit the same parts.
pub fn suggest_radius_for_parts<E>(
    neighbours: usize,
    for_each_part: impl Fn(&mut dyn FnMut(&[[f64; 3]])) -> Result<(), E>,
) -> Result<f64, E> {
    let unknown = vec![f64::INFINITY; neighbours.max(1)];
    let (mut sample, mut bounds) = (Sample::new(PROBES), Vec::new());
    for_each_part(&mut |part| {
        for block in part.chunks(BLOCK) {
            // A probe's own block comes first, since it rules out most others.
            sample.add(block, |row| {
                let mut nearest = unknown.clone();
                search(&block[row], block, &mut nearest);
                (bounds.len(), nearest)
            });
            bounds.push(block.iter().fold(Bounds::default(), Bounds::with));
        }
    })?;
    let (mut probes, mut bounds) =
        (sample.iter().cloned().collect::<Vec<_>>(), bounds.iter().enumerate());
    for_each_part(&mut |part| {
        for (block, (number, bounds)) in part.chunks(BLOCK).zip(&mut bounds) {
            for (probe, (own, nearest)) in &mut probes {
                if *own != number
                    && bounds.squared_gap(&Bounds::around(probe, 0.0)) < nearest[nearest.len() - 1]
                {
                    search(probe, block, nearest);
                }
            }
        }
    })?;
    let farthest = probes
        .iter()
        .filter_map(|(_, (_, nearest))| nearest.iter().rfind(|distance| distance.is_finite()));
    let mut distances: Vec<f64> =
        farthest.filter(|&&distance| distance > 0.0).map(|distance| distance.sqrt()).collect();
    distances.sort_by(f64::total_cmp);
    let median = distances.get(distances.len() / 2).copied().unwrap_or(1.0);
    Ok(format!("{median:.2e}").parse().unwrap_or(median).clamp(*RADII.start(), *RADII.end()))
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
    fn neither_the_order_nor_the_parts_of_a_cloud_change_its_radius() {
        // Every other row is from a ring that is a hundred times as dense.
        let ring = |at: u32| (f64::from(at) * 1e-3, if at.is_multiple_of(2) { 1.0 } else { 100.0 });
        let mut cloud: Vec<_> = (0..6144)
            .map(ring)
            .map(|(angle, size)| [size * angle.cos(), size * angle.sin(), 0.0])
            .collect();
        let radius = suggest_radius(&cloud, 30);
        cloud.reverse();
        assert_eq!(suggest_radius(&cloud, 30), radius);
        let in_parts = suggest_radius_for_parts::<()>(30, |visit| {
            cloud.chunks(1500).for_each(visit);
            Ok(())
        });
        assert_eq!(in_parts, Ok(radius));
    }

    #[test]
    fn tiny_clouds_get_a_usable_radius() {
        assert_eq!(suggest_radius(&[], 30), 1.0);
        assert_eq!(suggest_radius(&[[5.0; 3]], 30), 1.0);
        assert_eq!(suggest_radius(&[[0.0; 3], [0.0, 0.0, 2.0], [f64::NAN; 3]], 30), 2.0);
    }
}
