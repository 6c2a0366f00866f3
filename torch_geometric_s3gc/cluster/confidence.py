"""Estimates the confidence of each node's label."""

from typing import NamedTuple

import torch
from torch import Tensor

from .. import ops

# Empirical coefficients, in log-odds per unit of each term. The mixture's
# posteriors are overconfident, since diffused rows are not independent.
MARGIN_WEIGHT, CENTER_WEIGHT, NEIGHBOR_WEIGHT = 0.3, 0.6, 0.1

# The fraction of its confidence that an isolated node loses at an
# ``edge_confidence`` of 1; empirical.
ISOLATED_NODE_PENALTY = 0.25


class ConfidenceModel(NamedTuple):
    """A logistic model of the confidence in a node's label.

    Args:
        centers: The mean embedding of each cluster.
        volume_fractions: Each cluster's fraction of the total weighted degree.
    """

    centers: Tensor
    volume_fractions: Tensor

    def compute_confidence(
        self,
        z: Tensor,
        labels: Tensor,
        margin: Tensor,
        degree: Tensor,
        intra_degree: Tensor,
        edge_confidence: float,
    ) -> Tensor:
        """Returns a value in ``[0, 1]`` for each node.

        It increases with the log-posterior ``margin``, with the cosine
        similarity of ``z`` to the cluster center, and with the excess of
        ``intra_degree``, the edge weight inside the node's cluster, over its
        expectation in a random graph. ``edge_confidence`` scales the last term.
        """
        if len(self.centers) == 1:
            return torch.ones_like(degree)
        observed_log_odds, expected_log_odds = (
            weight.log1p() - (degree - weight).clamp(min=0).log1p()
            for weight in (intra_degree, degree * self.volume_fractions[labels])
        )
        log_odds_ratio = observed_log_odds - expected_log_odds
        centers = ops.normalize_rows(self.centers).index_select(0, labels)
        logits = (
            MARGIN_WEIGHT * margin.log1p()
            + CENTER_WEIGHT * (z * centers).sum(1)
            + NEIGHBOR_WEIGHT * edge_confidence * log_odds_ratio
        )
        penalty = (degree == 0) * edge_confidence * ISOLATED_NODE_PENALTY
        return logits.sigmoid() * (1 - penalty)
