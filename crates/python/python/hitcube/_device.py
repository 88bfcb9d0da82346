"""Arrays on a CUDA device: other libraries' as input, and hitcube's as results."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from hitcube import _hitcube
from hitcube._arrays import CUDA, Unreadable, expect_no_gradient, is_on_cuda
from hitcube._tables import leading, named_columns
from hitcube._warnings import warn

# CUDA's legacy default stream, as both protocols name it.
_DEFAULT_STREAM = 1
_SCALARS = ("int32", "uint32", "int64", "uint64", "float32", "float64")


class DeviceArray:
    """A result in the memory of a CUDA device.

    `torch.from_dlpack` and `cupy.from_dlpack` take it without a copy, as does any library that
    knows DLPack or the CUDA array interface. Its values are complete, on whatever stream they are
    read. The results of one call are freed together, once nothing uses any of them.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    device: str
    """Such as "cuda:0"."""

    _memory: "_hitcube.DeviceMemory"
    _address: int
    # In values.
    _strides: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceArray {self.shape} of {self.dtype} on {self.device}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, int(self.device.partition(":")[2])

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: bool | None = None,
    ) -> object:
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"it can only be shared on {self.device}; take it, and then copy it")
        axes = list(zip(self.shape, self._strides, strict=True))
        return self._memory.capsule(self._address, self.dtype.name, axes)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "data": (self._address if math.prod(self.shape) else 0, False),
            "strides": tuple(stride * self.dtype.itemsize for stride in self._strides),
            "stream": None,
        }

    def __array__(self, dtype: Any = None, copy: Any = None) -> NoReturn:
        raise TypeError(f"it is on {self.device}; use torch.from_dlpack or cupy.from_dlpack")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a DeviceArray belongs to its process; copy it to the host instead")


def _view(of: DeviceArray, shape: tuple[int, ...], strides: tuple[int, ...]) -> DeviceArray:
    view = DeviceArray()
    vars(view).update(vars(of), shape=shape, _strides=strides)
    return view


def as_rows(values: DeviceArray, width: int) -> DeviceArray:
    """Lists of `width` that stand end to end, as rows."""
    return _view(values, (len(values) // width, width), (width, 1))


def side_by_side(columns: list[DeviceArray]) -> DeviceArray:
    """Neighbouring results as the columns of one array, without a copy."""
    gap = (columns[1]._address - columns[0]._address) // columns[0].dtype.itemsize
    return _view(columns[0], (len(columns[0]), len(columns)), (1, gap))


@dataclass(frozen=True)
class _Foreign:
    """Where a caller's array lies. `owner` keeps it there."""

    owner: Any
    address: int
    scalar: str
    shape: tuple[int, ...]
    # In bytes. None means row by row without gaps.
    strides: tuple[int, ...] | None
    stream: int

    def column(self, index: int) -> dict[str, Any]:
        """The whole of a vector, or one column of a matrix, as the compiled part takes it."""
        if self.scalar not in _SCALARS:
            raise Unreadable(f"holds {self.scalar}; convert it to one of {', '.join(_SCALARS)}")
        size = np.dtype(self.scalar).itemsize
        strides = self.strides or (math.prod(self.shape[1:]) * size, size)
        if any(stride < 0 or stride % size for stride in strides):
            raise Unreadable("runs backwards or is not aligned; make it contiguous")
        return {
            "address": self.address + index * strides[-1],
            "scalar": self.scalar,
            "len": self.shape[0],
            "step": strides[0] // size,
            "stream": self.stream,
        }


def _foreign(array: Any) -> _Foreign:
    if not is_on_cuda(array):
        raise Unreadable("is not on the device, where the table is; move it there")
    expect_no_gradient(array)
    if hasattr(array, "__dlpack__"):
        try:
            # The array's library makes that stream wait for the work that writes the array.
            capsule = array.__dlpack__(stream=_DEFAULT_STREAM)
        except (BufferError, RuntimeError, TypeError) as error:
            raise Unreadable(f"cannot be read ({error})") from None
        address, kind, bits, shape, steps = _hitcube.inspect_capsule(capsule)
        strides = None if steps is None else tuple(step * bits // 8 for step in steps)
        return _Foreign(capsule, address, f"{kind}{bits}", tuple(shape), strides, _DEFAULT_STREAM)
    it = array.__cuda_array_interface__
    kind = np.dtype(it["typestr"])
    if it.get("mask") is not None or not kind.isnative:
        raise Unreadable("has a mask, or swapped bytes; pass plain numbers")
    stream = it.get("stream") or _DEFAULT_STREAM
    return _Foreign(array, it["data"][0], kind.name, tuple(it["shape"]), it.get("strides"), stream)


class DeviceTable:
    """A caller's columns on a device. Only those that the stage reads must be readable."""

    def __init__(self) -> None:
        self._columns: list[tuple[str, Any]] = []
        self._owners: list[_Foreign] = []

    def add_cloud(self, cloud: Any) -> None:
        array = _foreign(cloud)
        if array.shape[1:] != (3,):
            raise Unreadable(f"has the shape {array.shape}, and must have (points, 3)")
        self._owners.append(array)
        self._columns += [(name, array.column(index)) for index, name in enumerate("xyz")]

    def add_columns(self, columns: list[tuple[str, Any]], first: int) -> None:
        """The one at `first` sets the number of rows."""
        for name, values in [columns[first], *columns[:first], *columns[first + 1 :]]:
            self._add_column(name, values)
        self._columns.insert(first, self._columns.pop(0))

    def _add_column(self, name: str, values: Any) -> None:
        try:
            array = _foreign(values)
            if len(array.shape) != 1:
                raise Unreadable(
                    f"has the shape {array.shape}, and must have one value in each row"
                )
            if self._owners and array.shape != self._owners[0].shape:
                first, rows = self._columns[0][0], self._owners[0].shape[0]
                raise Unreadable(f"has {array.shape[0]} rows, and `{first}` has {rows}")
            self._columns.append((name, array.column(0)))
            self._owners.append(array)
        except Unreadable as reason:
            self._columns.append((name, str(reason)))

    def run(self, job: _hitcube.Job) -> tuple[dict[str, DeviceArray], list[dict[str, Any]]]:
        """The results by name, and the scales of a cloud's features."""
        memory, text = _hitcube.run_resident(job, json.dumps(self._columns))
        layout, results = json.loads(text), {}
        for warning in layout["warnings"]:
            warn(warning)
        for name, scalar, address, rows in layout["columns"]:
            results[name] = array = DeviceArray()
            array.shape, array.dtype, array._strides = (rows,), np.dtype(scalar), (1,)
            array.device, array._memory, array._address = (
                f"cuda:{layout['device']}",
                memory,
                address,
            )
        return results, layout["scales"]


def device_table(given: Any, argument: str, *, is_cloud: bool) -> DeviceTable | None:
    """`given`, if it is a dict of arrays on a CUDA device, or a cloud there."""
    table = DeviceTable()
    if is_cloud and is_on_cuda(given):
        try:
            table.add_cloud(given)
        except Unreadable as reason:
            raise ValueError(f"`{argument}` {reason}") from None
        return table
    columns = named_columns(given) if isinstance(given, Mapping) else None
    if not columns:
        return None
    first = leading([name for name, _ in columns])
    if not is_on_cuda(columns[first][1]):
        return None
    table.add_columns(columns, first)
    return table
