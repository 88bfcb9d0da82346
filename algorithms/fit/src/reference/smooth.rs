//! The smoother: two square-root information filters over the linear model of the last pass.

use super::track::Track;
use crate::constants::{LEAST_PIVOT_SQUARED, RESET_Q_CAP};
use crate::data::residuals::{RESIDUAL_COLUMNS, SMOOTHED_STATE};

type Matrix = [[f64; 5]; 5];

/// What a hit measures.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Measurement {
    /// Its two coordinates, for each unit of y and z.
    pub axes: [[f64; 2]; 2],
    /// The hit minus the filter's state.
    pub residual: [f64; 2],
    pub covariance: [f64; 3],
    pub is_dropped: bool,
}

/// A hit or a hole. Its deviation from the filter's state is ξ = J ξ' − shift + kinks, where ξ'
/// is that of the next node outwards.
#[derive(Debug, Clone)]
pub(super) struct Node {
    /// The frame, the plane and the parameters.
    pub state: [f64; 7],
    pub jacobian: Matrix,
    pub shift: [f64; 5],
    /// One standard deviation of each independent kink.
    pub kinks: [[f64; 5]; 3],
    pub hit: Option<Measurement>,
}

impl Default for Node {
    fn default() -> Self {
        let jacobian = std::array::from_fn(|row| std::array::from_fn(|it| f64::from(it == row)));
        Self { state: [0.0; 7], jacobian, shift: [0.0; 5], kinks: [[0.0; 5]; 3], hit: None }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The column of each parameter. Three kinks come before them, and the right side after.
const COLUMNS: [usize; 5] = [6, 7, 3, 4, 5];
const RIGHT: usize = 8;

/// A triangle of equations with unit errors.
#[derive(Clone, Copy, Default)]
struct Information([[f64; RIGHT + 1]; RIGHT]);

impl Information {
    /// Adds an equation, and gives the χ² that it adds.
    fn absorb(&mut self, kinks: [f64; 3], factors: [f64; 5], right: f64) -> f64 {
        let mut new = [kinks[0], kinks[1], kinks[2], 0.0, 0.0, 0.0, 0.0, 0.0, right];
        COLUMNS.iter().zip(factors).for_each(|(&column, factor)| new[column] = factor);
        for (pivot, own) in self.0.iter_mut().enumerate() {
            let length = own[pivot].hypot(new[pivot]);
            if length * length > LEAST_PIVOT_SQUARED {
                let (cos, sin) = (own[pivot] / length, new[pivot] / length);
                for (own, new) in own.iter_mut().zip(&mut new).skip(pivot) {
                    (*own, *new) = (cos * *own + sin * *new, cos * *new - sin * *own);
                }
            }
        }
        new[RIGHT].powi(2)
    }

    fn equations(&self) -> impl Iterator<Item = ([f64; 5], f64)> {
        self.0[3..].iter().map(|row| (COLUMNS.map(|column| row[column]), row[RIGHT]))
    }

    fn measure(&mut self, hit: &Measurement) -> f64 {
        let &Measurement { axes: [u, v], residual, covariance: [uu, uv, vv], .. } = hit;
        let f = uv / uu;
        let rest = [v[0] - f * u[0], v[1] - f * u[1], residual[1] - f * residual[0]];
        let mut absorb = |[y, z, right]: [f64; 3], variance: f64| {
            let weight = variance.sqrt().recip();
            self.absorb([0.0; 3], [y * weight, z * weight, 0.0, 0.0, 0.0], right * weight)
        };
        absorb([u[0], u[1], residual[0]], uu) + absorb(rest, vv - f * uv)
    }

    fn take_in(&mut self, node: &Node) {
        node.hit.iter().filter(|hit| !hit.is_dropped).for_each(|hit| _ = self.measure(hit));
    }

    /// The same knowledge after the step between `node` and the next one outwards.
    fn stepped(&self, node: &Node, inwards: bool) -> Self {
        let (j, mut new) = (&node.jacobian, Self::default());
        (0..3).for_each(|kink| new.0[kink][kink] = 1.0);
        for (mut row, right) in self.equations() {
            if inwards {
                let [y, z, s, t, q] = row;
                let (of_y, of_s) = (y - z * j[1][0], s - z * j[1][2]);
                let determinant = j[0][0] * j[2][2] - j[0][2] * j[2][0];
                let y = (of_y * j[2][2] - of_s * j[2][0]) / determinant;
                let s = (of_s * j[0][0] - of_y * j[0][2]) / determinant;
                row = [y, z, s, t - z * j[1][3], q - y * j[0][4] - z * j[1][4] - s * j[2][4]];
            }
            let (kinks, shift) = (node.kinks.map(|kink| dot(&row, &kink)), dot(&row, &node.shift));
            let outer = std::array::from_fn(|column| dot(&row, &j.map(|line| line[column])));
            match inwards {
                true => new.absorb(kinks, row, right - shift),
                false => new.absorb(kinks, outer, right + shift),
            };
        }
        new
    }

    /// For each parameter, its row of the triangle's inverse, and then its value.
    fn solved(&self) -> [[f64; RIGHT + 1]; 5] {
        let mut rows = [[0.0; RIGHT + 1]; RIGHT];
        for (row, own) in self.0.iter().enumerate().skip(3).rev() {
            rows[row] = std::array::from_fn(|column| {
                let wanted = if column == RIGHT { own[RIGHT] } else { f64::from(column == row) };
                let known: f64 = (row + 1..RIGHT).map(|it| own[it] * rows[it][column]).sum();
                (wanted - known) / super::transport::not_zero(own[row])
            });
        }
        COLUMNS.map(|row| rows[row])
    }
}

impl Measurement {
    pub fn coordinates(&self) -> u32 {
        1 + u32::from(self.covariance[2].is_finite())
    }

    /// The residuals against what the `others` say, their standard deviations and their pulls.
    fn against(&self, others: &Information, ndf: u32) -> [f64; 6] {
        let [y, z, ..] = others.solved();
        let [u, v] = [0, 1].map(|axis| {
            let [of_y, of_z] = self.axes[axis];
            let row: [f64; RIGHT + 1] = std::array::from_fn(|it| of_y * y[it] + of_z * z[it]);
            let sigma = (self.covariance[2 * axis] + dot(&row[..RIGHT], &row)).sqrt();
            let is_defined = sigma.is_finite() && (self.is_dropped || ndf >= self.coordinates());
            if is_defined { [self.residual[axis] - row[RIGHT], sigma] } else { [f64::NAN; 2] }
        });
        [u[0], v[0], u[1], v[1], u[0] / u[1], v[0] / v[1]]
    }
}

/// The row of each hit among `nodes`, from the inside out. The nodes come from the outside in.
pub(super) fn smooth(nodes: &[Node], ndf: u32, measures_q: bool) -> Vec<[f64; RESIDUAL_COLUMNS]> {
    let (mut filter, mut outer) = (Information::default(), Vec::new());
    filter.absorb([0.0; 3], [0.0, 0.0, 0.0, 0.0, RESET_Q_CAP.sqrt().recip()], 0.0);
    for node in nodes {
        if !outer.is_empty() {
            filter = filter.stepped(node, true);
        }
        outer.push(filter);
        filter.take_in(node);
    }
    let (mut filter, mut rows) = (Information::default(), Vec::new());
    for (node, outer) in nodes.iter().zip(outer).rev() {
        if let Some(hit) = &node.hit {
            let (mut both, mut row) = (filter, [0.0; RESIDUAL_COLUMNS]);
            outer
                .equations()
                .for_each(|(factors, right)| _ = both.absorb([0.0; 3], factors, right));
            row[..6].copy_from_slice(&hit.against(&both, ndf));
            row[6] = { both }.measure(hit);
            both.take_in(node);
            let (solved, [alpha, x, parameters @ ..]) = (both.solved(), node.state);
            let mut state = Track { alpha, x, ..Track::default() };
            state.p = std::array::from_fn(|it| parameters[it] + solved[it][RIGHT]);
            state.c = solved.map(|one| solved.map(|other| dot(&one[..RIGHT], &other)));
            state.c[4][4] *= f64::from(measures_q);
            row[SMOOTHED_STATE..].copy_from_slice(&state.row());
            rows.push(row);
        }
        filter.take_in(node);
        filter = filter.stepped(node, false);
    }
    rows
}
