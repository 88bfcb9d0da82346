"""Devices, errors, threads and the command."""

import multiprocessing
import signal
import sys
import threading
import time

import numpy as np
import pytest
from conftest import assert_same, command

import hitcube

HIT = {"event": [0, 0], "module": [16, 16], "x": [1.0, 2.0], "y": [1.0, 2.0], "z": [11.0, 11.0]}


def test_a_pool_of_all_devices_gives_one_devices_results(samples):
    devices = [device for device in hitcube.devices() if device.unusable is None]
    assert "cpu:0" in map(str, devices) and len(devices) > 1
    engine = hitcube.Engine(devices, schedule="round-robin")
    assert_same(
        hitcube.triplets(samples.table("triplets"), engine=engine), samples.expected("triplets")
    )
    assert list(engine.batches) == list(map(str, devices)) and all(engine.batches.values())


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: hitcube.triplets("absent.csv"), FileNotFoundError, "absent.csv"),
        (lambda: hitcube.triplets(np.zeros((4, 5))), TypeError, "named columns"),
        (lambda: hitcube.triplets({"x": [1.0]}), ValueError, "no column `module`"),
        (lambda: hitcube.triplets(HIT | {"x": [1.0, None]}), ValueError, "row 1: `x` is empty"),
        (lambda: hitcube.triplets(HIT | {"y": [1, np.inf]}), ValueError, "row 1: y is inf"),
        (lambda: hitcube.triplets(HIT | {"module": [16, -1]}), ValueError, "row 1: `module` is -1"),
        (lambda: hitcube.triplets(HIT | {"module": [16, 1.5]}), ValueError, "whole number"),
        (lambda: hitcube.triplets(HIT | {"hit_id": [4, 4]}), ValueError, "the same id, 4"),
        (lambda: hitcube.triplets(HIT, metod="original"), ValueError, "did you mean `method`"),
        (lambda: hitcube.triplets(HIT, azimuth={"window": "wide"}), ValueError, "azimuth.window"),
        (
            lambda: hitcube.triplets(HIT, engine="gpu"),
            ValueError,
            "must be auto, cpu, wgpu or cuda",
        ),
        (lambda: hitcube.doublets(HIT | {"detid": [1, 1]}), ValueError, "the hits: row 0: "),
        (
            lambda: hitcube.straws({"tube": [1, 99999], "time": [0, 1]}),
            ValueError,
            "row 1: the tube",
        ),
        (lambda: hitcube.fit(HIT, trackml={"layer": 4}), ValueError, "may have candidates"),
        (lambda: hitcube.tensor(np.zeros((3, 10))), ValueError, r"shape \(3, 10\)"),
        (lambda: hitcube.tensor([], radius=-1), ValueError, "`radius` is -1"),
        (lambda: hitcube.tensor([], radius=float("nan")), ValueError, "`radius`"),
        (lambda: hitcube.tensor([], fields=["normals"]), ValueError, "did you mean `normal`"),
        (lambda: hitcube.Engine("cpu:7"), hitcube.DeviceError, "there is no device 7"),
        (lambda: hitcube.Engine("cpu", threads=0), ValueError, "`threads` is 0"),
        (lambda: hitcube.Engine([]), ValueError, "a pool needs one"),
    ],
)
def test_mistakes_raise_ordinary_exceptions(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


def test_other_threads_run_during_a_stage():
    points = np.random.default_rng(1).random((200_000, 3))
    worker = threading.Thread(target=lambda: hitcube.tensor(points, radius=0.1))
    beats = [time.monotonic()]
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        beats.append(time.monotonic())
    assert np.diff(beats).max() < (beats[-1] - beats[0]) / 2


def exit_with_3_if_refused():
    try:
        hitcube.tensor([[0.0, 0.0, 0.0]])
    except hitcube.DeviceError:
        sys.exit(3)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks by default")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_and_does_not_hang():
    hitcube.tensor([[0.0, 0.0, 0.0]])
    child = multiprocessing.get_context("fork").Process(target=exit_with_3_if_refused, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 3


def test_the_command_has_its_version_and_exit_statuses():
    assert command("--version").stdout.split() == ["hitcube", hitcube.__version__]
    assert command("triplets", "absent.csv", check=False).returncode == 1
    assert command("triplets", "--absent", check=False).returncode == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a timer's signal")
@pytest.mark.parametrize("threads", [None, 1])
def test_ctrl_c_interrupts_a_call_and_leaves_no_file(samples, tmp_path, threads):
    engine, paths = hitcube.Engine("cpu", threads=threads), [samples.path("triplets")]
    hitcube.triplets(paths, engine=engine)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 1.0)
    try:
        with pytest.raises(KeyboardInterrupt):
            hitcube.run("triplets", paths * 20_000, engine=engine, output=tmp_path / "out.parquet")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert not list(tmp_path.iterdir())
    assert_same(hitcube.triplets(paths, engine=engine), samples.expected("triplets"))
