//! Records: layouts with named fields, declared once for the host and for kernels.
//!
//! ```text
//! #[record]
//! pub struct Run { pub first: u32, pub length: u32, pub weight: f32 }
//! ```
//!
//! On the host, `Run` is a plain struct that a [`Buffer`](crate::Buffer) can hold. A kernel takes
//! that buffer as a slice of words, and finds each field by its name:
//!
//! ```text
//! let run = Run::rows(0);                 // or Run::columns(start, stride)
//! let length = run.length.get(runs, row);
//! let weights = run.weight.gather::<N>(runs, rows);
//! ```
//!
//! | Option | Adds |
//! |---|---|
//! | `packed` | `Run::load` and `store`, which move a whole record as vectors of 2 or 4 words. The kernel takes `&[Packed<Run>]` |
//! | `lanes` | `RunLanes<N>`, with a record in each lane and floats as [`Number`](crate::maths::Number)s |
//!
//! A field may be an array. A record may be generic over one float type, if all fields have it.
#![expect(missing_docs, reason = "CubeCL's derives make undocumented items")]

use std::marker::PhantomData;

use cubecl::prelude::*;
use cubecl::unexpanded;

use crate::lanes::{self, Words, words};

/// What `#[record]` implements.
pub trait Record {
    /// The number of words in one record. A word has the size of one scalar field.
    const WORDS: u32;
    /// The names of the fields, in order.
    const NAMES: &'static [&'static str];
}

/// What `#[record(packed)]` implements.
pub trait PackedRecord: Record {
    /// The vectors in which a kernel moves the record.
    type Vector;
}

/// An element of a kernel's slice of packed records `R`.
pub type Packed<R> = <R as PackedRecord>::Vector;

/// The position of a field among the words of its record, for the host.
#[macro_export]
macro_rules! word_of {
    ($record:ty, $field:ident) => {
        std::mem::offset_of!($record, $field) / align_of::<$record>()
    };
}

/// Where one field of type `T` is in each row of a buffer of words `W`.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct Field<T: Scalar, W: Scalar> {
    start: u32,
    /// The words from one field to the next.
    stride: u32,
    /// The field's position in its record.
    #[cube(comptime)]
    offset: u32,
    /// The words from one row to the next.
    #[cube(comptime)]
    step: u32,
    #[cube(comptime)]
    types: PhantomData<(T, W)>,
}

#[cube]
impl<T: Scalar, W: Scalar> Field<T, W> {
    pub fn new(
        start: u32,
        stride: u32,
        #[comptime] offset: u32,
        #[comptime] step: u32,
    ) -> Field<T, W> {
        Field::<T, W> { start, stride, offset, step, types: comptime![PhantomData] }
    }

    fn first(&self) -> u32 {
        if comptime![self.offset == 0] {
            self.start
        } else {
            self.start + self.stride * comptime![self.offset]
        }
    }

    /// The index of the word in `row`.
    pub fn index(&self, row: u32) -> u32 {
        if comptime![self.step == 1] {
            self.first() + row
        } else {
            self.first() + row * comptime![self.step]
        }
    }

    fn indices<N: Size>(&self, rows: Words<N>) -> Words<N> {
        if comptime![self.step == 1] {
            words::<N>(self.first()) + rows
        } else {
            words::<N>(self.first()) + rows * words::<N>(comptime![self.step].runtime())
        }
    }

    /// The value in `row`.
    pub fn get(&self, memory: &[W], row: u32) -> T {
        T::reinterpret(memory[self.index(row) as usize])
    }

    /// Sets the value in `row`.
    pub fn set(&self, memory: &mut [W], row: u32, value: T) {
        memory[self.index(row) as usize] = W::reinterpret(value);
    }

    /// The value in `row`, in every lane.
    pub fn broadcast<N: Size>(&self, memory: &[W], row: u32) -> Vector<T, N> {
        Vector::<T, N>::new(self.get(memory, row))
    }

    /// The value in each lane's row.
    pub fn gather<N: Size>(&self, memory: &[W], rows: Words<N>) -> Vector<T, N> {
        Vector::<T, N>::reinterpret(lanes::gather::<W, N>(memory, self.indices::<N>(rows)))
    }

    /// Sets the value in each lane's row. Lanes that share a row must share a value.
    pub fn scatter<N: Size>(&self, memory: &mut [W], rows: Words<N>, values: Vector<T, N>) {
        lanes::scatter::<W, N>(
            memory,
            self.indices::<N>(rows),
            Vector::<W, N>::reinterpret(values),
        );
    }

    /// The `N` values of a column from `row` on, which must start a whole vector.
    pub fn load<N: Size>(&self, memory: &[W], row: u32) -> Vector<T, N> {
        comptime![assert_eq!(self.step, 1, "only a column's rows are neighbours")];
        Vector::<T, N>::reinterpret(lanes::load::<W, N>(memory, self.index(row)))
    }

    /// The same from any row.
    pub fn load_unaligned<N: Size>(&self, memory: &[W], row: u32) -> Vector<T, N> {
        comptime![assert_eq!(self.step, 1, "only a column's rows are neighbours")];
        Vector::<T, N>::reinterpret(lanes::load_unaligned::<W, N>(memory, self.index(row)))
    }

    /// Sets the `N` values of a column from `row` on, which must start a whole vector.
    pub fn store<N: Size>(&self, memory: &mut [W], row: u32, values: Vector<T, N>) {
        comptime![assert_eq!(self.step, 1, "only a column's rows are neighbours")];
        lanes::store::<W, N>(memory, self.index(row), Vector::<W, N>::reinterpret(values));
    }
}

/// A [`Field`] that is an array.
#[derive(CubeType, Clone, Copy)]
#[expand(derive(Clone, Copy))]
pub struct ArrayField<T: Scalar, W: Scalar> {
    first: Field<T, W>,
}

#[cube]
impl<T: Scalar, W: Scalar> ArrayField<T, W> {
    pub fn new(
        start: u32,
        stride: u32,
        #[comptime] offset: u32,
        #[comptime] step: u32,
    ) -> ArrayField<T, W> {
        ArrayField::<T, W> { first: Field::<T, W>::new(start, stride, offset, step) }
    }

    /// The `N` elements from `position` on, which must start a whole vector, of the array in `row`.
    pub fn load<N: Size>(&self, memory: &[W], row: u32, position: u32) -> Vector<T, N> {
        Vector::<T, N>::reinterpret(lanes::load::<W, N>(memory, self.first.index(row) + position))
    }

    /// The array's element at `position`.
    pub fn at(&self, position: u32) -> Field<T, W> {
        Field::<T, W>::new(
            self.first.start + self.first.stride * position,
            self.first.stride,
            comptime![self.first.offset],
            comptime![self.first.step],
        )
    }
}

/// Some neighbouring bits of a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BitField {
    pub(crate) shift: u32,
    pub(crate) mask: u32,
}

impl BitField {
    /// The lowest `bits` of a word.
    pub const fn lowest(bits: u32) -> Self {
        Self { shift: 0, mask: u32::MAX >> (u32::BITS - bits) }
    }

    /// The `bits` just above these.
    pub const fn then(self, bits: u32) -> Self {
        Self { shift: self.shift + self.mask.count_ones(), ..Self::lowest(bits) }
    }

    /// The field's value in `word`.
    pub const fn get(self, word: u32) -> u32 {
        (word >> self.shift) & self.mask
    }

    /// The word in which the field is `value`, which must fit it, and all other bits are 0.
    pub const fn pack(self, value: u32) -> u32 {
        value << self.shift
    }

    /// [`BitField::get`] in each lane.
    pub fn get_lanes<N: Size>(self, _words: Words<N>) -> Words<N> {
        unexpanded!()
    }

    /// [`BitField::pack`] in each lane.
    pub fn pack_lanes<N: Size>(self, _values: Words<N>) -> Words<N> {
        unexpanded!()
    }

    // Kernels call these on a constant, in place of the methods above.

    pub fn __expand_get_method(self, scope: &Scope, word: NativeExpand<u32>) -> NativeExpand<u32> {
        let shifted = word.__expand_shr_method(scope, self.shift.into());
        shifted.__expand_bitand_method(scope, self.mask.into())
    }

    pub fn __expand_pack_method(
        self,
        scope: &Scope,
        value: NativeExpand<u32>,
    ) -> NativeExpand<u32> {
        value.__expand_shl_method(scope, self.shift.into())
    }

    pub fn __expand_get_lanes_method<N: Size>(
        self,
        scope: &Scope,
        packed: NativeExpand<Words<N>>,
    ) -> NativeExpand<Words<N>> {
        let [shift, mask] = [self.shift, self.mask].map(|it| words::expand::<N>(scope, it.into()));
        packed.__expand_shr_method(scope, shift).__expand_bitand_method(scope, mask)
    }

    pub fn __expand_pack_lanes_method<N: Size>(
        self,
        scope: &Scope,
        values: NativeExpand<Words<N>>,
    ) -> NativeExpand<Words<N>> {
        values.__expand_shl_method(scope, words::expand::<N>(scope, self.shift.into()))
    }
}
