"""Time several scales, and queries, in turn with the plain run of `tensor` on one cloud.

    python cloud_costs.py FILE knn|radius

Prints one JSON list: for each run, its keywords, those of the plain run, and the ratio of times.
"""

import json
import statistics
import sys
import time
from typing import Any

import hitcube

ROUNDS = 15
#: For each kind of search: five scales, and the scale of the queries.
SEARCHES: dict[str, tuple[list[float], float]] = {
    "knn": ([10, 20, 30, 40, 50], 20),
    "radius": ([0.5, 1, 1.5, 2, 2.5], 2.5),
}


def main() -> None:
    points, key = hitcube.read_points(sys.argv[1]), sys.argv[2]
    scales, single = SEARCHES[key]

    def seconds(scale: Any, at: Any = None) -> float:
        start = time.perf_counter()
        results = hitcube.tensor(points, at=at, engine="cpu", **{key: scale})
        elapsed = time.perf_counter() - start
        del results
        return elapsed

    def ratio(scale: Any, at: Any, plain: Any) -> float:
        return statistics.median(seconds(scale, at) / seconds(plain) for _ in range(ROUNDS))

    rows = [
        (f"`{key}={scales}`", f"`{key}={max(scales)}`", ratio(scales, None, max(scales))),
        ("Queries", f"`{key}={single}`", ratio(single, points[::100], single)),
    ]
    print(json.dumps(rows))


if __name__ == "__main__":
    main()
