import torch
import torch.nn.functional as F
from torch import Tensor

from ...utils.chunking import split_csr_rows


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
    """Multiplies the CSR matrix ``A = (rowptr, col, value)`` by ``x``::

        out = row_scale[:, None] * (A @ x + addend_weight * addend)
        accumulator += accumulator_weight * out

    A term whose tensor is :obj:`None` is omitted. ``x`` is contiguous, and
    shares no memory with ``out`` or ``accumulator``.
    """
    for rows, entries in split_csr_rows(rowptr, len(col), x.size(1)):
        # Three times as fast on a CPU as torch's sparse products.
        product = F.embedding_bag(
            col[entries],
            x,
            (rowptr[rows.start : rows.stop + 1] - entries.start).int(),
            mode='sum',
            per_sample_weights=(
                None if value is None else value[entries].to(x.dtype)
            ),
            include_last_offset=True,
        )
        if addend is not None:
            product.add_(addend[rows], alpha=addend_weight)
        if row_scale is None:
            out[rows] = product
        else:
            torch.mul(product, row_scale[rows, None].to(x.dtype), out=out[rows])
        if accumulator is not None:
            accumulator[rows].add_(out[rows], alpha=accumulator_weight)
