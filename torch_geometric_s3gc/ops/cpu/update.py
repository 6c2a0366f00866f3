from typing import Any

import numpy as np
from torch import Tensor

from ..reference import update as reference
from .jit import compile_kernel, run_parallel
from .nodes import relabel_nodes
from .scalars import ZERO
from .vectors import PREFETCHED_ROWS, prefetch_row

_EPSILON = np.float32(reference.EPSILON)


def apply_rowwise_adagrad(
    table: Tensor, state_sum: Tensor, n_id: Tensor, grad: Tensor, lr: float
) -> None:
    n_id, row = relabel_nodes(n_id[:0], n_id)
    if len(n_id) < len(row):
        grad = grad.new_zeros(len(n_id), grad.size(1)).index_add_(0, row, grad)
    args = table, state_sum, n_id, grad.contiguous(), np.float32(lr)
    run_parallel(_update_rows, len(n_id), 3 * grad.numel(), *args)


@compile_kernel
def _update_rows(
    start: int,
    stop: int,
    table: Any,
    state_sum: Any,
    n_id: Any,
    grad: Any,
    lr: Any,
) -> None:
    column_count = table.shape[1]
    for i in range(start, stop):
        prefetch_row(table, n_id[min(i + PREFETCHED_ROWS, stop - 1)])
        node, squared_norm = n_id[i], ZERO
        for j in range(column_count):
            squared_norm += grad[i, j] * grad[i, j]
        state_sum[node] += squared_norm / np.float32(column_count)
        step_size = lr / np.sqrt(state_sum[node] + _EPSILON)
        for j in range(column_count):
            table[node, j] -= step_size * grad[i, j]
