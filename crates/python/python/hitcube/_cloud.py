"""Turns a point cloud of any library into rows of x, y and z."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hitcube import _hitcube
from hitcube._arrays import Unreadable, on_host
from hitcube._inputs import Columns, Path, as_json, existing, is_from, is_path
from hitcube._tables import batch_of, values_of
from hitcube._warnings import warn

# The ids of LAS's records of a coordinate system.
_WKT, _GEO_KEYS = 2112, 34735


def _laspy_names(cloud: Any) -> list[str]:
    if not hasattr(cloud, "point_format"):
        raise TypeError(f"laspy's {type(cloud).__name__} holds no points; pass what it reads")
    # To laspy, X is the stored integer and x the coordinate.
    return [*"xyz", *(it for it in cloud.point_format.dimension_names if it not in ("X", "Y", "Z"))]


def _attribute(cloud: Any, name: str) -> NDArray[Any]:
    """One value for each point of a table or of laspy's points. Letter case does not matter."""
    known = _laspy_names(cloud) if is_from(cloud, "laspy") else cloud.schema.names
    found = [other for other in known if other.strip().lower() == name.lower()]
    if len(found) != 1:
        needed = "each of x, y and z" if name in ("x", "y", "z") else f"`{name}`"
        raise ValueError(f"the cloud needs one {needed}, and has {known}")
    return np.asarray(cloud[found[0]] if is_from(cloud, "laspy") else values_of(cloud, found[0]))


def _warn_of_crs(cloud: Any) -> None:
    """Gives laspy's `cloud` the warning that its file would get. A chunk of points has no header."""
    header = getattr(cloud, "header", None)
    records = [] if header is None else [*header.vlrs, *(header.evlrs or [])]
    data = {
        it.record_id: it.record_data_bytes() for it in records if it.user_id == "LASF_Projection"
    }
    wkt = data.get(_WKT, b"").decode(errors="replace").strip("\0") or None
    if warning := _hitcube.crs_warning(wkt, data.get(_GEO_KEYS, b"")):
        warn(f"the cloud: {warning}")


def _open3d_positions(cloud: Any) -> Any:
    """Those of a cloud or a mesh in either of Open3D's interfaces, or of one of its arrays."""
    if table := next((it for it in ("point", "vertex") if hasattr(cloud, it)), None):
        cloud = getattr(cloud, table).positions
    for name in ("points", "vertices"):
        cloud = getattr(cloud, name, cloud)
    return cloud.cpu().numpy() if hasattr(cloud, "cpu") else np.asarray(cloud)


def _array_or_table(cloud: Any, argument: str) -> Any:
    """Rows of coordinates, laspy's points, or a batch."""
    if is_from(cloud, "laspy"):
        return cloud
    if is_from(cloud, "open3d"):
        return _open3d_positions(cloud)
    try:
        cloud = cloud if is_from(cloud, "awkward") or is_from(cloud, "pyarrow") else on_host(cloud)
    except Unreadable as reason:
        raise TypeError(f"`{argument}` {reason}") from None
    is_array = isinstance(cloud, (list, tuple)) or (
        isinstance(cloud, np.ndarray) and not cloud.dtype.names
    )
    return cloud if is_array else batch_of(cloud, argument)


def _rows(cloud: Any, names: Sequence[str], argument: str) -> Any:
    if is_from(cloud, "laspy") or isinstance(cloud, pa.RecordBatch):
        rows = np.column_stack([_attribute(cloud, name) for name in names])
        if names == "xyz" and is_from(cloud, "laspy"):
            rows[_attribute(cloud, "withheld") != 0] = np.nan
        return rows
    if names != "xyz":
        raise ValueError(f"`{argument}` has only coordinates, and no `{names[0]}`")
    if isinstance(cloud, (list, tuple)) and any(is_from(it, "laspy") for it in cloud[:1]):
        raise TypeError("tiles must be paths; for tiles in memory, use hitcube.dask.tensor")
    return cloud


def points_of(cloud: Any, argument: str, names: Sequence[str] = "xyz") -> NDArray[Any]:
    """Rows of x, y and z, or of three other attributes. Floats in this form are not copied."""
    rows = _rows(_array_or_table(cloud, argument), names, argument)
    kind = np.float32 if getattr(rows, "dtype", None) == np.float32 else np.float64
    try:
        filled = np.ma.filled(np.asanyarray(rows, dtype=kind), np.nan)
    except (RuntimeError, TypeError, ValueError) as error:
        raise ValueError(f"`{argument}` must be rows of three numbers: {error}") from None
    points = np.require(np.asarray(filled), requirements=["C", "A"])
    if points.shape == (0,):
        return points.reshape(0, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise ValueError(f"`{argument}` has the shape {points.shape}, and must have (points, 3)")
    return points


def _given(cloud: Any, argument: str) -> NDArray[Any] | pa.RecordBatch:
    """Points, or a table in which the compiled part finds them."""
    cloud = _array_or_table(cloud, argument)
    return cloud if isinstance(cloud, pa.RecordBatch) else points_of(cloud, argument)


def read_points(
    path: Path, *, exclude_classes: Sequence[int] = (), columns: Columns | None = None
) -> NDArray[np.float64]:
    """The x, y and z of a LAS, LAZ, PLY, PCD, Parquet or text file, as rows.

    Points that are withheld, or whose LAS class is among `exclude_classes`, are NaN. `columns` is
    as for `tensor`.
    """
    chosen = json.dumps(columns) if isinstance(columns, str) else as_json(columns or {})
    points, warnings = _hitcube.read_points(existing(path), list(exclude_classes), chosen)
    for warning in warnings:
        warn(warning)
    return points.reshape(-1, 3)


def are_paths(value: Any) -> bool:
    """Whether `value` names one or more files."""
    is_list = isinstance(value, (list, tuple)) and len(value) > 0
    return is_path(value) or (is_list and all(map(is_path, value)))


def name_radii(keywords: dict[str, Any]) -> None:
    """Moves several radii to their own key of the config."""
    if np.ndim(keywords.get("radius", 0)) == 1:
        keywords["radii"] = list(keywords.pop("radius"))


def further_clouds(cloud: Any, keywords: dict[str, Any]) -> tuple[dict[str, Any], Sequence[int]]:
    """Takes from `keywords` the further sets of points, and the classes that laspy's `cloud` loses.

    What is left are the options and settings, as the compiled part knows them. `cloud` is None if
    it is not known yet.
    """
    for key in ("radius", "knn"):
        if np.size(keywords.get(key, 0)) == 0:
            raise ValueError(f"`{key}` is empty, and needs at least one value")
    name_radii(keywords)
    if isinstance(keywords.get("viewpoint"), str) and keywords["viewpoint"] == "file":
        keywords.update(viewpoint=None, file_viewpoint=True)
    at, sensor = keywords.get("at"), keywords.get("sensor")
    argument, targets = ("cloud", cloud) if at is None else ("at", at)
    clouds = {"halo": keywords.pop("halo", None)}
    if not is_path(at):
        clouds["at"] = keywords.pop("at", None)
    if sensor is not None and not are_paths(sensor):
        clouds["sensor"] = keywords.pop("sensor")
    elif sensor is not None and targets is not None and not are_paths(targets):
        clouds["sensor"] = points_of(targets, argument, keywords.pop("sensor"))
    further = {name: _given(it, name) for name, it in clouds.items() if it is not None}
    return further, keywords.pop("exclude_classes", ()) if is_from(cloud, "laspy") else ()


def cloud_of(cloud: Any, argument: str, classes: Sequence[int], *, is_mapped: bool) -> Any:
    """The files that `cloud` names, or else its points, of which those of `classes` are NaN."""
    if are_paths(cloud):
        return [existing(path) for path in ([cloud] if is_path(cloud) else cloud)]
    if not is_from(cloud, "laspy"):
        return _given(cloud, argument)
    _warn_of_crs(cloud)
    is_out = np.isin(_attribute(cloud, "classification"), classes) if len(classes) else None
    if is_mapped:
        table = {name: np.asarray(cloud[name]) for name in _laspy_names(cloud)}
        # Any of them may be a coordinate, and a missing one leaves its point out.
        masked = {name: pa.array(it, mask=is_out) for name, it in table.items() if it.ndim == 1}
        return batch_of(table | masked, argument)
    points = points_of(cloud, argument)
    if is_out is not None:
        points[is_out] = np.nan
    return points
