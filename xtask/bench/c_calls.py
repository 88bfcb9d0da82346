"""Calls of the C library whose prefix HITCUBE_PREFIX names, for timing."""

import ctypes
import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_LIBRARY = ctypes.CDLL(os.path.join(os.environ["HITCUBE_PREFIX"], "lib", "libhitcube.so"))
_LIBRARY.hitcube_last_error.restype = ctypes.c_char_p
# Room for either of Arrow's structs.
_Struct = ctypes.c_uint64 * 10


def _create(function: str, *arguments: Any) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    if getattr(_LIBRARY, function)(*arguments, ctypes.byref(made)):
        raise RuntimeError(_LIBRARY.hitcube_last_error().decode())
    return made


class _Results:
    def __init__(self, pointer: ctypes.c_void_p) -> None:
        self.pointer = pointer

    def __del__(self) -> None:
        _LIBRARY.hitcube_results_free(self.pointer)


class CStage:
    """A stage with its input. Neither is ever freed."""

    def __init__(self, name: str, settings: Mapping[str, float], table: pa.Table) -> None:
        toml = "\n".join(f"{key} = {value}" for key, value in settings.items()).encode()
        engine = _create("hitcube_engine_open", None, None)
        self.stage = _create(
            "hitcube_stage_new", engine, name.encode(), toml, None, ctypes.c_size_t(0)
        )
        array, schema = _Struct(), _Struct()
        table.to_batches()[0]._export_to_c(ctypes.addressof(array), ctypes.addressof(schema))
        self.input = _create("hitcube_table_from_arrow", array, schema)

    def run(self) -> _Results:
        return _Results(_create("hitcube_stage_run", self.stage, self.input))
