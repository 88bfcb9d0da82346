"""Other libraries' arrays, by DLPack or an array interface."""

from typing import Any

import numpy as np

# DLPack's kinds of memory.
CUDA = 2
_ON_HOST = (1, 3, 11)
_ON_CUDA = (CUDA, 13)


class Unreadable(Exception):
    """Why an array cannot be read, in words that follow its name."""


def _memory(array: Any) -> int | None:
    try:
        return int(array.__dlpack_device__()[0])
    except (AssertionError, BufferError, RuntimeError, TypeError, ValueError):
        # Each library has its own error for memory that DLPack has no name for.
        return None


def is_on_cuda(array: Any) -> bool:
    if hasattr(type(array), "__dlpack_device__"):
        return _memory(array) in _ON_CUDA
    return hasattr(array, "__cuda_array_interface__")


def expect_no_gradient(array: Any) -> None:
    if getattr(array, "requires_grad", False) is True:
        raise Unreadable("requires a gradient, and hitcube computes none; pass its `detach()`")


def on_host(array: Any) -> Any:
    """A NumPy view of an array that offers one of the protocols. Anything else stays as it is."""
    if isinstance(array, np.ndarray):
        return array
    expect_no_gradient(array)
    has_dlpack = hasattr(type(array), "__dlpack__")
    if is_on_cuda(array) or (has_dlpack and _memory(array) not in (*_ON_HOST, None)):
        raise Unreadable("is on a GPU, and is needed in host memory here; copy it to the host")
    try:
        if has_dlpack:
            return np.from_dlpack(array)
        return np.asarray(array) if hasattr(array, "__array_interface__") else array
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Unreadable(f"cannot be read ({error}); pass a dense array of float32") from None
