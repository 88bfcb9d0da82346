//! The groups of columns that describe a pair.

use hitcube_core::record::Record;
use serde::{Deserialize, Serialize};

use crate::data::columns::{Angles, Edges, Noshift, Shifted};

/// A group of columns. The *anchor* is a pair's pixel hit, or its lower hit in a module
/// without pixels, and the *outer* hit is the other one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Field {
    /// `dz`, `dphi` and `dphichange`, which are always there.
    Angles,
    /// The point that the shifted hit slides to, or zeros in a flat module.
    Shifted,
    /// Both angles without the shift.
    Noshift,
    /// The anchor's position, radius, azimuth and pseudorapidity.
    Anchor,
    /// The same of the outer hit.
    Outer,
    /// Both ends of each hit's strip, in an endcap module without pixels. Elsewhere both
    /// ends are the hit itself.
    Edges,
}

impl Field {
    /// All groups, in the order of their columns.
    pub const ALL: &[Self] =
        &[Self::Angles, Self::Shifted, Self::Noshift, Self::Anchor, Self::Outer, Self::Edges];

    /// The names of the group's columns of floats.
    pub fn column_names(self) -> &'static [&'static str] {
        match self {
            Self::Angles => Angles::NAMES,
            Self::Shifted => Shifted::NAMES,
            Self::Noshift => Noshift::NAMES,
            Self::Anchor => {
                &["anchor_x", "anchor_y", "anchor_z", "anchor_r", "anchor_phi", "anchor_eta"]
            }
            Self::Outer => &["outer_x", "outer_y", "outer_z", "outer_r", "outer_phi", "outer_eta"],
            Self::Edges => Edges::NAMES,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::columns::Position;

    #[test]
    fn a_position_has_the_columns_of_its_record() {
        for (field, start) in [(Field::Anchor, "anchor"), (Field::Outer, "outer")] {
            let names: Vec<_> = Position::NAMES.iter().map(|it| format!("{start}_{it}")).collect();
            assert_eq!(field.column_names(), names);
        }
    }
}
