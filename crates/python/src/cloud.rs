//! The tensor stage, whose results are NumPy arrays.

use std::borrow::Cow;
use std::path::PathBuf;

use hitcube::tensor::{Config, Tensor, Values};
use hitcube_io::cloud::{CloudFile, CloudWriter};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::engine::{Pool, detached};
use crate::error::{Result, value_error};
use crate::source;

#[derive(FromPyObject)]
pub enum Cloud<'py> {
    Points(PyReadonlyArray2<'py, f64>),
    File(PathBuf),
}

/// The radius, the neighbours, the floats' names, the floats row by row, and any warnings.
type Results<'py> =
    (f64, Bound<'py, PyArray1<u32>>, Vec<&'static str>, Bound<'py, PyAny>, Vec<String>);

fn rows<'a>(points: &'a PyReadonlyArray2<'_, f64>) -> Result<&'a [[f64; 3]]> {
    Ok(points.as_slice().map_err(value_error)?.as_chunks().0)
}

/// The x, y and z of a file's points, end to end.
#[pyfunction]
pub fn read_points(
    py: Python<'_>,
    path: PathBuf,
    left_out: Vec<u8>,
) -> Result<Bound<'_, PyArray1<f64>>> {
    let points = detached(py, || Ok(CloudFile::read(&path)?.points(&left_out)?))?;
    Ok(points.into_flattened().into_pyarray(py))
}

#[pyfunction]
pub fn tensor<'py>(
    py: Python<'py>,
    pool: &Pool,
    cloud: Cloud<'py>,
    config: String,
    halo: PyReadonlyArray2<'py, f64>,
    left_out: Vec<u8>,
    output: Option<PathBuf>,
) -> Result<Results<'py>> {
    let (given, path) = match &cloud {
        Cloud::Points(points) => (rows(points)?, None),
        Cloud::File(path) => (&[][..], Some(path)),
    };
    let halo = rows(&halo)?;
    let (features, warnings) = pool.run(py, || {
        let config: Config = source::config(config).read()?;
        let stage = pool.pool.build(|engine| Tensor::new(engine, &config))?;
        let writer = output.as_deref().map(CloudWriter::create).transpose()?;
        let file = path.map(|path| CloudFile::read(path)).transpose()?;
        let read = file.as_ref().map(|file| file.points(&left_out)).transpose()?;
        let mut points = read.map_or(Cow::Borrowed(given), Cow::Owned);
        let own = points.len();
        let mut warnings =
            Vec::from_iter(file.as_ref().and_then(|file| file.unit_warning(&points)));
        if !halo.is_empty() {
            points.to_mut().extend(halo);
        }
        let mut features = stage.run(&points)?;
        features.truncate(own);
        let write = |(writer, file): (CloudWriter, CloudFile)| {
            writer.write(&file, Some(&features), &|_| ())
        };
        warnings.extend(writer.zip(file).map(write).transpose()?.unwrap_or_default());
        Ok((features, warnings))
    })?;
    let (radius, names) = (features.radius(), features.column_names().collect());
    let (neighbours, values) = features.into_parts();
    let values = match values {
        Values::F16(values) => Vec::<half::f16>::into_pyarray(values, py).into_any(),
        Values::F32(values) => values.into_pyarray(py).into_any(),
        Values::F64(values) => values.into_pyarray(py).into_any(),
        _ => return Err(value_error("NumPy has no type for this precision")),
    };
    Ok((radius, neighbours.into_pyarray(py), names, values, warnings))
}
