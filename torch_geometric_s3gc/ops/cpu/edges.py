from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..reference.edges import INDEX_BITS, MAX_FLOAT32
from .jit import (
    compile_exact_kernel,
    run_parallel,
    run_parallel_over_rows,
    run_serial,
)
from .scalars import ONE, hash_splitmix64


def inspect_coo(
    row: Tensor, col: Tensor, value: Tensor | None
) -> tuple[bool, bool, bool]:
    bits = _get_values(row, value).view(torch.int32)
    args = row.contiguous(), col.contiguous(), bits
    is_sorted_by_row, is_sorted_by_col, asymmetry = zip(
        *run_parallel(_inspect_entries, len(row), 4 * len(row), *args)
    )
    return (
        all(is_sorted_by_row),
        all(is_sorted_by_col),
        sum(asymmetry) % 2**64 == 0,
    )


def convert_coo_to_csr(
    row: Tensor,
    col: Tensor,
    value: Tensor | None,
    num_rows: int,
    symmetrize: bool,
    sum_duplicates: bool = False,
    is_sorted_by_col: bool = False,
) -> tuple[Tensor, Tensor, Tensor | None]:
    row, col = row.contiguous(), col.contiguous()
    values = _get_values(row, value)
    needs_col_sort = len(col) > 0 and (symmetrize or not is_sorted_by_col)
    if needs_col_sort:  # Then the stable sort by row leaves each row sorted.
        num_cols = num_rows if symmetrize else int(col.max()) + 1
        colptr, row, values = _sort_by_key(
            col, row, values, num_cols, symmetrize
        )
        col = torch.repeat_interleave(colptr.diff()).int()
    rowptr, col, values = _sort_by_key(row, col, values, num_rows, False)
    if needs_col_sort:
        entry_count = run_serial(
            _merge_duplicates, rowptr, col, values, sum_duplicates
        )
        col, values = col[:entry_count].clone(), values[:entry_count].clone()
    return rowptr, col, None if value is None else values


def compute_intra_cluster_degree(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    row_labels: Tensor,
    col_labels: Tensor,
) -> Tensor:
    out = row_labels.new_empty(len(row_labels), dtype=torch.float32)
    args = col, value, row_labels, col_labels, out
    run_parallel_over_rows(_sum_matching_entries, rowptr, 8 * len(col), *args)
    return out


def count_neighbor_labels(
    rowptr: Tensor,
    col: Tensor,
    value: Tensor | None,
    col_labels: Tensor,
    n_clusters: int,
) -> Tensor:
    out = rowptr.new_empty(len(rowptr) - 1, n_clusters, dtype=torch.float32)
    args = col, value, col_labels, out
    run_parallel_over_rows(_sum_entries_by_label, rowptr, 8 * len(col), *args)
    return out


def gather_segments(values: Tensor, starts: Tensor, offsets: Tensor) -> Tensor:
    out = values.new_empty(int(offsets[-1]))
    args = starts, values, out
    run_parallel_over_rows(copy_segments, offsets, 2 * len(out), *args)
    return out


def _get_values(row: Tensor, value: Tensor | None) -> Tensor:
    """Replaces :obj:`None` by an empty tensor, which avoids a recompilation."""
    if value is None:
        return row.new_empty(0, dtype=torch.float32)
    return value.contiguous()


def _sort_by_key(
    key: Tensor, item: Tensor, value: Tensor, num_keys: int, symmetrize: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Runs a stable counting sort; returns the offsets, items and values."""
    counts = torch.bincount(key, minlength=num_keys)
    if symmetrize:
        counts += torch.bincount(item, minlength=num_keys)
    offsets = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
    items = key.new_empty(len(key) << symmetrize, dtype=torch.int32)
    values = value.new_empty(len(value) << symmetrize)
    cursor = offsets.clone()
    for pair in [(key, item), (item, key)][: 1 + symmetrize]:
        run_serial(_scatter_by_key, *pair, value, cursor, items, values)
    return offsets, items, values


@compile_exact_kernel
def _inspect_entries(
    start: int, stop: int, row: Any, col: Any, bits: Any
) -> Any:
    is_sorted_by_row = is_sorted_by_col = True
    asymmetry = 0
    for entry in range(start, stop):
        row_key = np.int64(row[entry]) << INDEX_BITS | col[entry]
        col_key = np.int64(col[entry]) << INDEX_BITS | row[entry]
        if entry > 0:
            is_sorted_by_row &= (
                row_key
                > np.int64(row[entry - 1]) << INDEX_BITS | col[entry - 1]
            )
            is_sorted_by_col &= (
                col_key
                > np.int64(col[entry - 1]) << INDEX_BITS | row[entry - 1]
            )
        salt = hash_splitmix64(np.int64(bits[entry])) if len(bits) else 0
        asymmetry += hash_splitmix64(row_key + salt)
        asymmetry -= hash_splitmix64(col_key + salt)
    return is_sorted_by_row, is_sorted_by_col, asymmetry


@compile_exact_kernel
def _scatter_by_key(
    key: Any, item: Any, value: Any, cursor: Any, items: Any, values: Any
) -> None:
    for entry in range(len(key)):
        index = cursor[key[entry]]
        cursor[key[entry]] = index + 1
        items[index] = item[entry]
        if len(value):
            values[index] = value[entry]


@compile_exact_kernel
def _merge_duplicates(
    rowptr: Any, col: Any, value: Any, sum_duplicates: bool
) -> int:
    """Compacts sorted rows in place; returns the new number of entries."""
    entry_count = start = 0
    merged = 0.0
    for i in range(1, len(rowptr)):
        previous = -1
        for entry in range(start, rowptr[i]):
            is_new = col[entry] != previous
            entry_count += is_new
            previous = col[entry_count - 1] = col[entry]
            if len(value):
                if is_new:
                    merged = value[entry]
                elif sum_duplicates:
                    merged += value[entry]
                else:
                    merged = max(merged, value[entry])
                value[entry_count - 1] = min(merged, MAX_FLOAT32)
        start, rowptr[i] = rowptr[i], entry_count
    return entry_count


@compile_exact_kernel
def _sum_matching_entries(
    start: int,
    stop: int,
    rowptr: Any,
    col: Any,
    value: Any,
    row_labels: Any,
    col_labels: Any,
    out: Any,
) -> None:
    for i in range(start, stop):
        total, label = 0, row_labels[i]
        for entry in range(np.uint64(rowptr[i]), np.uint64(rowptr[i + 1])):
            weight = 1 if value is None else value[entry]
            total += weight * (col_labels[np.uint32(col[entry])] == label)
        out[i] = total


@compile_exact_kernel
def _sum_entries_by_label(
    start: int,
    stop: int,
    rowptr: Any,
    col: Any,
    value: Any,
    col_labels: Any,
    out: Any,
) -> None:
    for i in range(start, stop):
        out[i] = 0
        # Unsigned indices omit the test for negative ones.
        for entry in range(np.uint64(rowptr[i]), np.uint64(rowptr[i + 1])):
            label = np.uint32(col_labels[np.uint32(col[entry])])
            out[i, label] += ONE if value is None else value[entry]


@compile_exact_kernel
def copy_segments(
    start: int, stop: int, offsets: Any, starts: Any, values: Any, out: Any
) -> None:
    for i in range(start, stop):
        source, target = values[starts[i] :], out[offsets[i] : offsets[i + 1]]
        for j in range(len(target)):
            target[j] = source[j]
