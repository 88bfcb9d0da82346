//! The output in host memory.

use std::borrow::Cow;
use std::ops::Range;

use hitcube_core::{Compare, Comparison, HostValues, bound_marginal_rows, word_of};

use super::columns::{
    BEAM_STATE, CHI2, INNER_STATE, MARGINAL, NDF, OUTER_STATE, PERIGEE, PerigeeColumns, STATUS,
    StateColumns, column_names, column_step,
};
use super::residuals::ResidualBlock;
use super::states::States;
use crate::{Residual, StateKind, Status};

/// How far a fit in `f32` may be from one in `f64`: a parameter in standard deviations, a
/// standard deviation as a share of itself, and χ² in itself and as a share.
const PARAMETER_TOLERANCE: f64 = 0.05;
const SIGMA_TOLERANCE: f64 = 0.02;
pub(super) const CHI2_TOLERANCE: [f64; 2] = [0.1, 0.01];

/// A track where it crosses the plane of `x` in the frame that is turned about z by `alpha`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct State {
    /// The frame's angle.
    pub alpha: f64,
    /// The plane, in cm.
    pub x: f64,
    /// y and z in cm; `snp`, the sine of the angle from the frame's x axis to the track across
    /// the beam; `tgl`, which is pz/pT; and `qpt`, the charge over pT in GeV⁻¹. Each also has a
    /// method of its name, such as [`State::qpt`].
    pub parameters: [f64; 5],
    /// The lower triangle of their covariance, row by row.
    pub covariance: [f64; 15],
}

impl State {
    pub(super) fn of_columns(value: impl Fn(usize) -> f64) -> Self {
        type Columns = StateColumns<f64>;
        Self {
            alpha: value(word_of!(Columns, alpha)),
            x: value(word_of!(Columns, x)),
            parameters: std::array::from_fn(|index| value(word_of!(Columns, y) + index)),
            covariance: std::array::from_fn(|index| value(word_of!(Columns, c0) + index)),
        }
    }

    /// The position along the plane and across the beam, in cm.
    pub fn y(&self) -> f64 {
        self.parameters[0]
    }

    /// The position along the beam, in cm.
    pub fn z(&self) -> f64 {
        self.parameters[1]
    }

    /// The sine of the angle from the frame's x axis to the track, across the beam.
    pub fn snp(&self) -> f64 {
        self.parameters[2]
    }

    /// The tangent of the dip angle: pz/pT.
    pub fn tgl(&self) -> f64 {
        self.parameters[3]
    }

    /// The charge over pT, in GeV⁻¹.
    pub fn qpt(&self) -> f64 {
        self.parameters[4]
    }

    /// The parameters' standard deviations.
    pub fn sigmas(&self) -> [f64; 5] {
        sigmas(&self.covariance)
    }
}

/// A track at its closest approach to the beam line, in the convention of ACTS but in cm.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Perigee {
    /// The signed distance from the beam line: positive if the track passes to the left of it.
    pub d0: f64,
    /// The position along the beam.
    pub z0: f64,
    /// The momentum's azimuth.
    pub phi: f64,
    /// Its angle to the z axis.
    pub theta: f64,
    /// The charge over the momentum, in GeV⁻¹.
    pub qop: f64,
    /// The lower triangle of the covariance of those five, row by row.
    pub covariance: [f64; 15],
    /// The transverse momentum, in GeV.
    pub pt: f64,
    /// The pseudorapidity.
    pub eta: f64,
    /// 1 or -1.
    pub charge: f64,
}

impl Perigee {
    /// `d0`, `z0`, `phi`, `theta` and `qop`.
    pub fn parameters(&self) -> [f64; 5] {
        [self.d0, self.z0, self.phi, self.theta, self.qop]
    }

    /// Their standard deviations.
    pub fn sigmas(&self) -> [f64; 5] {
        sigmas(&self.covariance)
    }
}

fn sigmas(covariance: &[f64; 15]) -> [f64; 5] {
    [0, 2, 5, 9, 14].map(|element| covariance[element].sqrt())
}

#[derive(Debug, Clone)]
pub(crate) enum Values {
    Single(HostValues<f32>),
    Double(HostValues<f64>),
}

impl Values {
    pub fn get(&self, place: usize) -> f64 {
        match self {
            Self::Single(values) => values[place].into(),
            Self::Double(values) => values[place],
        }
    }
}

/// The fits of one batch, as the device left them.
#[derive(Debug, Clone)]
pub(crate) struct Block {
    pub outcomes: HostValues<u32>,
    pub values: Values,
    pub states: States,
    pub residuals: Option<ResidualBlock>,
}

impl Block {
    /// Where the value is for the road at `row`, in the column at `position` among those written.
    fn place(&self, row: usize, position: usize) -> usize {
        position * column_step(self.outcomes.len()) + row
    }
}

/// A fit for each road, in the order of the input.
#[derive(Debug, Clone, Default)]
pub struct Fits {
    /// Each with the number of roads before it.
    blocks: Vec<(usize, Block)>,
}

impl Fits {
    /// The number of roads.
    pub fn len(&self) -> usize {
        self.blocks.last().map_or(0, |(before, block)| before + block.outcomes.len())
    }

    /// Whether there are no roads.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The fit of the road at `index`.
    pub fn get(&self, index: usize) -> Option<Fitted<'_>> {
        let (before, block) =
            self.blocks[..self.blocks.partition_point(|(before, _)| *before <= index)].last()?;
        (index < self.len()).then_some(Fitted { block, row: index - before })
    }

    /// The fits in order.
    pub fn iter(&self) -> impl Iterator<Item = Fitted<'_>> + Clone {
        self.blocks
            .iter()
            .flat_map(|(_, block)| (0..block.outcomes.len()).map(move |row| Fitted { block, row }))
    }

    /// The names of the columns of floats: `in_`, `out_` and `beam_` before each of `alpha`, `x`,
    /// `y`, `z`, `snp`, `tgl`, `qpt` and `c0` to `c14`; then `chi2`; and then those of the
    /// [`Perigee`], with its covariance as `var_d0`, `cov_d0_z0` and so on. States that
    /// [`Config::states`](crate::Config::states) lacks are left out.
    pub fn column_names(&self) -> impl Iterator<Item = &'static str> {
        self.states().columns().map(|column| &*column_names()[column])
    }

    /// No fits, with the columns of `states`.
    #[doc(hidden)]
    pub fn empty(states: &[StateKind]) -> Self {
        let (outcomes, values) = (Vec::new().into(), Values::Single(Vec::new().into()));
        Self {
            blocks: vec![(
                0,
                Block { outcomes, values, states: States::of(states), residuals: None },
            )],
        }
    }

    /// The states that were written, unless there are no roads to tell by.
    #[doc(hidden)]
    pub fn written_states(&self) -> Option<Vec<StateKind>> {
        let kinds = StateKind::ALL.iter().copied().filter(|&kind| self.states().has(kind));
        (!self.is_empty()).then(|| kinds.collect())
    }

    fn states(&self) -> States {
        self.blocks.first().map_or(States::of(StateKind::ALL), |(_, block)| block.states)
    }

    /// Each road's float in the column called `name`.
    pub fn column(&self, name: &str) -> Option<impl ExactSizeIterator<Item = f64> + use<'_>> {
        let values = self.column_f64(name, 0..self.len())?;
        Some((0..values.len()).map(move |road| values[road]))
    }

    /// The floats called `name` of some `roads`, rounded to `f32` if they were fitted in `f64`.
    /// They are borrowed if they need no rounding and are of one batch.
    #[doc(hidden)]
    pub fn column_f32(&self, name: &str, roads: Range<usize>) -> Option<Cow<'_, [f32]>> {
        self.part_of_column(name, roads, |values, places| match values {
            Values::Single(values) => Cow::Borrowed(&values[places]),
            Values::Double(values) => values[places].iter().map(|&value| value as f32).collect(),
        })
    }

    /// The same in `f64`.
    #[doc(hidden)]
    pub fn column_f64(&self, name: &str, roads: Range<usize>) -> Option<Cow<'_, [f64]>> {
        self.part_of_column(name, roads, |values, places| match values {
            Values::Single(values) => values[places].iter().map(|&value| value.into()).collect(),
            Values::Double(values) => Cow::Borrowed(&values[places]),
        })
    }

    fn part_of_column<'a, T: Clone>(
        &'a self,
        name: &str,
        roads: Range<usize>,
        piece: impl Fn(&'a Values, Range<usize>) -> Cow<'a, [T]>,
    ) -> Option<Cow<'a, [T]>> {
        let column = self.column_names().position(|own| own == name)?;
        let pieces = self.blocks.iter().filter_map(|(before, block)| {
            let [start, end] = [roads.start, roads.end].map(|road| {
                block.place(road.saturating_sub(*before).min(block.outcomes.len()), column)
            });
            (start < end).then(|| piece(&block.values, start..end))
        });
        let joined = pieces.reduce(|mut all, more| {
            all.to_mut().extend_from_slice(&more);
            all
        });
        Some(joined.unwrap_or_default())
    }

    pub(crate) fn push(&mut self, block: Block) {
        self.blocks.push((self.len(), block));
    }
}

/// Two outputs are equal if all their numbers are, however they were batched.
impl PartialEq for Fits {
    fn eq(&self, other: &Self) -> bool {
        let same = |(a, b): (Fitted, Fitted)| {
            a.decides_as(&b)
                && a.residuals().flat_map(Residual::bits).eq(b.residuals().flat_map(Residual::bits))
                && (!a.status().is_fitted()
                    || self.states().columns().all(|column| a.value(column) == b.value(column)))
        };
        self.len() == other.len()
            && self.written_states() == other.written_states()
            && self.iter().zip(other.iter()).all(same)
    }
}

/// One row of [`Fits`]. Unless its status [is fitted](Status::is_fitted), its floats are NaN. So
/// are those of a state that [`Config::states`](crate::Config::states) lacks.
#[derive(Clone, Copy)]
pub struct Fitted<'a> {
    block: &'a Block,
    row: usize,
}

impl<'a> Fitted<'a> {
    /// Each hit of the road from the inside out, outliers included. There are none without
    /// [`Config::smooth`](crate::Config::smooth), or if the road's hits do not exist or are too few or too many.
    pub fn residuals(&self) -> impl Iterator<Item = Residual<'a>> + Clone + use<'a> {
        let (block, road) = (self.block, self.row);
        let rows = move |block: &'a ResidualBlock| {
            block.rows(road).map(move |row| Residual { block, row })
        };
        block.residuals.iter().flat_map(rows)
    }
}

impl Fitted<'_> {
    /// How the fit ended.
    pub fn status(&self) -> Status {
        Status::ALL[STATUS.get(self.block.outcomes[self.row]) as usize]
    }

    /// The measured coordinates, two for most hits, less the measured parameters; or 0 for a road that was not fitted.
    pub fn ndf(&self) -> u32 {
        NDF.get(self.block.outcomes[self.row])
    }

    /// The χ² of the last pass.
    pub fn chi2(&self) -> f64 {
        self.value(CHI2)
    }

    /// The state at the innermost hit, before the particle met that layer's material.
    pub fn inner(&self) -> State {
        self.state(INNER_STATE)
    }

    /// The state at the outermost hit, after the particle left that layer's material.
    pub fn outer(&self) -> State {
        self.state(OUTER_STATE)
    }

    /// The state nearest the beam line, with the origin moved to that. Its `alpha` is the
    /// momentum's azimuth, and its y and z are the impact parameters.
    pub fn beam(&self) -> State {
        self.state(BEAM_STATE)
    }

    /// The beam state in the parameters of the perigee.
    pub fn perigee(&self) -> Perigee {
        type Columns = PerigeeColumns<f64>;
        let value = |column: usize| self.value(PERIGEE + column);
        let [d0, z0, phi, theta, qop] = std::array::from_fn(|it| value(word_of!(Columns, d0) + it));
        Perigee {
            d0,
            z0,
            phi,
            theta,
            qop,
            covariance: std::array::from_fn(|index| value(word_of!(Columns, var_d0) + index)),
            pt: value(word_of!(Columns, pt)),
            eta: value(word_of!(Columns, eta)),
            charge: value(word_of!(Columns, charge)),
        }
    }

    fn value(&self, column: usize) -> f64 {
        let Some(column) = self.block.states.position(column) else { return f64::NAN };
        self.block.values.get(self.block.place(self.row, column))
    }

    fn state(&self, first_column: usize) -> State {
        State::of_columns(|column| self.value(first_column + column))
    }

    fn decides_as(&self, other: &Self) -> bool {
        (self.status(), self.ndf()) == (other.status(), other.ndf())
            && self
                .residuals()
                .map(Residual::decisions)
                .eq(other.residuals().map(Residual::decisions))
    }

    fn is_marginal(&self) -> bool {
        MARGINAL.get(self.block.outcomes[self.row]) != 0
    }
}

impl std::fmt::Debug for Fitted<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fitted")
            .field("status", &self.status())
            .field("ndf", &self.ndf())
            .field("chi2", &self.chi2())
            .finish_non_exhaustive()
    }
}

fn compare_floats(ours: Fitted, theirs: Fitted, comparison: &mut Comparison) {
    comparison.add_floats(
        ours.chi2(),
        theirs.chi2(),
        CHI2_TOLERANCE[0] + CHI2_TOLERANCE[1] * ours.chi2(),
    );
    let is_written = |column: &usize| ours.block.states.position(*column).is_some();
    for state in [INNER_STATE, OUTER_STATE, BEAM_STATE].into_iter().filter(is_written) {
        compare_states(ours.state(state), theirs.state(state), comparison);
    }
    ours.residuals().zip(theirs.residuals()).for_each(|(a, b)| a.compare(b, comparison));
    if is_written(&PERIGEE) {
        let (a, mut b) = (ours.perigee(), theirs.perigee());
        b.phi = a.phi + (b.phi - a.phi).sin();
        compare_parameters([a.parameters(), b.parameters()], [a.sigmas(), b.sigmas()], comparison);
    }
}

pub(super) fn compare_states(a: State, b: State, comparison: &mut Comparison) {
    comparison.add_floats((a.alpha - b.alpha).sin(), 0.0, tolerance(1.0, a.sigmas()[2]));
    // On a disk, the plane of a state follows the track's z.
    let along = a.sigmas()[0].max(a.sigmas()[1] / a.tgl().abs().max(1.0));
    comparison.add_floats(a.x, b.x, tolerance(a.x, along));
    compare_parameters([a.parameters, b.parameters], [a.sigmas(), b.sigmas()], comparison);
}

/// In zero field q/pT has no error, and a parameter is no finer than its last digits.
fn tolerance(value: f64, sigma: f64) -> f64 {
    PARAMETER_TOLERANCE * sigma + 1e-6 * value.abs()
}

pub(super) fn compare_parameters<const N: usize>(
    [a, b]: [[f64; N]; 2],
    sigmas: [[f64; N]; 2],
    comparison: &mut Comparison,
) {
    for (index, (sigma, other_sigma)) in sigmas[0].into_iter().zip(sigmas[1]).enumerate() {
        comparison.add_floats(a[index], b[index], tolerance(a[index], sigma));
        comparison.add_floats(sigma, other_sigma, SIGMA_TOLERANCE * sigma);
    }
}

impl Compare for Fits {
    fn compare(&self, other: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        comparison.rows = self.len().max(other.len());
        if self.len() != other.len() {
            comparison
                .add_difference(self.len().abs_diff(other.len()), || "the number of roads".into());
        }
        for (road, (ours, theirs)) in self.iter().zip(other.iter()).enumerate() {
            let is_same = ours.decides_as(&theirs);
            if ours.is_marginal() || theirs.is_marginal() {
                let mut own = Comparison::default();
                compare_floats(ours, theirs, &mut own);
                comparison.marginal_rows += usize::from(!is_same || !own.agrees());
            } else if !is_same {
                comparison.add_difference(1, || format!("road {road}"));
            } else if ours.status().is_fitted() {
                compare_floats(ours, theirs, &mut comparison);
            }
        }
        bound_marginal_rows(comparison)
    }
}
