"""Point clouds and their features, as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitcube import _hitcube
from hitcube._inputs import Path, batch_of, existing


class Features(dict[str, NDArray[Any]]):
    """Columns by name, each with a value for every point: `neighbours`, `nx`, `ny`, `nz` and so on."""

    radius: float
    """The radius that was given, or chosen."""


def points_of(cloud: Any) -> NDArray[np.float64]:
    """Rows of x, y and z. An array that already has this form is not copied."""
    is_array = isinstance(cloud, (list, tuple)) or (
        isinstance(cloud, np.ndarray) and not cloud.dtype.names
    )
    if not is_array:
        batch = batch_of(cloud)
        names = [name.strip().lower() for name in batch.schema.names]
        if any(names.count(axis) != 1 for axis in "xyz"):
            raise ValueError(
                f"the cloud needs one each of x, y and z, and has {batch.schema.names}"
            )
        columns = [batch.column(names.index(axis)) for axis in "xyz"]
        cloud = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
    filled = np.ma.filled(np.asanyarray(cloud, dtype=np.float64), np.nan)
    points = np.require(np.asarray(filled), requirements=["C", "A"])
    if points.shape == (0,):
        return points.reshape(0, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"the cloud has the shape {points.shape}, and must have (points, 3)")
    return points


def read_points(path: Path, *, exclude_classes: Sequence[int] = ()) -> NDArray[np.float64]:
    """The x, y and z of a LAS, LAZ, PLY, PCD, Parquet or text file, as rows.

    Points whose LAS class is among `exclude_classes` are NaN.
    """
    return _hitcube.read_points(existing(path), list(exclude_classes)).reshape(-1, 3)


def features_of(
    radius: float, neighbours: NDArray[np.uint32], names: list[str], values: NDArray[Any]
) -> Features:
    """Views of `values`, which has the floats row by row."""
    features = Features(neighbours=neighbours)
    features.update(zip(names, values.reshape(len(neighbours), len(names)).T, strict=True))
    features.radius = radius
    return features
