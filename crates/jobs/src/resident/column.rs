//! One column on a device, with the type that a caller knows it by.

use hitcube_core::views::View;
use hitcube_core::{Buffer, BufferInternals, Result};
use hitcube_primitives::gather;

/// The type of a column's values.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "they are NumPy's names")]
pub enum Scalar {
    Int32,
    Uint32,
    Int64,
    Uint64,
    Float32,
    Float64,
}

impl Scalar {
    /// The 32-bit words of one value.
    pub fn width(self) -> usize {
        if matches!(self, Self::Int64 | Self::Uint64 | Self::Float64) { 2 } else { 1 }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub(super) fn is_signed(self) -> bool {
        !matches!(self, Self::Uint32 | Self::Uint64)
    }
}

/// Values without gaps.
#[derive(Debug, Clone)]
pub struct DeviceColumn {
    /// Their type.
    pub scalar: Scalar,
    /// Their words.
    pub words: Buffer<u32>,
}

impl DeviceColumn {
    /// `len` values that stand `step` apart in `words`.
    pub fn strided(scalar: Scalar, words: Buffer<u32>, step: usize, len: usize) -> Result<Self> {
        if step == 1 {
            return Ok(Self { scalar, words });
        }
        let width = scalar.width();
        let packed = Buffer::<u32>::uninit(words.engine(), len * width)?;
        for word in 0..width {
            View::strided(&words, word, step * width, len).copy_to(&packed, word, width)?;
        }
        Ok(Self { scalar, words: packed })
    }

    /// Counts and positions. They are signed, since PyTorch indexes with no other kind.
    pub(crate) fn of_integers(words: Buffer<u32>) -> Self {
        Self { scalar: Scalar::Int32, words }
    }

    pub(super) fn of_view(view: &View) -> Result<Self> {
        let engine = view.engine();
        Ok(match (view.is_double(), view.is_float()) {
            (true, _) => {
                Self { scalar: Scalar::Float64, words: view.to_buffer::<f64>(engine)?.cast() }
            }
            (_, true) => Self { scalar: Scalar::Float32, words: view.to_buffer(engine)? },
            _ => Self::of_integers(view.to_buffer(engine)?),
        })
    }

    /// The number of values.
    pub fn rows(&self) -> usize {
        self.words.len() / self.scalar.width()
    }

    /// The values at `rows`.
    pub(crate) fn gather(&self, rows: &Buffer<u32>) -> Result<Self> {
        let words = match self.scalar.width() {
            1 => gather(&self.words, rows, rows.len())?,
            _ => gather(&self.words.joined::<f64>(), rows, rows.len())?.cast(),
        };
        Ok(Self { words, ..*self })
    }
}
