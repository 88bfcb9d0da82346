//! What a stage asks of a column.

use super::Values;
use super::fallback::Fallback;
use super::names::is_same_name;
use crate::LengthUnit;

/// What a column holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Integer,
    /// A whole number of them.
    Nanoseconds,
    /// An integer, where a blank cell means this one.
    IntegerOr(i64),
    /// An integer, or any other text, which is given a negative one.
    Label,
    /// One of these words, in any case, read as its position among them.
    Word(&'static [&'static str]),
    /// A float in this unit, or in any if that is empty.
    Real(&'static str),
    /// The same, where a blank cell means NaN.
    RealOrBlank(&'static str),
    /// A float in any unit, where a blank cell means NaN. Columns of these may come
    /// first in a table without a header.
    Coordinate,
    /// Anything. The column is found, but its cells are left to the caller.
    Attribute,
}

impl Kind {
    pub const MM: Self = Self::Real("mm");
    pub const CM: Self = Self::Real("cm");
    pub const RADIANS: Self = Self::Real("rad");
    pub const FLOAT: Self = Self::Real("");
    /// An odd position means yes.
    pub const YES_OR_NO: Self =
        Self::Word(&["0", "1", "false", "true", "no", "yes", "0.0", "1.0", ""]);

    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::Integer | Self::Nanoseconds | Self::IntegerOr(_) | Self::Label)
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Real(_) | Self::RealOrBlank(_) | Self::Coordinate)
    }
}

/// A column that a stage reads.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Column {
    /// Its name, and after bars any others that it goes by. Names after a `>` count only in a table
    /// that has none of those before.
    names: &'static str,
    pub(super) kind: Kind,
    pub(super) required: bool,
    /// What the user calls it, if not by its name.
    role: Option<&'static str>,
    /// Whether it says which event or track a row is of. In a table of lists, each row is one.
    pub(super) is_group: bool,
    /// What happens without it, if that can change the results unnoticed.
    pub(super) fallback: Option<&'static Fallback>,
    /// Another column that serves the same end, so that a table may have only one of them.
    pub(super) rival: Option<&'static str>,
    /// Whether it holds the square of its unit.
    pub(super) is_squared: bool,
    /// What its floats are multiplied by as they are read.
    pub(super) scale: f64,
    /// Whether a table whose cells in it are of another kind passes for one without it.
    pub(super) is_tolerant: bool,
}

/// The constant list `$columns`, for a table whose lengths are in `$unit` if that is not `None`.
/// They are converted to the list's own units as they are read.
macro_rules! in_unit {
    ($columns:expr, $unit:expr) => {{
        use $crate::LengthUnit::{Cm, Mm};
        use $crate::table::Column;
        const COUNT: usize = $columns.len();
        let chosen: &'static [Column] = match $unit {
            None => $columns,
            Some(Mm) => &const { Column::all_in::<COUNT>($columns, Mm) },
            Some(Cm) => &const { Column::all_in::<COUNT>($columns, Cm) },
        };
        chosen
    }};
}
pub(crate) use in_unit;

impl Column {
    pub const fn required(names: &'static str, kind: Kind) -> Self {
        Self {
            names,
            kind,
            required: true,
            role: None,
            is_group: false,
            fallback: None,
            rival: None,
            is_squared: false,
            scale: 1.0,
            is_tolerant: false,
        }
    }

    pub const fn optional(names: &'static str, kind: Kind) -> Self {
        Self { required: false, ..Self::required(names, kind) }
    }

    pub const fn asked_for_as(self, role: &'static str) -> Self {
        Self { role: Some(role), ..self }
    }

    pub const fn grouping(self) -> Self {
        Self { is_group: true, ..self }
    }

    pub const fn or_else(self, fallback: &'static Fallback) -> Self {
        Self { fallback: Some(fallback), ..self }
    }

    pub const fn rival_of(self, role: &'static str) -> Self {
        Self { rival: Some(role), ..self }
    }

    /// For a column of a common name, that tables may have used for something else.
    pub const fn tolerant(self) -> Self {
        Self { is_tolerant: true, ..self }
    }

    pub const fn squared(self) -> Self {
        Self { is_squared: true, ..self }
    }

    /// See [`in_unit`].
    pub const fn all_in<const N: usize>(columns: &[Self], unit: LengthUnit) -> [Self; N] {
        let (mut all, mut index) = ([columns[0]; N], 0);
        while index < N {
            all[index] = columns[index].given_in(unit);
            index += 1;
        }
        all
    }

    const fn given_in(self, unit: LengthUnit) -> Self {
        let (own, kind) = match self.kind {
            Kind::Real(own) => (own, Kind::Real(unit.name())),
            Kind::RealOrBlank(own) => (own, Kind::RealOrBlank(unit.name())),
            _ => return self,
        };
        let scale = match own.as_bytes() {
            b"mm" => unit.in_mm(),
            b"cm" => unit.in_mm() / LengthUnit::Cm.in_mm(),
            _ => return self,
        };
        Self { kind, scale: if self.is_squared { scale * scale } else { scale }, ..self }
    }

    pub(super) fn convert(&self, values: &mut Values) {
        if self.scale != 1.0 {
            values.floats.iter_mut().for_each(|value| *value *= self.scale);
        }
    }

    /// What the user calls it.
    pub fn role(&self) -> &'static str {
        self.role.unwrap_or_else(|| self.name())
    }

    /// Whether it tells of a hit's particle.
    pub(super) fn is_of_particle(&self) -> bool {
        self.role().starts_with("particle") || self.role() == "pt"
    }

    pub fn name(&self) -> &'static str {
        self.names.split(['|', '>']).next().unwrap_or(self.names)
    }

    /// Its names, in groups of equal rank.
    pub(super) fn ranks(&self) -> impl Iterator<Item = impl Iterator<Item = &'static str> + Clone> {
        self.names.split('>').map(|rank| rank.split('|'))
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.ranks().flatten().any(|own| is_same_name(name, own))
    }

    /// The unit that its cells must be in, or nothing if any will do.
    pub(super) fn unit(&self) -> &'static str {
        match self.kind {
            Kind::Real(unit) | Kind::RealOrBlank(unit) => unit,
            Kind::Nanoseconds => "ns",
            _ => "",
        }
    }
}
