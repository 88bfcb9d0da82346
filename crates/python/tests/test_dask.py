"""A real cluster of two worker processes on loopback gives what one process gives."""

import os
import signal
import sys
import time

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from conftest import assert_same
from distributed import Client, LocalCluster, WorkerPlugin, as_completed

import hitcube
import hitcube.dask


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 100}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as it,
    ):
        yield it


@pytest.fixture
def killer(client, tmp_path):
    """Arms the workers: the first to start a task whose name has a given word is killed in it."""
    mark = tmp_path / "killed"

    class Killer(WorkerPlugin):
        def __init__(self, word):
            self.word, self.seen = word, 0

        def transition(self, key, start, finish, **_):
            self.seen += finish == "executing" and self.word in str(key)
            if self.seen == 2:
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

    yield lambda word: client.register_plugin(Killer(word), name="killer")
    assert mark.exists()
    client.unregister_worker_plugin("killer")
    client.wait_for_workers(2, timeout=120)


@pytest.fixture
def event_files(samples, tmp_path):
    table, paths = samples.table("triplets"), [tmp_path / f"{n}.parquet" for n in range(6)]
    for number, path in enumerate(paths):
        pq.write_table(table.filter(pc.divide(table["event"], 2).to_numpy() == number), path)
    return paths


@pytest.fixture
def cloud(samples):
    """The points, and the rows of each of four tiles."""
    points = hitcube.read_points(samples.path("tensor"))
    points[17] = np.nan
    quadrant = (points[:, :2] > np.nanmedian(points[:, :2], axis=0)) @ [1, 2]
    return points, [np.flatnonzero(quadrant == tile) for tile in range(4)]


def check_events(client, event_files):
    found = client.gather(hitcube.dask.run(hitcube.triplets, event_files, method="original"))
    for tracks, path in zip(found, event_files, strict=True):
        assert_same(tracks, hitcube.triplets(path, method="original"))


def check_tiles(client, cloud, tiles, **options):
    points, rows = cloud
    whole = hitcube.tensor(points, radius=1.5)
    found = client.gather(hitcube.dask.tensor(tiles, radius=1.5, **options))
    for features, own in zip(found, rows, strict=True):
        np.testing.assert_array_equal(features["neighbours"], whole["neighbours"][own])
        np.testing.assert_allclose(features["planarity"], whole["planarity"][own], atol=1e-4)
        assert features.radius == 1.5
    alone = hitcube.tensor(points[rows[0]], radius=1.5)
    assert (alone["neighbours"] < found[0]["neighbours"]).sum() > 100


def test_events_give_one_processes_tracks(client, event_files):
    check_events(client, event_files)


def test_four_tiles_give_the_whole_clouds_neighbours(client, cloud, tmp_path):
    points, rows = cloud
    check_tiles(client, cloud, [points[own] for own in rows])
    paths, outputs = ([tmp_path / f"{name}{n}.csv" for n in range(4)] for name in ["in", "out"])
    for path, own in zip(paths, rows, strict=True):
        np.savetxt(path, points[own], delimiter=",", header="x,y,z", comments="")
    check_tiles(client, cloud, paths, outputs=outputs)
    assert [len(hitcube.read_points(path)) for path in outputs] == [len(own) for own in rows]


@pytest.mark.parametrize("search", [{"radius": [1, 1.5]}, {"knn": 12}], ids=str)
def test_points_of_overlapping_tiles_count_once(client, cloud, search):
    points, settings = cloud[0], {"fields": ["kth_distance"], **search}
    offsets = points[:, :2] - np.nanmedian(points[:, :2], axis=0)
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    rows = [np.flatnonzero((offsets * sign > -0.5).all(axis=1)) for sign in signs]
    with pytest.warns(UserWarning, match="tiles overlap"):
        found = client.gather(hitcube.dask.tensor([points[own] for own in rows], **settings))
    for name, whole in hitcube.tensor(points, **settings).items():
        for features, own in zip(found, rows, strict=True):
            np.testing.assert_array_equal(features[name], whole[own])


def test_events_survive_a_killed_worker(client, event_files, killer):
    killer("hitcube-triplets")
    check_events(client, event_files)


def test_tiles_survive_a_killed_worker(client, cloud, killer):
    killer("hitcube-tensor")
    check_tiles(client, cloud, [cloud[0][own] for own in cloud[1]])


def test_each_worker_has_one_engine_that_is_free_to_use_any_core(client, event_files):
    def probe(hits, engine):
        hitcube.triplets(hits, engine=engine)
        time.sleep(0.3)
        tasks = map(int, os.listdir("/proc/self/task")) if sys.platform == "linux" else []
        choices = {frozenset(cores) for cores in map(os.sched_getaffinity, tasks)}
        return os.getpid(), id(engine), engine.threads, frozenset(choices)

    def reader(path):
        return pq.read_table(path)

    futures = hitcube.dask.run(probe, event_files * 3, reader=reader)
    first, second = {future.result() for future in as_completed(futures)}
    assert first[0] != second[0] and first[2] == second[2] == 1
    if sys.platform == "linux":
        assert first[3] == second[3] == {frozenset(os.sched_getaffinity(0))}


def test_warnings_reach_the_client(client, samples, cloud):
    path = samples.path("fit")
    with pytest.warns(UserWarning, match=r"fit\.parquet: the median chi2 / ndf is"):
        client.gather(hitcube.dask.run(hitcube.fit, [path], bz=-0.5))
    with pytest.warns(UserWarning, match="choose a larger `radius`"):
        client.gather(hitcube.dask.tensor([cloud[0]], radius=0.01))


def test_mistakes_are_raised_where_results_are_asked_for(client, event_files):
    with pytest.raises(ValueError, match="did you mean `method`"):
        hitcube.dask.run(hitcube.triplets, event_files[:1], metod="original")[0].result()
    with pytest.raises(ValueError, match="the same positive one"):
        hitcube.dask.tensor(event_files)
    with pytest.raises(ValueError, match="a name of its own"):
        hitcube.dask.tensor(event_files, radius=1, outputs=event_files[::-1])
    with pytest.raises(TypeError, match="must be a list"):
        hitcube.dask.run(hitcube.triplets, event_files[0])


def test_tracks_runs_on_a_worker_but_shares_no_output_file(client, samples):
    (found,) = hitcube.dask.run(hitcube.tracks, [samples.path("tracks")], detector="trackml")
    assert_same(found.result(), samples.expected("tracks"))
    with pytest.raises(ValueError, match="the one file `vertices`"):
        hitcube.dask.run(hitcube.tracks, [samples.path("tracks")], vertices="vertices.csv")
