"""Stages over many files or tiles, on a `dask.distributed` cluster. It needs `hitcube[dask]`.

Each worker opens one engine, with as many threads as the worker has. Paths must be valid on the
workers. If a worker dies, Dask does its tasks again elsewhere, with the same results.
A stage's warnings are raised in the client.
"""

import contextlib
import functools
import math
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

try:
    from dask import delayed
    from dask.delayed import Delayed
    from distributed import Client, Future, get_client, warn
except ImportError as error:
    raise ImportError("hitcube.dask needs Dask: pip install 'hitcube[dask]'") from error

import hitcube
from hitcube._cloud import name_radii, points_of
from hitcube._inputs import Columns, Path, Settings, is_path, settings_of
from hitcube._jobs import WRITTEN
from hitcube._warnings import redirect
from hitcube._warnings import warn as warn_user
from hitcube._worker import worker_engine

__all__ = ["run", "tensor"]

_Points = NDArray[np.float64]
# A point a hair past the radius still counts as a neighbour.
_REACH = 1.001
# Two tiles overlap if one in this many positions is in both, where both have points.
_OVERLAP_ONE_IN = 20
# The keywords of stages that name files to read.
_READ = ("detector", "geometry", "tubes", "field_map")


def _absolute(value: Any) -> Any:
    """A worker's folder need not be the caller's. Other text, such as a URL, stays as it is."""
    return os.path.abspath(value) if is_path(value) and os.path.exists(value) else value


def _engine_options(engine: str | Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(engine, (str, Mapping)):
        raise TypeError(
            "`engine` must be the names of devices, or a dict of the arguments of Engine"
        )
    return {"devices": engine} if isinstance(engine, str) else dict(engine)


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if is_path(values) or isinstance(values, (Mapping, np.ndarray, pa.Table)):
        raise TypeError(f"`{name}` must be a list, with one entry for each task")
    return list(values)


def _key(stage: str) -> str:
    """A task's name, as the dashboard shows it."""
    return f"hitcube-{stage}-{uuid.uuid4().hex}"


class _Opaque:
    """An argument that Dask is not to look into for tasks or keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _task_input(value: Any) -> Any:
    return (
        value
        if isinstance(value, (Delayed, Future))
        else delayed(_Opaque(_absolute(value)), traverse=False)
    )


def _opened(value: Any) -> Any:
    return value.value if isinstance(value, _Opaque) else value


@contextlib.contextmanager
def _warning_the_client(source: Any) -> Iterator[None]:
    """Send this task's warnings to the client, after the name of its input if that is a file."""
    prefix = f"{source}: " if is_path(source) else ""
    token = redirect.set(lambda message, category: warn(prefix + message, category))
    try:
        yield
    finally:
        redirect.reset(token)


@contextlib.contextmanager
def _warning_nobody() -> Iterator[None]:
    token = redirect.set(lambda message, category: None)
    try:
        yield
    finally:
        redirect.reset(token)


def _run_one(job: _Opaque, source: Any) -> Any:
    stage, reader, options, keywords = job.value
    source = _opened(source)
    with _warning_the_client(source):
        data = source if reader is None else reader(source)
        return stage(data, engine=worker_engine(options), **keywords)


def run(
    stage: Callable[..., Any],
    inputs: Iterable[Any],
    *,
    reader: Callable[[Any], Any] | None = None,
    client: Client | None = None,
    engine: str | Mapping[str, Any] = "auto",
    config: Settings | None = None,
    **keywords: Any,
) -> list[Future]:
    """Run a stage on each of `inputs`, as one task each.

    Args:
        stage: Such as `hitcube.triplets`; or a function of your own that takes one input and
            `engine`, and calls stages.
        inputs: Paths, tables, or futures of tables.
        reader: Turns an input into a table on the worker, such as with uproot.
        client: The cluster's. The default is the current one.
        engine: The names of each worker's devices, or a dict of the arguments of `Engine`.
        config: Settings, as a dict or a TOML file.
        **keywords: The stage's other arguments and settings.

    Returns:
        A future of each input's results, in order. Each counts its events from 0.
    """
    if written := [key for key in WRITTEN if is_path(keywords.get(key))]:
        raise ValueError(f"all tasks would write the one file `{written[0]}`")
    keywords = {key: _absolute(value) if key in _READ else value for key, value in keywords.items()}
    if config is not None:
        keywords["config"] = settings_of(config, {})
    job = delayed(_Opaque((stage, reader, _engine_options(engine), keywords)), traverse=False)
    name = getattr(stage, "__name__", "run")
    tasks = [
        delayed(_run_one)(job, _task_input(source), dask_key_name=_key(name))
        for source in _listed("inputs", inputs)
    ]
    return list((client or get_client()).compute(tasks))


def _read(job: _Opaque, tile: Any) -> _Points:
    tile, (_, keywords) = _opened(tile), job.value
    if not is_path(tile):
        return points_of(tile, "tiles").astype(np.float64, copy=False)
    # The tile's own task gives its warnings.
    with _warning_nobody():
        classes, columns = keywords["exclude_classes"], keywords["columns"]
        return hitcube.read_points(tile, exclude_classes=classes, columns=columns)


def _box(points: _Points, reach: Any = 0.0) -> _Points:
    """The least and the greatest corner around the finite points, each with its `reach`."""
    is_finite = np.isfinite(points).all(axis=1, keepdims=True)
    low = np.min(points - reach, axis=0, initial=np.inf, where=is_finite)
    return np.array([low, np.max(points + reach, axis=0, initial=-np.inf, where=is_finite)])


def _within(points: _Points, box: _Points) -> NDArray[np.bool_]:
    return np.asarray(((points >= box[0]) & (points <= box[1])).all(axis=1))


def _bounds(job: _Opaque, tile: Any) -> _Points:
    """The box around a tile, and a box that holds all its points' neighbours."""
    options, keywords = job.value
    points, chosen = _read(job, tile), keywords["config"]
    reach = np.max(chosen.get("radii") or chosen.get("radius", np.inf))
    if "knn" in chosen:
        # No neighbour is farther than the farthest that the tile itself offers.
        k, bound = int(np.max(chosen["knn"])), chosen.get("radius")
        with _warning_nobody():
            own = hitcube.tensor(
                points, engine=worker_engine(options), knn=k, radius=bound, fields=["kth_distance"]
            )
        reach = np.where(own["neighbours"] == k, own["kth_distance"], min(reach, 1e300))
        reach = np.maximum(reach, chosen.get("min_radius", 0))[:, None]
    return np.array([_box(points), _box(points, _REACH * reach)])


def _without_copies(edge: _Points, known: _Points) -> _Points:
    """`edge` without the points that `known` has too, if the two overlap."""
    known = known[_within(known, _box(edge))]
    rows = np.flatnonzero(_within(edge, _box(known)))
    positions, numbers = np.unique(
        np.concatenate([known, edge[rows]]) + 0.0, axis=0, return_inverse=True
    )
    ours, theirs = (
        np.bincount(it, minlength=len(positions)) for it in np.split(numbers.ravel(), [len(known)])
    )
    shared = np.count_nonzero(ours * theirs)
    if shared == 0 or shared * _OVERLAP_ONE_IN < min(
        np.count_nonzero(ours), np.count_nonzero(theirs)
    ):
        return edge
    return np.concatenate(
        [np.delete(edge, rows, axis=0), positions.repeat(np.maximum(theirs - ours, 0), axis=0)]
    )


def _edges(job: _Opaque, tile: Any, boxes: _Points) -> list[_Points]:
    points = _read(job, tile)
    return [points[_within(points, box)] for box in boxes]


def _tensor_one(job: _Opaque, tile: Any, edges: list[_Points], output: _Opaque) -> hitcube.Features:
    options, keywords = job.value
    known = [_read(job, tile)] if edges else []
    for edge in edges:
        known.append(functools.reduce(_without_copies, known, edge))
    halo = np.concatenate([np.empty((0, 3)), *known[1:]])
    engine, tile = worker_engine(options), _opened(tile)
    with _warning_the_client(tile):
        if copies := sum(map(len, edges)) - len(halo):
            warn_user(
                f"tiles overlap; {copies} points around this one are in several, and count once"
            )
        features: hitcube.Features = hitcube.tensor(
            tile, halo=halo, output=output.value, engine=engine, **keywords
        )
    return features


def _targets(tiles: list[Any], outputs: Iterable[Path] | None) -> Sequence[str | None]:
    if outputs is None:
        return [None] * len(tiles)
    targets = [os.path.abspath(path) for path in _listed("outputs", outputs)]
    if len(targets) != len(tiles):
        raise ValueError(f"there are {len(tiles)} tiles and {len(targets)} outputs")
    read = {os.path.realpath(tile) for tile in tiles if is_path(tile)}
    if len(set(map(os.path.realpath, targets)) - read) != len(targets):
        raise ValueError("each output needs a name of its own, which is no tile's")
    return targets


def tensor(
    tiles: Iterable[Any],
    *,
    outputs: Iterable[Path] | None = None,
    exclude_classes: Sequence[int] = (),
    columns: Columns | None = None,
    client: Client | None = None,
    engine: str | Mapping[str, Any] = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> list[Future]:
    """Run `hitcube.tensor` on the tiles of one cloud, each with a halo from its neighbours.

    Every point gets the neighbours that it has in the whole cloud. The tiles may have any shape.
    If they overlap, each shared point counts once, and a warning says so.
    This waits for each tile's bounds, and then returns.

    Args:
        tiles: Paths, arrays, or futures of arrays.
        outputs: For tiles that are files, where to write each again with its new fields.
        exclude_classes: For such tiles, the LAS classes that are no one's neighbours.
        columns: For such tiles, which column serves which role.
        client: The cluster's. The default is the current one.
        engine: The names of each worker's devices, or a dict of the arguments of `Engine`.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config. There must be a `radius` or `knn`.

    Returns:
        A future of each tile's `Features`, in order.
    """
    chosen, client = settings_of(config, settings), client or get_client()
    name_radii(chosen)
    radius = chosen.get("radius")
    is_positive = isinstance(radius, (int, float, np.number)) and 0 < radius < math.inf
    if not is_positive and (radius is not None or not {"radii", "knn"} & chosen.keys()):
        raise ValueError(
            f"`radius` is {radius!r}, and all tiles need the same positive one, or `knn`"
        )
    if whole := [
        key
        for key in ("propagate", "lists", "at")
        if chosen.get(key) is not None and chosen[key] is not False
    ]:
        raise ValueError(f"`{whole[0]}` needs the whole cloud at once")
    listed, classes = _listed("tiles", tiles), list(exclude_classes)
    targets, inputs = _targets(listed, outputs), [_task_input(tile) for tile in listed]
    if columns and not all(map(is_path, listed)):
        raise ValueError("`columns` is for tiles that are files")
    keywords = {"config": chosen, "exclude_classes": classes, "columns": columns}
    job = delayed(_Opaque((_engine_options(engine), keywords)), traverse=False)

    found = client.compute([delayed(_bounds)(job, tile) for tile in inputs], sync=True)
    bounds, boxes = np.array(found).reshape(-1, 2, 2, 3).swapaxes(0, 1)
    halos: list[list[Delayed]] = [[] for _ in inputs]
    for index, (low, high) in enumerate(bounds):
        touches = ((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(axis=1)
        others = [int(other) for other in np.flatnonzero(touches) if other != index]
        edges = delayed(_edges)(job, inputs[index], boxes[others])
        for position, other in enumerate(others):
            halos[other].append(edges[position])
    tasks = [
        delayed(_tensor_one)(job, tile, halo, _Opaque(target), dask_key_name=_key("tensor"))
        for tile, halo, target in zip(inputs, halos, targets, strict=True)
    ]
    return list(client.compute(tasks))
