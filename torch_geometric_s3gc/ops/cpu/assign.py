from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...utils.chunking import split_rows
from .jit import compile_exact_kernel, compile_kernel, run_parallel
from .scalars import to_float32

BLOCK_SIZE = 512  # The nodes whose results stay in the first-level cache.


def find_top_clusters(
    dot_products: Tensor, bias: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    node_count = dot_products.size(1)
    labels = bias.new_zeros(2, node_count, dtype=torch.int32)
    scores = bias.new_full((2, node_count), -torch.inf)
    args = dot_products.contiguous(), bias.contiguous(), labels, scores
    run_parallel(_find_top2, node_count, 2 * dot_products.numel(), *args)
    return labels[:count].long(), scores[:count]


def add_cluster_sums(x: Tensor, labels: Tensor, sums: Tensor) -> None:
    for rows in split_rows(x, x.size(1) // 8):  # Bounds the copies.
        args = x[rows].contiguous(), labels[rows].long().contiguous(), sums
        run_parallel(_add_rows, len(sums), 2 * args[0].numel(), *args)


@compile_exact_kernel
def _find_top2(
    start: int,
    stop: int,
    dot_products: Any,
    bias: Any,
    labels: Any,
    scores: Any,
) -> None:
    """The inner loop is over nodes, so that it vectorizes for any count of
    clusters."""
    for first in range(start, stop, BLOCK_SIZE):
        nodes = range(
            np.uint64(first), np.uint64(min(first + BLOCK_SIZE, stop))
        )
        for cluster in range(len(bias)):
            label, offset = np.int32(cluster), bias[cluster]
            for i in nodes:
                score = to_float32(dot_products[cluster, i]) + offset
                best, second = scores[0, i], scores[1, i]
                best_label, second_label = labels[0, i], labels[1, i]
                second_label = label if score > second else second_label
                second = score if score > second else second
                labels[1, i] = best_label if score > best else second_label
                scores[1, i] = best if score > best else second
                labels[0, i] = label if score > best else best_label
                scores[0, i] = score if score > best else best


@compile_kernel
def _add_rows(start: int, stop: int, x: Any, labels: Any, sums: Any) -> None:
    """Each thread reads every label and writes only to its own clusters."""
    for i in range(len(labels)):
        if start <= labels[i] < stop:
            cluster = labels[i]
            for j in range(x.shape[1]):
                sums[cluster, j] += to_float32(x[i, j])
