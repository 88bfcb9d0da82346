"""The one engine of a Dask worker, on the worker's share of the cores."""

import os
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from distributed import get_worker

from hitcube._engine import Engine

_lock = threading.Lock()
_engines: dict[str, Engine] = {}
_claimed: dict[int, IO[bytes] | None] = {}


def _claim(core: int) -> bool:
    """Lock a core against this user's other workers, until this process ends."""
    import fcntl

    folder = os.path.join(tempfile.gettempdir(), f"hitcube-cores-{os.getuid()}")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        lock = open(os.path.join(folder, str(core)), "ab")  # noqa: SIM115
    except OSError:
        return False
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        return False
    _claimed[core] = lock
    return True


def _keep_to_cores(count: int) -> None:
    """Hold this thread, and those that it starts, to `count` cores that no other worker has.

    The cpu backend pins a thread to each core that it may use, and fills them from the first. So
    workers with the same choice of cores would all run on the same few.
    """
    if sys.platform != "linux":
        return
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) <= count:
        return
    for core in allowed:
        if len(_claimed) < count and core not in _claimed:
            _claim(core)
    turn = os.getpid() % len(allowed)
    for core in allowed[turn:] + allowed[:turn]:
        if len(_claimed) < count:
            _claimed.setdefault(core, None)
    os.sched_setaffinity(0, _claimed)


def worker_engine(options: dict[str, Any]) -> Engine:
    """The engine with these arguments of `Engine`, opened once."""
    share = get_worker().state.nthreads
    threads = min(options.get("threads") or share, share)

    def start() -> Engine:
        _keep_to_cores(share)
        return Engine(**{**options, "threads": threads})

    key = repr(sorted(options.items()))
    with _lock:
        if key not in _engines:
            with ThreadPoolExecutor(1) as starter:
                _engines[key] = starter.submit(start).result()
        return _engines[key]
