from typing import Any

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from ..reference.communities import sort_rows_by_label
from .edges import copy_segments
from .jit import (
    compile_exact_inline,
    compile_exact_kernel,
    run_parallel_over_rows,
    run_serial,
)
from .scalars import generate_random_bits, to_sortable_bits

_LABEL_MASK = 2**32 - 1


def move_nodes(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    labels: Tensor,
    node_volume: Tensor,
    cluster_volume: Tensor,
    penalty: float,
    seed: int,
) -> Tensor:
    result = labels.clone()
    args = col, value, labels, node_volume, cluster_volume, penalty, seed
    run_parallel_over_rows(_move_nodes, rowptr, 16 * len(col), *args, result)
    return result


def contract_clusters(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor,
    labels: Tensor,
    n_clusters: int,
    out_col: Tensor,
    out_value: Tensor,
) -> Tensor:
    order, node_offsets, offsets = sort_rows_by_label(
        rowptr, labels, n_clusters
    )
    counts = rowptr.new_empty(n_clusters)
    outputs = out_col, out_value
    args = node_offsets, order, rowptr, col, value, labels, counts, *outputs
    run_parallel_over_rows(_contract_rows, offsets, 32 * len(col), *args)
    rowptr = F.pad(counts.cumsum(0), (1, 0))
    for out in outputs:  # In ascending order, since the segments overlap.
        run_serial(copy_segments, 0, n_clusters, rowptr, offsets, out, out)
    return rowptr


@compile_exact_kernel
def _move_nodes(
    start: int,
    stop: int,
    rowptr: Any,
    col: Any,
    value: Any,
    labels: Any,
    node_volume: Any,
    cluster_volume: Any,
    penalty: float,
    seed: int,
    result: Any,
) -> None:
    """Unsigned indices omit the test for negative ones."""
    weight = np.zeros_like(cluster_volume)  # Reset to zero after each node.
    for node in range(start, stop):
        if generate_random_bits(seed, node) % 2:
            continue
        entries = range(np.uint64(rowptr[node]), np.uint64(rowptr[node + 1]))
        for entry in entries:
            weight[np.uint32(labels[np.uint32(col[entry])])] += value[entry]
        current_label = labels[node]
        scale = np.float32(penalty) * node_volume[node]
        current_score = weight[current_label] - scale * (
            cluster_volume[current_label] - node_volume[node]
        )
        weight[current_label] = 0
        # A key orders by score and then by descending label, without a branch.
        current_key = best_key = _make_key(current_score, -1)
        for entry in entries:
            cluster = np.uint32(labels[np.uint32(col[entry])])
            score = weight[cluster] - scale * cluster_volume[cluster]
            key = _make_key(score, cluster) if weight[cluster] > 0 else best_key
            best_key, weight[cluster] = max(best_key, key), 0
        if best_key > current_key:
            result[node] = _LABEL_MASK - 1 - (best_key & _LABEL_MASK)


@compile_exact_inline
def _make_key(score: Any, label: Any) -> Any:
    return np.int64(to_sortable_bits(score)) << 32 | _LABEL_MASK - 1 - label


@compile_exact_kernel
def _contract_rows(
    start: int,
    stop: int,
    offsets: Any,
    node_offsets: Any,
    order: Any,
    rowptr: Any,
    col: Any,
    value: Any,
    labels: Any,
    counts: Any,
    out_col: Any,
    out_value: Any,
) -> None:
    """Writes ``counts[i]`` entries for cluster ``i``, from ``offsets[i]``."""
    weight = np.zeros(len(counts), np.float64)  # Reset after each cluster.
    for cluster in range(start, stop):
        first = last = offsets[cluster]
        for node in order[node_offsets[cluster] : node_offsets[cluster + 1]]:
            for entry in range(rowptr[node], rowptr[node + 1]):
                other = out_col[last] = labels[col[entry]]
                is_kept = (other != cluster) & (value[entry] > 0)
                last += is_kept & (weight[other] == 0)
                weight[other] += is_kept * value[entry]
        counts[cluster] = last - first
        for entry in range(first, last):
            out_value[entry] = weight[out_col[entry]]
            weight[out_col[entry]] = 0
