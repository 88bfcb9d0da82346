"""An array that another thread changes during a call gives an error or garbage, and no crash."""

import contextlib
import threading
import time

import numpy as np
import pytest
from conftest import SIMULATIONS

import hitcube

WILD = {"f": [np.nan, np.inf, -3e38, 0], "i": [-1, 2**62, 0], "u": [2**32 - 1, 2**31, 70_000, 0]}
UNUSED = ("in_", "out_", "beam_", "true_", "particle", "step", "pt")
SECONDS = 1.5


def shared_input(samples, stage):
    """The input in the types that need no conversion, and its arrays."""
    if stage == "tensor":
        points = hitcube.read_points(samples.path(stage))
        return points, [points.reshape(-1)]
    table = samples.table(stage)
    names = [name for name in table.column_names if not name.startswith(UNUSED)]
    columns = {name: table[name].to_numpy().copy() for name in names}
    for name in {"module", "detid", "tube"} & set(columns):
        columns[name] = columns[name].astype(np.uint32)
    return columns, list(columns.values())


def flicker(arrays, stop):
    """Spoil some values and soon restore them, so that some calls get past their checks."""
    random = np.random.default_rng(1)
    while not stop.is_set():
        array = arrays[random.integers(len(arrays))]
        rows = slice(random.integers(len(array)), None, random.choice([1, 7, len(array)]))
        sound = array[rows].copy()
        array[rows] = random.choice(WILD[array.dtype.kind])
        time.sleep(random.random() * 1e-3)
        array[rows] = sound
        time.sleep(random.random() * 2e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("stage", SIMULATIONS)
def test_a_changing_input_does_no_harm(samples, stage):
    (data, arrays), run = shared_input(samples, stage), getattr(hitcube, stage)
    engine, column = hitcube.Engine("cpu"), "neighbours" if stage == "tensor" else 0
    before, stop = run(data, engine=engine), threading.Event()
    changer = threading.Thread(target=flicker, args=(arrays, stop))
    changer.start()
    try:
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            with contextlib.suppress(ValueError):
                run(data, engine=engine)
    finally:
        stop.set()
        changer.join()
    np.testing.assert_array_equal(run(data, engine=engine)[column], before[column])
