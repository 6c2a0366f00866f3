"""The sparse product, fused with its scaling, self-loop and accumulation.

A row is summed in blocks of columns whose float32 sums stay in registers. The
last block overlaps its predecessor unless the block size divides the width.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .jit import compile_kernel, run_parallel_over_rows
from .scalars import ONE
from .vectors import (
    LANE_COUNT,
    add_scaled,
    create_zeros,
    load_vector,
    mask_leading_elements,
    prefetch_vector,
    store_vector,
)

MAX_BLOCK_REGISTERS = 8
PREFETCH_DISTANCE = 32  # Entries.


def supports_matrices(x: Tensor, *args: Any, **kwargs: Any) -> bool:
    """Returns whether :func:`multiply_sparse` supports these arguments."""
    is_plain = x.is_floating_point() and not x.requires_grad
    return (
        is_plain
        and x.size(1) >= LANE_COUNT
        and all(
            matrix.stride(1) == 1 and matrix.dtype == x.dtype
            for matrix in (*args, *kwargs.values())
            if isinstance(matrix, Tensor) and matrix.dim() == 2
        )
    )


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
    # Outside the inner loop, empty tensors replace None, which would compile a
    # kernel per combination.
    run_parallel_over_rows(
        _multiply_rows,
        rowptr,
        (len(col) + len(out)) * x.size(1) // 2,
        (0,) * _count_block_registers(x.size(1)),
        x,
        col,
        value,
        out,
        x[:0] if addend is None else addend,
        np.float32(addend_weight),
        x.new_empty(0, dtype=torch.float32) if row_scale is None else row_scale,
        out[:0] if accumulator is None else accumulator,
        np.float32(accumulator_weight),
    )


def _count_block_registers(column_count: int) -> int:
    """Minimizes the number of blocks, and then their overlap."""
    max_registers = min(column_count // LANE_COUNT, MAX_BLOCK_REGISTERS)
    block_count = math.ceil(column_count / LANE_COUNT / max_registers)
    return math.ceil(column_count / LANE_COUNT / block_count)


@compile_kernel
def _multiply_rows(
    start: int,
    stop: int,
    rowptr: Any,
    registers: tuple[int, ...],
    x: Any,
    col: Any,
    value: Any,
    out: Any,
    addend: Any,
    addend_weight: float,
    row_scale: Any,
    accumulator: Any,
    accumulator_weight: float,
) -> None:
    """The length of ``registers`` is part of its type, and thus a constant."""
    zeros, block_size = create_zeros(registers), LANE_COUNT * len(registers)
    last_entry = np.uint64(len(col) - 1)
    for row in range(start, stop):
        for next_column in range(0, x.shape[1], block_size):
            column = min(next_column, x.shape[1] - block_size)
            total = zeros
            # Unsigned indices omit the test for negative ones.
            for entry in range(
                np.uint64(rowptr[row]), np.uint64(rowptr[row + 1])
            ):
                later_entry = entry + np.uint64(PREFETCH_DISTANCE)
                prefetch_vector(
                    x, col[min(later_entry, last_entry)], column, zeros
                )
                total = add_scaled(
                    total,
                    ONE if value is None else value[entry],
                    load_vector(x, col[entry], column, zeros),
                )
            if len(addend):
                self_loop = load_vector(addend, row, column, zeros)
                total = add_scaled(total, addend_weight, self_loop)
            if len(row_scale):
                total = add_scaled(zeros, row_scale[row], total)
            store_vector(out, row, column, total)
            if len(accumulator):
                total = add_scaled(
                    load_vector(accumulator, row, column, zeros),
                    accumulator_weight,
                    mask_leading_elements(total, next_column - column),
                )
                store_vector(accumulator, row, column, total)
