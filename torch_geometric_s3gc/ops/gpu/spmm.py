"""The sparse product, fused with its scaling, self-loop and accumulation.

One program sums one row, in float32 and in a fixed order. To balance hub rows,
the entries are divided into aligned segments. A first kernel sums each segment
that lies within one row, and the row's program adds these partial sums in place
of their entries. Neither kernel needs atomics or a synchronization.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from .jit import compile_kernel, launch_kernel

SEGMENT_SIZE = 1024  # Entries.
MAX_TILE_COLUMNS = 128
TILE_BYTES = 2048  # The bytes of `x` that one warp loads at once.


def multiply_sparse(
    x: Tensor,
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    out: Tensor,
    addend: Tensor | None = None,
    addend_weight: float = 1.0,
    row_scale: Tensor | None = None,
    accumulator: Tensor | None = None,
    accumulator_weight: float = 1.0,
) -> None:
    if out.numel() == 0:
        return
    column_count, segment_count = x.size(1), len(col) // SEGMENT_SIZE
    tile_columns = min(triton.next_power_of_2(column_count), MAX_TILE_COLUMNS)
    options = {
        'WIDTH': column_count,
        'COLS': tile_columns,
        'ENTRIES': min(TILE_BYTES // (tile_columns * x.itemsize), 64),
        'SEGMENT': SEGMENT_SIZE,
        'num_warps': 1,
    }
    rowptr, col = rowptr.contiguous(), col.contiguous()
    matrix = rowptr, col, None if value is None else value.contiguous()
    partial_sums = x.new_empty(segment_count, column_count, dtype=torch.float32)
    starts = torch.arange(
        0, segment_count * SEGMENT_SIZE, SEGMENT_SIZE, device=x.device
    )
    next_rows = torch.searchsorted(rowptr, starts, right=True)
    launch_kernel(
        _sum_segments,
        segment_count,
        x,
        *matrix,
        partial_sums,
        next_rows,
        **options,
    )
    launch_kernel(
        _sum_rows,
        len(out),
        x,
        *matrix,
        partial_sums,
        *_get_tensor_and_strides(out),
        *_get_tensor_and_strides(addend),
        float(addend_weight),
        None if row_scale is None else row_scale.contiguous(),
        *_get_tensor_and_strides(accumulator),
        float(accumulator_weight),
        **options,
    )


def _get_tensor_and_strides(
    matrix: Tensor | None,
) -> tuple[Tensor | None, int, int]:
    if matrix is None:
        return None, 0, 0
    return matrix, matrix.stride(0), matrix.stride(1)


@compile_kernel
def _sum_segments(
    segment_count: tl.int64,
    x: tl.tensor,
    offset_ids: tl.tensor,
    col_ids: tl.tensor,
    value: tl.tensor,
    partial_sums: tl.tensor,
    next_row_ids: tl.tensor,
    WIDTH: tl.constexpr,
    COLS: tl.constexpr,
    ENTRIES: tl.constexpr,
    SEGMENT: tl.constexpr,
) -> None:
    segment = tl.program_id(0).to(tl.int64)
    start = segment * SEGMENT
    row_stop = tl.load(offset_ids + tl.load(next_row_ids + segment))
    if start + SEGMENT <= row_stop:
        for first_column in range(0, WIDTH, COLS):
            column = first_column + tl.arange(0, COLS)
            sums = tl.zeros((ENTRIES, COLS), tl.float32)
            sums = _add_entries(
                sums, x, col_ids, value, start, start + SEGMENT, column, WIDTH
            )
            offset = segment * WIDTH + column
            tl.store(partial_sums + offset, tl.sum(sums, 0), column < WIDTH)


@compile_kernel
def _sum_rows(
    row_count: tl.int64,
    x: tl.tensor,
    offset_ids: tl.tensor,
    col_ids: tl.tensor,
    value: tl.tensor,
    partial_sums: tl.tensor,
    out: tl.tensor,
    out_row_stride: tl.tensor,
    out_col_stride: tl.tensor,
    addend: tl.tensor,
    addend_row_stride: tl.tensor,
    addend_col_stride: tl.tensor,
    addend_weight: tl.tensor,
    row_scale: tl.tensor,
    accumulator: tl.tensor,
    accumulator_row_stride: tl.tensor,
    accumulator_col_stride: tl.tensor,
    accumulator_weight: tl.tensor,
    WIDTH: tl.constexpr,
    COLS: tl.constexpr,
    ENTRIES: tl.constexpr,
    SEGMENT: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    start, stop = tl.load(offset_ids + row), tl.load(offset_ids + row + 1)
    first_segment, segment_stop = tl.cdiv(start, SEGMENT), stop // SEGMENT
    has_segments = first_segment < segment_stop
    head_stop = tl.where(has_segments, first_segment * SEGMENT, stop)
    for first_column in range(0, WIDTH, COLS):
        column = first_column + tl.arange(0, COLS)
        mask = column < WIDTH
        sums = tl.zeros((ENTRIES, COLS), tl.float32)
        sums = _add_entries(
            sums, x, col_ids, value, start, head_stop, column, WIDTH
        )
        if has_segments:
            tail_start = segment_stop * SEGMENT
            sums = _add_entries(
                sums, x, col_ids, value, tail_start, stop, column, WIDTH
            )
        result = tl.sum(sums, 0)
        for segment in range(first_segment, segment_stop):
            result += tl.load(partial_sums + segment * WIDTH + column, mask, 0)

        column = column.to(tl.int64)
        if addend is not None:
            offset = row * addend_row_stride + column * addend_col_stride
            self_loop = tl.load(addend + offset, mask, 0).to(tl.float32)
            result += addend_weight * self_loop
        if row_scale is not None:
            result *= tl.load(row_scale + row).to(tl.float32)
        offset = row * out_row_stride + column * out_col_stride
        tl.store(out + offset, result, mask)
        if accumulator is not None:
            offset = row * accumulator_row_stride
            pointer = accumulator + offset + column * accumulator_col_stride
            previous = tl.load(pointer, mask, 0).to(tl.float32)
            tl.debug_barrier()  # Several threads may read what one writes.
            tl.store(pointer, previous + accumulator_weight * result, mask)


@triton.jit
def _add_entries(
    sums: tl.tensor,
    x: tl.tensor,
    col_ids: tl.tensor,
    value: tl.tensor,
    start: tl.tensor,
    stop: tl.tensor,
    column: tl.tensor,
    WIDTH: tl.constexpr,
) -> tl.tensor:
    """Adds the products of entries ``start:stop`` to the rows of ``sums``."""
    for first_entry in range(start, stop, sums.shape[0]):
        entry = first_entry + tl.arange(0, sums.shape[0])[:, None]
        node = tl.load(col_ids + entry, entry < stop, 0).to(tl.int64)
        mask = (entry < stop) & (column[None, :] < WIDTH)
        pointer = x + node * WIDTH + column[None, :]
        rows = tl.load(pointer, mask, 0).to(tl.float32)
        if value is not None:
            rows *= tl.load(value + entry, entry < stop, 0)
        sums += rows
    return sums
