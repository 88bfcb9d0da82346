//! What is computed, and how.

use hitcube_core::{Error, FormatVersion, Result, within};
use serde::{Deserialize, Serialize};

use crate::Field;
use crate::field::FieldSet;

/// The most nearest neighbours.
pub const MAX_K: u32 = 512;
pub(crate) const MAX_RADII: usize = 16;
/// The most values of k that each get their own results.
const MAX_KS: usize = 64;

/// The point that a neighbourhood's tensor is taken about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Centre {
    /// The neighbours' weighted mean, which gives their covariance.
    #[default]
    Centroid,
    /// The point itself, which gives the distribution tensor.
    Point,
}

/// A neighbour's weight, from u, its distance over the radius.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Weight {
    /// 1.
    #[default]
    Constant,
    /// 1 - u.
    Linear,
    /// 1 - u².
    Quadratic,
    /// 1 / u², so that only directions count. It needs [`Centre::Point`].
    InverseSquare,
    /// The cubic spline of smoothed-particle hydrodynamics.
    Cubic,
    /// The quartic one.
    Quartic,
    /// The quintic one.
    Quintic,
}

/// A sum of `factor * max(knot - reach * u, 0) ^ power` over three knots one apart.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spline {
    pub reach: f32,
    pub power: u32,
    pub factors: [f32; 3],
}

impl Weight {
    /// The weight as a spline, whose first knot is its reach.
    pub(crate) fn spline(self) -> Option<Spline> {
        let (reach, power, factors) = match self {
            Self::Constant | Self::Quadratic | Self::InverseSquare => return None,
            Self::Linear => (1.0, 1, [1.0, 0.0, 0.0]),
            Self::Cubic => (2.0, 3, [1.0, -4.0, 0.0]),
            Self::Quartic => (2.5, 4, [1.0, -5.0, 10.0]),
            Self::Quintic => (3.0, 5, [1.0, -6.0, 15.0]),
        };
        Some(Spline { reach, power, factors })
    }
}

/// The floats of the results.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// Computed in `f32`, and stored in `f16`.
    F16,
    /// Computed and stored in `f32`. Coordinates lose nothing, however large they are.
    #[default]
    F32,
    /// Computed and stored in `f64`, on devices that have it.
    F64,
}

/// Whose formulas the features follow. The manual lists the differences.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Convention {
    /// Those of CloudCompare and jakteristics, which each [`Field`] states.
    #[default]
    Standard,
    /// Those of PDAL's default mode.
    Pdal,
    /// Those of pgeof.
    Pgeof,
}

/// The settings of [`Tensor`](crate::Tensor).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// How far a neighbour may be. Without it, `radii` or `knn`,
    /// [`suggest_radius`](crate::suggest_radius) chooses.
    pub radius: Option<f64>,
    /// Several radii, in place of `radius`. Each is a scale with results of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub radii: Vec<f64>,
    /// The number of nearest neighbours, with the point itself. Each number is a scale with results
    /// of its own.
    #[serde(deserialize_with = "one_or_more", skip_serializing_if = "Vec::is_empty")]
    pub knn: Vec<u32>,
    /// With `knn`: all points this near are neighbours, even if they are more than k.
    pub min_radius: Option<f64>,
    /// Whether each point takes only the value of `knn` that gives it the least eigenentropy.
    pub best_k: bool,
    /// With `knn`: whether the results list each point's neighbours and their distances.
    pub lists: bool,
    /// The point that the tensor is taken about.
    pub centre: Centre,
    /// A neighbour's weight.
    pub weight: Weight,
    /// What to compute. The neighbours are always counted.
    #[serde(deserialize_with = "fields")]
    pub fields: Vec<Field>,
    /// The point that normals are turned towards. Without it they are turned up.
    pub viewpoint: Option<[f64; 3]>,
    /// With `knn`: whether normals are turned to agree with their neighbours', as a mesh needs.
    pub propagate: bool,
    /// Whose formulas the features follow.
    pub convention: Convention,
    /// The floats of the results.
    pub precision: Precision,
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(numbers: D) -> Result<Vec<u32>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "it must be a positive whole number, or a list of those")]
    enum Numbers {
        One(u32),
        More(Vec<u32>),
    }
    Ok(match Numbers::deserialize(numbers)? {
        Numbers::One(number) => vec![number],
        Numbers::More(numbers) => numbers,
    })
}

fn fields<'de, D: serde::Deserializer<'de>>(names: D) -> Result<Vec<Field>, D::Error> {
    hitcube_core::some_or_all(names, Field::ALL)
}

impl Default for Config {
    fn default() -> Self {
        use Field::{Linearity, Neighbours, Normal, Planarity, Sphericity, Verticality};
        Self {
            format_version: FormatVersion,
            radius: None,
            radii: Vec::new(),
            knn: Vec::new(),
            min_radius: None,
            best_k: false,
            lists: false,
            centre: Centre::default(),
            weight: Weight::default(),
            fields: vec![Neighbours, Normal, Linearity, Planarity, Sphericity, Verticality],
            viewpoint: None,
            propagate: false,
            convention: Convention::default(),
            precision: Precision::default(),
        }
    }
}

/// Within these, the square of a radius is an ordinary `f32`.
pub(crate) const RADII: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        let radii = self.radii.iter().map(|&radius| ("radii", Some(radius)));
        for (key, radius) in radii.chain([("radius", self.radius), ("min_radius", self.min_radius)])
        {
            if let Some(radius) = radius.filter(|radius| !RADII.contains(radius)) {
                let (least, most) = RADII.into_inner();
                let reason =
                    format!("is {radius}, and must be positive, from {least:e} to {most:e}");
                return Err(Error::config(key, reason));
            }
        }
        self.knn.iter().try_for_each(|&k| within("knn", k, 1..=MAX_K))?;
        if let Some((key, reason)) = self.conflict() {
            return Err(Error::config(key, reason));
        }
        if self.viewpoint.is_some_and(|point| !crate::grid::is_finite(&point)) {
            return Err(Error::config("viewpoint", "must be three finite numbers"));
        }
        if (self.weight, self.centre) == (Weight::InverseSquare, Centre::Centroid) {
            return Err(Error::config(
                "weight",
                "is inverse_square, which needs the centre to be `point`",
            ));
        }
        Ok(())
    }

    /// The first key that does not go with the others, and why.
    fn conflict(&self) -> Option<(&'static str, String)> {
        let (ks, has_floor) = (self.ks().len(), self.min_radius.is_some());
        let too_many = |most| format!("has more than {most} values, which is the limit");
        let needs_knn = "needs a number of nearest neighbours, `knn`";
        let not_with_floor = "needs at most k neighbours, and so no `min_radius`";
        let conflicts = [
            (self.radii.len() > MAX_RADII, "radii", &*too_many(MAX_RADII)),
            (ks > MAX_KS && !self.best_k, "knn", &too_many(MAX_KS)),
            (!self.radii.is_empty() && self.radius.is_some(), "radii", "cannot go with `radius`"),
            (!self.radii.is_empty() && ks > 0, "knn", "takes one radius as its bound, not several"),
            (self.weight != Weight::Constant && ks > 0, "weight", "must be constant with `knn`"),
            (self.best_k && ks < 2, "best_k", "needs several values of `knn` to choose from"),
            (has_floor && ks == 0, "min_radius", needs_knn),
            (
                self.radius.is_some() && self.min_radius > self.radius,
                "min_radius",
                "is above `radius`",
            ),
            (self.lists && ks == 0, "lists", needs_knn),
            (self.lists && has_floor, "lists", not_with_floor),
            (self.propagate && ks == 0, "propagate", needs_knn),
            (self.propagate && has_floor, "propagate", not_with_floor),
            (self.propagate && self.viewpoint.is_some(), "propagate", "cannot go with `viewpoint`"),
            (
                self.propagate && !self.fields.contains(&Field::Normal),
                "propagate",
                "needs the field `normal`",
            ),
        ];
        conflicts.into_iter().find(|it| it.0).map(|(_, key, reason)| (key, reason.to_owned()))
    }

    pub(crate) fn field_set(&self) -> FieldSet {
        self.fields.iter().copied().collect()
    }

    /// The distinct values of `knn`, rising.
    pub(crate) fn ks(&self) -> Vec<u32> {
        let mut ks = self.knn.clone();
        ks.sort_unstable();
        ks.dedup();
        ks
    }

    /// The distinct radii that are searched on a grid, rising. It is empty if none is given.
    pub(crate) fn grid_radii(&self) -> Vec<f64> {
        let one = if self.knn.is_empty() { self.radius } else { self.min_radius };
        let mut radii: Vec<f64> = self.radii.iter().copied().chain(one).collect();
        radii.sort_by(f64::total_cmp);
        radii.dedup();
        radii
    }

    /// Whether the radius is to be chosen from the data.
    #[doc(hidden)]
    pub fn chooses_radius(&self) -> bool {
        self.knn.is_empty() && self.grid_radii().is_empty()
    }
}
