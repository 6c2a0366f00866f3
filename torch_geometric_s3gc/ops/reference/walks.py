import itertools

import torch
from torch import Tensor

from ..random import RANDOM_RANGE, generate_random_bits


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
    """Returns the ``[len(start), length]`` nodes that random walks visit.

    A walk that reaches a node with no outgoing edge is padded with -1.
    ``cumulative_weight`` is the running float64 sum of the edges'
    probabilities, from 0, or :obj:`None` for uniform steps. ``p`` and ``q`` are
    node2vec's, and use rejection sampling, which synchronizes with the device.
    """
    out = start.new_full((len(start), length), -1)
    if len(col) == 0:
        return out
    counters = torch.arange(out.numel(), device=start.device).view_as(out)
    uniforms = _generate_uniform(seed, counters)  # For all steps at once.
    previous = current = start
    for step, counter in enumerate(counters.t()):
        node = _sample_neighbor(
            rowptr, col, cumulative_weight, current, uniforms[:, step]
        )
        if step > 0 and (p, q) != (1, 1):
            is_pending = node >= 0
            for attempt in itertools.count(1, 2):
                is_adjacent = _has_edge(rowptr, col, previous, node)
                bias = torch.full_like(node, 1 / q, dtype=torch.float64)
                bias[is_adjacent], bias[node == previous] = 1, 1 / p
                uniform = _generate_uniform(seed + attempt, counter)
                is_pending &= uniform * max(1 / p, 1, 1 / q) >= bias
                if not is_pending.any():
                    break
                uniform = _generate_uniform(seed + attempt + 1, counter)
                resampled = _sample_neighbor(
                    rowptr, col, cumulative_weight, current, uniform
                )
                node = torch.where(is_pending, resampled, node)
        out[:, step] = node
        previous, current = current, node
    return out


def _generate_uniform(seed: int, counter: Tensor) -> Tensor:
    return generate_random_bits(seed, counter).double() / RANDOM_RANGE


def _sample_neighbor(
    rowptr: Tensor,
    col: Tensor,
    cumulative_weight: Tensor | None,
    node: Tensor,
    uniform: Tensor,
) -> Tensor:
    low, high = rowptr[node.clamp(min=0)], rowptr[node + 1]
    if cumulative_weight is None:
        edge = low + (uniform * (high - low)).long()
    else:
        target = cumulative_weight[low] + uniform * (
            cumulative_weight[high] - cumulative_weight[low]
        )
        edge = torch.searchsorted(cumulative_weight, target, right=True) - 1
    edge = edge.minimum(high - 1).clamp(min=0)
    return torch.where(low < high, col[edge].long(), -1)


def _has_edge(
    rowptr: Tensor, col: Tensor, source: Tensor, target: Tensor
) -> Tensor:
    """Bisects each source's sorted row for the last column up to target."""
    edge, high = rowptr[source.clamp(min=0)], rowptr[source + 1]
    last_entry = len(col) - 1
    for bit in reversed(range(last_entry.bit_length())):
        candidate = edge + (1 << bit)
        is_in_range = (candidate < high) & (
            col[candidate.clamp(max=last_entry)] <= target
        )
        edge = torch.where(is_in_range, candidate, edge)
    return col[edge.clamp(max=last_entry)] == target
