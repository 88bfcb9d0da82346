//! A cloud's features as a table.

use std::sync::Arc;

use arrow_array::types::{Float16Type, Float32Type, Float64Type};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, FixedSizeListArray, Float32Array, Int32Array, PrimitiveArray,
    RecordBatch, UInt32Array,
};
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_schema::Field;
use bytemuck::Pod;
use hitcube::tensor::{Features, Values};
use rayon::prelude::*;

use crate::error::{Result, bad_input};

/// These rows stay in the first-level cache while each of their columns is taken.
const ROWS_AT_ONCE: usize = 512;

/// The `width` columns of `values`, which stand row by row.
fn columns<T: ArrowPrimitiveType<Native: Pod>>(
    values: &[T::Native],
    width: usize,
) -> Vec<ArrayRef> {
    let rows = values.len() / width.max(1);
    let mut all = hitcube_core::host::zeros::<T::Native>(values.len());
    let mut blocks: Vec<Vec<_>> = (0..rows.div_ceil(ROWS_AT_ONCE)).map(|_| Vec::new()).collect();
    for column in all.chunks_mut(rows.max(1)) {
        blocks
            .iter_mut()
            .zip(column.chunks_mut(ROWS_AT_ONCE))
            .for_each(|(block, part)| block.push(part));
    }
    blocks
        .into_par_iter()
        .zip(values.par_chunks(ROWS_AT_ONCE * width.max(1)))
        .with_min_len(32)
        .for_each(|(block, source)| {
            for (column, part) in block.into_iter().enumerate() {
                part.iter_mut()
                    .zip(source.chunks_exact(width))
                    .for_each(|(to, row)| *to = row[column]);
            }
        });
    let all = ScalarBuffer::from(all);
    let column =
        |number| Arc::new(PrimitiveArray::<T>::new(all.slice(number * rows, rows), None)) as _;
    (0..width).map(column).collect()
}

pub fn batch_of(mut features: Features) -> Result<RecordBatch> {
    let (k, (further, indices, distances)) = (features.list_len(), features.take_rest());
    let mut named: Vec<(String, ArrayRef)> = Vec::new();
    for scale in [features].into_iter().chain(further) {
        let names = ["neighbours"].into_iter().chain(scale.column_names());
        let names: Vec<_> = names.map(|name| format!("{name}{}", scale.suffix())).collect();
        let ((neighbours, values), width) = (scale.into_parts(), names.len() - 1);
        let floats = match &values {
            Values::F16(values) => columns::<Float16Type>(values, width),
            Values::F32(values) => columns::<Float32Type>(values, width),
            Values::F64(values) => columns::<Float64Type>(values, width),
            _ => return Err(bad_input("Arrow has no type for this precision")),
        };
        let neighbours: ArrayRef = Arc::new(UInt32Array::from(neighbours));
        named.extend(names.into_iter().zip([neighbours].into_iter().chain(floats)));
    }
    if k > 0 {
        // No neighbour becomes -1.
        let indices = Int32Array::new(Buffer::from_vec(indices).into(), None);
        let lists: [(_, ArrayRef); 2] = [
            ("indices", Arc::new(indices)),
            ("distances", Arc::new(Float32Array::from(distances))),
        ];
        for (name, values) in lists {
            let item = Arc::new(Field::new_list_field(values.data_type().clone(), false));
            named.push((
                name.into(),
                Arc::new(FixedSizeListArray::new(item, k as i32, values, None)),
            ));
        }
    }
    RecordBatch::try_from_iter(named).map_err(bad_input)
}
