from typing import Any, TypeAlias, final

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_Source: TypeAlias = list[str] | pa.RecordBatch
_Warned: TypeAlias = tuple[list[pa.RecordBatch], str | None]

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
class Doublets:
    def __new__(cls, pool: Pool, config: str, geometry: _Source | None) -> Doublets: ...
    def run(self, hits: _Source) -> _Warned: ...

@final
class Straws:
    def __new__(
        cls, pool: Pool, config: str, tubes: _Source | None, is_plain: bool | None
    ) -> Straws: ...
    def run(self, hits: _Source, event_gap: int | None) -> list[pa.RecordBatch]: ...

def command(arguments: list[str]) -> int: ...
def devices() -> str: ...
def read_settings(path: str) -> str: ...
def read_points(path: str, left_out: list[int]) -> NDArray[np.float64]: ...
def triplets(
    pool: Pool, hits: _Source, config: str, detector: str | None
) -> list[pa.RecordBatch]: ...
def fit(
    pool: Pool,
    tracks: _Source,
    config: str,
    has_field: bool,
    detector: str | None,
    trackml: dict[str, Any] | None,
) -> _Warned: ...
def tensor(
    pool: Pool,
    cloud: NDArray[np.float64] | str,
    config: str,
    halo: NDArray[np.float64],
    left_out: list[int],
    output: str | None,
) -> tuple[float, NDArray[np.uint32], list[str], NDArray[np.floating[Any]], list[str]]: ...
