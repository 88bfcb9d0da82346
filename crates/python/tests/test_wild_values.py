"""Kernels are launched without bounds checks, so whatever passes validation must be safe."""

import numpy as np
import pytest
from conftest import SIMULATIONS

import hitcube

EDGES = {
    "f": [np.nan, np.inf, 3e38, 1e5, 1e4, 7, 1, 1e-3, 1e-7, 1e-20, 1e-44, 0],
    "i": [2**63 - 1, 2**62, 2**32, 2**32 - 1, 2**31, 2**16 - 1, 1024, 51, 32, 6, 1, 0],
}
ROWS = 3000


def spoilt(columns, random):
    """`columns` with edge values, or one of their own, in a few cells or in many."""
    columns = dict(columns)
    for name in random.choice(list(columns), random.integers(1, 4)):
        values = columns[name] = columns[name].copy()
        rows = random.integers(0, len(values), random.choice([1, 10, 300]))
        edge = random.choice([-1, 1]) * random.choice(EDGES[values.dtype.kind])
        values[rows] = edge if random.random() < 0.7 else values[rows[0]]
    return columns


def outcome(stage, columns, engine):
    try:
        result = getattr(hitcube, stage)(columns, engine=engine)
    except ValueError:
        return None
    if stage == "tensor":
        return result["neighbours"].tolist()
    return result["status" if stage == "fit" else "lower" if stage == "doublets" else "hits"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("stage", SIMULATIONS)
def test_wild_values_are_refused_or_decided_alike_in_any_batches(samples, stage, rounds=40):
    table = samples.table(stage)[:ROWS]
    truth = ("in_", "out_", "beam_", "true_", "class", "particle", "step", "pt", "coll", "weight")
    names = [name for name in table.column_names if not name.startswith(truth)]
    columns = {name: table[name].to_numpy() for name in names}
    whole, cut = hitcube.Engine("cpu"), hitcube.Engine("cpu", threads=1, batch_size=97)
    random, accepted = np.random.default_rng(5), 0
    for attempt in range(rounds):
        wild = spoilt(columns, random)
        first = outcome(stage, wild, whole)
        assert first == outcome(stage, wild, cut), attempt
        accepted += first is not None
    assert accepted >= rounds // 10
