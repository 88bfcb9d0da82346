"""Time each stage from Python and through the C library, in turn with `hitcube bench`.

Prints one JSON object: for each stage, the best seconds of each call on the same simulated input.
"""

import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import hitcube
from c_calls import CStage
from cases import simulation

ROUNDS = 3
PASSES = 5


def command(*words: str | Path) -> str:
    line = [sys.executable, "-m", "hitcube", *words]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def median_seconds(call: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(PASSES + 1):
        start = time.perf_counter()
        results = call()
        seconds.append(time.perf_counter() - start)
        del results
    return sorted(seconds[1:])[PASSES // 2]


def in_memory(stage: str, path: Path) -> Any:
    """The input in the form that is not copied."""
    if stage == "tensor":
        return hitcube.read_points(path)
    table = pq.read_table(path).combine_chunks()
    unused = ("particle", "true_", "in_", "out_", "beam_", "pt", "step", "collision", "weight")
    columns = {name: table[name] for name in table.column_names if not name.startswith(unused)}
    for name in {"module", "detid", "tube"} & set(columns):
        columns[name] = columns[name].cast(pa.uint32())
    return pa.table(columns)


def measure(stage: str, path: Path) -> dict[str, float]:
    command("simulate", stage, *simulation(stage, "medium").split(), "-o", path)
    settings = {"radius": 1.0} if stage == "tensor" else {}
    flags = ["--radius", "1"] if stage == "tensor" else []
    data = in_memory(stage, path)
    call = functools.partial(getattr(hitcube, stage), data, **settings)
    table = pa.table(dict(zip("xyz", data.T, strict=True))) if stage == "tensor" else data
    c_stage = CStage(stage, settings, table)
    rust, python, c = [], [], []
    for _ in range(ROUNDS):
        report = command("bench", stage, path, *flags, "--json", "--passes", "5", "--no-reference")
        rust.append(json.loads(report)["wall_s"])
        python.append(median_seconds(call))
        c.append(median_seconds(c_stage.run))
    return {"python_s": min(python), "c_s": min(c), "rust_s": min(rust)}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        stages = sys.argv[1:] or command("stages").split()
        print(json.dumps({stage: measure(stage, Path(folder, "in.parquet")) for stage in stages}))


if __name__ == "__main__":
    main()
