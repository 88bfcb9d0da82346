//! The picture of a cloud and one of its features.

use hitcube_stages::tensor::Features;

use crate::cloud::extents;
use crate::plot::{Figure, Panel};

const MAX_POINTS: usize = 40_000;
/// The columns that run from 0 to 1, the most telling first.
const SHADES: [&str; 6] =
    ["planarity", "linearity", "verticality", "sphericity", "westin_planar", "nz"];

/// The cloud from the side and from above, coloured by a shape feature or else by its counts.
pub fn cloud_picture(points: &[[f64; 3]], features: &Features) -> Figure {
    let most = f64::from(features.neighbours().iter().copied().max().unwrap_or(1));
    let every = points.len().div_ceil(MAX_POINTS).max(1);
    let counts = features.neighbours().iter().step_by(every).map(|&count| f64::from(count) / most);
    let (meaning, shades): (String, Vec<f64>) = SHADES
        .iter()
        .find_map(|name| {
            Some((
                format!("{name} from 0 (dark) to 1 (yellow)"),
                features.column(name)?.step_by(every).collect(),
            ))
        })
        .unwrap_or_else(|| {
            (format!("neighbours from 0 (dark) to {most} (yellow)"), counts.collect())
        });
    let shown = points
        .iter()
        .step_by(every)
        .zip(shades)
        .filter(|(point, _)| point.iter().all(|value| value.abs() < 1e30));
    let (shown, shades): (Vec<[f64; 3]>, Vec<f32>) =
        shown.map(|(point, shade)| (*point, shade as f32)).unzip();

    // Georeferenced coordinates are too long for an axis, and for `f32`.
    let middle = extents(&shown).map(|extent| extent.start.midpoint(extent.end).round());
    let label = |axis: usize| match (["x", "y", "z"][axis], middle[axis]) {
        (name, 0.0) => name.to_owned(),
        (name, middle) => {
            format!("{name} {} {}", if middle > 0.0 { "-" } else { "+" }, middle.abs())
        }
    };
    let panel = |up: usize, square| Panel {
        x_label: label(0),
        y_label: label(up),
        square,
        points: shown
            .iter()
            .map(|point| ((point[0] - middle[0]) as f32, (point[up] - middle[up]) as f32))
            .collect(),
        shades: shades.clone(),
        ..Panel::default()
    };
    Figure {
        title: format!(
            "{}, radius {}: {meaning}",
            crate::counted(points.len(), "point"),
            features.radius()
        ),
        rows: vec![vec![panel(2, false), panel(1, true)]],
    }
}
