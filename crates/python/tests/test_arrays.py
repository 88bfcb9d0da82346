"""Arrays of other libraries in host memory, and columns that cannot be read."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import assert_same

import hitcube
from hitcube._tables import batch_of

POINTS = (np.random.default_rng(1).random((2000, 3)) * [10, 10, 0.1]).astype(np.float32)


class OnlyDLPack:
    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class OnlyInterface:
    def __init__(self, array):
        self.array, self.__array_interface__ = array, array.__array_interface__


@pytest.fixture
def torch():
    return pytest.importorskip("torch", reason="`cargo xtask dist` has PyTorch")


@pytest.fixture(params=["dlpack", "interface", "torch"])
def foreign(request):
    """Shares a NumPy array."""
    if request.param == "torch":
        return request.getfixturevalue("torch").from_numpy
    return OnlyDLPack if request.param == "dlpack" else OnlyInterface


@pytest.fixture(scope="module")
def hits():
    table = hitcube.simulate("triplets", events=2)
    kinds = {"event": np.int64, "module": np.int32} | dict.fromkeys("xyz", np.float32)
    return {name: np.asarray(table[name]).astype(kind) for name, kind in kinds.items()}


def test_columns_go_in_without_a_copy(foreign, hits):
    given = {name: foreign(values) for name, values in hits.items()}
    assert_same(hitcube.triplets(given), hitcube.triplets(hits))
    addresses = [column.buffers()[1].address for column in batch_of(given, "hits").columns]
    assert addresses == [values.ctypes.data for values in hits.values()]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_a_cloud_goes_in(foreign, kind, order):
    given = foreign(np.array(POINTS, kind, order=order))
    expected = hitcube.tensor(POINTS.tolist(), knn=8)
    for found in (hitcube.tensor(given, knn=8), hitcube.tensor(POINTS, at=given, knn=8)):
        np.testing.assert_allclose(found.normals, expected.normals, atol=1e-4)


def test_hits_without_events_are_one_event(hits):
    first = {name: values[hits["event"] == 0] for name, values in hits.items()}
    expected = hitcube.triplets(first)
    del first["event"]
    assert_same(hitcube.triplets(first), expected)
    assert_same(hitcube.run("triplets", first).results, expected)


def test_results_come_out_to_pytorch_without_a_copy(torch, hits):
    features = hitcube.tensor(torch.from_numpy(POINTS), knn=8, lists=True)
    for array in (features["nz"], features.indices, features.distances):
        taken = torch.from_dlpack(array)
        assert taken.data_ptr() == array.ctypes.data
        assert np.array_equal(taken, array)
    tracks = hitcube.triplets(hits)
    for array in (tracks["tx"].chunk(0), tracks["hits"].chunk(0).values):
        taken = torch.from_dlpack(array)
        assert taken.data_ptr() == array.buffers()[1].address
        assert taken.tolist() == array.to_pylist()


def test_pytorchs_own_obstacles_name_their_cure(torch, hits):
    learnt = torch.from_numpy(POINTS).requires_grad_()
    with pytest.raises(TypeError, match=r"`cloud` requires a gradient.*detach"):
        hitcube.tensor(learnt)
    with pytest.raises(ValueError, match=r"`x` requires a gradient.*detach"):
        hitcube.triplets(hits | {"x": torch.from_numpy(hits["x"]).requires_grad_()})
    with pytest.raises(TypeError, match=r"`at` cannot be read.*float32"):
        hitcube.tensor(POINTS, at=learnt.detach().bfloat16())
    with pytest.raises(TypeError, match="`hits` has the type Tensor, which is no table"):
        hitcube.triplets(learnt.detach())


STRAYS = {
    "objects": lambda rows: [object()] * rows,
    "mixed": lambda rows: np.array([1, "a"] * rows, object)[:rows],
    "complex": lambda rows: np.zeros(rows, complex),
    "huge": lambda rows: [1 << 70] * rows,
    "matrix": lambda rows: np.zeros((rows, 2)),
    "short": lambda rows: np.zeros(rows - 1),
    "scalar": lambda _: 7,
    "frame": lambda _: pd.DataFrame({"a": [1]}),
    "nothing": lambda _: None,
    "on another GPU": lambda rows: OnlyDLPack(np.zeros(rows), device=10),
}


@pytest.mark.parametrize("kind", STRAYS)
def test_a_column_that_cannot_be_read_matters_only_if_it_is(hits, kind):
    stray = STRAYS[kind](len(hits["x"]))
    assert_same(hitcube.triplets({"note": stray, **hits}), hitcube.triplets(hits))
    for name in ("x", "y", "event"):
        with pytest.raises(ValueError, match=f"`{name}`"):
            hitcube.triplets(hits | {name: stray})
    cloud = dict(zip("xyz", POINTS.T, strict=True), note=STRAYS[kind](len(POINTS)))
    assert len(hitcube.tensor(cloud, knn=8)["nz"]) == len(POINTS)
    with pytest.raises(ValueError, match="`z`"):
        hitcube.tensor(cloud | {"z": cloud["note"]})


def test_lists_of_another_length_matter_only_if_they_are_read(hits):
    nested = {name: [values] for name, values in hits.items() if name != "event"}
    others = {"particle_pt": [[1.0]], "notes": [[1, 2]]}
    assert len(hitcube.triplets(nested | others)) == len(hitcube.triplets(nested))
    with pytest.raises(ValueError, match="`hit_id` has lists of other lengths"):
        hitcube.triplets(nested | {"hit_id": [[1, 2]]})


def test_stray_columns_of_data_frames_and_arrow_are_ignored(hits):
    expected, rows = hitcube.triplets(hits), len(hits["x"])
    frame = pd.DataFrame(hits).assign(a=STRAYS["objects"](rows), b=1j, c=pd.Period("2020"))
    assert_same(hitcube.triplets(pd.concat([frame, frame["a"]], axis=1)), expected)
    strays = {
        "map": pa.array([[("a", 1)]] * rows, pa.map_(pa.string(), pa.int8())),
        "struct": pa.array([{"a": [1.5]}] * rows),
        "list": pa.array([[1, 2]] * rows),
    }
    assert_same(hitcube.triplets(pa.table(strays | hits)), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hitcube.tensor({1, 2}), "`cloud` has the type set.*pass a path"),
        (lambda: hitcube.tensor(POINTS, halo=5), "`halo` has the type int"),
        (lambda: hitcube.tensor(OnlyDLPack(POINTS, device=8)), "`cloud` is on a GPU.*copy it"),
        (lambda: hitcube.fit(POINTS), "`tracks` has the type ndarray"),
        (lambda: hitcube.fit({}, trackml=5), "`trackml` has the type int; pass a dict"),
        (lambda: hitcube.tracks({}, field_map=POINTS), "`field_map` has the type ndarray"),
        (lambda: hitcube.triplets({}, detector=[1.0]), "`detector` has the type list; pass a dict"),
        (lambda: hitcube.straws({}, config=5), "`config` has the type int; pass a dict"),
        (lambda: hitcube.run("doublets", 5), "`data` has the type int"),
    ],
)
def test_a_wrong_type_names_its_argument(call, message):
    with pytest.raises(TypeError, match=message):
        call()
