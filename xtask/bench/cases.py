"""What each stage is measured on, and the work that no implementation of it can avoid."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[2] / "tests" / "stages"


@dataclass(frozen=True)
class Case:
    """A `[[benchmark]]` of a stage's `samples.toml`."""

    stage: str
    label: str
    unit: str
    #: The real input, under DATA, and the flags that go with it.
    real: str
    #: Copies of the real input for a pass of a fraction of a second, and the passes.
    repeat: int
    passes: int
    #: For each item of the real input: bytes in and out, and operations on one number. Each term
    #: is a count and a cost. docs/performance.md derives them.
    least_bytes: list[list[float]]
    least_operations: list[list[float]]
    #: What `hitcube simulate` is given for an input like the real one, and the flags for that.
    simulated: str
    flags: str = ""


def total(terms: list[list[float]]) -> float:
    return sum(count * cost for count, cost in terms)


def samples(stage: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / stage / "samples.toml").read_text())


def cases_of(stage: str) -> list[Case]:
    return [Case(stage, **case) for case in samples(stage)["benchmark"]]


def simulation(stage: str, size: str) -> str:
    """What `hitcube simulate` is given for an input of that size."""
    return str(samples(stage)["simulated"][size])
