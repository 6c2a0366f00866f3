import torch
import triton
import triton.language as tl
from torch import Tensor

from ..reference import update as reference
from ..reference.nodes import find_first_occurrence
from .jit import compile_kernel, get_program_rows, launch_kernel

_EPSILON = tl.constexpr(reference.EPSILON)
_TILE_ELEMENTS = 2048  # Per program: 16 in the registers of each thread.


def apply_rowwise_adagrad(
    table: Tensor, state_sum: Tensor, n_id: Tensor, grad: Tensor, lr: float
) -> None:
    row_count, column_count = grad.shape
    first_index = find_first_occurrence(n_id)
    summed_grad = grad.new_empty(
        row_count, column_count, dtype=torch.float32
    ).copy_(grad)
    tile_columns = triton.next_power_of_2(column_count)
    options = {
        'WIDTH': column_count,
        'COLS': tile_columns,
        'ROWS': max(_TILE_ELEMENTS // tile_columns, 1),
    }
    # Two launches, since all sums must be complete before any update.
    launch_kernel(
        _sum_duplicates, row_count, summed_grad, first_index, **options
    )
    state = table, *table.stride(), state_sum, *state_sum.stride()
    args = first_index, n_id.contiguous(), *state, float(lr)
    launch_kernel(_update_rows, row_count, summed_grad, *args, **options)


@compile_kernel
def _sum_duplicates(
    row_count: tl.int64,
    grad: tl.tensor,
    first_ids: tl.tensor,
    WIDTH: tl.constexpr,
    COLS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Adds each duplicate's gradient to that of its first occurrence."""
    row, col = get_program_rows(ROWS)[:, None], tl.arange(0, COLS)[None, :]
    first_index = tl.load(first_ids + row, row < row_count, 0)
    is_duplicate = (row < row_count) & (first_index != row) & (col < WIDTH)
    value = tl.load(grad + row * WIDTH + col, is_duplicate, 0)
    # A batch's padding duplicates one node many times, with zero gradients.
    tl.atomic_add(
        grad + first_index * WIDTH + col, value, value != 0, sem='relaxed'
    )


@compile_kernel
def _update_rows(
    row_count: tl.int64,
    grad: tl.tensor,
    first_ids: tl.tensor,
    node_ids: tl.tensor,
    table: tl.tensor,
    row_stride: tl.tensor,
    col_stride: tl.tensor,
    state_sum: tl.tensor,
    state_stride: tl.tensor,
    lr: tl.tensor,
    WIDTH: tl.constexpr,
    COLS: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """Updates only from first occurrences, so each node has one writer."""
    row, col = get_program_rows(ROWS), tl.arange(0, COLS)[None, :].to(tl.int64)
    is_first = tl.load(first_ids + row, row < row_count, -1) == row
    node = tl.load(node_ids + row, is_first, 0).to(tl.int64)
    mask = is_first[:, None] & (col < WIDTH)
    value = tl.load(grad + row[:, None] * WIDTH + col, mask, 0)

    state_pointer = state_sum + node * state_stride
    total = tl.load(state_pointer, is_first, 0).to(tl.float32)
    total += tl.sum(value * value, 1) / WIDTH
    tl.debug_barrier()  # Several warps may read the number that one writes.
    tl.store(state_pointer, total, is_first)

    pointer = table + node[:, None] * row_stride + col * col_stride
    step = value * (lr * tl.rsqrt(total + _EPSILON))[:, None]
    tl.store(pointer, tl.load(pointer, mask, 0).to(tl.float32) - step, mask)
