"""Print the best seconds that pyarrow takes to read one table, and to write another again."""

import json
import sys
import timeit

import pyarrow.parquet as pq


def main() -> None:
    source, results = sys.argv[1:]
    read = min(timeit.repeat(lambda: pq.read_table(source), number=1, repeat=2))
    table = pq.read_table(results)
    write = min(timeit.repeat(lambda: pq.write_table(table, results), number=1, repeat=2))
    print(json.dumps({"read_s": read, "write_s": write}))


if __name__ == "__main__":
    main()
