"""Running the programs that are measured."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Run:
    output: str
    seconds: float
    peak_bytes: int

    def report(self) -> Any:
        return json.loads(self.output)


def run(*words: str | Path, one_core: bool = False, **variables: str) -> Run:
    """Runs a program to its end. It is timed from its start, as a user would see it."""
    print("$", *words, file=sys.stderr, flush=True)
    pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
    start = time.perf_counter()
    line, environment = [*pinned, *words], os.environ | variables
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"error: {words[0]} failed with status {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Run(output, time.perf_counter() - start, peak)


def middle_run(count: int, *words: str | Path, **variables: str) -> Run:
    """Of `count` runs, the one of median time."""
    runs = (run(*words, one_core=False, **variables) for _ in range(count))
    return sorted(runs, key=lambda it: it.seconds)[count // 2]
