"""Track finding and point-cloud features, with the same answer on CUDA, Vulkan, Metal and the CPU.

Each stage is a function. It takes a table or a file, and the keys of the command's config as
keywords:

    tracks = hitcube.tracks(hits, detector="trackml", preset="fast")
    features = hitcube.tensor(points, radius=1.0, fields=["normal", "planarity"])

`run` adds the command's summary, score, output file and picture. `stream` gives the results a
chunk at a time. A `Stage` is built once and called many times. `simulate` makes input with truth.

Arrays of PyTorch, CuPy and other libraries go in as they are. If they are on a CUDA device, so are
the results, as a dict of `DeviceArray`.

Bad input or settings raise `ValueError`, and a device that is absent or fails raises
`DeviceError`. Doubtful input gives a `UserWarning`. Other Python threads go on while a stage runs.
"""

import contextlib
import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hitcube._cloud import read_points
from hitcube._device import DeviceArray
from hitcube._engine import Device, DeviceWarning, Engine, devices
from hitcube._features import Features
from hitcube._hitcube import VERSION as _VERSION
from hitcube._hitcube import DeviceError
from hitcube._inputs import Columns, Path, Settings, is_path
from hitcube._jobs import results_of
from hitcube._runs import Report, Stage, Stream, run, simulate, stream

__version__: str = _VERSION

__all__ = [
    "Device",
    "DeviceArray",
    "DeviceError",
    "DeviceWarning",
    "Engine",
    "Features",
    "Report",
    "Stage",
    "Stream",
    "devices",
    "doublets",
    "fit",
    "neighbours",
    "read_points",
    "run",
    "simulate",
    "straws",
    "stream",
    "tensor",
    "tracks",
    "triplets",
]


def triplets(
    hits: Any,
    *,
    detector: Settings | None = None,
    residuals: Path | None = None,
    vertices: Path | None = None,
    particles: Path | None = None,
    truth: bool = False,
    columns: Columns | None = None,
    length_unit: Literal["mm", "cm"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Find straight tracks in a pixel telescope, such as the LHCb VELO.

    Args:
        hits: A table of `module`, and `x`, `y`, `z` in mm, which is one event unless it has a
            column `event`; or the path of a file or a folder that the command reads, or a list of
            such.
        detector: `module_z`, `modules_per_station` and perhaps `planes`, as a dict or a TOML file.
            The default is the one that the files describe, or else the VELO.
        residuals: Where to write each hit's unbiased residuals, pulls and smoothed state.
        vertices: Where to write the primary vertices.
        particles: Where to write the input's true particles, and whether each was found.
        truth: Whether to add `particle`, `purity`, `ghost` and `clone`, if the input has truth.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "px"}`.
        length_unit: That of the tables of hits and of results, if it is not mm.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `method="parallel"`, `outliers=16`,
            `time_window=0.05` or `fit={"momentum": 5}`. They win over `config`. With
            `skip_bad_events=True`, an event that has a fault is left out with a warning.

    Returns:
        A row for each track: `event`, `track`, `hits`, `x`, `y`, `z`, `tx`, `ty`, `chi2` and more.
        A hit is its `hit_id`, or without that column its row.
    """
    settings |= {"particles": particles, "truth": truth}
    settings |= {"columns": columns, "length_unit": length_unit}
    settings |= {"vertices": vertices, "residuals": residuals}
    return results_of("triplets", hits, engine, config, {"detector": detector, **settings})


def straws(
    hits: Any,
    *,
    tubes: Any = None,
    event_gap: int | None = None,
    preset: Literal["tuned", "plain"] | None = None,
    particles: Path | None = None,
    truth: bool = False,
    columns: Columns | None = None,
    length_unit: Literal["mm", "cm"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Find circles in a stream of straw-tube hits, such as that of PANDA.

    Args:
        hits: A table of `tube` and `time` in ns, in any order, or its path.
        tubes: A table of tubes, or its path. The default is a tracker like PANDA's, but with ids
            of its own, so real hits need their own table.
        event_gap: For a table of `detID`, `EvtNum` and `isochrone`: the ns between events.
        preset: The selection of tracks. It replaces the config's.
        particles: Where to write the input's true particles, and whether each was found.
        truth: Whether to add `particle`, `purity`, `ghost` and `clone`, if the input has truth.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "px"}`.
        length_unit: That of the tables of hits and of results, if it is not cm.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `selection={"road_width": 0.6}`.

    Returns:
        A row for each track: `track`, `pair`, `phi`, `k`, `t0`, `t1`, `hits`, `z`, `pt` and more.
        A hit is its row.
    """
    settings |= {"particles": particles, "truth": truth}
    settings |= {"columns": columns, "length_unit": length_unit}
    keywords = {"tubes": tubes, "event_gap": event_gap, "preset": preset, **settings}
    if is_path(hits) and os.path.isfile(hits):
        # A file in order of time is streamed. Any other is read again, whole.
        with contextlib.suppress(ValueError):
            return results_of("straws", hits, engine, config, keywords)
    return results_of("straws", hits, engine, config, {"any_order": True, **keywords})


def doublets(
    hits: Any,
    *,
    geometry: Any = None,
    particles: Path | None = None,
    truth: bool = False,
    columns: Columns | None = None,
    length_unit: Literal["mm", "cm"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Pair the hits of stacked sensors, such as those of the CMS outer tracker.

    Args:
        hits: A table of `detid`, and `x`, `y`, `z` in cm, which is one event unless it has a column
            `event`; or the path of such a table or of a folder, or a list of such.
        geometry: The folder of the three CMS geometry files, or a table of modules or its path.
            The default is the tracker of `hitcube simulate doublets`.
        particles: Where to write the input's true particles, and whether each was found.
        truth: Whether to add `particle`, `purity`, `ghost` and `clone`, if the input has truth.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "px"}`.
        length_unit: That of the tables of hits and of results, if it is not cm.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `pt_cut=1.0` or `fields="all"`. With
            `skip_bad_events=True`, an event that has a fault is left out with a warning.

    Returns:
        A row for each pair: `event`, `lower`, `upper`, `detid`, `dz`, `dphi`, `dphichange` and
        more. A hit is its `hit_id`, or without that column its row.
    """
    settings |= {"particles": particles, "truth": truth}
    settings |= {"columns": columns, "length_unit": length_unit}
    return results_of("doublets", hits, engine, config, {"geometry": geometry, **settings})


def tracks(
    hits: Any,
    *,
    detector: Settings | None = None,
    geometry: Any = None,
    field_map: Any = None,
    vertices: Path | None = None,
    submission: Path | None = None,
    particles: Path | None = None,
    truth: bool = False,
    columns: Columns | None = None,
    length_unit: Literal["mm", "cm"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Find and fit curved tracks in a silicon tracker, and their primary vertices.

    Args:
        hits: A table of `layer`, and `x`, `y`, `z` in cm, which is one event unless it has a column
            `event`; or a table of TrackML's hits; or the path of a file or a folder that the
            command reads, or a list of such.
        detector: "trackml", "acts", "its2" or "cms"; or a `field` and `layers`, as a dict or a
            TOML file. The default is "trackml".
        geometry: Modules of stacked sensors, as for `doublets`. Hits then have a `detid`, and
            tracks are made of mini-doublets.
        field_map: A table of `r`, `z` in cm and `bz`, `br` in kilogauss, or its path.
        vertices: Where to write the table of vertices.
        submission: Where to write each hit's track, as a submission to TrackML.
        particles: Where to write the input's true particles, and whether each was found.
        truth: Whether to add `particle`, `purity`, `ghost` and `clone`, if the input has truth.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "px"}`.
        length_unit: That of the tables of hits and of results, if it is not cm.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `preset="fast"` or `bz=-20` in kilogauss; and
            `write_detector` and `skip_bad_events`, as the command's flags.

    Returns:
        A row for each track: `event`, `track`, `hits`, `quality`, `status`, `chi2`, `ndf`, the
        perigee `d0`, `z0`, `phi`, `theta`, `qop`, its `vertex` and more. A hit is its `hit_id`, or
        without that column its row.
    """
    settings |= {"particles": particles, "truth": truth}
    settings |= {"columns": columns, "length_unit": length_unit}
    keywords = {
        "detector": detector,
        "geometry": geometry,
        "field_map": field_map,
        "vertices": vertices,
        "submission": submission,
    }
    return results_of("tracks", hits, engine, config, {**keywords, **settings})


def fit(
    tracks: Any,
    *,
    detector: Settings | None = None,
    trackml: Mapping[str, Any] | None = None,
    residuals: Path | None = None,
    particles: Path | None = None,
    truth: bool = False,
    columns: Columns | None = None,
    length_unit: Literal["mm", "cm"] | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> pa.Table:
    """Fit track candidates in a solenoid, with a Kalman filter.

    Args:
        tracks: A table with a row for each hit: `track`, `layer`, and `x`, `y`, `z`, `sigma_y`,
            `sigma_z` in cm. Or the path of such a table, of a folder of clusters, cells and roads,
            or of a TrackML event.
        detector: `layers` and perhaps `pipe`, as a dict or a TOML file. The default is the ITS2 of
            ALICE, or TrackML's barrel. It may also be a whole tracker, as for `tracks`.
        trackml: For a TrackML event, any of `candidates`, `modules`, `layers`, `min_hits`,
            `min_pt` and `max_tgl`, as the command's flags. The first two are tables or paths.
        residuals: Where to write each hit's unbiased residuals, pulls and smoothed state.
        particles: Where to write the input's true particles, and whether each was found.
        truth: Whether to add `particle`, `purity`, `ghost` and `clone`, if the input has truth.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "px"}`.
        length_unit: That of the tables of hits and of results, if it is not cm.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `bz=-5` in kilogauss, `outliers=16`,
            `precision="f64"` or `states=["perigee"]`.

    Returns:
        A row for each candidate: `road`, `status`, `ndf`, `chi2`, the states `in_*`, `out_*`
        and `beam_*`, the perigee, and the `hits` that it used. One that cannot be fitted has NaN,
        and a `status` that says why.
    """
    settings |= {"particles": particles, "truth": truth}
    settings |= {"columns": columns, "length_unit": length_unit}
    settings |= {"residuals": residuals}
    keywords = {"detector": detector, "trackml": trackml, **settings}
    return results_of("fit", tracks, engine, config, keywords)


def tensor(
    cloud: Any,
    *,
    at: Any = None,
    halo: Any = (),
    sensor: Any = None,
    exclude_classes: Sequence[int] = (),
    columns: Columns | None = None,
    output: Path | None = None,
    engine: Engine | str | Device = "auto",
    config: Settings | None = None,
    **settings: Any,
) -> Any:
    """Give each point of a cloud its normal, and the shape of its neighbourhood.

    Args:
        cloud: An array of the shape (points, 3), a table of `x`, `y` and `z`, an object of laspy or
            Open3D, or the path of a LAS, LAZ, PLY, PCD, Parquet or text file. A folder or a list of
            paths holds the tiles of one cloud.
        at: Other points to compute the features at, in any of those forms but tiles.
        halo: Further points, such as the edges of neighbouring tiles, that are only neighbours.
        sensor: A position for each point, which its normal is turned towards: an array of the
            shape (points, 3), or the names of three attributes.
        exclude_classes: For a file or laspy's points, the LAS classes that are no one's neighbours.
        columns: Which column serves which role, by name or by position from 1, as in `{"x": "E"}`.
        output: For a file, where to write it again with all its attributes and the new fields. For
            tiles it is a folder.
        engine: Where to run.
        config: Settings, as a dict or a TOML file.
        **settings: Keys of the config, such as `radius=1.0`, `knn=[10, 20]` or
            `fields=["normal", "planarity"]`, and the options `memory`, `decimals` and
            `scale_colours`. Without a radius or `knn`, a radius is chosen that gives about 30
            neighbours.

    Returns:
        `Features`, with the columns of the command's output in the cloud's order. Shapes are NaN
        for a point with fewer than three neighbours. Tiles give a list of those. Tiles, and a cloud
        under `memory`, give None if they go to `output`.
    """
    with contextlib.suppress(OSError, TypeError):
        if output is not None and is_path(cloud) and os.path.samefile(cloud, output):
            raise ValueError(f"{output}: this run reads that file; choose another name")
    keywords = {"at": at, "halo": halo, "sensor": sensor, "columns": columns}
    keywords["exclude_classes"] = list(exclude_classes)
    return results_of("tensor", cloud, engine, config, keywords | settings, output)


def neighbours(
    cloud: Any,
    k: int,
    *,
    at: Any = None,
    radius: float | None = None,
    columns: Columns | None = None,
    engine: Engine | str | Device = "auto",
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Find the `k` nearest neighbours of each point of a cloud, exactly, with the point itself.

    Args:
        cloud: One cloud, as `tensor` takes it.
        k: The number of neighbours, from 1 to 512.
        at: Other points to find the neighbours of.
        radius: How far a neighbour may be.
        columns: As for `tensor`.
        engine: Where to run.

    Returns:
        The neighbours' rows in the cloud and their distances, nearest first, each in the shape
        (points, k). A point with fewer neighbours has -1 and infinity for the rest.
    """
    found = tensor(
        cloud,
        at=at,
        columns=columns,
        engine=engine,
        knn=operator.index(k),
        radius=radius,
        lists=True,
        fields=[],
    )
    return found.indices, found.distances
