//! The kernels, a file for each step, each with the function that launches it.
//!
//! There are two searches: [`grid`] for radii, and [`tree`] for the nearest neighbours. Each sorts
//! the points, and a point's *place* is its position in that order. A *site* is a point that can be
//! a neighbour, and a *target* is one that gets results. Both searches end in [`summary::Sums`].

mod array;
mod eigen;
mod features;
pub mod grid;
pub mod moments;
mod orient;
mod propagate;
mod real;
mod row;
mod shape;
pub mod summary;
pub mod tree;

pub use features::Derivation;
pub use orient::{Viewpoints, face_viewpoints};
pub use propagate::propagate_normals;
pub use real::Real;
pub use shape::PGEOF_EPSILON;
