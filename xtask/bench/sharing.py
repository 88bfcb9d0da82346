"""How the command fares beside other processes."""

import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import run

ROUNDS = 5


def measure(*line: str | Path) -> dict[str, str]:
    """Ratios of the times of a command that takes about a second."""

    def seconds(*flags: str) -> float:
        return run(*line, *flags).seconds

    together, beside_busy = [], []
    for _ in range(ROUNDS):
        alone = seconds("--threads", "1")
        with ThreadPoolExecutor(2) as both:
            together.append(max(both.map(seconds, ["--threads=1"] * 2)) / alone)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside_busy.append(seconds() / seconds("--threads", "1"))
            finally:
                busy.kill()
    return {
        "Two processes with `--threads 1` ÷ one alone": f"{statistics.median(together):.2f}",
        "Beside a busy process: all threads ÷ `--threads 1`": f"{statistics.median(beside_busy):.2f}",
    }
