"""Projects rows to two dimensions, so that nearest neighbors stay close.

It minimizes the objective of UMAP (McInnes et al., 2018) with a Cauchy kernel
and uniform neighbor weights. scikit-learn's t-SNE would take longer than the
fit of a graph with 100,000 nodes.
"""

import numpy as np
import torch

from ..utils.chunking import split_rows

NUM_NEIGHBORS, NUM_STEPS = 12, 250
NUM_POSITIVES, NUM_NEGATIVES = 2, 8  # For each row and step.
INITIAL_RADIUS, LEARNING_RATE, REPULSION_SOFTENING = 4, 0.7, 0.02


def project_neighborhoods(x: np.ndarray) -> np.ndarray:
    """Returns coordinates of shape ``[len(x), 2]``. The time is quadratic in
    ``len(x)``, and the result is deterministic."""
    x = x - x.mean(0)
    components = compute_principal_coordinates(x)
    if len(x) <= NUM_NEIGHBORS:
        return components
    rng = np.random.default_rng(0)
    components *= INITIAL_RADIUS / components.std().clip(1e-9)
    components += 0.01 * rng.standard_normal(components.shape)
    points = components.astype(np.float32).view(np.complex64).ravel()

    neighbors = _find_neighbors(torch.from_numpy(x)).numpy().ravel()
    rows = np.arange(len(x)).repeat(NUM_NEIGHBORS)
    source, target = np.r_[rows, neighbors], np.r_[neighbors, rows]
    target, degree = target[source.argsort(stable=True)], np.bincount(source)
    rowptr = degree.cumsum() - degree
    for rate in np.linspace(LEARNING_RATE, 0, NUM_STEPS, dtype=np.float32):
        offset = rng.random((NUM_POSITIVES, len(x))) * degree
        delta = points[target[rowptr + offset.astype(int)]] - points
        attraction = delta * (1 / (1 + delta.real**2 + delta.imag**2))
        negatives = rng.integers(len(x), size=(NUM_NEGATIVES, len(x)))
        delta = points - points[negatives]
        square = delta.real**2 + delta.imag**2
        repulsion = delta * (1 / (REPULSION_SOFTENING + square) / (1 + square))
        points += rate * (attraction.sum(0) + repulsion.sum(0))
    return np.stack([points.real, points.imag], 1).astype(float)


def compute_principal_coordinates(x: np.ndarray) -> np.ndarray:
    """Returns the first two principal components of the centered rows x."""
    x = np.pad(x, ((0, 0), (0, 1)))  # x can have a single column.
    return x @ np.linalg.eigh(x.T @ x)[1][:, :-3:-1]


def _find_neighbors(x: torch.Tensor) -> torch.Tensor:
    """Returns the indices of the ``NUM_NEIGHBORS`` nearest other rows."""
    squared_norms, neighbors = x.square().sum(1), []
    for rows in split_rows(x, len(x)):
        distance = torch.addmm(squared_norms, x[rows], x.t(), alpha=-2)
        distance.diagonal(rows.start).fill_(torch.inf)
        neighbors.append(distance.topk(NUM_NEIGHBORS, largest=False).indices)
    return torch.cat(neighbors)
