//! How a launch's items are spread over teams, and the scratch memory that those need.

use crate::{Engine, EngineInternals};

/// The items of a launch. A plain number of items converts to one.
#[derive(Debug, Clone, Copy)]
pub struct LaunchGrid {
    pub(crate) items: usize,
    pub(crate) width: Option<usize>,
    /// On a GPU, the most cubes. Each then takes several items.
    pub(crate) most_cubes: usize,
}

impl From<usize> for LaunchGrid {
    fn from(items: usize) -> Self {
        // What one axis of a grid holds on every GPU.
        Self { items, width: None, most_cubes: 65_535 }
    }
}

impl LaunchGrid {
    /// For teams of a `width` from [`Tuning`](crate::Tuning), in place of the usual one.
    pub fn of_width(items: usize, width: usize) -> Self {
        Self { width: Some(width), ..items.into() }
    }
}

/// The rows of a buffer that teams use only while they work on an item.
///
/// Each team has its own rows and reuses them, which keeps them in its cache. If that would take
/// more memory, on a GPU each item has its own.
#[derive(Debug, Clone, Copy)]
pub struct Scratch {
    /// The rows to allocate.
    pub rows: usize,
    /// For [`Team::scratch_row`](crate::team::Team::scratch_row): the rows of each team, or 0 if
    /// each item has its own.
    pub stride: u32,
    /// The kernel must be launched on this.
    pub grid: LaunchGrid,
}

impl Scratch {
    /// For items that need `total` rows in all, and at most `largest` each.
    pub fn new(engine: &Engine, grid: impl Into<LaunchGrid>, total: usize, largest: usize) -> Self {
        let (grid, tuning): (LaunchGrid, _) = (grid.into(), engine.tuning());
        let cubes = tuning.resident_units / grid.width.unwrap_or(tuning.team_width);
        let by_team =
            |teams: usize, grid| Self { rows: teams * largest, stride: largest as u32, grid };
        match engine.threads() {
            Some(threads) => by_team(threads, grid),
            None if cubes * largest < total => {
                by_team(cubes, LaunchGrid { most_cubes: cubes, ..grid })
            }
            None => Self { rows: total, stride: 0, grid },
        }
    }
}
