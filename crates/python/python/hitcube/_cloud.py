"""The stage that takes point clouds, and gives NumPy arrays."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitcube import _hitcube
from hitcube._engine import Device, Engine, running_on
from hitcube._inputs import Path, Settings, as_json, batch_of, existing, is_path, settings_of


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


def tensor(
    cloud: Any,
    *,
    halo: Any = (),
    exclude_classes: Sequence[int] = (),
    output: Path | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> Features:
    """Give each point of a cloud its normal, and the shape of its neighbourhood.

    Args:
        cloud: An array of the shape (points, 3), a table of `x`, `y` and `z`, or the path of a
            LAS, LAZ, PLY, PCD, Parquet or text file.
        halo: Further points, such as the edges of neighbouring tiles, that are only neighbours.
        exclude_classes: For a file, the LAS classes that are no one's neighbours.
        output: For a file, where to write it again with all its attributes and the new fields.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `radius=1.0` or `fields=["normal", "planarity"]`.
            Without a radius, one is chosen that gives about 30 neighbours.

    Returns:
        The columns of the command's output, in the cloud's order. Floats are NaN for a point with
        fewer than three neighbours.
    """
    source = existing(cloud) if is_path(cloud) else points_of(cloud)
    target = None if output is None else os.path.expanduser(os.fspath(output))
    if not isinstance(source, str):
        if target is not None or len(exclude_classes):
            raise ValueError(
                "`output` and `exclude_classes` are for a cloud that is given as a file"
            )
    elif target is not None and os.path.exists(target) and os.path.samefile(source, target):
        raise ValueError(f"{target}: this run reads that file; choose another name")
    chosen = as_json(settings_of(config, settings))
    with running_on(engine) as opened:
        radius, neighbours, names, values, remarks = _hitcube.tensor(
            opened._pool, source, chosen, points_of(halo), list(exclude_classes), target
        )
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    features = Features(neighbours=neighbours)
    features.update(zip(names, values.reshape(len(neighbours), len(names)).T, strict=True))
    features.radius = radius
    return features
