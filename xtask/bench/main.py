"""Measure every stage on every backend that has a device. `cargo xtask bench` runs this.

With real data and no choice of stages, the tables replace those in docs/performance.md.
"""

import argparse
import os
import re
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import neighbours
import sharing
import track_peers
from cases import Case, cases_of, simulation, total
from programs import middle_run, run

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "docs/performance.md"
PEERS = HERE.parent / "peers/cloud_peers.py"
FILE_PEER = HERE.parent / "peers/cloud_file_peer.py"
#: Each mode is run this many times in turn, so that a busy spell of the machine slows all alike.
ROUNDS = 3
Row = dict[str, str]


def table(rows: list[Row]) -> str:
    heads = list(rows[0])
    lines = [heads, ["---"] * len(heads), *([row.get(head, "") for head in heads] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def rounded(number: float) -> str:
    """Three digits, with commas between thousands."""
    return f"{float(f'{number:.3g}'):,.10g}"


def median(reports: Iterable[Any], key: str, over: str | None = None) -> float:
    return statistics.median(it[key] / (it[over] if over else 1) for it in reports)


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.hitcube: Path = args.programs / "hitcube"
        self.args = args
        listed = run(self.hitcube, "devices", "--json").report()["devices"]
        best = {it["backend"]: it for it in reversed(listed) if not it["unusable"]}
        self.devices = {name: best[name] for name in ["cpu", "wgpu", "cuda"] if name in best}
        self.peaks = {
            name: run(args.programs / "device-peaks", name).report()
            for name, device in self.devices.items()
            if device["kind"] != "software"
        }
        self.steps: list[Row] = []

    def simulated(self, stage: str, flags: str, cloud_format: str = "laz") -> Path:
        name = re.sub(r"\W+", "_", f"{stage} {flags}")
        path = Path(f"{name}.{cloud_format if stage == 'tensor' else 'parquet'}")
        if not path.exists():
            run(self.hitcube, "simulate", stage, *flags.split(), "-o", path)
        return path

    def input_of(self, case: Case) -> list[str]:
        if self.args.data is None:
            return [str(self.simulated(case.stage, case.simulated)), *case.flags.split()]
        words = f"{case.real} {case.flags}".split()
        return [word.replace("DATA", str(self.args.data)) for word in words]

    def peers(self, case: Case, reports: list[Any]) -> str:
        if case.stage == "doublets":
            return f"{median(reports, 'baseline_s', 'wall_s'):.1f} scalar `f32`"
        if case.stage == "tracks" and self.args.data is not None:
            hits = self.input_of(case)[0]
            return track_peers.compare(self.hitcube, self.args.peers, self.args.data, hits)
        if case.stage != "tensor":
            return ""
        cloud, _, radius = self.input_of(case)
        open3d, warp = (
            run(self.args.peers, PEERS, cloud, radius, "--peers", name).report()
            for name in ["open3d", "warp_cpu"]
        )
        # The peers give their best time, so they are held against ours.
        wall, cpu = (min(it[key] for it in reports) for key in ["wall_s", "cpu_s"])
        return f"{open3d['wall_s'] / wall:.1f} Open3D, {warp['cpu_s'] / cpu:.1f} Warp"

    def row(self, case: Case, backend: str) -> Row:
        """A software GPU gets one short run, since its speed says nothing of a real one's."""
        is_real, on_cpu = backend in self.peaks, backend == "cpu"
        repeat, passes = (case.repeat, case.passes) if is_real else (1, 1)
        flags = f"--backend {backend} --repeat {repeat} --passes {passes} --json".split()
        line: list[str | Path] = [self.hitcube, "bench", case.stage, *self.input_of(case), *flags]
        strict, fast, one_core = [], [], []
        for _ in range(ROUNDS if is_real else 1):
            strict.append(run(*line).report())
            if is_real:
                fast.append(run(*line, "--math", "fast").report())
            if on_cpu and sys.platform == "linux":
                one_core.append(run(*line, one_core=True).report())
        wall, items = median(strict, "wall_s"), strict[0]["items"]
        floor = None
        if is_real and self.args.data is not None:
            peaks = self.peaks[backend]
            floor = items * max(
                total(case.least_bytes) / peaks["bytes_per_s"],
                total(case.least_operations) / peaks["operations_per_s"],
            )
        if is_real:
            self.note_steps(case, backend, strict)
        command: list[str | Path] = [self.hitcube, case.stage, "--backend", backend]
        peers = self.peers(case, strict) if is_real else ""
        whole = run(*command, *self.input_of(case), "-o", "out.parquet")
        return {
            "Stage": case.label,
            "Backend": backend if is_real else f"{backend}, software",
            "Items per second": f"{rounded(items / wall)} {case.unit}",
            "× reference": rounded(median(strict, "speedup")),
            "× other baselines": peers,
            "× one core": f"{median(one_core, 'wall_s') / wall:.2f}" if one_core else "",
            "Time ÷ lower bound": f"{wall / floor:.0f}" if floor else "",
            "Fast ÷ strict": f"{wall / median(fast, 'wall_s'):.2f}" if fast else "",
            "Peak memory": f"{whole.peak_bytes / 1e6:,.0f} MB",
        }

    def note_steps(self, case: Case, backend: str, reports: list[Any]) -> None:
        steps = [it["steps_s"] for it in reports]
        seconds = {name: median(steps, name) for name in steps[0]}
        shares = (
            f"`{name}` {100 * it / sum(seconds.values()):.0f}" for name, it in seconds.items()
        )
        self.steps.append(
            {"Stage": case.label, "Backend": backend, "Share of the time, %": ", ".join(shares)}
        )

    def start_up(self, stage: str) -> Row:
        small = self.simulated(stage, simulation(stage, "least"), "las")
        line: list[str | Path] = [self.hitcube, stage, small, "-o", f"out{small.suffix}"]
        # Without the tests' software GPU, which `auto` would look at.
        line = ["env", "-u", "VK_ICD_FILENAMES", *line]
        cold, warm = middle_run(3, *line, HITCUBE_CACHE="off"), middle_run(9, *line)
        return {
            "Stage": f"`{stage}`",
            "Cache off": f"{cold.seconds:.2f} s",
            "Warm cache": f"{1000 * warm.seconds:.0f} ms",
            "Warm ÷ off": f"{warm.seconds / cold.seconds:.3f}",
        }

    def parts_of(self, stage: str, source: Path) -> float:
        """The seconds of pyarrow's read, of a pass, and of pyarrow's write."""
        files = run(self.args.wheel, HERE / "parquet_peer.py", source, "out.parquet").report()
        kernels = run(self.hitcube, "bench", stage, source, "--passes", "1", "--json").report()
        return float(files["read_s"] + kernels["wall_s"] + files["write_s"])

    def small_calls(self) -> list[Row]:
        source = self.simulated("triplets", simulation("triplets", "medium"))
        times = run(self.args.wheel, HERE / "python_latency.py", source).report()
        figures = sharing.measure(self.hitcube, "triplets", source, "--backend", "cpu")
        figures |= {
            "An idle Python process": f"{100 * times['idle']:.2f}% of a core",
            "A call from Python on six hits": f"{1000 * times['least_s']:.2f} ms",
            "A call from Python on one event": f"{1000 * times['alone_s']:.2f} ms",
            "That call ÷ its share of a call on all": f"{times['alone_s'] / times['share_s']:.1f}",
        }
        return [{"Figure": name, "Value": value} for name, value in figures.items()]

    def whole_command(self, stage: str) -> Row:
        flags = simulation(stage, "large")
        source = self.simulated(stage, flags, "las")
        done = middle_run(3, self.hitcube, stage, source, "-o", f"out{source.suffix}", "--json")
        is_table = source.suffix == ".parquet"
        over_parts = f"{done.seconds / self.parts_of(stage, source):.2f}" if is_table else ""
        counted = next(key for key in ["hits", "roads", "points"] if key in done.report())
        source.unlink()
        return {
            "Command": f"`{stage}`, {source.suffix} to {source.suffix}",
            "Input": f"`{flags}`: {rounded(done.report()[counted])} {counted}",
            "Time": f"{done.seconds:.1f} s",
            "Peak memory": f"{done.peak_bytes / 1e6:,.0f} MB",
            "Time ÷ its parts": over_parts,
            "× laspy with Open3D": "",
        }

    def cloud_files(self, case: Case) -> Row:
        cloud, _, radius = self.input_of(case)
        ours = middle_run(3, self.hitcube, "tensor", cloud, "--radius", radius, "-o", "out.laz")
        theirs = middle_run(3, self.args.peers, FILE_PEER, cloud, radius, "out.laz")
        return {
            "Command": "`tensor`, .laz to .laz",
            "Input": f"The tile, `--radius {radius}`",
            "Time": f"{ours.seconds:.1f} s",
            "Peak memory": f"{ours.peak_bytes / 1e6:,.0f} MB",
            "× laspy with Open3D": f"{theirs.seconds / ours.seconds:.1f}",
        }

    def python_calls(self, stages: list[str]) -> list[Row]:
        times = run(self.args.wheel, HERE / "python_overhead.py", *stages).report()
        return [
            {"Stage": f"{caller}'s time ÷ Rust's"}
            | {f"`{name}`": f"{it[key] / it['rust_s']:.2f}" for name, it in times.items()}
            for caller, key in [("Python", "python_s"), ("C", "c_s")]
        ]

    def hardware(self) -> list[Row]:
        def describe(name: str) -> Row:
            device, peaks = self.devices.get(name), self.peaks.get(name)
            cores = f", {os.cpu_count()} cores" if name == "cpu" else ""
            return {
                "Backend": name,
                "Device": f"{device['name']}{cores}" if device else "None, so nothing is measured",
                "Memory, GB/s": rounded(peaks["bytes_per_s"] / 1e9) if peaks else "",
                "Operations, G/s": rounded(peaks["operations_per_s"] / 1e9) if peaks else "",
            }

        return [describe(name) for name in ["cpu", "wgpu", "cuda"]]


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("stages", nargs="*", help="by default, all")
    for name in ["--programs", "--peers", "--wheel", "--data"]:
        parser.add_argument(name, type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    known = run(args.programs / "hitcube", "stages").output.split()
    stages = args.stages or known
    if unknown := set(stages) - set(known):
        parser.error(f"there is no stage {unknown.pop()}")

    bench, cases = Bench(args), [case for stage in stages for case in cases_of(stage)]
    speed = [bench.row(case, backend) for backend in bench.devices for case in cases]
    commands = [bench.whole_command(stage) for stage in stages]
    commands += [bench.cloud_files(case) for case in cases if case.stage == "tensor"]
    tables = {
        "hardware": bench.hardware(),
        "speed": speed,
        "steps": bench.steps,
        "start-up": [bench.start_up(stage) for stage in stages],
        "commands": commands,
        "python": bench.python_calls(stages),
        "sharing": bench.small_calls(),
    }
    if "tensor" in stages and args.data is not None:
        tables |= neighbours.tables(bench.hitcube, args.peers, args.wheel, args.data)
    print(*map(table, tables.values()), sep="\n")
    if args.data is not None and not args.stages:
        page = PAGE.read_text()
        for name, rows in tables.items():
            before, mark, rest = page.partition(f"<!-- {name} -->\n")
            page = before + mark + table(rows) + rest[rest.index("<!-- end -->") :]
        PAGE.write_text(page)
        print(f"{PAGE} has these tables now.")


if __name__ == "__main__":
    main()
