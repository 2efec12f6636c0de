"""Spread fixed ranges of rows over threads, without taking more cores than are free."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import TypeVar

from threadpoolctl import ThreadpoolController

# The ranges never depend on the number of threads, so neither do the sums over them.
RANGE_ROWS = 32_768

Result = TypeVar("Result")

_busy: dict[int, int] = {}  # threads at work, by process: a forked child starts from none
_lock = threading.Lock()
_blas_owner = threading.Lock()
_thread_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


def _renew_lock() -> None:
    global _lock
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


def check_n_jobs(n_jobs: int | None) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")


def _cores() -> int:
    if multiprocessing.parent_process() is not None:
        # A pool's worker has siblings; joblib and Dask state its share in this variable.
        share = os.environ.get("OMP_NUM_THREADS", "")
        return int(share) if share.isdigit() else 1
    from joblib import cpu_count  # slow to import, and small tables never get here

    return cpu_count()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On our small matrices BLAS's threads gain nothing, and on a busy machine they stall.

    The limit may hold for the whole process, so only one thread at a time sets it: a second
    would take the first's limit for the user's, and restore that.
    """
    if not _blas_owner.acquire(blocking=False):
        yield
        return
    try:
        with _thread_pools().limit(limits=1, user_api="blas"):
            yield
    finally:
        _blas_owner.release()


def map_ranges(work: Callable[[int, int], Result], n_rows: int, n_jobs: int | None) -> list[Result]:
    """`work(start, stop)` for each range of rows, in order.

    No pool outlives the call, which makes forking safe, and Python regains control after each
    range, which lets Ctrl-C through.
    """
    if n_rows <= RANGE_ROWS:
        return [work(0, n_rows)]
    starts = range(0, n_rows, RANGE_ROWS)
    stops = [*starts[1:], n_rows]
    cores = 1 if n_jobs in (None, 1) else _cores()
    wanted = 1 if n_jobs is None else n_jobs if n_jobs > 0 else cores + 1 + n_jobs
    process = os.getpid()
    with _lock:
        threads = max(1, min(wanted, cores - _busy.get(process, 0)))
        _busy[process] = _busy.get(process, 0) + threads
    try:
        if threads == 1:
            return list(map(work, starts, stops))
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(work, starts, stops))
    finally:
        with _lock:
            _busy[process] -= threads
