//! The search within one radius or several, on a grid of cells as wide as the largest.
//!
//! Points are sorted by cell: by the cell's *row*, which numbers its y and z, and then by
//! its x. The 27 cells around one are then nine unbroken runs of points.

mod arrange;
mod cells;
mod lattice;
pub mod layouts;
mod members;
mod piles;
mod radii;
mod sort;
mod sums;

pub use arrange::arrange_points;
pub use cells::Cells;
pub use lattice::place_on_lattice;
pub use members::Members;
pub use piles::PILE;
pub use radii::{Ball, sum_within_radii};
pub use sort::sort_points;
pub use sums::sum_neighbours;
