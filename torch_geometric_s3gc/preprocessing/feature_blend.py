"""The meaning of ``feature_weight``, shared by fitting and prediction."""

from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from .. import ops

BALANCED_WEIGHT = 0.5
# Below this weight, the features do not determine an isolated node's cluster.
MIN_INFORMATIVE_WEIGHT = 0.25
# With fewer undirected edges, link prediction has too little statistical power.
MIN_TESTED_EDGES = 128


@dataclass(frozen=True)
class FeatureBlend:
    """How a feature weight combines a graph's features with its edges.

    Args:
        feature_weight: 0 uses only the edges and 1 only the features. 0.5 is
            plain S³GC, which diffuses the features over the edges.
    """

    feature_weight: float

    @property
    def uses_edges(self) -> bool:
        return self.feature_weight < 1

    @property
    def uses_features(self) -> bool:
        return self.feature_weight > 0

    @property
    def uses_spectral_input(self) -> bool:
        """Whether the encoder input includes a spectral embedding."""
        return self.feature_weight < BALANCED_WEIGHT

    @property
    def features_dominate(self) -> bool:
        return self.feature_weight > BALANCED_WEIGHT

    @property
    def isolated_nodes_informative(self) -> bool:
        """Whether features suffice to assign a node without edges."""
        return self.feature_weight >= MIN_INFORMATIVE_WEIGHT

    @property
    def uses_smoothed_features(self) -> bool:
        """Whether the features, after mean aggregation over several hops, may
        replace the embeddings in the read-out."""
        return self.feature_weight == BALANCED_WEIGHT

    @property
    def feature_scale(self) -> float:
        """The factor of the features in the encoder input, from 0 to 1. The
        spectral embedding has the factor ``1 - feature_scale``."""
        return min(2 * self.feature_weight, 1)

    @property
    def interpolation_weight(self) -> float:
        """The weight of a node's undiffused features in its embedding, from 0
        to 1."""
        return max(2 * self.feature_weight - 1, 0)

    @property
    def edge_confidence(self) -> float:
        """The weight of the edges in the read-out, from 0 to 1."""
        return min(2 - 2 * self.feature_weight, 1)

    def interpolate_embeddings(
        self, z: Tensor, x: Tensor, is_isolated: Tensor
    ) -> Tensor:
        """Interpolates each row of ``z`` toward the node's undiffused encoder
        input ``x``, and replaces an isolated node's by it. It may overwrite
        ``z``. The two have corresponding columns, since the encoder is
        initialized to the identity."""
        if not (self.features_dominate or is_isolated.any()):
            return z
        target = ops.normalize_rows(F.pad(x, (0, z.size(1) - x.size(1))))
        weight = is_isolated.float().clamp(min=self.interpolation_weight)
        return ops.normalize_rows(z.lerp_(target, weight[:, None]))
