"""Writes and reads clouds without hitcube: with laspy, plyfile, pyarrow and PDAL."""

import json
import os
import subprocess

import laspy
import numpy as np
import plyfile
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

FORMATS = ["las", "laz", "ply", "pcd", "csv", "xyz", "parquet"]
# A flat square of 400 points, a quarter apart.
GRID = np.array([(x / 4, y / 4, 0) for x in range(20) for y in range(20)])


def new_las(points=GRID, point_format=6, version="1.4", **attributes):
    cloud = laspy.create(point_format=point_format, file_version=version)
    cloud.header.scales, cloud.header.offsets = [1e-3] * 3, points.min(axis=0).round()
    cloud.x, cloud.y, cloud.z = points.T
    for name, values in attributes.items():
        values = np.broadcast_to(values, len(points))
        if name not in cloud.point_format.dimension_names:
            cloud.add_extra_dim(laspy.ExtraBytesParams(name, values.dtype))
        cloud[name] = values
    return cloud


def records(points=GRID, kind="f4", **attributes):
    columns = {**dict(zip("xyz", points.T.astype(kind), strict=True)), **attributes}
    arrays = [np.broadcast_to(values, len(points)) for values in columns.values()]
    return np.rec.fromarrays(arrays, names=list(columns))


def write_ply(path, rows, **options):
    plyfile.PlyData([plyfile.PlyElement.describe(rows, "vertex")], **options).write(path)
    return path


def write_pcd(path, rows):
    kinds = [rows.dtype[name] for name in rows.dtype.names]
    header = {
        "FIELDS": rows.dtype.names,
        "SIZE": [kind.itemsize for kind in kinds],
        "TYPE": [kind.kind.upper() for kind in kinds],
        "POINTS": [len(rows)],
        "DATA": ["binary"],
    }
    lines = "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in header.items())
    path.write_bytes(lines.encode() + rows.tobytes())
    return path


def _read_pcd(path):
    """A binary one."""
    head, body = path.read_bytes().split(b"DATA binary\n", 1)
    keys = {key: words for key, *words in map(str.split, head.decode().splitlines())}
    fields = zip(keys["FIELDS"], keys["TYPE"], keys["SIZE"], strict=True)
    return np.frombuffer(body, [(name, kind.lower() + size) for name, kind, size in fields])


def read(path):
    """Each attribute as a list."""
    if path.suffix in (".las", ".laz"):
        cloud = laspy.read(path, laz_backend=laspy.LazBackend.Laszip)
        names = [*"xyz", *list(cloud.point_format.dimension_names)[3:]]
        return {name: np.asarray(cloud[name]).tolist() for name in names}
    if path.suffix in (".ply", ".pcd"):
        rows = (
            _read_pcd(path) if path.suffix == ".pcd" else plyfile.PlyData.read(path)["vertex"].data
        )
        return {name: rows[name].tolist() for name in rows.dtype.names}
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pydict()
    options = pa.csv.ParseOptions(
        delimiter="," if path.suffix == ".csv" else " ", newlines_in_values=True
    )
    return pa.csv.read_csv(path, parse_options=options).to_pydict()


def first_point_by_pdal(path, *options):
    if "HITCUBE_PDAL" not in os.environ:
        pytest.skip("HITCUBE_PDAL names no PDAL")
    arguments = [os.environ["HITCUBE_PDAL"], "info", "--point", "0", path, *options]
    done = subprocess.run(arguments, capture_output=True, check=True)
    return {name.lower(): it for name, it in json.loads(done.stdout)["points"]["point"].items()}
