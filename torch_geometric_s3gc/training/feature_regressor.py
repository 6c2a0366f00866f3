"""Ridge regression from a node's features to its embedding."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .. import ops
from ..data.features import Features
from ..preprocessing.bias_column import append_bias_column
from ..preprocessing.feature_blend import FeatureBlend
from ..preprocessing.pca import Projection
from ..runtime import Workspace
from ..utils.sampling import sample_indices

MAX_REGRESSION_ROWS = 8192
RIDGE_PENALTY = 0.05  # Relative to the mean diagonal entry for unit-norm rows.


@dataclass(frozen=True)
class FeatureRegressor:
    """Estimates the embedding of a new node, which has no row in the embedding
    table.

    Args:
        projection: Compresses raw features.
        weight: Maps compressed, normalized features to embeddings.
        bias: The intercept.
    """

    projection: Projection
    weight: Tensor
    bias: Tensor

    @classmethod
    def fit(
        cls, projection: Projection, x: Tensor, z: Tensor, blend: FeatureBlend
    ) -> 'FeatureRegressor':
        """Regresses ``z`` on the compressed features ``x``.

        If the features dominate, the embeddings are interpolated toward the
        first columns of ``x``, so the regressor is the identity on those.
        """
        x = ops.normalize_rows(append_bias_column(x))
        if blend.features_dominate:
            identity = torch.eye(x.size(1), z.size(1)).to(x)
            return cls(projection, identity, torch.zeros_like(z[0]))
        return cls(projection, *solve_ridge_regression(x, z))

    def compress_features(self, x: Features) -> Tensor:
        """Applies ``projection``, and sets values that overflow to 0."""
        workspace = Workspace.on_device(x.shape[0], self.weight.device)
        compressed = self.projection(x.to(workspace.device), workspace)
        return compressed.nan_to_num_(0, 0, 0)

    def predict(self, compressed: Tensor) -> Tensor:
        """Returns the estimated embeddings of compressed features."""
        x = ops.normalize_rows(append_bias_column(compressed))
        return torch.addmm(self.bias, x, self.weight)


def solve_ridge_regression(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the weight and the intercept, for rows of ``x`` of unit norm."""
    mean = x.mean(0)
    x = x - mean
    gram = (x.t() @ x).double()
    gram.diagonal().add_(RIDGE_PENALTY * len(x) / len(gram))
    weight = torch.linalg.solve(gram, (x.t() @ y).double()).float()
    # A loaded weight is contiguous, and the memory layout affects rounding.
    weight = weight.contiguous()
    return weight, y.mean(0) - mean @ weight


def gather_sample_rows(
    matrix: Tensor, workspace: Workspace, seed: int
) -> Tensor:
    """Returns the rows of a node sample that depends only on ``seed``."""
    generator = torch.Generator().manual_seed(seed)
    n_id = sample_indices(workspace.num_nodes, MAX_REGRESSION_ROWS, generator)
    return workspace.gather_rows(
        lambda index: matrix[index].float(), n_id.to(matrix.device)
    )
