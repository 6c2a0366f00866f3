"""Runs Python callables on torch's own intra-op threads.

Those threads spin for milliseconds after each torch operation, so a second pool
would compete with them for the cores. Depending on the threading layer, numba's
pools also reset torch's thread count, kill forked loader workers, or abort when
two threads fit at once.
"""

import ctypes
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

_INT64 = ctypes.c_int64
_RangeCallback = ctypes.CFUNCTYPE(None, _INT64, _INT64, ctypes.c_void_p)

# Part of torch's stable C interface since version 2.10.
_parallel_for = getattr(
    ctypes.CDLL(torch._C.__file__), 'torch_parallel_for', None
)


def run_tasks(tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """Runs the tasks in parallel, and returns the results in order."""
    if len(tasks) == 1:
        return [tasks[0]()]
    if _parallel_for is None:
        pool = _get_thread_pool(os.getpid())
        futures = [pool.submit(task) for task in tasks[1:]]
        return [tasks[0](), *(future.result() for future in futures)]

    results: dict[int, Any] = {}
    errors: list[BaseException] = []

    def run_range(start: int, stop: int, _: None) -> None:
        try:
            for index in range(start, stop):
                results[index] = tasks[index]()
        except BaseException as error:  # ctypes would discard it.
            errors.append(error)

    bounds = map(_INT64, (0, len(tasks), 1))
    if status := _parallel_for(*bounds, _RangeCallback(run_range), None):
        raise RuntimeError(f'torch_parallel_for failed with status {status}')
    if errors or len(results) < len(tasks):
        # Only a signal handler can raise before the `try` statement.
        raise errors[0] if errors else KeyboardInterrupt
    return [results[index] for index in range(len(tasks))]


@functools.cache
def _get_thread_pool(pid: int) -> ThreadPoolExecutor:
    """Returns one pool per process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix='s3gc')
