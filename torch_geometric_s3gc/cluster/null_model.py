"""Reference data without cluster structure."""

import torch
from torch import Tensor

from .. import ops
from ..preprocessing.linalg import compute_top_eigenpairs

# Dimensions; empirical. Up to this number, k-means explains more variance of a
# uniform distribution than of a Gaussian, so it is the stricter null model.
MAX_UNIFORM_DIMENSIONS = 4


def sample_null_distribution(x: Tensor, generator: torch.Generator) -> Tensor:
    """Samples ``len(x)`` points from one Gaussian or uniform distribution with
    the mean and covariance of the unit rows ``x``, and normalizes them."""
    mean = x.mean(0)
    covariance = (x - mean).t().cov().reshape(len(mean), -1)
    variance, axes = compute_top_eigenpairs(covariance, len(mean))
    noise = torch.randn(x.shape, generator=generator).to(x)
    if x.size(1) <= MAX_UNIFORM_DIMENSIONS:
        noise = (noise * 0.5**0.5).erf() * 3**0.5  # Uniform, with variance 1.
    scale = variance.clamp(min=0).sqrt()
    return ops.normalize_rows(mean + noise * scale @ axes.t())
