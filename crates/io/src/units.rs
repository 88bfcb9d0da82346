//! Lengths in mm or cm, whichever the user's tables have.

use serde::{Deserialize, Serialize};

/// A unit of length.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LengthUnit {
    /// Millimetres.
    Mm,
    /// Centimetres.
    Cm,
}

impl LengthUnit {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Mm => "mm",
            Self::Cm => "cm",
        }
    }

    pub(crate) const fn in_mm(self) -> f64 {
        match self {
            Self::Mm => 1.0,
            Self::Cm => 10.0,
        }
    }
}

/// How a stage's lengths are shown in tables and pictures.
#[derive(Debug, Clone, Copy)]
pub struct Lengths {
    unit: LengthUnit,
    factor: f64,
}

/// They stay as the stage has them.
impl Default for Lengths {
    fn default() -> Self {
        Self::new(LengthUnit::Cm, None)
    }
}

impl Lengths {
    /// Those of a stage that works in its `own` unit, for a user who may have `chosen` one.
    pub fn new(own: LengthUnit, chosen: Option<LengthUnit>) -> Self {
        let unit = chosen.unwrap_or(own);
        Self { unit, factor: own.in_mm() / unit.in_mm() }
    }

    /// The name of the user's unit.
    pub fn name(self) -> &'static str {
        self.unit.name()
    }

    pub(crate) fn label(self, axis: &str) -> String {
        format!("{axis} ({})", self.name())
    }

    pub(crate) fn shown(self, length: f32) -> f32 {
        length * self.factor as f32
    }

    /// What the floats of the column `name` are multiplied by.
    pub(crate) fn factor_of(self, name: &str) -> f64 {
        self.factor.powi(power_of(name))
    }
}

/// The power of length in a column of results, by the words of its name.
fn power_of(name: &str) -> i32 {
    let power = |word| match word {
        "x" | "y" | "z" | "r" | "dz" | "d0" | "z0" => 1,
        "k" => -1,
        // The lower triangle of a covariance whose first two parameters are lengths.
        "c0" | "c1" | "c2" => 2,
        "c3" | "c4" | "c6" | "c7" | "c10" | "c11" => 1,
        _ => 0,
    };
    let times = |word| match word {
        "var" => 2,
        "pull" => 0,
        _ => 1,
    };
    name.split('_').map(power).sum::<i32>() * name.split('_').map(times).product::<i32>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_columns_name_gives_its_power_of_length() {
        for (power, names) in [
            (0, "chi2 tx end_var_tx pull_y in_c5 out_c14 cov_phi_qop sum_pt2 dphi anchor_high_phi"),
            (1, "x end_cov_x_tx sigma_residual_z beam_c10 cov_z0_theta vertex_z outer_r dz"),
            (2, "end_var_y cov_d0_z0 in_c1 cov_x_z"),
            (-1, "k sigma_k cov_phi_k"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(power_of(name), power, "{name}"));
        }
    }
}
