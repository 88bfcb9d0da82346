"""The figures of `tensor` for nearest neighbours, several scales, queries and bounded memory."""

import json
from pathlib import Path

from programs import run

PEERS = Path(__file__).parents[1] / "peers/knn_peers.py"
COSTS = Path(__file__).parent / "cloud_costs.py"
#: Relative to the folder of real data.
CLOUDS = {"The tile": "cloud/ign_fields.laz", "The sweep": "cloud/lidar_sweep.ply"}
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


def costs(name: str, cloud: Path, wheel: Path) -> list[Row]:
    # No radius suits a sweep.
    searches = ["knn", "radius"] if name == "The tile" else ["knn"]
    return [
        {"Cloud": name, "Run": what, "Compared with": plain, "Ratio of times": f"{ratio:.2f}"}
        for search in searches
        for what, plain, ratio in run(wheel, COSTS, cloud, search).report()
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
        "scales": [row for it in clouds for row in costs(*it, wheel)],
        "memory": [within_memory(hitcube, points) for points in [10**7, 10**8]],
    }
