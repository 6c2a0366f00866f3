"""Runs one method on one graph in a worker process, within the budgets."""

import contextlib
import ctypes
import gc
import multiprocessing
import os
import platform
import re
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import PackageNotFoundError, version
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.metrics import label_scores

from .graphs import count_classes, load_graph
from .methods import Method
from .results import (
    FAILED,
    MEMORY_BUDGET_EXCEEDED,
    TIME_BUDGET_EXCEEDED,
    Conditions,
    Result,
    Run,
)

THREAD_VARIABLES = [
    f'{library}_NUM_THREADS' for library in ['OMP', 'MKL', 'OPENBLAS', 'NUMBA']
]
PACKAGES = [
    *('torch', 'torch-geometric', 'scikit-learn'),
    *('pyagc', 'igraph', 'networkit'),
]
POLL_SECONDS = 0.05
NUM_WARMUP_NODES = 500


def measure_method(
    method: Method,
    graph: str,
    graph_directory: Path | None,
    conditions: Conditions,
) -> Iterator[Result]:
    """Yields the accumulated result after each seed and after an early stop."""
    args = method, graph, graph_directory, conditions
    runs: list[Run] = []
    with spawn_worker(_run_seeds, *args, threads=conditions.threads) as (
        worker,
        receiver,
    ):
        for event in _monitor_worker(receiver, worker, conditions):
            if isinstance(event, Run):
                runs = [*runs, event]
            yield Result(runs, None if isinstance(event, Run) else event)


@contextlib.contextmanager
def spawn_worker(
    target: Callable[..., None], *args: Any, threads: int, **variables: str
) -> Iterator[tuple[psutil.Process, Connection]]:
    """Runs ``target(sender, *args)`` in a new process with ``threads`` threads
    and the environment ``variables``. Yields the process and the pipe's
    receiving end."""
    context = multiprocessing.get_context('spawn')
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(
        target=_start_worker, args=(target, threads, sender, *args)
    )
    with patch.dict(os.environ, get_thread_variables(threads) | variables):
        worker.start()
    sender.close()
    try:
        yield psutil.Process(worker.pid), receiver
    finally:
        worker.kill()
        worker.join()
        receiver.close()


def get_thread_variables(threads: int) -> dict[str, str]:
    return dict.fromkeys(THREAD_VARIABLES, str(threads))


def describe_machine() -> str:
    """Returns the CPU model, the core count and the library versions."""
    cpu_model = (
        _read_proc_field('/proc/cpuinfo', 'model name') or platform.machine()
    )
    descriptions = [f'{cpu_model}, {os.cpu_count()} cores']
    for package in PACKAGES:
        with contextlib.suppress(PackageNotFoundError):
            descriptions.append(f'{package} {version(package)}')
    return ', '.join(descriptions)


def _monitor_worker(
    receiver: Connection, worker: psutil.Process, conditions: Conditions
) -> Iterator[Run | str]:
    """Yields the worker's runs, then the stop reason if it stops early."""
    memory_budget = conditions.memory_budget * 1e9
    try:
        baseline_bytes = receiver.recv()
        deadline = time.monotonic() + conditions.time_budget
        while time.monotonic() < deadline:
            if receiver.poll(POLL_SECONDS):
                if (run := receiver.recv()) is None:
                    return
                if run.seconds > conditions.time_budget:
                    break
                if (run.memory or 0) > memory_budget:
                    yield MEMORY_BUDGET_EXCEEDED
                    return
                yield run
            elif worker.memory_info().rss - baseline_bytes > memory_budget:
                yield MEMORY_BUDGET_EXCEEDED
                return
        yield TIME_BUDGET_EXCEEDED
    except (EOFError, psutil.NoSuchProcess):
        yield FAILED  # The worker has printed its own traceback.


def _start_worker(
    target: Callable[..., None], threads: int, *args: Any
) -> None:
    sys.stdout = sys.stderr  # stdout is reserved for the result tables.
    torch.set_num_threads(threads)
    target(*args)


def _run_seeds(
    sender: Connection,
    method: Method,
    graph: str,
    graph_directory: Path | None,
    conditions: Conditions,
) -> None:
    """Sends the baseline memory in bytes, each run, and then ``None``."""
    data = load_graph(graph, graph_directory)
    k, y = count_classes(data), data.y
    del data.y
    settings = method.per_graph_settings.get(graph, {})

    method(
        make_warmup_graph(data),
        min(k, 8),
        0,
        **(settings | method.warmup_settings),
    )
    baseline_bytes = reset_peak_memory()
    sender.send(baseline_bytes)

    deadline = time.monotonic() + conditions.time_budget
    for seed in range(conditions.seeds):
        start = time.perf_counter()
        labels = method(data, k, seed, **settings)
        seconds = time.perf_counter() - start
        peak_bytes = get_peak_memory()
        memory = (
            None if peak_bytes is None else max(peak_bytes - baseline_bytes, 0)
        )
        scores = label_scores(y, labels)
        sender.send(Run(seed, seconds, memory, len(np.unique(labels)), scores))
        if time.monotonic() + 1.1 * seconds > deadline:
            break  # Another seed would probably exceed the time budget.
    sender.send(None)


def make_warmup_graph(data: Data, num_nodes: int = NUM_WARMUP_NODES) -> Data:
    """Returns a small graph with the feature type of ``data``, so that it runs
    the same code paths."""
    warmup_graph = planted_graph(num_nodes, 4, num_features=0)
    del warmup_graph.y
    if data.x is not None:
        rows = torch.arange(num_nodes) % data.num_nodes
        warmup_graph.x = data.x.index_select(0, rows)
    return warmup_graph


def reset_peak_memory() -> int:
    """Resets the peak resident set size, and returns the current one in
    bytes."""
    gc.collect()
    if platform.libc_ver()[0] == 'glibc':
        # Excludes freed pages from the baseline.
        ctypes.CDLL(None).malloc_trim(0)
    with contextlib.suppress(OSError):
        Path('/proc/self/clear_refs').write_text('5')
    return psutil.Process().memory_info().rss


def get_peak_memory() -> int | None:
    """Returns the peak resident bytes since the reset, or ``None`` if the
    platform is not Linux."""
    return read_proc_bytes('/proc/self/status', 'VmHWM')


def read_proc_bytes(path: str, name: str) -> int | None:
    field_value = _read_proc_field(path, name)
    return None if field_value is None else 1024 * int(field_value.split()[0])


def _read_proc_field(path: str, name: str) -> str | None:
    text = Path(path).read_text() if Path(path).exists() else ''
    match = re.search(rf'^{name}\s*:\s*(.+)$', text, re.MULTILINE)
    return match[1] if match else None
