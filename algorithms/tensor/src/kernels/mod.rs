//! The kernels, a file for each step, each with the function that launches it.
//!
//! Points are sorted by cell: by the cell's *row*, which numbers its y and z, and then by
//! its x. The 27 cells around one are then nine unbroken runs of points. A point's *place*
//! is its position in that order.

mod arrange;
mod array;
mod cells;
mod eigen;
mod features;
mod lattice;
pub mod layouts;
pub mod moments;
mod real;
mod row;
mod sort;
mod sums;

pub use arrange::arrange_points;
pub use cells::Cells;
pub use features::derive_features;
pub use lattice::place_on_lattice;
pub use real::Real;
pub use sort::sort_points;
pub use sums::sum_neighbours;
