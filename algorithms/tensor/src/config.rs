//! What is computed, and how.

use hitcube_core::{Error, FormatVersion, Result};
use serde::{Deserialize, Serialize};

use crate::Field;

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

/// The settings of [`Tensor`](crate::Tensor).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// How far a neighbour may be. Without it, [`suggest_radius`](crate::suggest_radius) chooses.
    pub radius: Option<f64>,
    /// The point that the tensor is taken about.
    pub centre: Centre,
    /// A neighbour's weight.
    pub weight: Weight,
    /// What to compute. The neighbours are always counted.
    #[serde(deserialize_with = "fields")]
    pub fields: Vec<Field>,
    /// The point that normals are turned towards. Without it they are turned up.
    pub viewpoint: Option<[f64; 3]>,
    /// The floats of the results.
    pub precision: Precision,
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
            centre: Centre::default(),
            weight: Weight::default(),
            fields: vec![Neighbours, Normal, Linearity, Planarity, Sphericity, Verticality],
            viewpoint: None,
            precision: Precision::default(),
        }
    }
}

/// Within these, the square of a radius is an ordinary `f32`.
pub(crate) const RADII: std::ops::RangeInclusive<f64> = 1e-12..=1e12;

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        if let Some(radius) = self.radius.filter(|radius| !RADII.contains(radius)) {
            let reason = format!(
                "is {radius}, and must be positive, from {:e} to {:e}",
                RADII.start(),
                RADII.end()
            );
            return Err(Error::config("radius", reason));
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
}
