import torch
import triton
import triton.language as tl
from torch import Tensor

from .. import random
from .jit import compile_kernel, get_program_rows, launch_kernel

_RANDOM_RANGE = tl.constexpr(random.RANDOM_RANGE)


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
    launch_kernel(
        _sample_walks,
        len(out),
        rowptr.contiguous(),
        col.contiguous(),
        None if cumulative_weight is None else cumulative_weight.contiguous(),
        start.contiguous(),
        out,
        length,
        seed,
        ROWS=128,  # A walk for each thread.
        enable_fp_fusion=False,  # Rounds as the reference does.
    )
    return out


@compile_kernel
def _sample_walks(
    walk_count: tl.int64,
    rowptr: tl.tensor,
    col: tl.tensor,
    cumulative_weight: tl.tensor,
    start_ids: tl.tensor,
    out: tl.tensor,
    length: tl.int64,
    seed: tl.int64,
    ROWS: tl.constexpr,
) -> None:
    row = get_program_rows(ROWS)
    node = tl.load(start_ids + row, row < walk_count, -1).to(tl.int64)
    for step in range(length):
        low = tl.load(rowptr + node, node >= 0, 0)
        high = tl.load(rowptr + node + 1, node >= 0, 0)
        counter = row * length + step
        uniform = _generate_random_bits(seed, counter).to(tl.float64) * (
            1 / _RANDOM_RANGE
        )
        if cumulative_weight is None:
            edge = low + (uniform * (high - low).to(tl.float64)).to(tl.int64)
        else:
            edge = _bisect_edges(cumulative_weight, low, high, uniform)
        node = tl.load(col + edge, low < high, -1).to(tl.int64)
        tl.store(out + counter, node, row < walk_count)


@triton.jit
def _bisect_edges(
    cumulative_weight: tl.tensor,
    low: tl.tensor,
    high: tl.tensor,
    uniform: tl.tensor,
) -> tl.tensor:
    """Returns the edge at the quantile ``uniform`` of a row's weights."""
    offset = tl.load(cumulative_weight + low)
    target = offset + uniform * (tl.load(cumulative_weight + high) - offset)
    while tl.max(high - low) > 1:
        middle = (low + high) >> 1  # A finished row stays at low.
        is_below = tl.load(cumulative_weight + middle) <= target
        low = tl.where(is_below, middle, low)
        high = tl.where(is_below, high, middle)
    return low


@triton.jit
def _generate_random_bits(seed: tl.tensor, counter: tl.tensor) -> tl.tensor:
    """Implements :func:`..random.generate_random_bits` in Triton."""
    x = (counter * -0x61C8864680B583EB + seed).to(tl.uint64)
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return (x ^ (x >> 31)) & (_RANDOM_RANGE - 1)
