//! Rows for a table, put together a column at a time.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int64Array, ListArray, PrimitiveArray, RecordBatch, StringArray,
    types,
};
use arrow_buffer::{ArrowNativeType, Buffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use hitcube_core::host;

use crate::Lengths;

/// `f32` or `f64`.
pub(crate) trait Float: ArrowNativeType {
    type Arrow: ArrowPrimitiveType<Native = Self>;
}

impl Float for f32 {
    type Arrow = types::Float32Type;
}

impl Float for f64 {
    type Arrow = types::Float64Type;
}

/// Named columns of equal length.
#[derive(Default)]
pub(crate) struct Rows(Vec<(String, ArrayRef)>);

impl Rows {
    pub fn integers(&mut self, name: &str, values: impl IntoIterator<Item = i64>) -> &mut Self {
        self.numbers::<types::Int64Type>(name, values)
    }

    /// Integers that each stand a number of times.
    pub fn runs(
        &mut self,
        name: &str,
        runs: impl Iterator<Item = (i64, usize)> + Clone,
    ) -> &mut Self {
        let mut values = host::with_capacity(runs.clone().map(|(_, count)| count).sum());
        runs.for_each(|(value, count)| values.resize(values.len() + count, value));
        self.add(name, Arc::new(Int64Array::from(values)))
    }

    /// Floats that stay where `owner` has them.
    pub fn shared_floats<O: Send + Sync + 'static, T: Float>(
        &mut self,
        name: &str,
        owner: &Arc<O>,
        floats: impl Fn(&O) -> &[T] + Send + 'static,
    ) -> &mut Self {
        struct Shared<O, F, T>(Arc<O>, F, PhantomData<T>);
        impl<O, F: Fn(&O) -> &[T], T: Float> AsRef<[u8]> for Shared<O, F, T> {
            fn as_ref(&self) -> &[u8] {
                arrow_buffer::ToByteSlice::to_byte_slice((self.1)(&self.0))
            }
        }
        if floats(owner).is_empty() {
            return self.numbers::<T::Arrow>(name, []);
        }
        let shared = Shared(Arc::clone(owner), floats, PhantomData);
        let bytes = Buffer::from(bytes::Bytes::from_owner(shared));
        self.add(name, Arc::new(PrimitiveArray::<T::Arrow>::new(bytes.into(), None)))
    }

    /// Puts the columns of `other` after these.
    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn floats(&mut self, name: &str, values: impl IntoIterator<Item = f32>) -> &mut Self {
        self.numbers::<types::Float32Type>(name, values)
    }

    pub fn doubles(&mut self, name: &str, values: impl IntoIterator<Item = f64>) -> &mut Self {
        self.numbers::<types::Float64Type>(name, values)
    }

    pub fn words<'a>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = &'a str>,
    ) -> &mut Self {
        self.add(name, Arc::new(StringArray::from(values.into_iter().collect::<Vec<_>>())))
    }

    pub fn lists<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        lists: impl IntoIterator<Item = impl IntoIterator<Item = T::Native>>,
    ) -> &mut Self {
        self.lists_with_room::<T>(name, 0, lists)
    }

    /// The same with `room` for so many items, which spares a long column its growing.
    pub fn lists_with_room<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        room: usize,
        lists: impl IntoIterator<Item = impl IntoIterator<Item = T::Native>>,
    ) -> &mut Self {
        let mut lists = lists.into_iter();
        self.fill_lists::<T>(name, room, |items| lists.next().map(|it| items.extend(it)).is_some())
    }

    /// `count` lists, each of which `fill` adds to the items so far.
    pub fn filled_lists<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        count: usize,
        mut fill: impl FnMut(usize, &mut Vec<T::Native>),
    ) -> &mut Self {
        let mut rows = 0..count;
        self.fill_lists::<T>(name, 0, |items| rows.next().map(|row| fill(row, items)).is_some())
    }

    /// `fill` adds the next list's items, and says whether there was one.
    fn fill_lists<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        room: usize,
        mut fill: impl FnMut(&mut Vec<T::Native>) -> bool,
    ) -> &mut Self {
        let mut items = host::with_capacity(room);
        let lengths = OffsetBuffer::from_lengths(std::iter::from_fn(|| {
            let before = items.len();
            fill(&mut items).then(|| items.len() - before)
        }));
        let items = Arc::new(PrimitiveArray::<T>::new(items.into(), None));
        let field = Arc::new(Field::new_list_field(T::DATA_TYPE, false));
        self.add(name, Arc::new(ListArray::new(field, lengths, items, None)))
    }

    pub fn numbers<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = T::Native>,
    ) -> &mut Self {
        self.add(name, Arc::new(PrimitiveArray::<T>::new(Vec::from_iter(values).into(), None)))
    }

    fn add(&mut self, name: &str, column: ArrayRef) -> &mut Self {
        self.0.push((name.into(), column));
        self
    }

    /// Adds the column `name` with one `value`, unless there is one.
    pub(super) fn fill(&mut self, name: &str, value: i64) {
        if self.0.iter().all(|(own, _)| own != name) {
            let rows = self.0.first().map_or(0, |(_, column)| column.len());
            self.runs(name, std::iter::once((value, rows)));
        }
    }

    /// The same rows in the user's unit of length.
    pub(super) fn scaled(&self, lengths: Lengths) -> Self {
        let column = |(name, values): &(String, ArrayRef)| {
            (name.clone(), times(values, lengths.factor_of(name)))
        };
        Self(self.0.iter().map(column).collect())
    }

    pub(super) fn batch(&self) -> Result<RecordBatch, ArrowError> {
        RecordBatch::try_from_iter(self.0.iter().cloned())
    }
}

/// Multiplies a column of floats, or of lists of them.
fn times(values: &ArrayRef, factor: f64) -> ArrayRef {
    match values.data_type() {
        _ if factor == 1.0 => Arc::clone(values),
        DataType::Float32 => Arc::new(
            values
                .as_primitive::<types::Float32Type>()
                .unary::<_, types::Float32Type>(|it| (f64::from(it) * factor) as f32),
        ),
        DataType::Float64 => Arc::new(
            values
                .as_primitive::<types::Float64Type>()
                .unary::<_, types::Float64Type>(|it| it * factor),
        ),
        DataType::List(_) => {
            let (field, starts, items, nulls) = values.as_list::<i32>().clone().into_parts();
            Arc::new(ListArray::new(field, starts, times(&items, factor), nulls))
        }
        _ => Arc::clone(values),
    }
}
