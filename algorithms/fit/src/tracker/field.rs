//! A field that is the same all around the z axis.

use std::f64::consts::FRAC_PI_2;

use hitcube_core::maths::trigonometry::host::sin_cos;
use hitcube_core::{Error, Result, within};
use serde::{Deserialize, Serialize};

use crate::config::check_field;

/// The distance between a grid's nodes in cm, unless that gives too many along one axis.
const NODE_DISTANCE: f64 = 2.5;
const MOST_STEPS: f64 = 400.0;
/// The points of the integral around a coil. It is good to 1e-5 up to 85% of the coil's radius.
const COIL_POINTS: usize = 32;

/// A thin solenoid that is centred on the origin. Start from [`Coil::new`].
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Coil {
    /// Half its length, in cm.
    pub half_length: f64,
    /// Its radius, in cm.
    pub radius: f64,
}

impl Coil {
    /// A coil of these sizes.
    pub fn new(half_length: f64, radius: f64) -> Self {
        Self { half_length, radius }
    }

    /// Bz and Br in any one unit, by the integrals of Derby and Olbert (Am. J. Phys. 78 (2010) 229).
    /// `cosines` are the squared cosines at the points of a quarter turn.
    fn at(&self, r: f64, z: f64, cosines: &[f64]) -> [f64; 2] {
        let (sum, gamma) = (self.radius + r, (self.radius - r) / (self.radius + r));
        let end = |z: f64| {
            let far = z * z + sum * sum;
            let modulus = (z * z + (self.radius - r) * (self.radius - r)) / far;
            cosines.iter().fold([0.0; 2], |[along, outward], &cos| {
                let sin = 1.0 - cos;
                let weight = 1.0 / (far * (cos + modulus * sin)).sqrt();
                let ratio = (cos + gamma * sin) / (cos + gamma * gamma * sin);
                [along + z / sum * ratio * weight, outward + (cos - sin) * weight]
            })
        };
        let (back, front) = (end(z + self.half_length), end(z - self.half_length));
        [back[0] - front[0], back[1] - front[1]]
    }
}

/// A field on a grid in r and z. Start from [`FieldMap::new`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct FieldMap {
    /// The rising radii of its points, in cm.
    pub r: Vec<f64>,
    /// Their rising z, in cm. If none is negative, the field is mirrored in z = 0.
    pub z: Vec<f64>,
    /// Bz at each radius of the first z, then of the second, and so on. Only its shape counts, so
    /// any unit will do.
    pub bz: Vec<f64>,
    /// Br likewise, in the same unit.
    pub br: Vec<f64>,
}

impl FieldMap {
    /// A map of these fields.
    pub fn new(r: Vec<f64>, z: Vec<f64>, bz: Vec<f64>, br: Vec<f64>) -> Self {
        Self { r, z, bz, br }
    }

    /// Bz and Br at a point, by interpolation. Outside the grid, they are those of its edge.
    pub(crate) fn at(&self, r: f64, z: f64) -> [f64; 2] {
        let side = if z < 0.0 && self.z[0] >= 0.0 { -1.0 } else { 1.0 };
        let between = |points: &[f64], value: f64| {
            let below = points.partition_point(|&it| it <= value).clamp(1, points.len() - 1) - 1;
            (below, ((value - points[below]) / (points[below + 1] - points[below])).clamp(0.0, 1.0))
        };
        let ((column, along_r), (row, along_z)) = (between(&self.r, r), between(&self.z, side * z));
        let mix = |values: &[f64]| {
            let [low, high] = [row, row + 1].map(|row| {
                let near = &values[row * self.r.len() + column..];
                near[0] + (near[1] - near[0]) * along_r
            });
            low + (high - low) * along_z
        };
        [mix(&self.bz), side * mix(&self.br)]
    }

    /// Checks its form, and gives Bz at the origin.
    #[doc(hidden)]
    pub fn centre(&self) -> Result<f64> {
        let refuse =
            |key: &str, reason: String| Err(Error::config(format!("field.map.{key}"), reason));
        for (key, points) in [("r", &self.r), ("z", &self.z)] {
            if points.len() < 2 || !points.is_sorted_by(|a, b| a < b && (b - a).is_finite()) {
                return refuse(key, "must have two values or more, which rise".into());
            }
        }
        let count = self.r.len() * self.z.len();
        for (key, values) in [("bz", &self.bz), ("br", &self.br)] {
            if values.len() != count || values.iter().any(|it| !it.is_finite()) {
                return refuse(
                    key,
                    format!("must have {count} finite values, one for each r and z"),
                );
            }
        }
        match self.at(0.0, 0.0)[0] {
            centre if self.bz.iter().chain(&self.br).all(|it| it.abs() < 100.0 * centre.abs()) => {
                Ok(centre)
            }
            centre => {
                refuse("bz", format!("is {centre} at the origin, where a solenoid is strong"))
            }
        }
    }
}

/// The field of a [`Tracker`](crate::Tracker). Start from [`Field::constant`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Field {
    /// The field along the beam at the origin, in kilogauss.
    pub bz: f64,
    /// The coil that gives the field its shape, if any.
    #[serde(default)]
    pub coil: Option<Coil>,
    /// Or else the map that does.
    #[serde(default)]
    pub map: Option<FieldMap>,
}

impl Field {
    /// The same field everywhere.
    pub fn constant(bz: f64) -> Self {
        Self { bz, coil: None, map: None }
    }

    /// Checks the field, and samples it up to a radius and a |z|.
    pub(super) fn grid(&self, reach_r: f64, reach_z: f64) -> Result<FieldGrid> {
        check_field("field.bz", self.bz)?;
        let angle = |point: usize| (point as f64 + 0.5) * FRAC_PI_2 / COIL_POINTS as f64;
        let cosines: Vec<f64> =
            (0..COIL_POINTS).map(|it| f64::from(sin_cos(angle(it) as f32).1).powi(2)).collect();
        match (&self.coil, &self.map) {
            (Some(_), Some(_)) => Err(Error::config("field", "has a coil and a map; choose one")),
            (Some(coil), _) => {
                within("field.coil.half_length", coil.half_length, 1.0..=1e6)?;
                within("field.coil.radius", coil.radius, 1.0..=1e6)?;
                Ok(FieldGrid::sample(reach_r, reach_z, true, |r, z| coil.at(r, z, &cosines)))
            }
            (_, Some(map)) => {
                map.centre()?;
                let (last_r, last_z) = (map.r[map.r.len() - 1], map.z[map.z.len() - 1]);
                let first_z = if map.z[0] < 0.0 { map.z[0] } else { -last_z };
                if last_r < 0.9 * reach_r || last_z.min(-first_z) < 0.9 * reach_z {
                    return Err(Error::config(
                        "field.map",
                        format!(
                            "ends at r = {last_r} and z = {first_z} to {last_z} cm, and the layers reach r = {reach_r:.0} and |z| = {reach_z:.0}"
                        ),
                    ));
                }
                Ok(FieldGrid::sample(reach_r, reach_z, false, |r, z| map.at(r, z)))
            }
            _ => Ok(FieldGrid::sample(0.0, 0.0, true, |_, _| [1.0, 0.0])),
        }
    }
}

/// A field over its value at the origin, at evenly spaced nodes. A row has one z, and starts on the axis.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct FieldGrid {
    /// The z of the first row.
    pub first_z: f32,
    /// The inverse of the distance between nodes.
    pub nodes_per_cm: f32,
    /// The number of rows.
    pub rows: usize,
    /// The nodes of each.
    pub columns: usize,
    /// Bz, and Br over r.
    pub nodes: Vec<[f32; 2]>,
}

impl FieldGrid {
    fn sample(
        reach_r: f64,
        reach_z: f64,
        is_mirrored: bool,
        field: impl Fn(f64, f64) -> [f64; 2],
    ) -> Self {
        let step = NODE_DISTANCE.max(reach_r.max(2.0 * reach_z) / MOST_STEPS);
        let [middle, last_column] = [reach_z, reach_r].map(|reach| (reach / step) as usize + 1);
        let (rows, columns, centre) = (2 * middle + 1, last_column + 1, field(0.0, 0.0)[0]);
        let mut nodes = vec![[0.0; 2]; rows * columns];
        for (row, column) in (0..rows).rev().flat_map(|row| (0..columns).map(move |it| (row, it))) {
            let (r, z) = (column as f64 * step, (row as f64 - middle as f64) * step);
            nodes[row * columns + column] = if is_mirrored && row < middle {
                let [along, outward] = nodes[(2 * middle - row) * columns + column];
                [along, -outward]
            } else {
                // On the axis, Br over r is that of the next node.
                let [along, outward] = field(r, z);
                let outward = if column == 0 { field(step, z)[1] / step } else { outward / r };
                [(along / centre) as f32, (outward / centre) as f32]
            };
        }
        Self {
            first_z: (-step * middle as f64) as f32,
            nodes_per_cm: (1.0 / step) as f32,
            rows,
            columns,
            nodes,
        }
    }

    /// Bz, and Br over r, at a point, by interpolation.
    pub fn at(&self, r: f64, z: f64) -> [f64; 2] {
        let between = |length: f64, count: usize| {
            let place = (length * f64::from(self.nodes_per_cm)).clamp(0.0, (count - 1) as f64);
            let below = (place as usize).min(count - 2);
            (below, place - below as f64)
        };
        let (column, along_r) = between(r, self.columns);
        let (row, along_z) = between(z - f64::from(self.first_z), self.rows);
        [0, 1].map(|part| {
            let [low, high] = [row, row + 1].map(|row| {
                let [near, far] =
                    [0, 1].map(|it| f64::from(self.nodes[row * self.columns + column + it][part]));
                near + (far - near) * along_r
            });
            low + (high - low) * along_z
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values are sums of current loops, in tesla.
    #[test]
    fn a_coil_and_its_map_have_the_known_field() {
        let field = Field { coil: Some(Coil::new(262.5, 124.7)), ..Field::constant(20.0) };
        let grid = field.grid(105.0, 300.0).unwrap();
        let (r, z): (Vec<f64>, Vec<f64>) = (
            (0..22).map(|it| 5.0 * f64::from(it)).collect(),
            (0..62).map(|it| 5.0 * f64::from(it)).collect(),
        );
        let points = || z.iter().flat_map(|&z| r.iter().map(move |&r| (r, z)));
        let bz = points().map(|(r, z)| -7.0 * grid.at(r, z)[0]).collect();
        let br = points().map(|(r, z)| -7.0 * r * grid.at(r, z)[1]).collect();
        let map = Some(FieldMap::new(r, z, bz, br));
        let mapped = Field { map, ..Field::constant(20.0) }.grid(105.0, 300.0).unwrap();
        for (r, z, bz, br) in [
            (0.0, 250.0, 1.186, 0.0),
            (50.0, -200.0, 1.606, -0.154),
            (100.0, 250.0, 1.314, 0.589),
            (100.0, 0.0, 2.030, 0.0),
        ] {
            for [along, outward] in [grid.at(r, z), mapped.at(r, z)] {
                assert!(
                    (2.0 * along - bz).abs() < 1e-3 && (2.0 * r * outward - br).abs() < 1e-3,
                    "{r} {z}: {along} {outward}"
                );
            }
        }
    }
}
