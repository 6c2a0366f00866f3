"""Similarities and edge weights between clusters."""

import numpy as np
import pandas as pd
import torch

from .. import ops
from ..cluster import group_centers
from ..data.csr import Csr
from ..data.edge_sample import EdgeSample

NUM_SAMPLE_EDGES = 2**17


def find_nearest_clusters(centers: np.ndarray) -> np.ndarray:
    """Returns, for each of ``centers``, the index of the other center with the
    highest cosine similarity, or -1 if there is none. Many centers are searched
    only within groups of similar ones."""
    if len(centers) == 1:
        return np.array([-1])
    unit_centers = ops.normalize_rows(torch.tensor(centers))
    nearest = np.empty(len(centers), np.int64)
    for group in group_centers(unit_centers, torch.Generator().manual_seed(0)):
        similarity = unit_centers[group] @ unit_centers[group].t()
        nearest[group] = group[similarity.fill_diagonal_(-torch.inf).argmax(1)]
    return nearest


def compute_inter_cluster_weights(
    adjacency: Csr, labels: np.ndarray
) -> pd.DataFrame:
    """Returns the fraction ``share`` of the edge weight between clusters ``a``
    and ``b``, in descending order, estimated from ``NUM_SAMPLE_EDGES``."""
    generator = torch.Generator().manual_seed(0)
    edges = EdgeSample.sample(adjacency, NUM_SAMPLE_EDGES, generator)
    endpoint_labels = labels[edges.edge_index.cpu().numpy()]
    weight = edges.weight.double().cpu().numpy()
    pairs = pd.DataFrame(
        {
            'a': endpoint_labels.min(0),
            'b': endpoint_labels.max(0),
            'share': weight / weight.sum(),
        }
    )
    pairs = pairs[pairs.a != pairs.b].groupby(['a', 'b'], as_index=False).sum()
    return pairs.sort_values('share', ascending=False, ignore_index=True)
