//! What Python hands in and gets back.
//!
//! Another Python thread may write to an array while a stage runs without the GIL. So whatever the
//! host reads more than once to plan its work is copied first: a cloud here, and the columns of a
//! table as the module `table::frame` of `hitcube-io` describes.

use std::collections::HashMap;
use std::path::PathBuf;

use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use hitcube::tensor::{Features, Values};
use hitcube_io::cloud::{self, CloudFile};
use hitcube_jobs::{Data, Kept};
use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::engine::{Pool, detached};
use crate::error::{Result, as_keyword, value_error};

/// The coordinates that one thread copies at a time.
const VALUES_AT_ONCE: usize = 1 << 18;

#[derive(FromPyObject)]
pub enum Given<'py> {
    Settings(String),
    Points(PyReadonlyArray2<'py, f64>),
    Singles(PyReadonlyArray2<'py, f32>),
    Files(Vec<PathBuf>),
    Table(PyArrowType<RecordBatch>),
}

impl Given<'_> {
    pub fn into_data(self, py: Python<'_>, pool: &Pool) -> Result<Data> {
        Ok(match self {
            Self::Settings(json) => Data::Settings(json),
            Self::Files(paths) => Data::Files(paths),
            Self::Table(batch) => Data::Table(batch.0),
            Self::Points(points) => Data::Points(copied(py, pool, &points)?),
            Self::Singles(points) => Data::Points(copied(py, pool, &points)?),
        })
    }
}

fn copied<T: Element + Copy + Into<f64>>(
    py: Python<'_>,
    pool: &Pool,
    points: &PyReadonlyArray2<T>,
) -> Result<Vec<[f64; 3]>> {
    let values = points.as_slice().map_err(value_error)?;
    let copy = || {
        let mut rows = hitcube_core::host::zeros::<[f64; 3]>(values.len() / 3);
        let parts = rows.as_flattened_mut().par_chunks_mut(VALUES_AT_ONCE);
        parts.zip(values.par_chunks(VALUES_AT_ONCE)).for_each(|(to, from)| {
            to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into());
        });
        rows
    };
    pool.run(py, |runner| Ok(runner.with_helpers(copy)))
}

/// None, a list of Arrow batches, the tuple of [`features_to_python`], or a dict of `tiles` of those.
pub fn to_python(py: Python<'_>, kept: Kept) -> Result<Py<PyAny>> {
    Ok(match kept {
        Kept::Nothing => py.None(),
        Kept::Table(mut batches) => {
            // An empty batch is only there to give the columns.
            if batches.iter().any(|batch| batch.num_rows() > 0) {
                batches.retain(|batch| batch.num_rows() > 0);
            }
            batches.into_iter().map(PyArrowType).collect::<Vec<_>>().into_py_any(py)?
        }
        Kept::Features(features) => features_to_python(py, features)?,
        Kept::Tiles(tiles) => {
            let tiles: Result<Vec<_>> =
                tiles.into_iter().map(|it| features_to_python(py, it)).collect();
            HashMap::from([("tiles", tiles?)]).into_py_any(py)?
        }
    })
}

/// The tuple of [`scale_to_python`] for each scale, and the lists' length, indices and distances.
fn features_to_python(py: Python<'_>, mut features: Features) -> Result<Py<PyAny>> {
    let (k, (further, indices, distances)) = (features.list_len(), features.take_rest());
    let scales: Result<Vec<_>> =
        [features].into_iter().chain(further).map(|it| scale_to_python(py, it)).collect();
    Ok((scales?, k, indices.into_pyarray(py), distances.into_pyarray(py)).into_py_any(py)?)
}

/// The radius, k, the suffix, the neighbours, the floats' names, and the floats row by row.
fn scale_to_python(py: Python<'_>, features: Features) -> Result<Py<PyAny>> {
    let (radius, names): (_, Vec<_>) = (features.radius(), features.column_names().collect());
    let (k, suffix) = (features.k(), features.suffix().to_owned());
    let (neighbours, values) = features.into_parts();
    let values = match values {
        Values::F16(values) => Vec::<half::f16>::into_pyarray(values, py).into_any(),
        Values::F32(values) => values.into_pyarray(py).into_any(),
        Values::F64(values) => values.into_pyarray(py).into_any(),
        _ => return Err(value_error("NumPy has no type for this precision")),
    };
    Ok((radius, k, suffix, neighbours.into_pyarray(py), names, values).into_py_any(py)?)
}

/// The x, y and z of a file's points, end to end, and the warnings. `columns` is JSON.
#[pyfunction]
pub fn read_points<'py>(
    py: Python<'py>,
    path: PathBuf,
    left_out: Vec<u8>,
    columns: &str,
) -> Result<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
    let columns = serde_json::from_str(columns).map_err(value_error)?;
    let lookup = cloud::lookup(&columns).map_err(hitcube_jobs::Error::from)?;
    let points = detached(py, || Ok(CloudFile::read(&path, &lookup)?.points(&left_out)?))?;
    let warnings = lookup.take_warnings().iter().map(|it| it.worded(as_keyword)).collect();
    Ok((points.into_flattened().into_pyarray(py), warnings))
}

/// The warning, if any, of a coordinate system that LAS describes by `wkt` and `geo_keys`.
#[pyfunction]
pub fn crs_warning(wkt: Option<String>, geo_keys: &[u8]) -> Option<String> {
    cloud::Crs { wkt, geo_keys }.warning()
}
