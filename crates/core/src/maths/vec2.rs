//! Points and directions in a plane.

use cubecl::prelude::*;

use super::{Math, Number, Select, SelectExpand};
use crate::lanes::{Floats, Mask};

/// A vector in the plane, in each lane.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Vec2<N: Size> {
    pub x: Number<f32, N>,
    pub y: Number<f32, N>,
}

#[cube]
impl<N: Size> Vec2<N> {
    pub fn new(x: Number<f32, N>, y: Number<f32, N>) -> Vec2<N> {
        Vec2::<N> { x: x.copy(), y: y.copy() }
    }

    /// The vector of plain lanes.
    pub fn of(math: &Math, x: Floats<N>, y: Floats<N>) -> Vec2<N> {
        Vec2::<N> { x: math.number::<f32, N>(x), y: math.number::<f32, N>(y) }
    }

    /// `yes` in the lanes of `mask`, and `no` in the rest.
    pub fn select(mask: Mask<N>, yes: Vec2<N>, no: Vec2<N>) -> Vec2<N> {
        Vec2::<N> { x: mask.select(yes.x, no.x), y: mask.select(yes.y, no.y) }
    }

    pub fn plus(&self, other: Vec2<N>) -> Vec2<N> {
        Vec2::<N> { x: self.x + other.x, y: self.y + other.y }
    }

    pub fn minus(&self, other: Vec2<N>) -> Vec2<N> {
        Vec2::<N> { x: self.x - other.x, y: self.y - other.y }
    }

    pub fn dot(&self, other: Vec2<N>) -> Number<f32, N> {
        self.x * other.x + self.y * other.y
    }

    pub fn cross(&self, other: Vec2<N>) -> Number<f32, N> {
        self.x * other.y - self.y * other.x
    }

    pub fn norm_squared(&self) -> Number<f32, N> {
        self.x * self.x + self.y * self.y
    }

    pub fn norm(&self) -> Number<f32, N> {
        self.norm_squared().sqrt()
    }
}
