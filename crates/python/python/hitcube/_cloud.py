"""Point clouds and their features, as NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hitcube import _hitcube
from hitcube._inputs import Path, batch_of, existing, is_from, is_path

_TENSOR = ("xx", "xy", "xz", "xy", "yy", "yz", "xz", "yz", "zz")


class Features(dict[str, NDArray[Any]]):
    """Columns by name, each with a value for every point: `neighbours`, `nx`, `ny`, `nz` and so on.

    With several scales, each name ends in its scale, as in `planarity_r1.5` or `planarity_k20`.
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
        return self._stacked("normal", ("nx", "ny", "nz"))

    @property
    def tensors(self) -> NDArray[Any]:
        """The field `tensor`, in the shape (points, 3, 3)."""
        return self._stacked("tensor", _TENSOR).reshape(-1, 3, 3)

    def _stacked(self, field: str, names: Sequence[str]) -> NDArray[Any]:
        if self._scales:
            raise ValueError("there are several scales; take one of `scales` first")
        if names[0] not in self:
            raise ValueError(f"the field `{field}` was not computed; add it to `fields`")
        return np.column_stack([self[name] for name in names])


def _attribute(cloud: Any, name: str) -> NDArray[Any]:
    """One value for each point of a table or of laspy's points. Letter case does not matter."""
    if is_from(cloud, "laspy"):
        if not hasattr(cloud, "point_format"):
            raise TypeError(f"laspy's {type(cloud).__name__} holds no points; pass what it reads")
        # To laspy, X is the stored integer and x the coordinate.
        others = [it for it in cloud.point_format.dimension_names if it not in ("X", "Y", "Z")]
        known = [*"xyz", *others]
    else:
        known = cloud.schema.names
    found = [other for other in known if other.strip().lower() == name.lower()]
    if len(found) != 1:
        needed = "each of x, y and z" if name in ("x", "y", "z") else f"`{name}`"
        raise ValueError(f"the cloud needs one {needed}, and has {known}")
    if is_from(cloud, "laspy"):
        return np.asarray(cloud[found[0]])
    return np.asarray(cloud.column(found[0]).to_numpy(zero_copy_only=False))


def _open3d_positions(cloud: Any) -> Any:
    """Those of a cloud or a mesh in either of Open3D's interfaces, or of one of its arrays."""
    if table := next((it for it in ("point", "vertex") if hasattr(cloud, it)), None):
        cloud = getattr(cloud, table).positions
    for name in ("points", "vertices"):
        cloud = getattr(cloud, name, cloud)
    return cloud.cpu().numpy() if hasattr(cloud, "cpu") else np.asarray(cloud)


def points_of(
    cloud: Any, names: Sequence[str] = "xyz", role: str = "the cloud"
) -> NDArray[np.float64]:
    """Rows of x, y and z, or of three other attributes. An array in this form is not copied."""
    if is_from(cloud, "open3d"):
        cloud = _open3d_positions(cloud)
    is_array = isinstance(cloud, (list, tuple)) or (
        isinstance(cloud, np.ndarray) and not cloud.dtype.names
    )
    if not is_array:
        table = cloud if is_from(cloud, "laspy") else batch_of(cloud)
        cloud = np.column_stack([_attribute(table, name) for name in names])
    elif names != "xyz":
        raise ValueError(f"the cloud has only coordinates, and no `{names[0]}`")
    if isinstance(cloud, (list, tuple)) and any(is_from(it, "laspy") for it in cloud[:1]):
        raise TypeError("tiles must be paths; for tiles in memory, use hitcube.dask.tensor")
    filled = np.ma.filled(np.asanyarray(cloud, dtype=np.float64), np.nan)
    points = np.require(np.asarray(filled), requirements=["C", "A"])
    if points.shape == (0,):
        return points.reshape(0, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"{role} has the shape {points.shape}, and must have (points, 3)")
    return points


def read_points(path: Path, *, exclude_classes: Sequence[int] = ()) -> NDArray[np.float64]:
    """The x, y and z of a LAS, LAZ, PLY, PCD, Parquet or text file, as rows.

    Points whose LAS class is among `exclude_classes` are NaN.
    """
    return _hitcube.read_points(existing(path), list(exclude_classes)).reshape(-1, 3)


def are_paths(value: Any) -> bool:
    """Whether `value` names one or more files."""
    is_list = isinstance(value, (list, tuple)) and len(value) > 0
    return is_path(value) or (is_list and all(map(is_path, value)))


def clouds_of(cloud: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, NDArray[np.float64]]]:
    """The cloud, and the further sets of points that `keywords` had.

    What is left in `keywords` are the options and settings, as the compiled part knows them.
    """
    for key in ("radius", "knn"):
        if np.size(keywords.get(key, 0)) == 0:
            raise ValueError(f"`{key}` is empty, and needs at least one value")
    if np.ndim(keywords.get("radius", 0)) == 1:
        keywords["radii"] = list(keywords.pop("radius"))
    if isinstance(keywords.get("viewpoint"), str) and keywords["viewpoint"] == "file":
        keywords.update(viewpoint=None, file_viewpoint=True)
    at, sensor = keywords.get("at"), keywords.get("sensor")
    targets = cloud if at is None else at
    clouds = {"halo": keywords.pop("halo", None)}
    if not is_path(at):
        clouds["at"] = keywords.pop("at", None)
    if sensor is not None and not are_paths(sensor):
        clouds["sensor"] = keywords.pop("sensor")
    elif sensor is not None and not are_paths(targets):
        clouds["sensor"] = points_of(targets, keywords.pop("sensor"))
    further = {
        name: points_of(value, role=f"`{name}`")
        for name, value in clouds.items()
        if value is not None
    }
    if are_paths(cloud):
        return [existing(path) for path in ([cloud] if is_path(cloud) else cloud)], further
    points = points_of(cloud)
    if is_from(cloud, "laspy") and len(classes := keywords.pop("exclude_classes", ())):
        points[np.isin(_attribute(cloud, "classification"), classes)] = np.nan
    return points, further


def features_of(
    scales: list[tuple[float, int | None, str, NDArray[np.uint32], list[str], NDArray[Any]]],
    indices: NDArray[np.uint32],
    distances: NDArray[np.float32],
) -> Features:
    """Views of each scale's floats, which come row by row."""
    features = Features()
    features._scales = []
    for radius, k, suffix, neighbours, names, values in scales:
        scale = Features(neighbours=neighbours)
        scale.update(zip(names, values.reshape(len(neighbours), len(names)).T, strict=True))
        vars(scale).update(radius=radius, k=k, indices=None, distances=None, _scales=[])
        features.update({name + suffix: column for name, column in scale.items()})
        features._scales.append(scale)
    features.radius, features.k = scales[0][:2]
    features.indices = features.distances = None
    if indices.size:
        features.indices = indices.view(np.int32).reshape(len(neighbours), -1)
        features.distances = distances.reshape(len(neighbours), -1)
    if len(scales) == 1:
        features._scales = []
    return features
