"""The state of a fitted estimator."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..cluster import Clustering, Lineage, NodeEmbeddings, Partition
from ..data.csr import Csr
from ..data.weight_transform import WeightTransform
from ..nn import S3GC
from ..preprocessing.feature_blend import FeatureBlend
from ..training.config import InferenceConfig
from ..training.feature_regressor import FeatureRegressor

if TYPE_CHECKING:
    from ..columns import ColumnEncoder


@dataclass(frozen=True)
class FitResult:
    """All fitted state; the estimator's attributes are derived from it.

    Args:
        encoder: The trained model, with this rank's embedding table rows.
        embeddings: This rank's embeddings and refinement features.
        adjacency: The adjacency matrix, with a mean edge weight of 1.
        blend: The feature weight.
        edges_significant: Whether the edges are used and are not random.
        regressor: The feature projection and the regression from features to
            embeddings, if the features are used.
        inference_config: How to apply ``encoder`` to another graph.
        clustering: The partition, its hierarchy and its stability.
        lineage: The public cluster number of each cluster index.
        seed: The seed of the fit.
        duplicates: The reduction that was applied to duplicate edges.
        weight_transform: Maps input edge weights to those of ``adjacency``.
        weight_attribute: The attribute of a ``Data`` that the user selected as
            the edge weights.
        n_features_in: The number of feature columns, after any encoding.
        column_encoder: The encoding of the node table, if there was one.
        node_ids: The id of each node, if the input had ids.
        node_types: The type of each node, if the input had several types.
        n_neighbors: The number of neighbors of each node, if the fit built the
            edges by a nearest-neighbor search. Otherwise 0.
        edges_from_features: Whether the edges connect nodes by the similarity
            of their features, and are thus no evidence of clusters.
    """

    encoder: S3GC
    embeddings: NodeEmbeddings
    adjacency: Csr
    blend: FeatureBlend
    edges_significant: bool
    regressor: FeatureRegressor | None
    inference_config: InferenceConfig
    clustering: Clustering
    lineage: Lineage
    seed: int
    duplicates: str
    weight_transform: WeightTransform
    weight_attribute: str | None
    n_features_in: int
    column_encoder: 'ColumnEncoder | None'
    node_ids: np.ndarray | None
    node_types: pd.Categorical | None
    n_neighbors: int
    edges_from_features: bool

    @property
    def num_nodes(self) -> int:
        return self.adjacency.num_cols

    @property
    def partition(self) -> Partition:
        return self.clustering.partition

    def get_cluster_numbers(self, labels: Tensor) -> Tensor:
        """Maps cluster indices to cluster numbers, and -1 to -1."""
        numbers = np.append(self.lineage.numbers, -1)
        return torch.from_numpy(numbers).to(labels.device)[labels]

    def order_by_number(self, values: Tensor) -> np.ndarray:
        """Returns a copy of ``values`` with the row of each cluster at its
        number, and NaN at unused numbers."""
        numbers = self.lineage.numbers
        shape = numbers.max() + 1, *values.shape[1:]
        out = np.full(shape, np.nan, np.float32)
        out[numbers] = values.cpu().numpy()
        return out

    def get_node_ids(self) -> np.ndarray:
        """Returns ``node_ids``, or the node indices if there are no ids."""
        if self.node_ids is None:
            return np.arange(self.num_nodes)
        return self.node_ids


def build_node_frame(
    node_ids: np.ndarray,
    labels: Tensor,
    confidence: Tensor,
    second_labels: Tensor,
) -> pd.DataFrame:
    """Returns the table of ``to_frame`` and ``predict_frame``."""
    return pd.DataFrame(
        {
            'node': node_ids,
            'cluster': labels.cpu().numpy(),
            'confidence': confidence.cpu().numpy(),
            'second_choice': second_labels.cpu().numpy(),
        }
    )
