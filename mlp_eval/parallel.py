"""Runs a function over a stream on several threads, and keeps the order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MOST_WORKERS = 8  # beyond this they only queue for the interpreter lock, each holding a block


def worker_count() -> int:
    """A thread for each core where BLAS keeps to one. Otherwise BLAS has the cores already."""
    if not any(os.environ.get(variable) == "1" for variable in BLAS_THREAD_VARIABLES):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_WORKERS)


def ordered_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    """Like `map`, reading only a little ahead. (`concurrent.futures` reads all, and is slow to import.)"""
    if workers == 1:
        yield from map(function, items)
        return
    jobs: SimpleQueue[Any] = SimpleQueue()
    replies: deque[SimpleQueue[Any]] = deque()

    def work() -> None:
        for item, reply in iter(jobs.get, None):
            try:
                reply.put(function(item))
            except Exception as error:
                reply.put(error)

    def collect() -> Any:
        outcome = replies.popleft().get()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    for _ in range(workers):
        Thread(target=work, daemon=True).start()
    try:
        for item in items:
            replies.append(SimpleQueue())
            jobs.put((item, replies[-1]))
            if len(replies) > workers + 1:
                yield collect()
        while replies:
            yield collect()
    finally:
        for _ in range(workers):
            jobs.put(None)
