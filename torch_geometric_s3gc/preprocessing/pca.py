"""Exact and randomized principal component analysis."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.features import Features, read_features
from ..runtime import Workspace
from ..utils.chunking import split_csr_rows, split_range
from ..utils.precision import get_matmul_dtype
from ..utils.sampling import sample_indices, sample_rows
from ..utils.transfer import transfer_tensor
from .linalg import (
    compute_top_eigenpairs,
    run_subspace_iteration,
    sample_initial_basis,
)
from .scalers import (
    ClippedStandardScaler,
    IdentityScaler,
    Scaler,
    TfidfScaler,
    fit_scaler,
)

POWER_ITERATIONS = 3
MAX_DENSE_ROWS = 32768  # The sample for the scaler and the randomized SVD.
# The sample size for a sparse `x`.
MAX_SPARSE_ROWS, MAX_SPARSE_ENTRIES = 2**17, 2**23
MAX_EXACT_COLUMNS = 1024
ROWS_PER_COLUMN = 400  # The sample for the exact covariance.
GRAM_BLOCK_COLUMNS = 128  # Blocks below the diagonal are not computed.


@dataclass(frozen=True)
class Projection:
    """Scales features and maps them to their principal components.

    ``variance`` is the total over all components.
    """

    scaler: Scaler
    mean: Tensor
    basis: Tensor
    variance: float

    @classmethod
    def fit(
        cls,
        x: Features,
        rank: int,
        generator: torch.Generator,
        scaled: bool = False,
        device: torch.device | None = None,
    ) -> 'Projection':
        """Fits on a sample of the rows of ``x``.

        The work is on ``device``, to which a dense ``x`` is streamed.
        """
        device = device or x.device
        if isinstance(x, Csr):
            sample: Features = sample_sparse_rows(x, generator).to(device)
        else:  # A store's features are dense even if mostly zero.
            rows = sample_rows(x, MAX_DENSE_ROWS, generator)
            sample = read_features(transfer_tensor(rows, device))
        scaler = IdentityScaler() if scaled else fit_scaler(sample, generator)
        if (
            isinstance(x, Csr)
            or isinstance(sample, Csr)
            or x.size(1) > MAX_EXACT_COLUMNS
        ):
            result = _run_randomized_pca(scaler(sample), rank, generator)
        else:
            result = _run_exact_pca(x, scaler, rank, generator, device)
        mean, variances, basis = result
        if isinstance(x, Csr) and sample.shape != x.shape:
            mean = _compute_sparse_mean(x, scaler, device)
        return cls(scaler, mean, basis, float(variances.sum()))

    def __call__(
        self,
        x: Features,
        workspace: Workspace,
        dtype: torch.dtype = torch.float32,
    ) -> Tensor:
        """Projects the workspace's local rows of ``x``."""
        offset = self.mean @ self.basis

        def project_rows(rows: slice) -> Tensor:
            scaled = self.scaler(workspace.get_local_rows(x, rows))
            return (scaled @ self.basis).sub_(offset)

        column_count = len(offset) if isinstance(x, Csr) else x.size(1)
        return workspace.map_row_chunks(project_rows, column_count, dtype)

    def to(self, device: torch.device) -> 'Projection':
        state = self.state_dict()
        return self.from_state_dict(
            {key: state[key].to(device) for key in state}
        )

    def state_dict(self) -> dict[str, Tensor]:
        """Returns the tensors under the keys that models and checkpoints
        store. The basis is flattened."""
        state = {
            'mean': self.mean,
            'basis': self.basis.ravel(),
            'variance': torch.as_tensor(self.variance),
        }
        match self.scaler:
            case TfidfScaler(has_counts, weight):
                state |= {'counts': torch.tensor(has_counts), 'weight': weight}
            case ClippedStandardScaler(center, weight, limit):
                state |= {'center': center, 'weight': weight, 'limit': limit}
        return state

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> 'Projection':
        scaler: Scaler = IdentityScaler()
        if 'counts' in state:
            scaler = TfidfScaler(bool(state['counts']), state['weight'])
        elif 'center' in state:
            scaler = ClippedStandardScaler(
                state['center'], state['weight'], state['limit']
            )
        basis = state['basis'].view(len(state['mean']), -1)
        return cls(scaler, state['mean'], basis, float(state['variance']))


def count_sparse_sample_rows(x: Csr) -> int:
    """Returns the number of rows of ``x`` on which a projection is fitted."""
    row_count = x.shape[0]
    entry_bound = MAX_SPARSE_ENTRIES * row_count // max(len(x.col), 1) + 1
    return min(row_count, MAX_SPARSE_ROWS, entry_bound)


def sample_sparse_rows(x: Csr, generator: torch.Generator) -> Csr:
    """Returns :func:`count_sparse_sample_rows` random rows of ``x``."""
    if (count := count_sparse_sample_rows(x)) == x.shape[0]:
        return x
    return x.select_rows(sample_indices(x.shape[0], count, generator, x.device))


def _compute_sparse_mean(
    x: Csr, scaler: Scaler, device: torch.device
) -> Tensor:
    """Returns the mean of all scaled rows, in one pass."""
    total = torch.zeros(x.num_cols, dtype=torch.float64, device=device)
    for rows, _ in split_csr_rows(x.rowptr, len(x.col), 1):
        chunk = scaler(x.slice_rows(rows.start, rows.stop).to(device))
        if isinstance(chunk, Csr):
            total.index_add_(0, chunk.col, chunk.values().double())
        else:
            total += chunk.sum(0)
    return (total / x.shape[0]).float()


def _run_exact_pca(
    x: Tensor,
    scaler: Scaler,
    rank: int,
    generator: torch.Generator,
    device: torch.device,
) -> tuple[Tensor, Tensor, Tensor]:
    """Decomposes the covariance of a large sample, which resolves weak
    components among many noisy columns."""
    column_count = x.size(1)
    sample_size = max(ROWS_PER_COLUMN * column_count, MAX_DENSE_ROWS)
    index = sample_indices(len(x), sample_size, generator, x.device)
    dtype = get_matmul_dtype(device) if column_count > rank else torch.float32
    mean = torch.zeros(column_count, dtype=torch.float32, device=device)
    second_moment = mean.new_zeros(column_count, column_count)
    origin = None
    for rows in split_range(len(index), column_count, device):
        is_complete = len(index) == len(x)
        chunk = x[rows] if is_complete else x.index_select(0, index[rows])
        chunk = scaler(transfer_tensor(chunk, device, mean.dtype)).to_dense()
        origin = chunk.mean(0) if origin is None else origin
        mean += chunk.sub_(origin).sum(0) / len(index)
        chunk = chunk.to(dtype)
        for start in range(0, column_count, GRAM_BLOCK_COLUMNS):
            block = slice(start, start + GRAM_BLOCK_COLUMNS)
            second_moment[block, start:].add_(
                chunk[:, block].t() @ chunk[:, start:], alpha=1 / len(index)
            )
    assert origin is not None
    second_moment = second_moment.triu() + second_moment.triu(1).t()
    covariance = second_moment - mean.outer(mean)
    return origin + mean, *compute_top_eigenpairs(covariance, rank)


def _run_randomized_pca(
    x: Features, rank: int, generator: torch.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Centers implicitly, so that a sparse ``x`` stays sparse."""
    transposed = x.t()
    if isinstance(transposed, Csr):
        mean = transposed.sum_rows() / x.shape[0]
    else:
        mean = transposed.sum(1) / x.shape[0]

    def multiply_centered(basis: Tensor) -> Tensor:
        return (x @ basis).sub_(mean @ basis)

    basis = run_subspace_iteration(
        lambda basis: transposed @ multiply_centered(basis),
        sample_initial_basis(x.shape[1], rank, x.device, generator),
        POWER_ITERATIONS,
    )
    scores = multiply_centered(basis)
    covariance = scores.t() @ scores / len(scores)
    variances, rotation = compute_top_eigenpairs(covariance, rank)
    return mean, variances, basis @ rotation
