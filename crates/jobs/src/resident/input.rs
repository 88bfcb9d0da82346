//! A caller's table on a device, and its columns in the types that stages take.

use hitcube_core::record::BitField;
use hitcube_core::views::View;
use hitcube_core::{Buffer, BufferInternals, Engine};
use hitcube_io::table::Roles;
use hitcube_primitives::columns::{FALLS, add_scaled, compare_neighbours, convert};
use hitcube_primitives::{Segments, compact, gather, reduce};

use super::{DeviceColumn, Scalar, needs_host};
use crate::{Error, Result};

/// The limit on a layer's id, since ids are looked up in a list.
const MAX_LAYER_ID: u32 = 1 << 24;

/// Equally long columns in a caller's memory on a device.
pub trait DeviceTable {
    /// Their names.
    fn names(&self) -> &[String];

    /// Copies the column at `position` to `engine`. It is called only for those that a stage reads.
    fn fetch(&self, engine: &Engine, position: usize) -> Result<DeviceColumn>;
}

/// Those columns of a [`DeviceTable`] that a stage reads.
pub(crate) struct Columns<'a> {
    pub engine: &'a Engine,
    pub table: &'a dyn DeviceTable,
    /// What messages call the table.
    pub name: &'static str,
    pub roles: Roles,
}

/// The runs of rows that have one key, such as the hits of each event.
pub(crate) struct Groups {
    pub segments: Segments,
    /// Each one's first row, and then the total.
    pub starts: Buffer<u32>,
    /// Each one's key.
    pub keys: DeviceColumn,
}

impl Columns<'_> {
    pub fn has(&self, role: &str) -> bool {
        self.roles.position(role).is_some()
    }

    /// Refuses a table that has any of `roles`, which would change the results but cannot be read.
    pub fn expect_none(&self, roles: &[&str]) -> Result<()> {
        let found = roles.iter().find(|role| self.has(role));
        found.map_or(Ok(()), |role| Err(needs_host(format!("the column `{role}`"))))
    }

    pub fn fault(&self, reason: impl Into<String>) -> Error {
        hitcube_core::Error::input(self.name, reason).into()
    }

    /// Fails with the first row whose flag is not 0.
    fn expect_zeros(&self, flags: &Buffer<u32>, reason: impl std::fmt::Display) -> Result<()> {
        if reduce(flags)?.greatest == 0 {
            return Ok(());
        }
        let row = compact(flags)?.positions.first(1).to_vec()?[0];
        Err(self.fault(format!("row {row}: {reason}")))
    }

    fn column(&self, role: &str, is_float: bool) -> Result<DeviceColumn> {
        let missing = || self.fault(format!("on a device, it needs the column `{role}`"));
        let column =
            self.table.fetch(self.engine, self.roles.position(role).ok_or_else(missing)?)?;
        if column.scalar.is_float() != is_float {
            let needed = if is_float { "floats" } else { "integers" };
            return Err(self.fault(format!("on a device, `{role}` must hold {needed}")));
        }
        Ok(column)
    }

    /// Integers of any type.
    pub fn keys(&self, role: &str) -> Result<DeviceColumn> {
        self.column(role, false)
    }

    /// Floats of any precision.
    pub fn floats(&self, role: &str) -> Result<DeviceColumn> {
        self.column(role, true)
    }

    pub fn singles(&self, role: &str) -> Result<Buffer<f32>> {
        Ok(match self.floats(role)? {
            DeviceColumn { scalar: Scalar::Float32, words } => words.cast(),
            doubles => convert::<f64, f32>(&doubles.words.joined())?,
        })
    }

    pub fn doubles(&self, role: &str) -> Result<Buffer<f64>> {
        Ok(match self.floats(role)? {
            DeviceColumn { scalar: Scalar::Float64, words } => words.joined(),
            singles => convert::<f32, f64>(&singles.words.cast())?,
        })
    }

    pub fn position(&self) -> Result<[Buffer<f32>; 3]> {
        Ok([self.singles("x")?, self.singles("y")?, self.singles("z")?])
    }

    /// Integers that must fit `u32`.
    pub fn ids(&self, role: &str) -> Result<Buffer<u32>> {
        let column = self.keys(role)?;
        let word =
            |first| View::strided(&column.words, first, column.scalar.width(), column.rows());
        let excess = match column.scalar {
            Scalar::Uint32 => return Ok(column.words),
            Scalar::Int32 => word(0).bits(BitField::lowest(31).then(1)),
            _ => word(1),
        };
        let reason = format!("`{role}` must be from 0 to {}", u32::MAX);
        self.expect_zeros(&excess.to_buffer(self.engine)?, reason)?;
        Ok(word(0).to_buffer(self.engine)?)
    }

    /// The position of each hit's `layer` among the `known` ids.
    pub fn layers(&self, known: &[u32]) -> Result<Buffer<u32>> {
        let greatest = known.iter().copied().max().unwrap_or(0);
        if greatest > MAX_LAYER_ID {
            return Err(needs_host(format!("a layer whose id is above {MAX_LAYER_ID}")));
        }
        // An unknown id gives 0, in the list or past its end.
        let mut numbers = vec![0; greatest as usize + 1];
        (1..).zip(known).for_each(|(number, &id)| numbers[id as usize] = number);
        let look_up = |list: Vec<u32>, rows: &Buffer<u32>| {
            gather(&Buffer::from_vec(self.engine, list)?, rows, rows.len())
        };
        let numbers = look_up(numbers, &self.ids("layer")?)?;
        self.expect_zeros(&look_up(vec![1], &numbers)?, "`layer` is none of the detector's")?;
        Ok(look_up([0].into_iter().chain(0..known.len() as u32).collect(), &numbers)?)
    }

    /// The groups of `rows` by `role`, which must not fall. Without that column, all are group 0.
    pub fn groups(&self, role: &str, rows: usize) -> Result<Groups> {
        if !self.has(role) {
            let segments = Segments::new(self.engine, vec![0, rows as u32])?;
            let keys = DeviceColumn::of_integers(Buffer::from_vec(self.engine, vec![0])?);
            return Ok(Groups { starts: segments.to_starts()?, segments, keys });
        }
        let keys = self.keys(role)?;
        let changes =
            compare_neighbours(&keys.words, keys.scalar.width(), keys.scalar.is_signed())?;
        let found = reduce(&changes)?;
        if found.greatest == FALLS {
            let falls = View::of(&changes).bits(BitField::lowest(FALLS.ilog2()).then(1));
            let reason = format!("on a device, the rows must be sorted by `{role}`");
            self.expect_zeros(&falls.to_buffer(self.engine)?, reason)?;
        }
        let (starts, count) = (compact(&changes)?.positions, found.sum as usize - 1);
        let (firsts, ends) = (starts.first(count), View::strided(&starts, 1, 1, count));
        Ok(Groups {
            segments: Segments::from_counts(&add_scaled(
                &ends.to_buffer(self.engine)?,
                -1,
                &firsts,
            )?)?,
            keys: keys.gather(&firsts)?,
            starts: starts.first(count + 1),
        })
    }
}
