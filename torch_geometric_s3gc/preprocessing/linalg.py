"""Leading eigenvectors of symmetric matrices, and subspace iteration."""

from collections.abc import Callable

import torch
from torch import Tensor

OVERSAMPLING = 8  # Extra basis vectors of a randomized decomposition.
MIN_RELATIVE_EIGENVALUE = 1e-7  # About the resolution of float32.


def sample_initial_basis(
    row_count: int, rank: int, device: torch.device, generator: torch.Generator
) -> Tensor:
    shape = row_count, min(rank + OVERSAMPLING, row_count)
    return torch.randn(shape, generator=generator).float().to(device)


def compute_whitening_matrix(gram: Tensor, floor: float = 1e-30) -> Tensor:
    """Returns the map that orthonormalizes columns with this Gram matrix.

    Directions whose eigenvalue is below the rounding error, or below ``floor``,
    are mapped to zero.
    """
    values, vectors = _decompose_symmetric(gram)
    threshold = MIN_RELATIVE_EIGENVALUE * values[-1] + floor
    scale = torch.where(values > threshold, values.rsqrt(), 0)
    return (vectors * scale).float().to(gram.device)


def compute_top_eigenpairs(matrix: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Returns a symmetric matrix's largest eigenvalues and their vectors."""
    values, vectors = (
        tensor.flip(-1)[..., :rank].float().to(matrix.device)
        for tensor in _decompose_symmetric(matrix)
    )
    return values, vectors


def _decompose_symmetric(matrix: Tensor) -> tuple[Tensor, Tensor]:
    """Runs on the CPU. These matrices are small, a GPU's solver synchronizes
    too, and every device then gets eigenvectors of the same sign."""
    return torch.linalg.eigh(matrix.cpu().double())


def run_subspace_iteration(
    multiply: Callable[[Tensor], Tensor], basis: Tensor, iteration_count: int
) -> Tensor:
    """Returns an orthonormal basis that approximates the dominant eigenspace of
    ``multiply``, after ``iteration_count`` iterations from ``basis``."""
    for _ in range(iteration_count):
        basis = multiply(basis)
        # Several times as fast as a QR decomposition.
        basis = basis @ compute_whitening_matrix(basis.t() @ basis)
    return basis
