"""Devices, and the engines that stages run on."""

import functools
import json
import operator
import os
import sys
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from hitcube import _hitcube
from hitcube._warnings import warn

_Stage = TypeVar("_Stage")
_STAGES_KEPT = 8


class DeviceWarning(RuntimeWarning):
    """One of an engine's devices failed, and the others did its work."""


@dataclass(frozen=True)
class Device:
    """A device of this machine. `str(device)` is its name for `Engine`, such as "cuda:0"."""

    backend: str
    index: int
    name: str
    api: str
    kind: Literal["cpu", "gpu", "software"]
    f64: bool
    unusable: str | None
    """Why it cannot be used, if it cannot."""

    def __str__(self) -> str:
        return f"{self.backend}:{self.index}"


def quiet_vulkan() -> None:
    """Without this variable, as over SSH, Mesa's Vulkan layer prints errors that mean nothing here."""
    if sys.platform == "linux":
        os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")


def devices() -> list[Device]:
    """The devices of every backend, best first."""
    quiet_vulkan()
    return [Device(**entry) for entry in json.loads(_hitcube.devices())]


def _count(name: str, value: int | None) -> int | None:
    if value is not None and operator.index(value) < 1:
        raise ValueError(f"`{name}` is {value}, and must be 1 or more")
    return value


class Engine:
    """One opened device, or a pool of several that share the work. Threads may share an engine.

    Args:
        devices: A name or several: "auto" for the best device; a backend, "cpu", "wgpu" or "cuda",
            for its best; such as "cuda:1" for that one; or such as "cuda:all".
        schedule: Which device gets a batch: whichever is "free", each in turn, or the first "one"
            until it fails. No result depends on it.
        threads: The most cores for the cpu backend and for reading. The default is all.
        math: "strict" gives the same answer on every device; "fast" lets each round in its own way.
        batch_size: The most events, hits, roads or points in one batch on a device.
    """

    def __init__(
        self,
        devices: str | Device | Sequence[str | Device] = "auto",
        *,
        schedule: Literal["free", "round-robin", "one"] = "free",
        threads: int | None = None,
        math: Literal["strict", "fast"] = "strict",
        batch_size: int | None = None,
    ) -> None:
        if math not in ("strict", "fast"):
            raise ValueError(f"`math` is {math!r}, and must be 'strict' or 'fast'")
        listed = [devices] if isinstance(devices, (str, Device)) else devices
        names = [name for device in listed for name in str(device).split(",")]
        quiet_vulkan()
        self._pool = _hitcube.Pool(
            names,
            schedule,
            _count("threads", threads),
            math == "fast",
            _count("batch_size", batch_size),
        )
        self._lock = threading.Lock()
        self._stages: dict[Hashable, Any] = {}
        self._failed: set[str] = set()

    @property
    def batches(self) -> dict[str, int]:
        """Each device's name, with the number of batches that it has done."""
        return {name: count for name, count, _ in self._pool.usage()}

    @property
    def threads(self) -> int | None:
        """The cores that the cpu backend uses, if it is among the devices."""
        return self._pool.threads()

    def __repr__(self) -> str:
        return f"Engine({list(self.batches)})"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an Engine belongs to its process; pass the names of its devices instead")

    def _stage(self, key: Hashable | None, build: Callable[[], _Stage]) -> _Stage:
        """A stage whose geometry is slow to read, kept for later calls with the same key."""
        if key is None:
            return build()
        with self._lock:
            stage: _Stage = self._stages.pop(key, None) or build()
            self._stages[key] = stage
            if len(self._stages) > _STAGES_KEPT:
                del self._stages[next(iter(self._stages))]
        return stage

    def _warn_of_failures(self) -> None:
        for name, _, failure in self._pool.usage():
            if failure is not None and name not in self._failed:
                self._failed.add(name)
                warn(f"{name} failed, and the others did its work: {failure}", DeviceWarning)


@functools.cache
def _named(devices: str) -> Engine:
    return Engine(devices)


def engine_of(engine: Engine | str | Device) -> Engine:
    """The engine that a stage's `engine` argument means."""
    if not isinstance(engine, (Engine, str, Device)):
        raise TypeError(
            f"`engine` must be an Engine or a device's name, not {type(engine).__name__}"
        )
    return engine if isinstance(engine, Engine) else _named(str(engine))
