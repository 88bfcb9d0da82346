"""The figures of `tensor` for nearest neighbours, several scales, queries and bounded memory."""

import json
import statistics
from pathlib import Path

from programs import run

PEERS = Path(__file__).parents[1] / "peers/knn_peers.py"
#: Relative to the folder of real data.
CLOUDS = {"The tile": "cloud/ign_fields.laz", "The sweep": "cloud/lidar_sweep.ply"}
#: A script that writes every hundredth point of a cloud.
QUERIES = (
    "import sys, hitcube, numpy;"
    "numpy.savetxt(sys.argv[2], hitcube.read_points(sys.argv[1])[::100], '%.9f')"
)
#: The flags of each run, and of the run that it is compared with.
BY_K = [("--knn 10..50:10", "--knn 50"), ("--knn 20 --at queries.xyz", "--knn 20")]
BY_RADIUS = [
    ("--radius 0.5,1,1.5,2,2.5", "--radius 2.5"),
    ("--radius 2.5 --at queries.xyz", "--radius 2.5"),
]
ROUNDS = 3
Row = dict[str, str]


def against_peers(name: str, cloud: Path, peers: Path, wheel: Path) -> list[Row]:
    lines = run(peers, PEERS, cloud, "--k", "20", "--repeats", "7", "--wheel", wheel).output
    reports = sorted(map(json.loads, lines.splitlines()), key=lambda it: it["wall_s"])
    rows = []
    for task in ["normals", "indices"]:
        times = {it["peer"].removesuffix(f"_{task}"): it for it in reports if it["task"] == task}
        ours = times.pop("hitcube")
        ratios = (f"{it['wall_s'] / ours['wall_s']:.1f} {peer}" for peer, it in times.items())
        rows.append(
            {
                "Cloud": name,
                "Task": task.capitalize(),
                "Million points per second": f"{1 / ours['wall_s_per_mpoint']:.1f}",
                "× each peer": ", ".join(ratios),
            }
        )
    return rows


def costs(name: str, cloud: Path, hitcube: Path, wheel: Path) -> list[Row]:
    run(wheel, "-c", QUERIES, cloud, "queries.xyz")

    def ratio(flags: str, base: str) -> float:
        def seconds(flags: str) -> float:
            line = f"--backend cpu --passes 9 --json {flags}".split()
            return float(run(hitcube, "bench", "tensor", cloud, *line).report()["wall_s"])

        return statistics.median(seconds(flags) / seconds(base) for _ in range(ROUNDS))

    # No radius suits a sweep.
    pairs = BY_K + BY_RADIUS if name == "The tile" else BY_K
    return [
        {
            "Cloud": name,
            "Run": f"`{flags}`",
            "Compared with": f"`{base}`",
            "Ratio of times": f"{ratio(flags, base):.2f}",
        }
        for flags, base in pairs
    ]


def within_memory(hitcube: Path, points: int) -> Row:
    source, output = Path("large.las"), Path("out.las")
    run(hitcube, "simulate", "tensor", "--points", str(points), "-o", source)
    done = run(hitcube, "tensor", source, "--knn", "20", "--memory", "2G", "-o", output)
    source.unlink()
    output.unlink()
    return {
        "Points": f"{points:,}",
        "Time": f"{done.seconds:.1f} s",
        "Peak memory": f"{done.peak_bytes / 1e6:,.0f} MB",
    }


def tables(hitcube: Path, peers: Path, wheel: Path, data: Path) -> dict[str, list[Row]]:
    clouds = [(name, data / path) for name, path in CLOUDS.items()]
    return {
        "nearest": [row for it in clouds for row in against_peers(*it, peers, wheel)],
        "scales": [row for it in clouds for row in costs(*it, hitcube, wheel)],
        "memory": [within_memory(hitcube, points) for points in [10**7, 10**8]],
    }
