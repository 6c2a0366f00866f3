"""Node features computed from the edges alone."""

import dataclasses
import functools
import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import ops
from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..runtime import Workspace
from ..utils.chunking import split_rows
from ..utils.precision import get_storage_dtype
from ..utils.sampling import sample_rows
from .linalg import compute_top_eigenpairs, compute_whitening_matrix
from .propagation import Propagator
from .sharded_adjacency import ShardedAdjacency

FILTER_DEGREE = 3  # Sparse products per iteration.
DEGREE_REGULARIZATION = 0.1  # Times the mean degree, added to each degree.
# The damped eigenvalues, in units of the estimate for the current basis; tuned.
FILTER_LOWER_BOUND, FILTER_UPPER_BOUND = -2.5, 0.9
EIGENVALUE_SAMPLE_ROWS, WHITENING_SAMPLE_ROWS = 4096, 2**15


class SpectralEmbedding:
    """Computes smooth, uncorrelated columns over a graph.

    This is subspace iteration on the degree-regularized adjacency matrix, with
    the rows normalized in every iteration. That keeps the columns from
    localizing on small dense subgraphs, as plain eigenvectors do. Isolated
    nodes get zero rows.

    ``basis`` stores each row divided by the square root of its regularized
    degree, in units of ``tau``. The symmetric normalization then reduces to one
    by rows, which the sparse product includes.
    """

    def __init__(
        self, adjacency: Csr, rank: int, seed: int, workspace: Workspace
    ) -> None:
        self.rank, self.workspace = rank, workspace
        self.communicator = communicator = workspace.communicator
        self.adjacency = ShardedAdjacency.from_adjacency(adjacency, workspace)
        degree = self.adjacency.sum_rows()
        connected_count = communicator.all_reduce(degree.count_nonzero())
        self.connected_count = max(float(connected_count), 1)
        volume = communicator.all_reduce(degree.sum())
        self.tau = DEGREE_REGULARIZATION * volume / self.connected_count
        relative_degree = degree / self.tau.clamp(min=1e-30) + 1
        self.degree_root = relative_degree.sqrt()[:, None]
        self.scale = torch.where(degree[:, None] > 0, 1 / self.degree_root, 0)

        generator = torch.Generator(degree.device)
        generator.manual_seed(seed + communicator.rank)
        self.sample_generator = torch.Generator().manual_seed(seed)
        column_count = min(rank, workspace.num_nodes)

        def sample_noise(rows: slice) -> Tensor:
            scale = self.scale[rows]
            noise = degree.new_empty(len(scale), column_count)
            return noise.uniform_(generator=generator).sub_(0.5).mul_(scale)

        self.basis = workspace.map_row_chunks(
            sample_noise, column_count, get_storage_dtype(degree.device)
        )

    def run_iterations(
        self, count: int, held_out_edges: EdgeSample | None = None
    ) -> Tensor:
        """Iterates without ``held_out_edges``, and returns the Ritz vectors.

        They are in descending order and scaled by their Ritz values, to a mean
        squared row norm of 1.
        """
        basis, workspace = self.basis, self.workspace
        gram = self._iterate(count, held_out_edges)
        gram = self.communicator.all_reduce(gram) / self.connected_count
        values, vectors = compute_top_eigenpairs(gram, self.rank)
        scale = F.normalize(values.clamp(min=0), dim=0)
        rotation = self.communicator.broadcast(
            F.pad(vectors * scale, (0, self.rank - len(scale)))
        )
        return workspace.map_row_chunks(
            lambda rows: self._unscale(basis, rows) @ rotation,
            self.rank,
            basis.dtype,
        )

    def _unscale(self, matrix: Tensor, rows: slice) -> Tensor:
        return (
            matrix[rows]
            .to(torch.float32, copy=True)
            .mul_(self.degree_root[rows])
        )

    def _iterate(self, count: int, held_out_edges: EdgeSample | None) -> Tensor:
        """Updates the basis; returns the local terms of ``basis' A basis``."""
        basis, workspace = self.basis, self.workspace
        adjacency = dataclasses.replace(
            self.adjacency, held_out_edges=held_out_edges
        )
        propagate = Propagator(adjacency, 'row', 0.0, self.tau)
        apply_filter = functools.partial(self._apply_filter, propagate)
        for index in range(count):
            workspace.map_column_chunks(apply_filter, basis)
            self._whiten_basis(is_exact=index == count - 1)

        width = basis.size(1)
        propagated = workspace.allocate(width, basis.dtype)
        workspace.map_column_chunks(propagate, basis, propagated)
        gram = basis.new_zeros(width, width, dtype=torch.float64)
        for rows in workspace.split_rows(width):
            gram += self._unscale(basis, rows).t() @ self._unscale(
                propagated, rows
            )
        return gram

    def _apply_filter(self, propagate: Propagator, basis: Tensor) -> None:
        """Applies a Chebyshev polynomial, root by root, that damps the
        eigenvalues below the estimate for ``basis``.

        A dense graph has only small eigenvalues, so the damped interval ends
        above -1. Any below it are amplified, which widens the next interval.
        """
        propagated = propagate(basis)
        sample = slice(None, None, len(basis) // EIGENVALUE_SAMPLE_ROWS + 1)
        input_norm, output_norm = (
            self._unscale(x, sample).norm() for x in (basis, propagated)
        )
        ratio = output_norm / input_norm.clamp(min=1e-6)
        eigenvalue = float(self.communicator.broadcast(ratio))
        low = max(FILTER_LOWER_BOUND * eigenvalue - 1e-3, -1)
        high = FILTER_UPPER_BOUND * min(eigenvalue, 1)
        center, radius = (high + low) / 2, (high - low) / 2
        filtered = basis
        for index in range(FILTER_DEGREE):
            angle = math.pi * (index + 0.5) / FILTER_DEGREE
            root = center + radius * math.cos(angle)
            propagated = propagate(filtered) if index else propagated
            filtered = propagated.sub_(filtered, alpha=root)
        torch.mul(filtered, radius**-FILTER_DEGREE, out=basis)

    def _whiten_basis(self, is_exact: bool) -> None:
        """Normalizes the rows, then centers and whitens the columns. Unless
        ``is_exact``, the moments are those of a sample of the rows."""
        basis, width = self.basis, self.basis.size(1)
        sample = basis
        if not is_exact and self.connected_count > WHITENING_SAMPLE_ROWS:
            fraction = WHITENING_SAMPLE_ROWS / self.connected_count
            sample_size = math.ceil(fraction * len(basis))
            sample = sample_rows(basis, sample_size, self.sample_generator)
        moments = basis.new_zeros(width + 1, width, dtype=torch.float64)
        for rows in split_rows(sample, width):
            unit = ops.normalize_rows(sample[rows])
            moments += torch.cat([unit.sum(0, keepdim=True), unit.t() @ unit])
        moments *= len(basis) / max(len(sample), 1) / self.connected_count
        moments = self.communicator.all_reduce(moments)
        mean, second_moment = moments.split([1, width])
        whitening = self.communicator.broadcast(
            compute_whitening_matrix(second_moment - mean.t() @ mean, 1e-6)
        )
        offset = -mean.float() @ whitening
        for rows in self.workspace.split_rows(width):
            unit = ops.normalize_rows(basis[rows])
            whitened = torch.addmm(offset, unit, whitening)
            basis[rows] = whitened.mul_(self.scale[rows])
