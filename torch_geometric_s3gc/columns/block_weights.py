"""Computes the relative weights of blocks.

A block influences the clusters through its term in the dot product of two rows,
within the principal components that the estimator retains. Each block is scaled
so that, between random rows, this term has the variance that it has for one
standardized column. If some block is significantly correlated across edges, the
variance of each block is then made proportional to its covariance across edges.
"""

import numpy as np
import torch

from ..data.features import read_features
from ..preprocessing.pca import Projection
from .vectorizers import Matrix

# The values in this module are empirical; see benchmark/columns.py.
NUM_COMPONENTS = 64
# The variance-weighted mean squared norm of a block's scaled rows.
MAX_SQUARED_NORM = 12.0
# The variance of a block, relative to that of the most correlated block.
MIN_VARIANCE_FACTOR = 0.05
# Between these z-scores of the most significant block, the weights are
# interpolated from uniform to proportional.
MIN_Z_SCORE, FULL_WEIGHT_Z_SCORE = 4.0, 8.0
# A lower bound on the standard deviation of the dot products across edges.
MIN_PRODUCT_STD = 0.5
# A block with less total variance is constant.
MIN_VARIANCE = 1e-10


def compute_block_weights(
    blocks: list[Matrix], edge_index: np.ndarray, seed: int
) -> list[float]:
    """Returns the weight of each block, which is 0 for a constant block.

    ``edge_index`` has distinct edges between the rows of ``blocks``.
    """
    if not blocks:
        return []
    scales, covariances = [], []
    for block in blocks:
        z = _compute_principal_components(block, seed)
        scales.append(scale := _compute_scale(z))
        covariances.append(_compute_edge_covariance(z * scale, edge_index))
    variance_factors = _compute_variance_factors(*np.array(covariances).T)
    return (np.array(scales) * np.sqrt(variance_factors)).tolist()


def _compute_principal_components(block: Matrix, seed: int) -> np.ndarray:
    if block.shape[1] <= NUM_COMPONENTS:
        z = block if isinstance(block, np.ndarray) else block.toarray()
    else:
        x = read_features(block)
        generator = torch.Generator().manual_seed(seed)
        basis = Projection.fit(x, NUM_COMPONENTS, generator, scaled=True).basis
        z = (x @ basis).numpy()
    return z - z.mean(0, dtype=np.float64)


def _compute_scale(z: np.ndarray) -> float:
    squared_norms = np.square(z).sum(1)
    if squared_norms.mean() < MIN_VARIANCE:
        return 0.0
    covariance_norm = np.linalg.norm(z.T @ z / len(z))
    # This bound keeps the rows of a rare category from becoming outliers.
    weighted_squared_norm = np.square(squared_norms).sum() / squared_norms.sum()
    return (
        max(covariance_norm, weighted_squared_norm / MAX_SQUARED_NORM) ** -0.5
    )


def _compute_edge_covariance(
    z: np.ndarray, edge_index: np.ndarray
) -> tuple[float, float]:
    """Returns the absolute mean dot product across edges of the centered rows
    of ``z``, and its standard error."""
    if (num_edges := edge_index.shape[1]) == 0:
        return 0.0, 1.0
    degree = np.bincount(edge_index.ravel(), minlength=len(z))
    z = z - degree @ z / edge_index.size
    products = np.einsum('ij,ij->i', z[edge_index[0]], z[edge_index[1]])
    standard_deviation = max(products.std(), MIN_PRODUCT_STD)
    return abs(products.mean()), standard_deviation / num_edges**0.5


def _compute_variance_factors(
    covariance: np.ndarray, standard_error: np.ndarray
) -> np.ndarray:
    """Returns a factor for each block; 1 if no covariance is significant."""
    z_score = (covariance / standard_error).max()
    interpolation_weight = np.interp(
        z_score, [MIN_Z_SCORE, FULL_WEIGHT_Z_SCORE], [0, 1]
    )
    relative_covariance = covariance / max(covariance.max(), 1e-9)
    factors = np.maximum(relative_covariance, MIN_VARIANCE_FACTOR)
    return 1 - interpolation_weight + interpolation_weight * factors
