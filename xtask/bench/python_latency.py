"""Time small calls of `triplets` from Python, and then an idle process. Prints one JSON object."""

import json
import sys
import time
import timeit
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import hitcube
from python_overhead import in_memory

EVENTS = 200
IDLE_SECONDS = 10


def main() -> None:
    table = in_memory("triplets", Path(sys.argv[1]))
    count = len(pc.unique(table["event"]))
    events = [table.filter(pc.field("event") == it).combine_chunks() for it in range(EVENTS)]

    def best(tables: list[pa.Table]) -> float:
        def call() -> None:
            for hits in tables:
                hitcube.triplets(hits, engine="cpu")

        return min(timeit.repeat(call, number=1, repeat=7))

    # Events differ in size, so the share goes by hits.
    share = best([table]) * sum(map(len, events)) / len(table) / EVENTS
    alone, least = best(events) / EVENTS, best([table[:6]] * count) / count
    before = time.process_time()
    time.sleep(IDLE_SECONDS)
    idle = (time.process_time() - before) / IDLE_SECONDS
    print(json.dumps({"share_s": share, "alone_s": alone, "least_s": least, "idle": idle}))


if __name__ == "__main__":
    main()
