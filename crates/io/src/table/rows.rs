//! Rows for a table, put together a column at a time.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, Int64Array, ListArray, PrimitiveArray, RecordBatch, StringArray,
    types,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};

/// Named columns of equal length.
#[derive(Default)]
pub(crate) struct Rows(Vec<(String, ArrayRef)>);

impl Rows {
    pub fn integers(&mut self, name: &str, values: impl IntoIterator<Item = i64>) -> &mut Self {
        self.add(name, Arc::new(Int64Array::from(values.into_iter().collect::<Vec<_>>())))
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
        let mut items = Vec::new();
        let lengths = OffsetBuffer::from_lengths(lists.into_iter().map(|list| {
            let before = items.len();
            items.extend(list);
            items.len() - before
        }));
        let items = Arc::new(PrimitiveArray::<T>::new(items.into(), None));
        let field = Arc::new(Field::new_list_field(T::DATA_TYPE, false));
        self.add(name, Arc::new(ListArray::new(field, lengths, items, None)))
    }

    fn numbers<T: ArrowPrimitiveType>(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = T::Native>,
    ) -> &mut Self {
        self.add(name, Arc::new(PrimitiveArray::<T>::from_iter_values(values)))
    }

    fn add(&mut self, name: &str, column: ArrayRef) -> &mut Self {
        self.0.push((name.into(), column));
        self
    }

    pub(super) fn batch(&self) -> Result<RecordBatch, ArrowError> {
        RecordBatch::try_from_iter(self.0.iter().cloned())
    }
}
