from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..random import RANDOM_RANGE
from .jit import compile_exact_inline, compile_exact_kernel, run_parallel
from .scalars import generate_random_bits

BLOCK_SIZE = 256  # Interleaved walks, which hide memory latency.


def sample_random_walks(
    rowptr: Tensor,
    col: Tensor,
    cumulative_weight: Tensor | None,
    start: Tensor,
    length: int,
    p: float,
    q: float,
    seed: int,
) -> Tensor:
    out = start.new_empty(len(start), length, dtype=torch.int64)
    bias = None if (p, q) == (1, 1) else (1 / p, 1 / q)
    graph = rowptr, col, cumulative_weight
    operation_count = 50 * out.numel()
    run_parallel(
        _sample_walks,
        len(out),
        operation_count,
        *graph,
        start.contiguous(),
        bias,
        seed,
        out,
    )
    return out


@compile_exact_kernel
def _sample_walks(
    first_walk: int,
    stop: int,
    rowptr: Any,
    col: Any,
    cumulative_weight: Any,
    start: Any,
    bias: Any,
    seed: int,
    out: Any,
) -> None:
    length = out.shape[1]
    nodes, low, high, edge = np.empty((4, BLOCK_SIZE), np.int64)
    for block_start in range(first_walk, stop, BLOCK_SIZE):
        walk_count = min(BLOCK_SIZE, stop - block_start)
        for j in range(walk_count):
            nodes[j] = start[block_start + j]
        for step in range(length):
            for j in range(walk_count):  # After a sink, -1 gets an empty range.
                low[j], high[j] = rowptr[max(nodes[j], 0)], rowptr[nodes[j] + 1]
            for j in range(walk_count):
                random_bits = generate_random_bits(
                    seed, (block_start + j) * length + step
                )
                edge[j] = _sample_edge(
                    low[j], high[j], cumulative_weight, random_bits
                )
            for j in range(walk_count):
                nodes[j] = col[edge[j]] if low[j] < high[j] else -1
            for j in range(walk_count):
                i, node = block_start + j, nodes[j]
                if bias is not None and step > 0 and node >= 0:
                    previous = out[i, step - 2] if step > 1 else start[i]
                    counter, attempt_seed = i * length + step, seed + 1
                    while _is_rejected(
                        rowptr,
                        col,
                        previous,
                        node,
                        bias,
                        generate_random_bits(attempt_seed, counter),
                    ):
                        random_bits = generate_random_bits(
                            attempt_seed + 1, counter
                        )
                        node = col[
                            _sample_edge(
                                low[j], high[j], cumulative_weight, random_bits
                            )
                        ]
                        attempt_seed += 2
                out[i, step] = nodes[j] = node


@compile_exact_inline
def _sample_edge(
    low: int, high: int, cumulative_weight: Any, random_bits: int
) -> int:
    uniform = random_bits / RANDOM_RANGE
    if cumulative_weight is None:
        return low + int(uniform * (high - low))
    target = cumulative_weight[low] + uniform * (
        cumulative_weight[high] - cumulative_weight[low]
    )
    return _bisect_range(cumulative_weight, low, high, target)


@compile_exact_inline
def _is_rejected(
    rowptr: Any, col: Any, previous: int, node: int, bias: Any, random_bits: int
) -> bool:
    return_bias, outward_bias = bias
    threshold = random_bits / RANDOM_RANGE * max(return_bias, 1.0, outward_bias)
    if node == previous:
        return threshold >= return_bias
    low, high = rowptr[previous], rowptr[previous + 1]
    # Skips the search if adjacency does not affect the result.
    if (threshold >= 1) == (threshold >= outward_bias):
        return threshold >= 1
    is_adjacent = col[_bisect_range(col, low, high, node)] == node
    return threshold >= (1.0 if is_adjacent else outward_bias)


@compile_exact_inline
def _bisect_range(values: Any, low: int, high: int, target: Any) -> int:
    """Returns the last index in ``low:high`` whose value is at most ``target``,
    or ``low``, by a branchless binary search."""
    range_size = high - low
    while range_size > 1:
        half = range_size >> 1
        low += half * (values[low + half] <= target)
        range_size -= half
    return low
