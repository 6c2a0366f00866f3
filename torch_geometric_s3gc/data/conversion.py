"""Converts arrays and matrices to tensors."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import SparseTensor

CooEntries = tuple[Tensor, Tensor, Tensor, tuple[int, ...]]


def as_tensor(name: str, value: Any) -> Tensor:
    """Returns dense real numbers as a tensor, without a copy if possible."""
    if isinstance(value, EdgeIndex):
        value = value.as_tensor()
    if not isinstance(value, Tensor):
        array = np.asarray(value)
        if array.dtype.kind not in 'biufc':
            try:
                array = array.astype(np.float64)
            except ValueError as error:
                raise ValueError(f"'{name}' must be numeric: {error}") from None
        native = np.require(array, array.dtype.newbyteorder('='), 'C')
        with warnings.catch_warnings():  # The tensor is only read.
            warnings.filterwarnings('ignore', '.*array is not writable')
            value = torch.from_numpy(native)
    if value.is_complex():
        raise ValueError(f"Complex data not supported (in '{name}')")
    if value.dtype in (torch.uint16, torch.uint32, torch.uint64):
        value = value.long()  # torch has few operations for these.
    return value.detach()


def is_sparse(matrix: Any) -> bool:
    if isinstance(matrix, Tensor):
        return matrix.layout != torch.strided
    return scipy.sparse.issparse(matrix) or isinstance(matrix, SparseTensor)


def extract_entries(name: str, matrix: Any) -> CooEntries:
    """Returns the rows, columns, values and shape of any kind of matrix."""
    if isinstance(matrix, SparseTensor):
        matrix = matrix.to_torch_sparse_coo_tensor()
    elif not is_sparse(matrix):
        matrix = as_tensor(name, matrix)
    shape = check_matrix(name, matrix)
    if scipy.sparse.issparse(matrix):
        matrix = matrix.tocsr(copy=True)
        matrix.sum_duplicates()
        coo = matrix.tocoo(copy=False)
        arrays = coo.row, coo.col, coo.data
    elif is_sparse(matrix):
        coo = matrix.to_sparse_coo().coalesce()
        arrays = *coo.indices(), coo.values()
    else:
        arrays = _find_nonzeros(matrix)
    row, col, value = (as_tensor(name, array) for array in arrays)
    return row, col, value, shape


def check_matrix(name: str, matrix: Any) -> tuple[int, ...]:
    shape = tuple(matrix.shape)
    if len(shape) != 2:
        raise ValueError(
            f"'{name}' must be a matrix with a row per node (got shape "
            f'{shape}). Reshape your data'
        )
    return shape


def _find_nonzeros(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    flat = matrix.flatten()
    if flat.is_cpu and flat.dtype != torch.bfloat16:  # Several times as fast.
        index = torch.from_numpy(np.flatnonzero(flat.numpy() != 0))
    else:
        index = flat.nonzero().squeeze(1)
    row = index // matrix.size(1)
    return row, index - row * matrix.size(1), flat[index]
