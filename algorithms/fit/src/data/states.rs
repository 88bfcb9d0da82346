//! Which of a fit's states are written, and where that puts each column.

use hitcube_core::prelude::*;
use serde::{Deserialize, Serialize};

use super::columns::{BEAM_STATE, CHI2, COLUMNS, INNER_STATE, OUTER_STATE, PERIGEE, STATE_COLUMNS};

/// One of the states of a fitted track.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StateKind {
    /// At the innermost hit: [`Fitted::inner`](crate::Fitted::inner).
    Inner,
    /// At the outermost hit: [`Fitted::outer`](crate::Fitted::outer).
    Outer,
    /// Nearest the beam line: [`Fitted::beam`](crate::Fitted::beam).
    Beam,
    /// The same in other parameters: [`Fitted::perigee`](crate::Fitted::perigee).
    Perigee,
}

impl StateKind {
    /// All of them, in the order of their columns.
    pub const ALL: &[Self] = &[Self::Inner, Self::Outer, Self::Beam, Self::Perigee];

    fn columns(self) -> std::ops::Range<usize> {
        match self {
            Self::Inner => INNER_STATE..INNER_STATE + STATE_COLUMNS,
            Self::Outer => OUTER_STATE..OUTER_STATE + STATE_COLUMNS,
            Self::Beam => BEAM_STATE..BEAM_STATE + STATE_COLUMNS,
            Self::Perigee => PERIGEE..COLUMNS,
        }
    }
}

/// Stands for the first column of a state that is not written.
pub const NOT_WRITTEN: u32 = u32::MAX;

/// Where each part of a fit starts among the columns that are written, and their number.
#[derive(CubeType, CubeLaunch)]
pub struct Written {
    pub inner: u32,
    pub outer: u32,
    pub beam: u32,
    pub chi2: u32,
    pub perigee: u32,
    pub count: u32,
}

/// A choice of states. χ² is always written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct States([bool; StateKind::ALL.len()]);

impl States {
    pub fn of(kinds: &[StateKind]) -> Self {
        Self(std::array::from_fn(|kind| kinds.contains(&StateKind::ALL[kind])))
    }

    pub fn has(self, kind: StateKind) -> bool {
        self.0[kind as usize]
    }

    fn left_out(self) -> impl Iterator<Item = std::ops::Range<usize>> {
        StateKind::ALL.iter().filter(move |&&kind| !self.has(kind)).map(|kind| kind.columns())
    }

    /// The position of one of all columns among those that are written.
    pub fn position(self, column: usize) -> Option<usize> {
        self.left_out().try_fold(column, |position, gap| match column {
            _ if column >= gap.end => Some(position - gap.len()),
            _ => (column < gap.start).then_some(position),
        })
    }

    /// Those of all columns that are written.
    pub fn columns(self) -> impl Iterator<Item = usize> {
        (0..COLUMNS).filter(move |&column| self.position(column).is_some())
    }

    pub fn arg(self) -> WrittenLaunch {
        let first = |column| self.position(column).map_or(NOT_WRITTEN, |it| it as u32);
        WrittenLaunch {
            inner: first(INNER_STATE),
            outer: first(OUTER_STATE),
            beam: first(BEAM_STATE),
            chi2: first(CHI2),
            perigee: first(PERIGEE),
            count: self.columns().count() as u32,
        }
    }
}
