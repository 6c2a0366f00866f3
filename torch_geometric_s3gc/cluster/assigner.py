"""The classifier that a read-out returns."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from .. import ops
from ..runtime.communicator import Communicator

MASKED_SCORE = -1e30


class Top2Prediction(NamedTuple):
    """The two most probable clusters of each row.

    Args:
        labels: The most probable cluster, as int32.
        second_labels: The next most probable, or -1 if there is one cluster.
        score: The unnormalized log-posterior of ``labels``.
        margin: ``score`` minus that of ``second_labels``.
    """

    labels: Tensor
    second_labels: Tensor
    score: Tensor
    margin: Tensor


@dataclass(frozen=True)
class ClusterAssigner:
    """A linear classifier on the rows of a :class:`NodeEmbeddings`.

    Args:
        weight: Shape ``[n_clusters, num_columns]``.
        bias: Shape ``[n_clusters]``.
    """

    weight: Tensor
    bias: Tensor

    @classmethod
    def from_centers(
        cls, centers: Tensor, variance: float
    ) -> 'ClusterAssigner':
        """Returns the classifier of isotropic Gaussians with equal priors."""
        weight = centers / max(variance, 1e-12)
        return cls(weight, -(weight * centers).sum(1) / 2)

    @property
    def n_clusters(self) -> int:
        return len(self.bias)

    def decision_function(self, rows: Tensor) -> Tensor:
        """Returns unnormalized log-posteriors, ``[num_rows, n_clusters]``."""
        return torch.addmm(self.bias, rows, self.weight.t())

    def score_labels(self, rows: Tensor, labels: Tensor) -> Tensor:
        """Returns column ``labels[i]`` of :meth:`decision_function` for each
        row ``i``."""
        return (rows * self.weight[labels]).sum(1) + self.bias[labels]

    def predict_best(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the most probable cluster of each row, and its score."""
        products = self.weight @ rows.t()
        labels, scores = ops.find_top_clusters(products, self.bias, 1)
        return labels[0], scores[0]

    def predict_top2(
        self, rows: Tensor, offsets: Tensor | None = None
    ) -> Top2Prediction:
        """Returns the two most probable clusters of each row, after adding any
        ``offsets`` of shape ``[n_clusters, num_rows]`` to the scores."""
        if offsets is None:
            products = self.weight @ rows.t()
        else:
            products = torch.addmm(offsets, self.weight, rows.t())
        labels, scores = ops.find_top_clusters(products, self.bias, 2)
        second_labels = labels[1].int() - int(self.n_clusters == 1)
        margin = scores[0] - scores[1].clamp(min=MASKED_SCORE)
        return Top2Prediction(labels[0].int(), second_labels, scores[0], margin)

    def shift_input(self, offset: Tensor) -> 'ClusterAssigner':
        """Returns the assigner that maps ``rows + offset`` as this one maps
        ``rows``."""
        return ClusterAssigner(self.weight, self.bias - self.weight @ offset)

    def select_clusters(self, index: Tensor) -> 'ClusterAssigner':
        """Returns the assigner whose cluster ``i`` is cluster ``index[i]``."""
        return ClusterAssigner(self.weight[index], self.bias[index])

    def broadcast(self, communicator: Communicator) -> 'ClusterAssigner':
        """Returns the assigner of rank 0 on every rank."""
        return ClusterAssigner(
            communicator.broadcast(self.weight),
            communicator.broadcast(self.bias),
        )
