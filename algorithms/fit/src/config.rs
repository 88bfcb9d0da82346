//! The field, the particle, the beam and the cuts.

use hitcube_core::{Error, FormatVersion, Result, within};
use serde::{Deserialize, Serialize};

use crate::StateKind;

/// The floats that the fit is computed and stored in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Precision {
    /// Single, which stays within a twentieth of a standard deviation of double.
    #[default]
    F32,
    /// Double, on devices that have it.
    F64,
}

/// A field that varies. Each component is [`Config::bz`] times a polynomial in the global
/// x, y and z in cm, with the coefficients of 1, x, y, z, xx, xy, xz, yy, yz and zz.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FieldPolynomial {
    /// Those of Bx.
    pub bx: [f64; 10],
    /// Those of By.
    pub by: [f64; 10],
    /// Those of Bz.
    pub bz: [f64; 10],
}

impl Default for FieldPolynomial {
    /// A constant field.
    fn default() -> Self {
        Self { bx: [0.0; 10], by: [0.0; 10], bz: std::array::from_fn(|term| f64::from(term == 0)) }
    }
}

/// Cuts on the fitted tracks. One that fails keeps its states, and gets the cut's status.
/// All are off by default.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Cuts {
    /// The most χ² that a hit may add, from the fourth hit of a pass on. ALICE has 60.
    pub hit_chi2: Option<f64>,
    /// What χ² / ndf must stay below. ALICE has 30.
    pub chi2_per_ndf: Option<f64>,
    /// What |q/pT| must stay below, in GeV⁻¹. ALICE has 50.
    pub qpt: Option<f64>,
}

/// The settings of [`Fit`](crate::Fit).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    pub(crate) format_version: FormatVersion,
    /// The field along the beam, in kilogauss. With 0, tracks are straight.
    pub bz: f64,
    /// The particles' mass, in GeV. Their charge is ±1.
    pub mass: f64,
    /// Whether the layers and the pipe scatter the particles and take their energy.
    pub material: bool,
    /// The transverse momentum that scattering is computed with in zero field, in GeV.
    pub assumed_pt: f64,
    /// The beam line's x and y, in cm.
    pub beam: [f64; 2],
    /// The floats of the fit.
    pub precision: Precision,
    /// The states that are written. Each has 22 or 23 columns, so fewer make the results smaller,
    /// and quicker to copy and store. The others read as NaN. No status depends on this.
    pub states: Vec<StateKind>,
    /// Whether to run the smoother, which gives [`Fitted::residuals`](crate::Fitted::residuals). It
    /// changes no other result.
    pub smooth: bool,
    /// The most that a hit may add to the χ² of its road's other hits. While one adds more, the worst
    /// is dropped and the road is fitted again, down to three hits. It turns the smoother on.
    pub outliers: Option<f64>,
    /// How the field varies, if it does.
    pub field_polynomial: Option<FieldPolynomial>,
    /// Cuts on the fitted tracks.
    pub cuts: Cuts,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            format_version: FormatVersion,
            bz: -5.0,
            mass: 0.139_570_39,
            material: true,
            assumed_pt: 0.6,
            beam: [0.0; 2],
            precision: Precision::default(),
            states: StateKind::ALL.to_vec(),
            smooth: false,
            outliers: None,
            field_polynomial: None,
            cuts: Cuts::default(),
        }
    }
}

/// A weaker field, in kilogauss, gives curvatures no meaning.
const WEAKEST_FIELD: f64 = 0.01;

pub(crate) fn check_field(key: &str, bz: f64) -> Result<()> {
    within(key, bz, -200.0..=200.0)?;
    if bz != 0.0 && bz.abs() < WEAKEST_FIELD {
        let reason = format!("is {bz}, and must be 0 or at least {WEAKEST_FIELD} in size");
        return Err(Error::config(key, reason));
    }
    Ok(())
}

impl Config {
    /// Checks that every value is in its range.
    pub fn validate(&self) -> Result<()> {
        check_field("bz", self.bz)?;
        within("mass", self.mass, 1e-4..=100.0)?;
        within("assumed_pt", self.assumed_pt, 0.02..=1e4)?;
        self.beam.iter().try_for_each(|&position| within("beam", position, -100.0..=100.0))?;
        if let Some(FieldPolynomial { bx, by, bz }) = &self.field_polynomial {
            bx.iter()
                .chain(by)
                .chain(bz)
                .try_for_each(|&term| within("field_polynomial", term, -10.0..=10.0))?;
            if bz[0].abs() < 0.1 {
                let reason = format!(
                    "starts with {}, and must start near 1, since it multiplies `bz`",
                    bz[0]
                );
                return Err(Error::config("field_polynomial.bz", reason));
            }
        }
        self.outliers.map_or(Ok(()), |limit| within("outliers", limit, 1.0..=1e12))?;
        let Cuts { hit_chi2, chi2_per_ndf, qpt } = self.cuts;
        [("cuts.hit_chi2", hit_chi2), ("cuts.chi2_per_ndf", chi2_per_ndf), ("cuts.qpt", qpt)]
            .into_iter()
            .try_for_each(|(key, cut)| cut.map_or(Ok(()), |cut| within(key, cut, 0.0..=1e12)))
    }

    pub(crate) fn smooths(&self) -> bool {
        self.smooth || self.outliers.is_some()
    }

    /// The parameters that a fit measures. Without a field, q/pT is not among them.
    pub(crate) fn measured_parameters(&self) -> u32 {
        if self.bz == 0.0 { 4 } else { 5 }
    }
}
