"""The baselines of `tracks`: the chain of ACTS, and a C++ prototype of the same finder."""

import statistics
from pathlib import Path

from programs import run

ACTS = Path(__file__).parents[1] / "peers/acts_peer.py"
#: Both are relative to the folder of real data. The prototype is not part of hitcube.
MODULES = "fit/trackml/detectors.csv.gz"
PROTOTYPE = "../tools/tracks-prototype/tracks.cpp"
OPTIONS = "-O3 -march=native -ffp-contract=off -fno-math-errno -std=c++17 -w"
ROUNDS, PASSES = 3, 5


def build_prototype(source: Path) -> Path:
    cpu = Path("/proc/cpuinfo")
    is_wide = cpu.exists() and "avx512f" in cpu.read_text()
    lanes = "-mprefer-vector-width=512" if is_wide else "-DW=8"
    run("g++", *OPTIONS.split(), lanes, "-o", "prototype", source)
    return Path("prototype").absolute()


def prototype_seconds(program: Path, event: str) -> float:
    words = run(program, event).output.splitlines()[-1].split()
    return float(words[words.index("time") + 1])


def compare(hitcube: Path, python: Path, data: Path, hits: str) -> str:
    """How many times as fast `tracks` is on the TrackML event whose table is `hits`."""
    event, source = hits.partition("-hits.")[0], data / PROTOTYPE
    prototype = build_prototype(source) if source.exists() else None
    ours, theirs = [], []
    for _ in range(ROUNDS):
        flags = f"--backend cpu --passes {PASSES} --json".split()
        ours.append(run(hitcube, "bench", "tracks", hits, *flags).report())
        theirs += [prototype_seconds(prototype, event) for _ in range(PASSES) if prototype]
    acts = run(python, ACTS, "--trackml", event, "--modules", data / MODULES).report()
    wall, cpu = (statistics.median(it[key] for it in ours) for key in ["wall_s", "cpu_s"])
    ratios = [f"{statistics.median(theirs) / wall:.2f} prototype"] if theirs else []
    return ", ".join([*ratios, f"{acts['cpu_s']['total'] / cpu:.0f} ACTS"])
