"""Scoring and timing in the current process."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics import normalized_mutual_info_score
from torch_geometric.data import Data

from .graphs import count_classes, load_graph
from .methods.s3gc import run_s3gc


def load_sparse_graph(name: str) -> Data:
    """Loads a graph, with sparse ``x`` if its density is below 25%."""
    data = load_graph(name)
    if data.x is not None and data.x.count_nonzero() < data.x.numel() / 4:
        data.x = data.x.to_sparse()
    return data


def compute_nmi(y: Any, labels: Any) -> float:
    """Returns NMI × 100 on the nodes with ``y >= 0``."""
    y, labels = np.asarray(y), np.asarray(labels)
    return 100 * normalized_mutual_info_score(y[y >= 0], labels[y >= 0])


def compute_mean_nmi(
    data: Data,
    num_seeds: int,
    method: Callable[..., Any] = run_s3gc,
    **options: Any,
) -> float:
    """Returns the NMI of ``method`` with the true k, averaged over the
    seeds."""
    k = count_classes(data)
    return statistics.mean(
        compute_nmi(data.y, method(data, k, seed, **options))
        for seed in range(num_seeds)
    )


def time_call[T](
    function: Callable[..., T], *args: Any, **options: Any
) -> tuple[T, float]:
    """Returns the result of the call and its wall-clock time in seconds."""
    start = time.perf_counter()
    result = function(*args, **options)
    return result, time.perf_counter() - start


def log_progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
