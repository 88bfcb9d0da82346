//! The picture of a cloud and one of its features.

use hitcube_stages::tensor::{Features, Sample};

use crate::cloud::extents;
use crate::plot::{Figure, Panel};

const MAX_POINTS: usize = 40_000;
/// The columns that run from 0 to 1, the most telling first.
const SHADES: [&str; 6] =
    ["planarity", "linearity", "verticality", "sphericity", "westin_planar", "nz"];

/// A sample of a cloud's points, each with a shape feature or else its count.
pub struct CloudPicture {
    sample: Sample<f32>,
    points: usize,
    /// The feature's name, if there is one.
    shade: Option<String>,
}

impl Default for CloudPicture {
    fn default() -> Self {
        Self { sample: Sample::new(MAX_POINTS), points: 0, shade: None }
    }
}

impl CloudPicture {
    /// Adds `points`, which have `features`.
    pub fn add(&mut self, points: &[[f64; 3]], features: &Features) {
        let column = SHADES.iter().find_map(|name| Some((name, features.column(name)?)));
        self.shade = column.as_ref().map(|(name, _)| format!("{name}{}", features.suffix()));
        let shades: Vec<f32> = match column {
            Some((_, values)) => values.map(|value| value as f32).collect(),
            None => features.neighbours().iter().map(|&count| count as f32).collect(),
        };
        self.sample.add(points, |row| shades[row]);
        self.points += points.len();
    }

    /// The cloud from the side and from above. `search` says what a neighbourhood is.
    pub fn draw(&self, search: &str) -> Figure {
        let shown =
            self.sample.iter().filter(|(point, _)| point.iter().all(|value| value.abs() < 1e30));
        let (shown, mut shades): (Vec<[f64; 3]>, Vec<f32>) = shown.copied().unzip();
        let most =
            if self.shade.is_some() { 1.0 } else { shades.iter().copied().fold(1.0, f32::max) };
        shades.iter_mut().for_each(|shade| *shade /= most);
        let meaning = self.shade.as_deref().unwrap_or("neighbours");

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
                "{}, {search}: {meaning} from 0 (dark) to {most} (yellow)",
                crate::counted(self.points, "point"),
            ),
            rows: vec![vec![panel(2, false), panel(1, true)]],
        }
    }
}
