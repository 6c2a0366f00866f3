"""Runs one large-scale job in new processes, one per rank."""

import contextlib
import socket
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch_geometric.data import Data

from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.store import Store, build_store

from .checkout import use_checkout
from .graphs import load_graph
from .measure import (
    NUM_WARMUP_NODES,
    get_peak_memory,
    make_warmup_graph,
    reset_peak_memory,
    spawn_worker,
)
from .methods.classical import run_leiden
from .methods.s3gc import fit_s3gc
from .shapes import GraphSpec
from .trials import compute_nmi, time_call
from .variants import VARIANTS

BASELINES = {'leiden': run_leiden}
NUM_MINI_BATCH_WARMUP_NODES = 20_000  # Large enough for mini-batch training.
MAX_KMEANS_ROWS = 250_000


@dataclass(frozen=True)
class Job:
    """A method, a graph and the execution settings.

    Args:
        graph (GraphSpec or str): A generated graph, or the name of a real one.
        method (str): ``'ours'``; ``'edges'`` or ``'features'`` to use only that
            input; or a key of ``BASELINES`` or ``VARIANTS``.
        threads (int): The number of threads per rank.
        ranks (int): The number of processes.
        seeds (int): The number of runs.
        on_disk (bool): Whether to read a store and keep per-node matrices on
            disk.
        memory_limit_gb (float, optional): The memory limit of each process.
        cold_cache (bool): Whether the limit includes the page cache.
        checkout (Path, optional): Another checkout, whose package is used.
    """

    graph: GraphSpec | str
    method: str = 'ours'
    threads: int = 1
    ranks: int = 1
    seeds: int = 1
    on_disk: bool = False
    memory_limit_gb: float | None = None
    cold_cache: bool = False
    checkout: Path | None = None


@dataclass(frozen=True)
class JobResult:
    """The median time, the mean NMI, and the maximum memory over the ranks.

    ``memory`` is in bytes and excludes the input graph. With a memory limit, it
    is the total anonymous memory of the process.
    """

    seconds: float
    nmi: float
    memory: int | None
    table_row_count: int


def launch_job(job: Job, cache_directory: Path) -> JobResult:
    """Runs all ranks of ``job``, and terminates them if one fails."""
    with contextlib.ExitStack() as stack:
        if job.checkout:
            stack.enter_context(use_checkout(job.checkout))
        pending_receivers = [
            stack.enter_context(
                spawn_worker(
                    _run_rank_and_send,
                    job,
                    cache_directory,
                    threads=job.threads,
                    **variables,
                )
            )[1]
            for variables in _get_rank_variables(job.ranks)
        ]
        rank_results: list[JobResult] = []
        while pending_receivers:
            receiver = pending_receivers.pop(
                pending_receivers.index(wait(pending_receivers)[0])
            )
            try:
                rank_results.append(receiver.recv())
            except EOFError:
                raise RuntimeError(f'A process of {job} failed') from None
    return replace(
        max(rank_results, key=lambda result: result.seconds),
        memory=max(result.memory or 0 for result in rank_results) or None,
        table_row_count=max(result.table_row_count for result in rank_results),
    )


def run_rank(job: Job, cache_directory: Path) -> JobResult:
    """Warms up and runs one rank of the job, in this process."""
    with tempfile.TemporaryDirectory(
        dir=cache_directory
    ) as temporary_directory:
        work_directory = Path(temporary_directory)
        graph = _load_job_graph(job, cache_directory, work_directory)
        y = np.asarray(graph.y)
        k = len(np.unique(y[y >= 0]))
        if job.method == 'features':
            return _cluster_features_only(graph, y, k)
        warmup_graph = _make_job_warmup_graph(job, graph, work_directory)
        _prepare_run(job, warmup_graph, 8, 0, work_directory)()

        runs = []
        for seed in range(job.seeds):
            run = _prepare_run(job, graph, k, seed, work_directory)
            baseline_bytes = reset_peak_memory()
            if job.ranks > 1:
                dist.barrier()
            with _apply_memory_limit(job, cache_directory) as usage:
                (labels, table_row_count), seconds = time_call(run)
            del run  # Frees a variant's input before the next one is built.
            peak_bytes = get_peak_memory()
            memory = (
                usage.peak_bytes
                if usage
                else peak_bytes and max(peak_bytes - baseline_bytes, 0)
            )
            runs.append((seconds, compute_nmi(y, labels), memory or 0))
    times, scores, memory_peaks = zip(*runs)
    return JobResult(
        statistics.median(times),
        statistics.mean(scores),
        max(memory_peaks) or None,
        table_row_count,
    )


def _run_rank_and_send(
    sender: Connection, job: Job, cache_directory: Path
) -> None:
    if job.ranks > 1:
        dist.init_process_group('gloo')
    result = run_rank(job, cache_directory)
    if job.ranks > 1:
        dist.barrier()
    sender.send(result)


def _get_rank_variables(world_size: int) -> list[dict[str, str]]:
    """Returns torchrun's environment variables for each rank, on the loopback
    interface."""
    if world_size == 1:
        return [{}]
    with socket.create_server(('127.0.0.1', 0)) as listener:
        port = listener.getsockname()[1]
    return [
        {
            'MASTER_ADDR': '127.0.0.1',
            'MASTER_PORT': str(port),
            'GLOO_SOCKET_IFNAME': 'lo',
            **dict.fromkeys(['RANK', 'LOCAL_RANK'], str(rank)),
            **dict.fromkeys(
                ['WORLD_SIZE', 'LOCAL_WORLD_SIZE'], str(world_size)
            ),
        }
        for rank in range(world_size)
    ]


def _load_job_graph(
    job: Job, cache_directory: Path, work_directory: Path
) -> Data | Store:
    if isinstance(job.graph, GraphSpec):
        return job.graph.read(cache_directory, job.on_disk)
    data = load_graph(job.graph)
    return (
        _convert_to_store(data, work_directory / 'graph')
        if job.on_disk
        else data
    )


def _make_job_warmup_graph(
    job: Job, graph: Data | Store, work_directory: Path
) -> Data | Store:
    max_nodes = (
        NUM_WARMUP_NODES
        if job.method in BASELINES
        else NUM_MINI_BATCH_WARMUP_NODES
    )
    num_nodes = min(len(graph.y), max_nodes)
    warmup_graph = make_warmup_graph(
        Data(x=_copy_first_rows(graph, num_nodes), num_nodes=num_nodes),
        num_nodes,
    )
    return (
        _convert_to_store(warmup_graph, work_directory / 'warmup')
        if job.on_disk
        else warmup_graph
    )


def _copy_first_rows(
    graph: Data | Store, row_count: int
) -> torch.Tensor | None:
    x = graph.graph().x if isinstance(graph, Store) else graph.x
    return None if x is None else x[:row_count].clone()


def _convert_to_store(data: Data, path: Path) -> Store:
    return build_store(
        path, data.edge_index, data.x, data.y, num_nodes=data.num_nodes
    )


def _prepare_run(
    job: Job, graph: Data | Store, k: int, seed: int, work_directory: Path
) -> Callable[[], tuple[np.ndarray, int]]:
    """Returns the function to time, which returns the labels and this rank's
    number of embedding table rows."""
    if job.method in BASELINES:
        return lambda: (BASELINES[job.method](graph, k, seed), 0)
    if job.method in VARIANTS:
        fit = VARIANTS[job.method](graph, k, seed)
    else:
        options = _get_fit_options(job, work_directory)
        fit = partial(fit_s3gc, graph, k, seed, **options)

    def run_fit() -> tuple[np.ndarray, int]:
        model = fit()
        table = model.model_.table
        return model.labels_, 0 if table is None else len(table)

    return run_fit


def _get_fit_options(job: Job, work_directory: Path) -> dict[str, Any]:
    options: dict[str, Any] = {}
    if job.method == 'edges':
        options['feature_weight'] = 0
    if job.ranks > 1:
        options['distributed'] = True
    if job.on_disk:
        options |= {'on_disk': True, 'work_dir': work_directory}
    if job.memory_limit_gb:
        options['memory_limit'] = f'{job.memory_limit_gb:g}GB'
    return options


def _cluster_features_only(
    graph: Data | Store, y: np.ndarray, k: int
) -> JobResult:
    """Runs k-means on the first rows, a random sample in a generated graph."""
    result, seconds = time_call(
        kmeans, _copy_first_rows(graph, MAX_KMEANS_ROWS), k
    )
    return JobResult(
        seconds, compute_nmi(y[:MAX_KMEANS_ROWS], result.labels), None, 0
    )


def _apply_memory_limit(
    job: Job, cache_directory: Path
) -> contextlib.AbstractContextManager[Any]:
    if job.memory_limit_gb is None:
        return contextlib.nullcontext()
    from .memory_limit import limit_memory

    return limit_memory(
        int(job.memory_limit_gb * 1e9),
        cache_directory if job.cold_cache else None,
    )
