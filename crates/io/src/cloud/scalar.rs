//! The number types of the binary formats, as little-endian bytes.

use std::sync::Arc;

use arrow_array::{ArrayRef, PrimitiveArray, types};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

macro_rules! scalars {
    ($($name:ident $native:ty, $arrow:ident $data_type:ident, $pcd:literal, $ply:expr, $printer:ident;)*) => {
        /// In the order of the LAS specification's type codes, from 1.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum Scalar { $($name),* }

        impl Scalar {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn size(self) -> usize {
                match self { $(Self::$name => size_of::<$native>()),* }
            }

            pub fn data_type(self) -> DataType {
                match self { $(Self::$name => DataType::$data_type),* }
            }

            /// PCD's letter for the kind of number.
            pub fn pcd_letter(self) -> &'static str {
                match self { $(Self::$name => $pcd),* }
            }

            /// PLY's two spellings, first the one that more programs know. It has none for 64-bit integers.
            pub fn ply_names(self) -> &'static [&'static str] {
                match self { $(Self::$name => &$ply),* }
            }

            pub fn array(self, bytes: &[u8], nulls: Option<NullBuffer>) -> ArrayRef {
                match self {$(Self::$name => {
                    let values = bytes.as_chunks().0.iter().map(|&value| <$native>::from_le_bytes(value));
                    Arc::new(PrimitiveArray::<types::$arrow>::new(values.collect(), nulls))
                })*}
            }

            /// The number at the start of `bytes`.
            #[inline]
            pub fn read(self, bytes: &[u8]) -> f64 {
                match self { $(Self::$name => <$native>::from_le_bytes(first(bytes)) as f64),* }
            }

            /// Adds `value`, rounded towards zero and held to the type's range.
            pub fn push(self, value: f64, bytes: &mut Vec<u8>) {
                match self { $(Self::$name => bytes.extend((value as $native).to_le_bytes())),* }
            }

            /// Adds the number in `text`, if it is one of this type, however it is written.
            pub fn parse(self, text: &str, bytes: &mut Vec<u8>) -> Option<()> {
                match self {$(Self::$name => {
                    let exact = || text.parse::<f64>().ok().filter(|&value| value as $native as f64 == value);
                    let value = text.parse::<$native>().ok().or_else(|| Some(exact()? as $native))?;
                    bytes.extend(value.to_le_bytes());
                })*}
                Some(())
            }

            /// Adds the number at the start of `bytes` as text that reads back exactly.
            pub fn print(self, bytes: &[u8], text: &mut Vec<u8>) {
                match self {
                    $(Self::$name => text.extend($printer::Buffer::new().format(<$native>::from_le_bytes(first(bytes))).as_bytes())),*
                }
            }
        }
    };
}

#[inline]
pub(super) fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| bytes[at])
}

scalars! {
    U8 u8, UInt8Type UInt8, "U", ["uchar", "uint8"], itoa;
    I8 i8, Int8Type Int8, "I", ["char", "int8"], itoa;
    U16 u16, UInt16Type UInt16, "U", ["uint16", "ushort"], itoa;
    I16 i16, Int16Type Int16, "I", ["short", "int16"], itoa;
    U32 u32, UInt32Type UInt32, "U", ["uint", "uint32"], itoa;
    I32 i32, Int32Type Int32, "I", ["int", "int32"], itoa;
    U64 u64, UInt64Type UInt64, "U", [], itoa;
    I64 i64, Int64Type Int64, "I", [], itoa;
    F32 f32, Float32Type Float32, "F", ["float", "float32"], ryu;
    F64 f64, Float64Type Float64, "F", ["double", "float64"], ryu;
}
