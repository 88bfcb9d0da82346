"""The one engine of a Dask worker, with as many threads as the worker has."""

import threading
from typing import Any

from distributed import get_worker

from hitcube._engine import Engine

_lock = threading.Lock()
_engines: dict[str, Engine] = {}


def worker_engine(options: dict[str, Any]) -> Engine:
    """The engine with these arguments of `Engine`, opened once."""
    share = get_worker().state.nthreads
    threads = min(options.get("threads") or share, share)
    key = repr(sorted(options.items()))
    with _lock:
        if key not in _engines:
            _engines[key] = Engine(**{**options, "threads": threads})
        return _engines[key]
