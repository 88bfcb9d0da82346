//! The fields of one point.

use std::f64::consts::PI;

use super::sums::{Sums, positive_or_one, squared_length, weight_of};
use super::{Arithmetic, Number, Sight, Task, eigen, number};
use crate::field::FieldSet;
use crate::grid::Grid;
use crate::kernels::PGEOF_EPSILON;
use crate::kernels::moments::COMPONENTS;
use crate::{Centre, Config, Convention, Field};

fn flipped_if<F: Number>(flips: bool, vector: [F; 3]) -> [F; 3] {
    if flips { vector.map(|component| -component) } else { vector }
}

fn turned_up<F: Number>(vector: [F; 3]) -> [F; 3] {
    flipped_if(
        vector.iter().rfind(|component| !component.is_zero()).is_some_and(|&last| last < F::zero()),
        vector,
    )
}

fn entropy<F: Number>(values: [F; 3], ln: impl Fn(F) -> F) -> F {
    values
        .iter()
        .filter(|value| !value.is_zero())
        .fold(F::zero(), |sum, &value| sum - value * ln(value))
}

pub struct Neighbourhood<'a, F> {
    pub sums: &'a Sums<F>,
    /// One over the square of its radius, in the unit of the sums.
    pub inv_area: F,
    /// The square of its radius, and the unit of the sums, in the cloud's unit.
    pub area: F,
    pub unit: F,
}

/// What is the same for all points.
pub struct Recipe<'a> {
    config: &'a Config,
    fields: FieldSet,
    /// The same in order, without those that need no eigenvalues.
    solved: Vec<Field>,
    targets: &'a [[f64; 3]],
    /// 1 if a target is among its own neighbours.
    own_points: u32,
    grid: Option<Grid>,
    sight: Sight<'a>,
    arithmetic: &'a Arithmetic,
}

impl<'a> Recipe<'a> {
    pub fn new(task: &'a Task, arithmetic: &'a Arithmetic, grid: Option<Grid>) -> Self {
        let fields = task.config.field_set();
        Self {
            config: task.config,
            fields,
            solved: fields.iter().filter(|field| field.needs_eigenvalues()).collect(),
            targets: task.targets(),
            own_points: u32::from(task.queries.is_none()),
            grid,
            sight: if grid.is_some() { task.sight_on_grid } else { task.sight_in_tree },
            arithmetic,
        }
    }

    /// Adds the floats of the target in the row `own`.
    pub fn push_row<F: Number>(&self, row: &mut Vec<F>, own: usize, around: &Neighbourhood<F>) {
        let &Neighbourhood { sums, inv_area, area, unit } = around;
        if sums.count == 0 {
            return row.resize(self.fields.width(), F::nan());
        }
        let (points, others): (F, F) = (number(sums.count), number(sums.count - self.own_points));
        let tensor = sums.tensor(self.config.centre).map(|component| component * inv_area);
        let tensor_unit = match self.config.convention {
            Convention::Pdal => area * points / (points - F::one()).max(F::one()),
            _ => area,
        };
        if self.fields.meets(FieldSet::of(&[Field::Tensor])) {
            row.extend(tensor.map(|component| component * tensor_unit));
        }
        if !self.solved.is_empty() {
            self.push_shape(row, own, sums.count, tensor, tensor_unit);
        }
        let rest = FieldSet::from_to(Field::Roughness, Field::KthDistance);
        if self.fields.meets(rest) {
            let per = |amount: F, measure: F| {
                if measure > F::zero() { amount / measure } else { F::nan() }
            };
            row.extend(FieldSet(self.fields.0 & rest.0).iter().map(|field| match field {
                Field::Roughness => self.roughness(around, tensor),
                Field::SurfaceDensity => per(points, area * number(PI)),
                Field::VolumeDensity => {
                    per(per(points, area * number(PI)) * number(0.75), area.sqrt())
                }
                Field::HeightRange => (sums.heights[1] - sums.heights[0]) * unit,
                Field::MeanDistance => per(sums.distances * unit, others),
                _ => sums.largest_square.sqrt() * unit,
            }));
        }
    }

    /// `tensor` is in units of `area`.
    fn push_shape<F: Number>(
        &self,
        row: &mut Vec<F>,
        own: usize,
        count: u32,
        tensor: [F; 6],
        area: F,
    ) {
        let pairs = eigen::solve(tensor, self.arithmetic);
        let (values @ [first, second, third], vectors) =
            (pairs.map(|pair| pair.0), pairs.map(|pair| turned_up(pair.1)));
        if count < 3 || first.is_zero() {
            return row
                .extend(self.solved.iter().flat_map(|it| it.column_names()).map(|_| F::nan()));
        }
        let convention = self.config.convention;
        let (is_pgeof, sum) = (convention == Convention::Pgeof, first + second + third);
        let epsilon: F = number(if is_pgeof { PGEOF_EPSILON } else { 0.0 });
        // Ratios are taken of these, which are in that unit.
        let (sizes @ [m1, m2, m3], unit) = match convention {
            Convention::Standard => (values, area),
            _ => (values.map(F::sqrt), area.sqrt()),
        };
        let (per_m1, per_sum) =
            (if is_pgeof { m1 + epsilon / unit } else { m1 }.recip(), sum.recip());
        for field in &self.solved {
            match field {
                Field::Eigenvalues => row.extend(values.map(|value| value * area)),
                Field::Eigenvectors => row.extend(vectors.as_flattened()),
                Field::Normal => {
                    row.extend(flipped_if(self.faces_away(own, vectors[2]), vectors[2]))
                }
                Field::Westin => row.extend([
                    (first - second) * per_sum,
                    (second - third) * (per_sum + per_sum),
                    (third + third + third) * per_sum,
                ]),
                Field::Linearity => row.push((m1 - m2) * per_m1),
                Field::Planarity => row.push((m2 - m3) * per_m1),
                Field::Sphericity => row.push(m3 * per_m1),
                Field::Anisotropy => row.push((m1 - m3) * per_m1),
                Field::Omnivariance if is_pgeof => {
                    let volume: f64 = sizes.iter().map(|&size| (size * unit).into()).product();
                    row.push(number((volume + epsilon.into().powi(3)).cbrt()));
                }
                Field::Omnivariance => row.push((m2 * per_m1 * (m3 * per_m1)).cbrt() * m1 * unit),
                Field::Eigenentropy if is_pgeof => {
                    let shares = values.map(|value| value * area / (sum * area + epsilon));
                    row.push(entropy(shares, |share| (share + epsilon).ln()));
                }
                Field::Eigenentropy => {
                    row.push(entropy(sizes, |size| size.ln() + unit.ln()) * unit)
                }
                Field::SurfaceVariation => row.push(match convention {
                    Convention::Standard => third * per_sum,
                    Convention::Pdal => m3 * per_sum / unit,
                    Convention::Pgeof => m3 * unit / ((m1 + m2 + m3) * unit + epsilon),
                }),
                Field::EigenvalueSum => row.push(sum * area),
                Field::Pca1 => row.push(first * per_sum),
                Field::Pca2 => row.push(second * per_sum),
                Field::Verticality if convention == Convention::Standard => {
                    row.push((F::one() - vectors[2][2].abs()).max(F::zero()));
                }
                Field::Verticality => {
                    let weights = if is_pgeof { values } else { sizes };
                    let along = |axis: usize| {
                        (0..3)
                            .fold(F::zero(), |sum, at| sum + weights[at] * vectors[at][axis].abs())
                    };
                    row.push(along(2) / squared_length([0, 1, 2].map(along)).sqrt());
                }
                Field::NormalisedEigenentropy => {
                    row.push(entropy(values.map(|it| it * per_sum), F::ln))
                }
                Field::Length => row.push((first * area).sqrt()),
                _ => row.push((first.sqrt() * second.sqrt() * area + epsilon * epsilon).sqrt()),
            }
        }
    }

    fn roughness<F: Number>(&self, around: &Neighbourhood<F>, tensor: [F; 6]) -> F {
        let (sums, radius) = (around.sums, around.area.sqrt());
        let own_weight = weight_of(self.config.weight, F::zero()) * number(self.own_points);
        let ratio = sums.weight() / positive_or_one(sums.weight() - own_weight);
        let shift = ratio - number(u8::from(self.config.centre == Centre::Centroid));
        let mean =
            sums.centroid().map(|offset| offset * around.unit * positive_or_one(radius).recip());
        let covariance = |at: usize| {
            (tensor[at] - shift * (mean[COMPONENTS[at].0] * mean[COMPONENTS[at].1])) * ratio
        };
        let [(largest, _), _, (_, normal)] =
            eigen::solve(std::array::from_fn(covariance), self.arithmetic);
        let along = (0..3).fold(F::zero(), |sum, axis| sum + mean[axis] * ratio * normal[axis]);
        if sums.count - self.own_points < 3 || largest.is_zero() {
            F::nan()
        } else {
            along.abs() * radius
        }
    }

    fn faces_away<F: Number>(&self, own: usize, normal: [F; 3]) -> bool {
        if let Some(sight) = self.sight.map(|it| it(own)) {
            return (0..3)
                .fold(0.0, |along, axis| along - sight[axis] * normal[axis].into() as f32)
                < 0.0;
        }
        let Some((viewpoint, grid)) = self.config.viewpoint.zip(self.grid) else { return false };
        let point = self.targets[own];
        let gaps =
            [0, 1, 2].map(|axis| grid.steps(viewpoint[axis], axis) - grid.steps(point[axis], axis));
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
