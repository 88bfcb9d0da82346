"""Random attributes through every pair of formats: each survives, or a warning names it."""

import datetime
import decimal
import itertools
import math
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import run, warns
from other_programs import FORMATS, GRID, read

ROWS = 6
NAMES = ["a", "Echo Width", "höhe", "n" * 40, "intensity", "gps_time", "user_data", "r,s", "_", "t"]
TEXTS = ["tree", "two words", 'a "b"', "é;ü", "", "line\nbreak"]


def numbers(kind, draw):
    if np.dtype(kind).kind == "f":
        values = [draw.uniform(-1e3, 1e3), 0.5, math.nan, math.inf, 1e-3, 7]
        return pa.array(np.array(draw.choices(values, k=ROWS), kind))
    limits = np.iinfo(kind)
    values = [limits.min, limits.max, 1, 100] if draw.random() < 0.5 else [0, 1, 100]
    return pa.array(np.array(draw.choices(values, k=ROWS), kind))


def with_gaps(values, draw):
    return pa.array([it if draw.random() < 0.7 else None for it in values.to_pylist()], values.type)


def attribute(draw):
    kind = draw.choice(["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
    makers = [
        *[lambda: numbers(kind, draw)] * 6,
        lambda: pa.array(draw.choices([True, False], k=ROWS)),
        lambda: pa.array(draw.choices(TEXTS, k=ROWS)),
        lambda: pa.array(
            [with_gaps(numbers("i2", draw), draw)[:2].to_pylist() for _ in range(ROWS)]
        ),
        lambda: pa.array(
            [decimal.Decimal(draw.randrange(10 ** draw.choice([5, 20]))) / 100] * ROWS
        ),
        lambda: pa.array([datetime.timedelta(seconds=draw.random())] * ROWS),
        lambda: pa.array([datetime.datetime(2026, 1, 1)] * ROWS),
    ]
    values = draw.choice(makers)()
    return with_gaps(values, draw) if draw.random() < 0.3 else values


def is_nan(value):
    return isinstance(value, (float, np.floating)) and np.isnan(value)


def is_same(found, expected):
    """Whether a cell means the same. Text holds a list as words, and NaN may stand for a gap."""
    if isinstance(expected, list):
        items = (
            found.lstrip("'").split() if isinstance(found, str) else np.atleast_1d(found).tolist()
        )
        return len(items) == len(expected) and all(map(is_same, items, expected))
    if expected is None or is_nan(expected):
        return found in (None, "", "NaN") or is_nan(found)
    if isinstance(expected, (str, datetime.timedelta, datetime.datetime)):
        return found == expected
    if isinstance(expected, (float, decimal.Decimal)) or isinstance(found, str):
        # Text has the fewest digits that give a float32 back.
        return float(found) == float(expected) or np.float32(found) == expected
    # pyarrow reads an integer of text as a float, if it exceeds 63 bits.
    return found == expected or (
        isinstance(found, float) and expected >= 2**63 and found == 2.0**64
    )


@pytest.mark.parametrize(("first", "second"), list(itertools.product(FORMATS, FORMATS)))
def test_an_attribute_survives_or_is_named(tmp_path, first, second):
    for seed in range(8):
        draw = random.Random(f"{first} {second} {seed}")
        attributes = {name: attribute(draw) for name in draw.sample(NAMES, 6)}
        points = dict(zip("xyz", GRID[:ROWS].T + [[484_000.125], [6_632_000.5], [9]], strict=True))
        source = tmp_path / "in.parquet"
        pq.write_table(pa.table(points | attributes), source)
        expected = pq.read_table(source).to_pydict()
        for output in (tmp_path / f"first.{first}", tmp_path / f"second.{second}"):
            report = run("tensor", source, radius=1, fields=["neighbours"], output=output)
            report.warnings = [it for it in report.warnings if "PDAL" not in it]
            found = read(output)
            for name in [name for name in expected if warns(report, f"`{name}`")]:
                del expected[name]
            for name, cells in expected.items():
                assert all(map(is_same, found[name], cells)), (seed, name, output)
            source = output
        assert points.keys() <= expected.keys()
