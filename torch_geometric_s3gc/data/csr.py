"""A sparse matrix in compressed sparse row format, on any device."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from ..utils.chunking import allocate_tensor
from ..utils.transfer import transfer_tensor

MAX_INT32 = 2**31 - 1


@dataclass(frozen=True)
class Csr:
    """Compressed sparse rows, with sorted and distinct columns in each row.

    Products and row sums require neither property.

    Args:
        rowptr: The int64 offset of each row, then the number of entries.
        col: The int32 column of each entry.
        value: The float32 value of each entry, or :obj:`None` for ones.
        num_cols: The number of columns.
    """

    rowptr: Tensor
    col: Tensor
    value: Tensor | None
    num_cols: int

    @classmethod
    def from_coo(
        cls,
        row: Tensor,
        col: Tensor,
        value: Tensor | None,
        shape: tuple[int, ...],
        *,
        symmetrize: bool = False,
        sum_duplicates: bool = False,
    ) -> Csr:
        """Builds a matrix from valid coordinates in any order.

        Duplicates merge into their maximum, or with ``sum_duplicates`` into
        their sum. ``symmetrize`` then takes the maximum of the matrix and its
        transpose. Input that is already sorted, and symmetric if required, is
        verified in one pass and not sorted again.
        """
        num_rows, num_cols = shape
        by_row, by_col, is_symmetric = ops.inspect_coo(row, col, value)
        if is_symmetric and by_col:
            row, col, by_row = col, row, True
        symmetrize = symmetrize and not is_symmetric
        if by_row and not symmetrize:
            rows = torch.arange(num_rows + 1, device=row.device).to(row.dtype)
            rowptr = torch.searchsorted(row.contiguous(), rows)
            return cls(rowptr, _convert_to_int32(col), value, num_cols)

        if sum_duplicates and not (by_row or by_col):
            summands = value
            if summands is None:
                summands = torch.ones_like(row, dtype=torch.float32)
            rowptr, col, sums = ops.convert_coo_to_csr(
                row, col, summands, num_rows, False, True
            )
            value = None if value is None and len(col) == len(row) else sums
            matrix = cls(rowptr, col, value, num_cols)
            if not symmetrize:
                return matrix
            row = matrix.get_row_indices()
        arrays = ops.convert_coo_to_csr(
            row, col, value, num_rows, symmetrize, False, by_col
        )
        return cls(*arrays, num_cols)

    @classmethod
    def from_scipy(cls, matrix: Any) -> Csr:
        """Copies a scipy sparse matrix; duplicate entries are summed."""
        matrix = scipy.sparse.csr_array(matrix, dtype='float32', copy=True)
        matrix.sum_duplicates()
        return cls(
            torch.from_numpy(matrix.indptr).long(),
            torch.from_numpy(matrix.indices).int(),
            torch.from_numpy(matrix.data),
            matrix.shape[1],
        )

    def to_scipy(self) -> scipy.sparse.csr_array:
        tensors = self.values(), self.col, self.rowptr
        arrays = tuple(tensor.cpu().numpy() for tensor in tensors)
        return scipy.sparse.csr_array(arrays, self.shape)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rowptr) - 1, self.num_cols

    @property
    def device(self) -> torch.device:
        return self.rowptr.device

    def get_row_indices(self) -> Tensor:
        """Returns the int32 row of each entry."""
        counts = self.rowptr.diff().int()
        return torch.repeat_interleave(counts, output_size=len(self.col))

    def values(self) -> Tensor:
        if self.value is None:
            return torch.ones_like(self.col, dtype=torch.float32)
        return self.value

    def with_values(self, value: Tensor | None) -> Csr:
        return replace(self, value=value)

    def sum_rows(self) -> Tensor:
        if self.value is None:
            return self.rowptr.diff().float()
        return (self @ self.value.new_ones(self.num_cols, 1)).squeeze(1)

    def sum_intra_cluster(
        self, row_labels: Tensor, col_labels: Tensor
    ) -> Tensor:
        """Sums each row over the columns that have the label of that row."""
        return ops.compute_intra_cluster_degree(
            self.rowptr, self.col, self.value, row_labels, col_labels
        )

    def sum_by_cluster(self, col_labels: Tensor, n_clusters: int) -> Tensor:
        """Sums each row over the columns of each cluster."""
        return ops.count_neighbor_labels(
            self.rowptr, self.col, self.value, col_labels, n_clusters
        )

    def t(self) -> Csr:
        return Csr.from_coo(
            self.col, self.get_row_indices(), self.value, self.shape[::-1]
        )

    def to(self, device: torch.device | str) -> Csr:
        device = torch.device(device)
        return Csr(
            transfer_tensor(self.rowptr, device),
            transfer_tensor(self.col, device),
            None if self.value is None else transfer_tensor(self.value, device),
            self.num_cols,
        )

    def to_dense(self) -> Tensor:
        out = self.col.new_zeros(self.shape, dtype=torch.float32)
        return out.index_put_((self.get_row_indices(), self.col), self.values())

    def slice_rows(self, start: int, stop: int) -> Csr:
        """Returns rows ``start:stop``, which share memory with this matrix."""
        if start == 0 and stop >= self.shape[0]:
            return self
        rowptr = self.rowptr[start : stop + 1]
        entries = slice(int(rowptr[0]), int(rowptr[-1]))
        value = None if self.value is None else self.value[entries]
        return Csr(
            rowptr - entries.start, self.col[entries], value, self.num_cols
        )

    def select_rows(self, index: Tensor) -> Csr:
        """Returns a copy of the rows at ``index``."""
        starts = self.rowptr[index]
        rowptr = F.pad((self.rowptr[index + 1] - starts).cumsum(0), (1, 0))
        col, value = (
            None
            if array is None
            else ops.gather_segments(array, starts, rowptr)
            for array in (self.col, self.value)
        )
        assert col is not None
        return Csr(rowptr, col, value, self.num_cols)

    def __matmul__(self, x: Tensor) -> Tensor:
        out = x.new_empty(self.shape[0], x.size(1))
        self.multiply(x, out)
        return out

    def multiply(self, x: Tensor, out: Tensor, **fused: Any) -> None:
        """Writes the product with ``x`` to ``out``. ``fused`` are the optional
        arguments of :func:`ops.reference.multiply_sparse`."""
        if (len(out), len(x)) != self.shape:
            raise ValueError(
                f"'x' has {len(x)} rows and 'out' has {len(out)}, but the "
                f'matrix has shape {self.shape}'
            )
        ops.multiply_sparse(
            x.contiguous(), self.rowptr, self.col, self.value, out, **fused
        )


def _convert_to_int32(index: Tensor) -> Tensor:
    if index.dtype == torch.int32:
        return index.contiguous()
    return allocate_tensor(index.shape, torch.int32, index.device).copy_(index)
