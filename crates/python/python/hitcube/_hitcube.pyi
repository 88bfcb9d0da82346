from typing import Any, TypeAlias, final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_Given: TypeAlias = (
    str | NDArray[np.float64] | dict[str, NDArray[np.float64]] | list[str] | pa.RecordBatch
)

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
        auxiliary: _Given | None,
        paths: list[str],
    ) -> Job: ...
    def start(
        self, input: _Given, output: str | None, plot: str | None, summarises: bool
    ) -> Run: ...

@final
class Run:
    def step(self) -> tuple[bool, Any]: ...
    def finish(self) -> tuple[Any, dict[str, Any], list[str], str, str]: ...

def command(arguments: list[str]) -> int: ...
def describe(stage: str) -> str: ...
def devices() -> str: ...
def read_settings(path: str) -> str: ...
def read_points(path: str, left_out: list[int]) -> NDArray[np.float64]: ...
def simulate(stage: str, options: str, output: str) -> None: ...
