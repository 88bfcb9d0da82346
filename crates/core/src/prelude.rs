//! What a file of kernels needs, CubeCL's prelude included.

pub use cubecl::prelude::*;
pub use hitcube_macros::{kernel, record};

pub use crate::lanes::{self, Floats, Mask, Words, floats, words};
pub use crate::maths::{Math, Number, Select, SelectExpand, Vec2};
pub use crate::record::{ArrayField, BitField, Field, Packed, PackedRecord, Record};
pub use crate::team::{Counter, Rows, Team, Work};
pub use crate::{
    Buffer, BufferInternals, Engine, EngineExt, EngineInternals, LaneCount, LaunchGrid, Result,
    Scratch, collective, word_of,
};
