"""Gaussian mixtures with a tied covariance matrix."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..preprocessing.lloyd import compute_cluster_sums, count_cluster_sizes
from ..utils.chunking import split_rows
from .assigner import ClusterAssigner
from .config import ReadoutConfig


class MixtureParameters(NamedTuple):
    """A batch of mixtures, each a linear map from rows to log-posteriors.

    Args:
        weight: Shape ``[num_mixtures, n_clusters, num_columns]``.
        bias: Shape ``[num_mixtures, n_clusters]``.
        prior: The components' probabilities, in the shape of ``bias``.
        covariance: Shape ``[num_mixtures, num_columns, num_columns]``.
    """

    weight: Tensor
    bias: Tensor
    prior: Tensor
    covariance: Tensor

    def select(self, index: Tensor) -> 'MixtureParameters':
        """Returns the batch of the mixtures at ``index``."""
        return MixtureParameters(*(tensor[index] for tensor in self))

    def to_assigner(self) -> ClusterAssigner:
        """Returns the classifier of the first mixture."""
        return ClusterAssigner(self.weight[0], self.bias[0])

    def compute_logits(self, x: Tensor) -> Tensor:
        """Returns logits of shape ``[num_mixtures, n_clusters, num_rows]``."""
        logits = torch.addmm(
            self.bias.view(-1, 1), self.weight.flatten(0, 1), x.t()
        )
        return logits.view(*self.bias.shape, len(x))


class TiedGaussianMixture:
    """Runs expectation maximization (EM) on the centered rows ``x``."""

    def __init__(self, x: Tensor, config: ReadoutConfig) -> None:
        self.x, self.config = x, config
        self.total_covariance = (x.t() @ x / len(x)).double()

    def init_parameters(
        self, labelings: list[Tensor], n_clusters: int
    ) -> MixtureParameters:
        """Returns one mixture for each label vector in ``labelings``."""
        sizes, sums = [], []
        for labels in labelings:
            sizes.append(count_cluster_sizes(labels, n_clusters))
            sums.append(compute_cluster_sums(self.x, labels, n_clusters))
        return self._run_m_step(torch.stack(sizes), torch.stack(sums))

    def run_em(
        self, parameters: MixtureParameters, num_iterations: int
    ) -> MixtureParameters:
        """Returns ``parameters`` after ``num_iterations`` iterations."""
        for _ in range(num_iterations):
            sizes = torch.zeros_like(parameters.bias)
            sums = torch.zeros_like(parameters.weight)
            for rows in split_rows(self.x, sizes.numel()):
                x = self.x[rows]
                responsibilities = parameters.compute_logits(x).softmax(1)
                responsibilities.clamp_(min=1e-12)  # Subnormals are slow.
                sizes += responsibilities.sum(2)
                sums += responsibilities @ x
            parameters = self._run_m_step(sizes, sums)
        return parameters

    def compute_separation(
        self, parameters: MixtureParameters, ridge: float
    ) -> Tensor:
        """Returns half the negative logarithm of Wilks' lambda, with a
        ``ridge`` in mean total variances.

        Unlike the inertia, it favors components that differ in many directions,
        and does not favor components of equal size.
        """
        matrices = torch.cat(
            [self.total_covariance[None], parameters.covariance]
        )
        mean_variance = matrices[:1].diagonal(0, 1, 2).mean(1)
        factor = self._compute_cholesky(matrices, ridge * mean_variance)
        log_determinant = factor.diagonal(0, 1, 2).log().sum(1)
        return log_determinant[0] - log_determinant[1:]

    def compute_explained_variance(
        self, parameters: MixtureParameters, columns: slice
    ) -> Tensor:
        """Returns the fraction of the variance in ``columns`` that lies between
        the components, or 0 if there is no variance."""
        total = self.total_covariance.diagonal()[columns].sum()
        within = parameters.covariance.diagonal(0, 1, 2)[:, columns].sum(1)
        return (total - within) / total.clamp(min=1e-12)

    def _run_m_step(self, sizes: Tensor, sums: Tensor) -> MixtureParameters:
        prior = sizes.double().clamp(min=1e-3) / len(self.x)
        means = sums.double() / len(self.x) / prior[..., None]
        covariance = self.total_covariance - (means.mT * prior[:, None]) @ means
        mean_variance = covariance.diagonal(0, 1, 2).mean(1)
        ridge = self.config.covariance_shrinkage * mean_variance
        factor = self._compute_cholesky(covariance, ridge)
        # Unlike cholesky_solve, these do not synchronize with the device.
        whitened = torch.linalg.solve_triangular(factor, means.mT, upper=False)
        weight = torch.linalg.solve_triangular(
            factor.mT, whitened, upper=True
        ).mT
        weight = self.config.inverse_temperature * weight
        bias = prior.log() - (weight * means).sum(2) / 2
        weight = weight.float().contiguous()
        return MixtureParameters(weight, bias.float(), prior, covariance)

    def _compute_cholesky(self, matrices: Tensor, ridge: Tensor) -> Tensor:
        # This lower bound exceeds the rounding error of float32.
        min_ridge = 1e-5 * self.total_covariance.trace() + 1e-12
        regularized = matrices.clone()
        regularized.diagonal(0, 1, 2).add_(ridge.clamp(min=min_ridge)[:, None])
        # Unlike cholesky, cholesky_ex does not synchronize with the device.
        return torch.linalg.cholesky_ex(regularized).L
