//! A row of results in each lane, and the formula of each field.
//!
//! The tensor is Ritter and Benger's (WSCG 2012), and the three shape factors are Westin's.

use hitcube_core::prelude::*;
use hitcube_core::team::memory;

use super::eigen::{Eigen, LARGEST, MIDDLE, SMALLEST};
use super::shape::{Shape, normalised_entropy};
use crate::Field;
use crate::field::FieldSet;

/// The most floats in a row.
const MAX_WIDTH: usize = {
    let (mut width, mut field) = (0, 0);
    while field < Field::ALL.len() {
        (width, field) = (width + Field::ALL[field].column_names().len(), field + 1);
    }
    width
};

/// The floats of one row in each lane. Fields must be pushed in the order of [`Field::ALL`].
#[derive(CubeType)]
pub struct Row<F: Float, N: Size> {
    /// With planes these are all members' rows, in shared memory.
    values: Box<[Vector<F, N>]>,
    team: Team,
    filled: u32,
    fields: u32,
    /// The lanes whose values mean something. The others get `nan`.
    pub defined: Mask<N>,
    nan: Number<F, N>,
}

#[cube]
impl<F: Float, N: Size> Row<F, N> {
    /// An empty row for the [`FieldSet`] `fields`.
    pub fn new(team: Team, fields: u32, defined: Mask<N>, nan: Number<F, N>) -> Row<F, N> {
        Row::<F, N> {
            values: if comptime![team.plane_width > 1] {
                memory::<Vector<F, N>>(team, comptime![team.width as usize * (MAX_WIDTH | 1)])
            } else {
                lanes::local::<Vector<F, N>>(MAX_WIDTH)
            },
            team,
            filled: 0,
            fields,
            defined,
            nan,
        }
    }

    pub fn wants(&self, #[comptime] field: Field) -> bool {
        self.fields & comptime![FieldSet::of(&[field]).0] != 0
    }

    pub fn push(&mut self, value: Number<F, N>) {
        let index = self.index(self.team.rank, self.filled);
        self.values[index] = select_many(self.defined, value.lanes, self.nan.lanes);
        self.filled += 1;
    }

    /// Rows are an odd number of words apart, and so in different banks.
    fn index(&self, member: u32, column: u32) -> usize {
        if comptime![self.team.plane_width > 1] {
            (member * comptime![MAX_WIDTH as u32 | 1] + column) as usize
        } else {
            column as usize
        }
    }

    /// Writes the row of `width` floats of each of the first `filled` lanes at its `position`, if
    /// that is below `owned`. All members of a plane must call it.
    pub fn store(
        &self,
        values: &mut [F],
        width: u32,
        position: Words<N>,
        filled: usize,
        owned: u32,
    ) {
        let plane = self.team.plane();
        if comptime![plane.width > 1] {
            // The rows go all over the output, so neighbouring members write one row together.
            let own = select(filled > 0, position.extract(0usize), owned);
            plane.sync_shared();
            for turn in 0..width {
                let float = turn * plane.width + plane.rank;
                let (member, column) = (float / width, float % width);
                let row = collective::shuffle(plane, own, member);
                if row < owned {
                    let index = self.index(self.team.rank - plane.rank + member, column);
                    values[(row * width + column) as usize] = self.values[index].extract(0usize);
                }
            }
            plane.sync_shared();
        } else {
            for lane in 0..filled {
                let row = position.extract_dynamic(lane);
                if row < owned {
                    for column in 0..width {
                        values[(row * width + column) as usize] =
                            self.values[column as usize].extract_dynamic(lane);
                    }
                }
            }
        }
    }

    fn push_vector(&mut self, eigen: &Eigen<F, N>, #[comptime] index: usize) {
        #[unroll]
        for axis in 0..3usize {
            self.push(eigen.vector(index, axis));
        }
    }

    /// Adds the columns of a `field` that needs the eigenvalues.
    pub fn push_field(
        &mut self,
        eigen: &Eigen<F, N>,
        shape: &Shape<F, N>,
        #[comptime] field: Field,
    ) {
        let (l1, l2, l3, area) = (shape.l1, shape.l2, shape.l3, shape.area);
        let (m1, m2, m3) = (shape.m1, shape.m2, shape.m3);
        let (inv_m1, inv_trace) = (shape.inv_m1, shape.inv_trace);
        match field {
            Field::Eigenvalues => {
                self.push(l1 * area);
                self.push(l2 * area);
                self.push(l3 * area);
            }
            Field::Eigenvectors => {
                self.push_vector(eigen, LARGEST);
                self.push_vector(eigen, MIDDLE);
                self.push_vector(eigen, SMALLEST);
            }
            Field::Normal => self.push_vector(eigen, SMALLEST),
            Field::Westin => {
                self.push((l1 - l2) * inv_trace);
                self.push((l2 - l3) * (inv_trace + inv_trace));
                self.push((l3 + l3 + l3) * inv_trace);
            }
            Field::Linearity => self.push((m1 - m2) * inv_m1),
            Field::Planarity => self.push((m2 - m3) * inv_m1),
            Field::Sphericity => self.push(m3 * inv_m1),
            Field::Anisotropy => self.push((m1 - m3) * inv_m1),
            Field::Omnivariance => self.push(shape.omnivariance()),
            Field::Eigenentropy => self.push(shape.eigenentropy()),
            Field::SurfaceVariation => self.push(shape.surface_variation()),
            Field::EigenvalueSum => self.push(shape.trace * area),
            Field::Pca1 => self.push(l1 * inv_trace),
            Field::Pca2 => self.push(l2 * inv_trace),
            Field::Verticality => self.push(shape.verticality(eigen)),
            Field::NormalisedEigenentropy => {
                self.push(normalised_entropy::<F, N>(eigen, inv_trace))
            }
            Field::Length => self.push((l1 * area).sqrt()),
            Field::Surface => self.push(shape.surface()),
            _ => {}
        }
    }
}
