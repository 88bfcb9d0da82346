"""A cloud's features, in host memory or on a device."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitcube._device import DeviceArray, as_rows, side_by_side

_TENSOR = ("xx", "xy", "xz", "xy", "yy", "yz", "xz", "yz", "zz")


class Features(dict[str, NDArray[Any]]):
    """Columns by name, each with a value for every point: `neighbours`, `nx`, `ny`, `nz` and so on.

    With several scales, each name ends in its scale, as in `planarity_r1.5` or `planarity_k20`.
    For a cloud on a CUDA device, each array is a `DeviceArray`.
    """

    radius: float
    """The radius that was given, or chosen. It is infinite for nearest neighbours without one."""
    k: int | None
    """The number of nearest neighbours, or None. With several scales, both are the smallest."""
    indices: NDArray[np.int32] | None
    """After `lists=True`, the rows of each point's neighbours, nearest first, and then -1."""
    distances: NDArray[np.float32] | None
    """The distance of each of those, or infinity."""

    _scales: list["Features"]

    @property
    def scales(self) -> list["Features"]:
        """The features of each scale alone, from the smallest, with plain names."""
        return self._scales or [self]

    @property
    def normals(self) -> NDArray[Any]:
        """The field `normal`, in the shape (points, 3)."""
        normals: NDArray[Any] = self._stacked("normal", ("nx", "ny", "nz"))
        return normals

    @property
    def tensors(self) -> NDArray[Any]:
        """The field `tensor`, in the shape (points, 3, 3)."""
        rows: NDArray[Any] = self._stacked("tensor", _TENSOR)
        return rows.reshape(-1, 3, 3)

    def _stacked(self, field: str, names: Sequence[str]) -> Any:
        if self._scales:
            raise ValueError("there are several scales; take one of `scales` first")
        if names[0] not in self:
            raise ValueError(f"the field `{field}` was not computed; add it to `fields`")
        columns: list[Any] = [self[name] for name in names]
        if not isinstance(columns[0], DeviceArray):
            return np.column_stack(columns)
        if len(set(names)) < len(names):
            raise ValueError(f"on a device, stack the columns {', '.join(names)} yourself")
        return side_by_side(columns)


def _joined(
    scales: list[tuple[float, int | None, str, Any]], indices: Any, distances: Any
) -> Features:
    """Each scale has its radius, k, suffix and columns."""
    features = Features()
    parts = []
    for radius, k, suffix, columns in scales:
        parts.append(scale := Features(columns))
        vars(scale).update(radius=radius, k=k, indices=None, distances=None, _scales=[])
        features.update({name + suffix: column for name, column in columns.items()})
    features.radius, features.k = scales[0][:2]
    features.indices, features.distances = indices, distances
    features._scales = parts if len(parts) > 1 else []
    return features


def features_of(
    scales: list[tuple[float, int | None, str, NDArray[np.uint32], list[str], NDArray[Any]]],
    listed: int,
    indices: NDArray[np.uint32],
    distances: NDArray[np.float32],
) -> Features:
    """Views of each scale's floats, which come row by row."""
    named, points = [], len(scales[0][3])
    for radius, k, suffix, neighbours, names, values in scales:
        floats = zip(names, values.reshape(points, len(names)).T, strict=True)
        named.append((radius, k, suffix, {"neighbours": neighbours, **dict(floats)}))
    if not listed:
        return _joined(named, None, None)
    shape = (points, listed)
    return _joined(named, indices.view(np.int32).reshape(shape), distances.reshape(shape))


def device_features(columns: dict[str, DeviceArray], scales: list[dict[str, Any]]) -> Features:
    """The same of columns on a device, whose names end in their scale's suffix."""
    flat = [columns.pop(name, None) for name in ("indices", "distances")]
    lists = [None if it is None else as_rows(it, scales[-1]["k"]) for it in flat]
    named = []
    for scale in scales:
        suffix = scale["suffix"]
        own = {
            name.removesuffix(suffix): it for name, it in columns.items() if name.endswith(suffix)
        }
        named.append((scale["radius"] or math.inf, scale["k"], suffix, own))
    return _joined(named, *lists)
