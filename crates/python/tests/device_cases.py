"""Arrays on a CUDA device go in, and results come out there. `test_device.py` runs these.

Both protocols are tried on the driver's own memory, and on a real GPU with PyTorch and CuPy too.
"""

import ctypes
import gc
import json
import os
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from conftest import SIMULATIONS, TABLE_STAGES

import hitcube

LOG = os.environ.get("PTX_MACHINE_LOG")
POINTS = (np.random.default_rng(1).random((3000, 3)) * [10, 10, 0.1]).astype(np.float32)
READ = "event track module tube detid layer time x y z alpha sigma_y sigma_z"
DRIVER = ctypes.CDLL("libcuda.so" if LOG else "libcuda.so.1")
STREAM = ctypes.c_void_p(1)


def call(name, *arguments):
    assert getattr(DRIVER, name)(*arguments) == 0, name


@pytest.fixture(scope="module", autouse=True)
def context():
    handle = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(handle), 0)
    call("cuCtxSetCurrent", handle)


def view(address, shape, strides, kind):
    """A NumPy array at any address. It must not be read unless that is the host's."""
    layout = {"data": (address, False), "shape": shape, "strides": strides, "typestr": kind}
    return np.asarray(SimpleNamespace(__array_interface__={"version": 3, **layout}))


def upload(array):
    whole = array if array.flags.forc else array.copy()
    address, size = ctypes.c_uint64(), ctypes.c_size_t(whole.nbytes)
    call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(whole.nbytes + 8))
    call("cuMemcpyHtoDAsync_v2", address, ctypes.c_void_p(whole.ctypes.data), size, STREAM)
    call("cuStreamSynchronize", STREAM)
    return view(address.value, whole.shape, whole.strides, whole.dtype.str)


def download(address, shape, strides, kind):
    if 0 in shape:
        return np.empty(shape, kind)
    size = int(np.dot(np.subtract(shape, 1), strides)) + np.dtype(kind).itemsize
    host = ctypes.create_string_buffer(size)
    call("cuMemcpyDtoHAsync_v2", host, ctypes.c_uint64(address), ctypes.c_size_t(size), STREAM)
    call("cuStreamSynchronize", STREAM)
    return view(ctypes.addressof(host), shape, strides, kind).copy()


class Interface:
    def __init__(self, array):
        self.__cuda_array_interface__ = upload(array).__array_interface__

    @staticmethod
    def read(array):
        it = array.__cuda_array_interface__
        return download(it["data"][0], it["shape"], it["strides"], it["typestr"])


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("type", ctypes.c_uint8 * 4),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64),
    )


def read_capsule(capsule):
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    it = Tensor.from_address(
        signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    )
    assert list(it.device) == [2, 0]
    size = it.type[1] // 8
    strides = tuple(step * size for step in it.strides[: it.ndim])
    return download(
        it.data + it.offset, tuple(it.shape[: it.ndim]), strides, f"<{'iuf'[it.type[0]]}{size}"
    )


class DLPack:
    def __init__(self, array):
        self.view = upload(array)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        assert stream == 1
        return self.view.__dlpack__()

    @staticmethod
    def read(array):
        return read_capsule(array.__dlpack__(stream=1))


def on_real_gpu(package):
    return pytest.skip("the interpreter cannot run it") if LOG else pytest.importorskip(package)


@pytest.fixture(params=["interface", "dlpack", "torch", "cupy"])
def library(request):
    """Functions that copy a NumPy array to the device, and a result back."""
    if request.param == "torch":
        torch = on_real_gpu("torch")
        return lambda it: torch.tensor(it).cuda(), lambda it: torch.from_dlpack(it).cpu().numpy()
    if request.param == "cupy":
        cupy = on_real_gpu("cupy")
        return cupy.asarray, lambda it: cupy.from_dlpack(it).get()
    kind = Interface if request.param == "interface" else DLPack
    return kind, kind.read


def columns_of(stage, size="least"):
    samples = Path(__file__).parents[3] / "tests/stages" / stage / "samples.toml"
    words = tomllib.loads(samples.read_text())["simulated"][size].split()
    options = {flag[2:]: int(value) for flag, value in zip(words[::2], words[1::2], strict=True)}
    table = hitcube.simulate(
        stage, **options | ({"events": 2} if options.get("events") == 1 else {})
    )
    return {name: np.array(table[name]) for name in READ.split() if name in table.column_names}


@pytest.mark.parametrize("stage", TABLE_STAGES)
def test_a_table_gives_the_results_of_the_host(library, stage):
    put, get = library
    hits, function = columns_of(stage), getattr(hitcube, stage)
    expected = function(hits, engine="cpu")
    found = function({"note": "ignored", **{name: put(it) for name, it in hits.items()}})
    shared = [name for name in expected.column_names if name in found]
    assert len(shared) > 5
    for name in shared:
        values = expected[name].combine_chunks()
        if pa.types.is_list(values.type):
            assert get(found["hit_ends"]).tolist() == values.offsets[1:].to_pylist()
            values = values.flatten()
        if not pa.types.is_string(values.type):
            np.testing.assert_array_equal(get(found[name]), values, name)


@pytest.mark.parametrize("order", "CF")
def test_a_cloud_gives_the_features_of_the_host(library, order):
    put, get = library
    points = POINTS[:500]
    expected = hitcube.tensor(points, knn=[6, 9], lists=True, engine="cpu")
    found = hitcube.tensor(put(np.array(points, order=order)), knn=[6, 9], lists=True)
    assert list(found) == list(expected)
    assert [scale.k for scale in found.scales] == [6, 9]
    np.testing.assert_array_equal(get(found.indices), expected.indices)
    np.testing.assert_array_equal(get(found.distances), expected.distances)
    np.testing.assert_array_equal(get(found.scales[1].normals), expected.scales[1].normals)


@pytest.mark.skipif(not LOG, reason="only the interpreter has a log")
@pytest.mark.parametrize("stage", SIMULATIONS)
def test_only_counts_and_settings_pass_through_the_host(stage):
    def traffic(rows):
        given = (
            DLPack(POINTS[:rows])
            if stage == "tensor"
            else {name: DLPack(it[:rows]) for name, it in hits.items()}
        )
        before = os.path.getsize(LOG)
        built(given)
        records = map(json.loads, Path(LOG).read_text()[before:].splitlines())
        return sum(it["bytes"] for it in records if it["event"] in ("upload", "download"))

    hits = {"x": POINTS} if stage == "tensor" else columns_of(stage, "small")
    built = hitcube.Stage(stage, **({"radius": 0.3} if stage == "tensor" else {}))
    _, few, many = traffic(1000), traffic(1000), traffic(3000)
    # One column of the further rows would be 8,000 bytes.
    assert many - few < 1000


def test_results_live_as_long_as_their_consumer():
    engine = hitcube.Engine("cuda")
    array = hitcube.tensor(DLPack(POINTS[:300]), knn=6, engine=engine)["nz"]
    expected, capsule = DLPack.read(array), array.__dlpack__()
    address = ctypes.c_uint64(array.__cuda_array_interface__["data"][0])
    del array
    hitcube.tensor(DLPack(POINTS[300:600]), knn=6, engine=engine)
    del engine
    gc.collect()
    np.testing.assert_array_equal(read_capsule(capsule), expected)

    def is_allocated():
        return DRIVER.cuPointerGetAttribute(ctypes.byref(ctypes.c_int()), 9, address) == 0

    assert is_allocated()
    del capsule
    assert not is_allocated()


def test_results_go_into_the_next_call():
    normals = hitcube.tensor(DLPack(POINTS[:300]), knn=6).normals
    indices, _ = hitcube.neighbours(normals, 4)
    np.testing.assert_array_equal(
        DLPack.read(indices), hitcube.neighbours(DLPack.read(normals), 4, engine="cpu")[0]
    )


@pytest.mark.parametrize("stage", SIMULATIONS)
def test_no_rows_give_no_results(stage):
    given = (
        DLPack(POINTS[:0])
        if stage == "tensor"
        else {name: DLPack(it[:0]) for name, it in columns_of(stage).items()}
    )
    found = getattr(hitcube, stage)(given, **({"knn": 5} if stage == "tensor" else {}))
    assert {len(DLPack.read(it)) for it in found.values()} == {0}


def test_pytorchs_queued_work_is_waited_for():
    torch = on_real_gpu("torch")
    expected = hitcube.neighbours(torch.tensor(POINTS).cuda(), 5)[0]
    source, points = torch.tensor(POINTS).cuda(), torch.zeros(POINTS.shape, device="cuda")
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(1 << 29)
        points.copy_(source)
        found = hitcube.neighbours(points, 5)[0]
        assert torch.from_dlpack(found).data_ptr() == found.__cuda_array_interface__["data"][0]
        assert torch.equal(torch.from_dlpack(found), torch.from_dlpack(expected))


def changed(**changes):
    hits = columns_of("triplets")
    return {name: DLPack(changes.get(name, np.array)(it)) for name, it in hits.items()}


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (
            lambda: hitcube.tensor(DLPack(POINTS), engine="cpu"),
            "on a CUDA device, and the engine on cpu",
        ),
        (lambda: hitcube.tensor(DLPack(POINTS[:, :2])), r"`cloud` has the shape \(3000, 2\)"),
        (lambda: hitcube.tensor(DLPack(POINTS.astype(np.float64))), "must be float32"),
        (lambda: hitcube.tensor(DLPack(POINTS.astype(np.float16))), "holds float16; convert"),
        (lambda: hitcube.tensor(DLPack(POINTS), at=POINTS), "`at` is not for arrays on a device"),
        (lambda: hitcube.run("tensor", DLPack(POINTS)), "a report needs `data` in host memory"),
        (lambda: hitcube.triplets(changed() | {"y": np.zeros(3)}), "`y` is not on the device"),
        (lambda: hitcube.triplets(changed(y=lambda it: it[:5])), "`y` has 5 rows"),
        (lambda: hitcube.triplets(changed(event=lambda it: it[::-1])), "must be sorted by `event`"),
        (
            lambda: hitcube.triplets(changed(module=lambda it: -1 - it.astype(int))),
            "row 0: `module`",
        ),
        (lambda: hitcube.triplets(changed(module=lambda it: it + 100)), "module"),
        (lambda: hitcube.triplets(changed(), vertices={"find": True}), "`vertices` is not for"),
        (lambda: hitcube.triplets(changed(), outliers=9), "the smoother"),
        (lambda: hitcube.triplets(changed(), truth=True), "truth and files need `hits` in host"),
    ],
)
def test_what_a_device_cannot_take_is_an_error(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
