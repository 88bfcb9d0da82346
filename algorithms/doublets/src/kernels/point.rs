//! Positions across the beam, and their differences.

use cubecl::prelude::*;
use hitcube_core::lanes::{Floats, Mask};
use hitcube_core::maths::Math;

#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Point<N: Size> {
    pub x: Floats<N>,
    pub y: Floats<N>,
}

#[cube]
impl<N: Size> Point<N> {
    pub fn either(mask: Mask<N>, yes: Point<N>, no: Point<N>) -> Point<N> {
        Point::<N> { x: select_many(mask, yes.x, no.x), y: select_many(mask, yes.y, no.y) }
    }

    pub fn less(&self, other: Point<N>) -> Point<N> {
        Point::<N> { x: self.x - other.x, y: self.y - other.y }
    }

    pub fn plus(&self, other: Point<N>) -> Point<N> {
        Point::<N> { x: self.x + other.x, y: self.y + other.y }
    }

    pub fn dot(&self, math: &Math, other: Point<N>) -> Floats<N> {
        math.dot::<f32, N>(self.x, self.y, other.x, other.y)
    }

    pub fn cross(&self, math: &Math, other: Point<N>) -> Floats<N> {
        math.cross::<f32, N>(self.x, self.y, other.x, other.y)
    }

    pub fn square(&self, math: &Math) -> Floats<N> {
        math.norm_squared::<f32, N>(self.x, self.y)
    }

    pub fn length(&self, math: &Math) -> Floats<N> {
        math.sqrt::<f32, N>(self.square(math))
    }
}
