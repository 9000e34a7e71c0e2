"""Who gets the cores.

BLAS threads only slow down the small products that most fits consist of, and on a busy machine
they spin while they wait for one another. So a fit runs BLAS on one core, shares blocks of rows
among threads of its own, and lends BLAS the cores only for very large factorisations.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from threading import current_thread
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@cache
def _blas() -> tuple[Any, int]:
    """The BLAS libraries, and the number of threads that the user's settings allow them."""
    # glibc returns each large temporary to the system, and pays in page faults for the next, until
    # it has seen a block this big freed. The block is never touched, so it costs nothing.
    np.empty(4_000_000)
    controller = ThreadpoolController().select(user_api="blas")
    return controller, min((library["num_threads"] for library in controller.info()), default=1)


def one_core() -> AbstractContextManager[Any]:
    """A context in which BLAS starts no threads."""
    return _blas()[0].limit(limits=1)


def all_cores(operations: float) -> AbstractContextManager[Any]:
    """A context in which BLAS has every core, if the work is worth starting them for."""
    controller, cores = _blas()
    return controller.limit(limits=cores) if operations > 2e10 else nullcontext()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting threads takes as long as a small pass, so they stay. A forked process has none."""
    return ThreadPoolExecutor(_blas()[1], __name__)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results of `work` on each item, in order, so that sums do not depend on timing."""
    cores = _blas()[1]
    if len(items) < 2 or cores < 2 or current_thread().name.startswith(__name__):
        yield from map(work, items)
        return
    pool, waiting = _pool(os.getpid()), deque[Future[Result]]()
    with one_core():
        try:
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) > 3 * cores:  # bounds the results that wait in memory
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            wait([future for future in waiting if not future.cancel()])
