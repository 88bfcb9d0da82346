from typing import Any, TypeAlias, final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_Given: TypeAlias = str | NDArray[Any] | list[str] | pa.RecordBatch

VERSION: str

class DeviceError(RuntimeError): ...

@final
class Pool:
    def __new__(
        cls,
        names: list[str],
        schedule: str,
        threads: int | None,
        is_fast: bool,
        batch_size: int | None,
    ) -> Pool: ...
    def usage(self) -> list[tuple[str, int, str | None]]: ...
    def threads(self) -> int | None: ...

@final
class Job:
    def __new__(
        cls,
        pool: Pool,
        stage: str,
        config: str,
        options: str,
        auxiliary: dict[str, _Given],
        paths: list[str],
    ) -> Job: ...
    def start(
        self, input: _Given, output: str | None, plot: str | None, summarises: bool
    ) -> Run: ...

@final
class Run:
    def step(self) -> tuple[bool, Any]: ...
    def finish(self) -> tuple[Any, dict[str, Any], list[str], str, str]: ...

@final
class DeviceMemory:
    def capsule(self, address: int, scalar: str, axes: list[tuple[int, int]]) -> object: ...

def command(arguments: list[str]) -> int: ...
def describe(stage: str) -> str: ...
def crs_warning(wkt: str | None, geo_keys: bytes) -> str | None: ...
def devices() -> str: ...
def inspect_capsule(capsule: object) -> tuple[int, str, int, list[int], list[int] | None]: ...
def read_settings(path: str) -> str: ...
def read_points(
    path: str, left_out: list[int], columns: str
) -> tuple[NDArray[np.float64], list[str]]: ...
def run_resident(job: Job, columns: str) -> tuple[DeviceMemory, str]: ...
def simulate(stage: str, options: str, output: str) -> None: ...
