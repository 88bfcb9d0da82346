//! The fields of one point.

use super::{Arithmetic, Number, eigen, number};
use crate::Field;
use crate::field::FieldSet;
use crate::grid::Grid;

fn flipped_if<F: Number>(flips: bool, vector: [F; 3]) -> [F; 3] {
    if flips { vector.map(|component| -component) } else { vector }
}

fn turned_up<F: Number>(vector: [F; 3]) -> [F; 3] {
    flipped_if(
        vector.iter().rfind(|component| !component.is_zero()).is_some_and(|&last| last < F::zero()),
        vector,
    )
}

/// What is the same for all points.
pub(super) struct Recipe<'a> {
    pub grid: Grid,
    pub fields: FieldSet,
    pub viewpoint: Option<[f64; 3]>,
    pub arithmetic: &'a Arithmetic,
}

impl Recipe<'_> {
    /// Adds the floats of `point`, whose tensor is in squared radii.
    pub fn push_row<F: Number>(
        &self,
        row: &mut Vec<F>,
        point: &[f64; 3],
        count: u32,
        tensor: [F; 6],
    ) {
        let area: F = number(self.grid.radius.powi(2));
        if self.fields.meets(FieldSet::of(&[Field::Tensor])) {
            row.extend(tensor.map(|component| component * area));
        }
        if !self.fields.meets(FieldSet::SOLVED) {
            return;
        }
        let pairs = eigen::solve(tensor, self.arithmetic);
        let (values @ [first, second, third], vectors) =
            (pairs.map(|pair| pair.0), pairs.map(|pair| turned_up(pair.1)));
        if count < 3 || first.is_zero() {
            return row.resize(self.fields.width(), F::nan());
        }
        let sum = first + second + third;
        let (per_first, per_sum) = (first.recip(), sum.recip());
        for field in self.fields.iter() {
            match field {
                Field::Neighbours | Field::Tensor => {}
                Field::Eigenvalues => row.extend(values.map(|value| value * area)),
                Field::Eigenvectors => row.extend(vectors.as_flattened()),
                Field::Normal => {
                    row.extend(flipped_if(self.faces_away(point, vectors[2]), vectors[2]))
                }
                Field::Westin => row.extend([
                    (first - second) * per_sum,
                    (second - third) * (per_sum + per_sum),
                    (third + third + third) * per_sum,
                ]),
                Field::Linearity => row.push((first - second) * per_first),
                Field::Planarity => row.push((second - third) * per_first),
                Field::Sphericity => row.push(third * per_first),
                Field::Anisotropy => row.push((first - third) * per_first),
                Field::Omnivariance => {
                    row.push((second * per_first * (third * per_first)).cbrt() * first * area)
                }
                Field::Eigenentropy => {
                    let terms = values.iter().filter(|value| !value.is_zero());
                    row.push(
                        terms.fold(F::zero(), |sum, &value| sum - value * (value.ln() + area.ln()))
                            * area,
                    );
                }
                Field::SurfaceVariation => row.push(third * per_sum),
                Field::EigenvalueSum => row.push(sum * area),
                Field::Pca1 => row.push(first * per_sum),
                Field::Pca2 => row.push(second * per_sum),
                Field::Verticality => row.push((F::one() - vectors[2][2].abs()).max(F::zero())),
            }
        }
    }

    fn faces_away<F: Number>(&self, point: &[f64; 3], normal: [F; 3]) -> bool {
        let Some(viewpoint) = self.viewpoint else { return false };
        let gaps = [0, 1, 2].map(|axis| {
            self.grid.steps(viewpoint[axis], axis) - self.grid.steps(point[axis], axis)
        });
        let shrink = (4e18 / gaps.iter().fold(0.0, |most: f64, gap| most.max(gap.abs()))).min(1.0);
        // Rounded in two words as on the device, so that an edge-on normal turns alike.
        let gap = |steps: i64| {
            number::<F>((steps - i64::from(steps as i32)) as f64) + number(steps as i32)
        };
        (0..3)
            .fold(F::zero(), |along, axis| along + gap((gaps[axis] * shrink) as i64) * normal[axis])
            < F::zero()
    }
}
