"""The mapping from input edge weights to those that a fit uses."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..utils.chunking import split_rows
from ..utils.sampling import sample_rows

# Uninformative weights cost as much as removing edges down to the weights'
# effective sample size. They are heavy-tailed if that leaves less than this
# mean degree, clipped to this range of fractions of the edges; empirical.
MIN_EFFECTIVE_DEGREE = 7
MIN_FRACTION, MAX_FRACTION = 0.4, 0.6
# Heavy-tailed weights are clipped at this multiple of this quantile.
LIMIT_FACTOR, LIMIT_QUANTILE = 4, 0.99
NUM_SAMPLE_WEIGHTS = 2**16
NUM_EXPONENTS = 21  # Equally spaced from 0 to 1.


@dataclass(frozen=True)
class WeightTransform:
    """Maps a weight ``w`` to ``min(w, limit) ** exponent / unit``."""

    unit: float = 1.0
    limit: float = math.inf
    exponent: float = 1.0

    @classmethod
    def fit(
        cls, weight: Tensor, num_nodes: int, compress: bool
    ) -> 'WeightTransform':
        """Returns the transform that gives ``weight`` a mean of 1.

        With ``compress``, heavy-tailed weights are clipped, and raised to the
        largest exponent at which they are not. A few edges would otherwise
        determine the diffusion and the random walks.
        """
        mean = _compute_mean(weight, lambda chunk: chunk)
        if not compress or len(weight) == 0:
            return cls(mean)
        min_fraction = MIN_EFFECTIVE_DEGREE * num_nodes / len(weight)
        min_fraction = min(max(min_fraction, MIN_FRACTION), MAX_FRACTION)
        mean_square = _compute_mean(weight, lambda chunk: (chunk / mean) ** 2)
        if 1 / mean_square >= min_fraction:
            return cls(mean)

        generator = torch.Generator().manual_seed(0)
        sample = sample_rows(weight, NUM_SAMPLE_WEIGHTS, generator).cpu()
        sample = sample.double()
        limit = LIMIT_FACTOR * float(sample.quantile(LIMIT_QUANTILE))
        limit = min(limit, float(weight.max()))
        exponents = torch.linspace(0, 1, NUM_EXPONENTS, dtype=torch.float64)
        powers = sample.clamp(max=limit) ** exponents[:, None]
        fractions = powers.mean(1).square() / powers.square().mean(1)
        exponent = float(exponents[fractions >= min_fraction].max())
        unit = _compute_mean(weight, cls(1.0, limit, exponent).apply)
        return cls(unit, limit, exponent)

    def apply(self, weight: Tensor) -> Tensor:
        """Returns the transformed positive ``weight``."""
        return weight.clamp(max=self.limit).pow_(self.exponent).div_(self.unit)


def _compute_mean(
    weight: Tensor, transform: Callable[[Tensor], Tensor]
) -> float:
    """Returns the float64 mean of ``transform(weight)``, computed in chunks."""
    total = weight.new_zeros((), dtype=torch.float64)
    for entries in split_rows(weight, 1):
        total += transform(weight[entries]).sum(dtype=torch.float64)
    return float(total / len(weight))
