"""Runs a function over a stream on several threads, and keeps the order."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
MOST_WORKERS = 8  # beyond this they only queue for the interpreter lock, each holding a block


_borrowing = Lock()


def core_count() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, MOST_WORKERS)


@contextmanager
def cores(is_long_job: bool) -> Iterator[int]:
    """Gives the number of threads to use: one for each core where BLAS keeps to one, else one.

    The command line starts BLAS so. In a host program, a long job borrows that setting through
    threadpoolctl, if it is installed, and hands it back.
    """
    count = core_count()
    if any(os.environ.get(variable) == "1" for variable in BLAS_THREAD_VARIABLES):
        yield count
        return
    with ExitStack() as borrowed:
        threads = 1
        # Two jobs at once would each hand back what the other had set.
        if is_long_job and _borrowing.acquire(blocking=False):
            borrowed.callback(_borrowing.release)
            with suppress(ImportError):
                from threadpoolctl import threadpool_limits

                before = borrowed.enter_context(threadpool_limits(1, "blas"))
                threads = before.get_original_num_threads()["blas"] or 1
        yield min(count, threads)


def ordered_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Generator[Outcome, None, None]:
    """Like `map`, reading only a little ahead. (`concurrent.futures` reads all, and is slow to import.)"""
    jobs: SimpleQueue[Any] = SimpleQueue()
    replies: deque[SimpleQueue[Any]] = deque()

    def do(item: Item, reply: SimpleQueue[Any]) -> None:
        try:
            reply.put(function(item))
        except Exception as error:
            reply.put(error)

    def work() -> None:
        for job in iter(jobs.get, None):
            do(*job)

    def collect() -> Any:
        # This thread is one of the workers: a thread more than there are cores stalls them all.
        with suppress(Empty):
            while replies[0].empty():
                do(*jobs.get_nowait())
        outcome = replies.popleft().get()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    threads = [Thread(target=work, daemon=True) for _ in range(workers - 1)]
    for thread in threads:
        thread.start()
    try:
        for item in items:
            replies.append(SimpleQueue())
            jobs.put((item, replies[-1]))
            while replies and (len(replies) > len(threads) + 3 or not replies[0].empty()):
                yield collect()
        while replies:
            yield collect()
    finally:
        for _ in threads:
            jobs.put(None)
        for thread in threads:
            thread.join()
