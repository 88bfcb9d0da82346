"""Stages over many files or tiles, on a `dask.distributed` cluster. It needs `hitcube[dask]`.

Each worker opens one engine, with as many threads as the worker has. Paths must be valid on the
workers. If a worker dies, Dask does its tasks again elsewhere, with the same results.
A stage's warnings are raised in the client.
"""

import contextlib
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
from hitcube._cloud import points_of
from hitcube._inputs import Path, Settings, is_path, settings_of
from hitcube._jobs import WRITTEN
from hitcube._warnings import redirect
from hitcube._worker import worker_engine

__all__ = ["run", "tensor"]

_Points = NDArray[np.float64]
# A point a hair past the radius still counts as a neighbour.
_REACH = 1.001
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


def _read(tile: Any, classes: Sequence[int]) -> _Points:
    tile = _opened(tile)
    return hitcube.read_points(tile, exclude_classes=classes) if is_path(tile) else points_of(tile)


def _bounds(tile: Any, classes: Sequence[int]) -> _Points:
    points = _read(tile, classes)
    finite = points[np.isfinite(points).all(axis=1)]
    return np.array([finite.min(axis=0, initial=np.inf), finite.max(axis=0, initial=-np.inf)])


def _edges(tile: Any, classes: Sequence[int], boxes: _Points) -> list[_Points]:
    points = _read(tile, classes)
    return [points[((points >= low) & (points <= high)).all(axis=1)] for low, high in boxes]


def _tensor_one(job: _Opaque, tile: Any, edges: list[_Points], output: _Opaque) -> hitcube.Features:
    options, keywords = job.value
    halo = np.concatenate([np.empty((0, 3)), *edges])
    engine, tile = worker_engine(options), _opened(tile)
    with _warning_the_client(tile):
        return hitcube.tensor(tile, halo=halo, output=output.value, engine=engine, **keywords)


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
    client: Client | None = None,
    engine: str | Mapping[str, Any] = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> list[Future]:
    """Run `hitcube.tensor` on the tiles of one cloud, each with a halo from its neighbours.

    Every point gets the neighbours that it has in the whole cloud. The tiles may have any shape,
    but no point may be in two. This waits for each tile's bounds, and then returns.

    Args:
        tiles: Paths, arrays, or futures of arrays.
        outputs: For tiles that are files, where to write each again with its new fields.
        exclude_classes: For such tiles, the LAS classes that are no one's neighbours.
        client: The cluster's. The default is the current one.
        engine: The names of each worker's devices, or a dict of the arguments of `Engine`.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config. There must be a `radius`.

    Returns:
        A future of each tile's `Features`, in order.
    """
    chosen, client = settings_of(config, settings), client or get_client()
    radius = chosen.get("radius")
    if not isinstance(radius, (int, float, np.number)) or not 0 < radius < math.inf:
        raise ValueError(f"`radius` is {radius!r}, and all tiles need the same positive one")
    listed, classes = _listed("tiles", tiles), list(exclude_classes)
    targets, inputs = _targets(listed, outputs), [_task_input(tile) for tile in listed]
    job = delayed(
        _Opaque((_engine_options(engine), {"config": chosen, "exclude_classes": classes})),
        traverse=False,
    )

    found = client.compute([delayed(_bounds)(tile, classes) for tile in inputs], sync=True)
    bounds = np.array(found).reshape(-1, 2, 3)
    boxes = bounds + _REACH * float(radius) * np.array([[-1.0], [1.0]])
    halos: list[list[Delayed]] = [[] for _ in inputs]
    for index, (low, high) in enumerate(bounds):
        touches = ((boxes[:, 0] <= high) & (boxes[:, 1] >= low)).all(axis=1)
        others = [int(other) for other in np.flatnonzero(touches) if other != index]
        edges = delayed(_edges)(inputs[index], classes, boxes[others])
        for position, other in enumerate(others):
            halos[other].append(edges[position])
    tasks = [
        delayed(_tensor_one)(job, tile, halo, _Opaque(target), dask_key_name=_key("tensor"))
        for tile, halo, target in zip(inputs, halos, targets, strict=True)
    ]
    return list(client.compute(tasks))
