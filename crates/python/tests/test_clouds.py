"""Nearest neighbours, scales and tiles from Python, against formulas written anew in NumPy."""

import os
import pickle
import sys
import types
from pathlib import Path

import laspy
import numpy as np
import pytest

import hitcube


@pytest.fixture(scope="module")
def points(samples):
    return hitcube.read_points(samples.path("tensor"))[:1500]


def brute_force(points, queries, k):
    distances = np.linalg.norm(queries[:, None] - points, axis=2)
    rows = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return rows, np.take_along_axis(distances, rows, axis=1)


def formulas(convention, values, vectors, count):
    """The features of falling eigenvalues, whose vectors are columns."""
    values = values * count / (count - 1) if convention == "pdal" else values
    sizes = values if convention == "standard" else np.sqrt(values)
    (m1, m2, m3), total = sizes.T, values.sum(axis=1)
    epsilon = 1e-3 if convention == "pgeof" else 0
    shares = values / (total[:, None] + epsilon)
    weighted = np.einsum("pav,pv->pa", abs(vectors), values if epsilon else sizes)
    return {
        "linearity": (m1 - m2) / (m1 + epsilon),
        "planarity": (m2 - m3) / (m1 + epsilon),
        "sphericity": m3 / (m1 + epsilon),
        "omnivariance": np.cbrt(m1 * m2 * m3 + epsilon**3),
        "eigenentropy": -(
            shares * np.log(shares + epsilon) if epsilon else sizes * np.log(sizes)
        ).sum(1),
        "surface_variation": m3 / (sizes.sum(axis=1) + epsilon if epsilon else total),
        "eigenvalue_sum": total,
        "length": np.sqrt(values[:, 0]),
        "surface": np.sqrt(np.sqrt(values[:, 0] * values[:, 1]) + epsilon**2),
        "normalised_eigenentropy": -(values / total[:, None] * np.log(values / total[:, None])).sum(
            1
        ),
        "verticality": 1 - abs(vectors[:, 2, 2])
        if convention == "standard"
        else weighted[:, 2] / np.linalg.norm(weighted, axis=1),
    }


@pytest.mark.parametrize("convention", ["standard", "pdal", "pgeof"])
def test_features_follow_the_formulas(points, convention):
    found = hitcube.tensor(points, knn=20, fields="all", convention=convention)
    rows, distances = brute_force(points, points, 20)
    offsets = points[rows] - points[:, None]

    def solved(offsets):
        centred = offsets - offsets.mean(axis=1, keepdims=True)
        values, vectors = np.linalg.eigh(
            np.einsum("pni,pnj->pij", centred, centred) / offsets.shape[1]
        )
        return values[:, ::-1], vectors[:, :, ::-1]

    expected = formulas(convention, *solved(offsets), 20) | {
        "roughness": abs((offsets[:, 1:].mean(axis=1) * solved(offsets[:, 1:])[1][:, :, 2]).sum(1)),
        "mean_distance": distances[:, 1:].mean(axis=1),
        "kth_distance": distances[:, -1],
        "height_range": np.ptp(offsets[:, :, 2], axis=1),
        "surface_density": 20 / (np.pi * distances[:, -1] ** 2),
        "volume_density": 15 / (np.pi * distances[:, -1] ** 3),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-3, rtol=0, err_msg=name)


def test_neighbours_are_those_of_brute_force(points):
    queries = points[::7] + 0.1
    for at in [None, queries]:
        indices, distances = hitcube.neighbours(points, 12, at=at)
        rows, exact = brute_force(points, points if at is None else at, 12)
        np.testing.assert_array_equal(indices, rows)
        # A coordinate keeps 48 bits.
        np.testing.assert_allclose(distances, exact, rtol=3e-7, atol=2**-47 * points.max())
    indices, distances = hitcube.neighbours(points, 12, at=queries, radius=0.7)
    np.testing.assert_array_equal(indices, np.where(exact <= 0.7, rows, -1))
    assert np.isinf(distances[indices < 0]).all()
    assert hitcube.neighbours(points, 3, at=[])[0].shape == (0, 3)
    with pytest.warns(UserWarning, match="the cloud has only 2 points"):
        assert hitcube.neighbours(points[:2], 3)[0].tolist() == [[0, 1, -1], [1, 0, -1]]
    with pytest.raises(ValueError, match="knn"):
        hitcube.neighbours(points, 0)
    with pytest.raises(ValueError, match="`knn` is empty"):
        hitcube.tensor(points, knn=[])
    with pytest.raises(ValueError, match="`at` has the shape"):
        hitcube.neighbours(points, 3, at=[1, 2, 3])


def test_scales_normals_and_tensors(points):
    found = hitcube.tensor(points, radius=[2, 1.5], fields=["normal", "tensor"])
    small, large = pickle.loads(pickle.dumps(found)).scales
    assert (small.radius, large.radius) == (1.5, 2)
    np.testing.assert_array_equal(large.normals[:, 2], found["nz_r2"])
    assert large.tensors.shape == (1500, 3, 3)
    assert (large.tensors[:, 2, 0] == found["xz_r2"]).all()
    with pytest.raises(ValueError, match="take one of `scales`"):
        _ = found.normals
    best = hitcube.tensor(points, knn=range(10, 31, 5), best_k=True)
    assert set(best["neighbours"]) == {10, 15, 20, 25, 30}
    assert best.scales[0] is best
    below = points - [0, 0, 1]
    table = dict(zip("xyzuvw", [*points.T, *below.T], strict=True))
    for cloud, sensor in [(points, below), (table, ["u", "v", "w"])]:
        assert (hitcube.tensor(cloud, knn=10, sensor=sensor).normals[:, 2] <= 0).all()


def test_objects_of_laspy_go_in_and_scaled_fields_come_out(tmp_path):
    source, scaled, plain = (tmp_path / f"{name}.laz" for name in ["in", "scaled", "plain"])
    hitcube.simulate("tensor", points=5000, output=source)
    settings = {
        "knn": 12,
        "exclude_classes": [5],
        "fields": ["normal", "planarity", "kth_distance"],
    }
    expected = hitcube.tensor(source, output=plain, **settings)
    found = hitcube.tensor(laspy.read(source), **settings)
    np.testing.assert_allclose(found["kth_distance"], expected["kth_distance"], atol=1e-6)
    for decimals in [2, 4]:
        with pytest.warns(UserWarning, match="no-data value"):
            hitcube.tensor(source, output=scaled, decimals=decimals, **settings)
        stored, is_kept = laspy.read(scaled), expected["neighbours"] > 0
        error = abs(np.asarray(stored.nx) - expected["nx"])[is_kept].max()
        assert 0 < error <= 0.501 * 10.0**-decimals
        np.testing.assert_array_equal(stored.kth_distance, expected["kth_distance"])
        assert scaled.stat().st_size < 0.85 * plain.stat().st_size


def test_objects_of_open3d_go_in(points, monkeypatch):
    """Open3D is too large for every run of the tests, so its attributes are imitated."""
    monkeypatch.setitem(sys.modules, "open3d", types.ModuleType("open3d"))
    tensor = types.SimpleNamespace(cpu=lambda: types.SimpleNamespace(numpy=lambda: points))

    class TensorMap:
        positions = tensor

        def __getattr__(self, name):
            raise KeyError(name)

    for attributes in [{"points": points}, {"point": TensorMap()}, {"vertex": TensorMap()}]:
        cloud = type("PointCloud", (), {"__module__": "open3d.geometry", **attributes})()
        assert (hitcube.neighbours(cloud, 2)[0] == hitcube.neighbours(points, 2)[0]).all()


needs_data = pytest.mark.skipif("HITCUBE_DATA" not in os.environ, reason="needs HITCUBE_DATA")


@needs_data
@pytest.mark.parametrize("search", [{"knn": 20}, {"radius": 1.125}], ids=str)
def test_nine_tiles_and_a_bound_on_memory_give_a_real_scan_its_neighbours(tmp_path, search):
    source = Path(os.environ["HITCUBE_DATA"]) / "cloud" / "ign_fields.laz"
    settings = {"fields": ["kth_distance", "height_range", "mean_distance"], **search}
    whole, scan = hitcube.tensor(source, **settings), laspy.read(source)
    cells = [np.digitize(it, np.quantile(it, [1 / 3, 2 / 3])) for it in (scan.X, scan.Y)]
    rows = [np.flatnonzero(3 * cells[0] + cells[1] == tile) for tile in range(9)]
    for tile, own in enumerate(rows):
        scan[own].write(tmp_path / f"{tile}.las")
    tiles = hitcube.tensor(tmp_path, **settings)
    report = hitcube.run("tensor", source, memory="30M", output=tmp_path / "out.laz", **settings)
    assert report.summary["parts"] > 15
    bound = laspy.read(tmp_path / "out.laz")
    for name, expected in whole.items():
        # By radius, the order of a sum depends on the order of the rows.
        tolerance = 1e-6 if name == "mean_distance" and "radius" in search else 0
        np.testing.assert_allclose(bound[name], expected, rtol=tolerance)
        for found, own in zip(tiles, rows, strict=True):
            np.testing.assert_allclose(found[name], expected[own], rtol=tolerance)


@needs_data
def test_the_order_of_a_sweep_changes_neither_its_radius_nor_its_picture(tmp_path):
    points = hitcube.read_points(Path(os.environ["HITCUBE_DATA"]) / "cloud" / "lidar_sweep.ply")
    assert (
        hitcube.tensor(points, fields=[]).radius == hitcube.tensor(points[::-1], fields=[]).radius
    )
    for name, cloud in [("a", points), ("b", points[::-1])]:
        hitcube.run("tensor", cloud, knn=10, plot=tmp_path / f"{name}.png")
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()
