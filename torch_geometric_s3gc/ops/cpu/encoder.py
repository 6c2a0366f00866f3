from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from ..reference import encoder as reference
from .jit import check_index_bounds, compile_kernel, run_parallel
from .scalars import ONE, ZERO, to_float32, to_storage_dtype
from .vectors import PREFETCHED_ROWS, prefetch_row

_MIN_SQUARED_NORM = np.float32(reference.MIN_NORM**2)


def add_prelu_embedding(
    a: Tensor,
    s: Tensor,
    slope: Tensor,
    table: Tensor | None,
    n_id: Tensor,
    sparse: bool,
) -> Tensor:
    if table is not None:
        check_index_bounds('n_id', n_id, len(table))
    a, s, n_id = a.contiguous(), s.contiguous(), n_id.long().contiguous()
    return _AddPreluEmbedding.apply(a, s, slope.float(), table, n_id, sparse)


def normalize_rows(x: Tensor) -> Tensor:
    return _NormalizeRows.apply(
        (x if x.is_floating_point() else x.float()).contiguous()
    )


class _AddPreluEmbedding(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Tensor:
        a, s, slope, table, n_id, ctx.sparse = inputs
        ctx.save_for_backward(a, s, slope, n_id)
        ctx.table_shape = None if table is None else table.shape
        out = torch.empty_like(a, dtype=torch.float32)
        operation_count = 3 * a.numel()
        run_parallel(
            _run_prelu_forward,
            len(a),
            operation_count,
            a,
            s,
            slope,
            table,
            n_id,
            out,
        )
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Any:
        a, s, slope, n_id = ctx.saved_tensors
        grad = grad.contiguous()
        grad_a, grad_s = torch.empty_like(a), torch.empty_like(s)
        args = a, s, slope, grad, grad_a, grad_s
        partial_sums = run_parallel(
            _run_prelu_backward, len(a), 4 * a.numel(), *args
        )
        grad_table = None
        if ctx.needs_input_grad[3]:
            if not (has_row := n_id >= 0).all():
                n_id, grad = n_id[has_row], grad[has_row]
            grad_table = torch.ops.aten.embedding_backward(
                grad, n_id, ctx.table_shape[0], -1, False, ctx.sparse
            )
        grad_slope = torch.from_numpy(sum(partial_sums))
        return grad_a, grad_s, grad_slope, grad_table, None, None


class _NormalizeRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        out = torch.empty_like(x, dtype=torch.float32)
        scale = out.new_empty(len(x))
        run_parallel(
            _run_normalize_forward, len(x), 2 * x.numel(), x, out, scale
        )
        ctx.save_for_backward(out, scale)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        normalized, scale = ctx.saved_tensors
        out = torch.empty_like(normalized)
        args = normalized, scale, grad.contiguous(), out
        run_parallel(_run_normalize_backward, len(out), 2 * out.numel(), *args)
        return out


@compile_kernel
def _run_prelu_forward(
    start: int,
    stop: int,
    a: Any,
    s: Any,
    slope: Any,
    table: Any,
    n_id: Any,
    out: Any,
) -> None:
    for i in range(start, stop):
        for j in range(a.shape[1]):
            u, v = to_float32(a[i, j]), to_float32(s[i, j])
            scaled_u, scaled_v = slope[0, j] * u, slope[1, j] * v
            out[i, j] = (u if u > ZERO else scaled_u) + (
                v if v > ZERO else scaled_v
            )
        if table is not None and n_id[i] >= 0:
            prefetch_row(table, n_id[min(i + PREFETCHED_ROWS, stop - 1)])
            node = n_id[i]
            for j in range(a.shape[1]):
                out[i, j] += table[node, j]


@compile_kernel
def _run_prelu_backward(
    start: int,
    stop: int,
    a: Any,
    s: Any,
    slope: Any,
    grad: Any,
    grad_a: Any,
    grad_s: Any,
) -> Any:
    grad_slope = np.zeros_like(slope)
    for branch, x, out in ((0, a, grad_a), (1, s, grad_s)):
        for i in range(start, stop):
            for j in range(a.shape[1]):
                value = to_float32(x[i, j])
                g = grad[i, j]
                negative_slope = slope[branch, j]
                out[i, j] = to_storage_dtype(
                    g if value > ZERO else g * negative_slope, out
                )
                grad_slope[branch, j] += g * min(value, ZERO)
    return grad_slope


@compile_kernel
def _run_normalize_forward(
    start: int, stop: int, x: Any, out: Any, scale: Any
) -> None:
    for i in range(start, stop):
        squared_norm = ZERO
        for j in range(x.shape[1]):
            squared_norm += to_float32(x[i, j]) * to_float32(x[i, j])
        scale[i] = ONE / np.sqrt(
            squared_norm if squared_norm > _MIN_SQUARED_NORM else ONE
        )
    for i in range(start, stop):
        factor = scale[i]
        for j in range(x.shape[1]):
            out[i, j] = to_float32(x[i, j]) * factor


@compile_kernel
def _run_normalize_backward(
    start: int, stop: int, normalized: Any, scale: Any, grad: Any, out: Any
) -> None:
    for i in range(start, stop):
        projection, factor = ZERO, scale[i]
        for j in range(normalized.shape[1]):
            projection += grad[i, j] * normalized[i, j]
        for j in range(normalized.shape[1]):
            out[i, j] = (grad[i, j] - projection * normalized[i, j]) * factor
