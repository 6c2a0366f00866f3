"""Selects the central members of each cluster."""

from typing import Any

import numpy as np
import torch

from ..columns.factorize import format_value
from ..estimator import FitResult
from .column_values import truncate_text
from .enrichment import Record

NUM_MEMBERS = 5
CONFIDENCE_WEIGHT = 1e-3  # Breaks ties; the mean edge weight is 1.


def list_members(
    result: FitResult, labels: np.ndarray, ids: Any, names: Any
) -> list[list[Record]]:
    """Describes the central nodes of each cluster of ``labels``. ``ids`` and
    ``names`` have a value for each node, or are ``None``."""
    members: list[list[Record]] = [[] for _ in range(labels.max() + 1)]
    nodes, rowptr = _find_central_nodes(result, labels), result.adjacency.rowptr
    degrees = rowptr[nodes + 1] - rowptr[nodes]
    for node, degree in zip(nodes.tolist(), degrees.tolist()):
        member = {
            'id': str(node if ids is None else ids[node]),
            'degree': degree,
        }
        if names is not None and (name := format_value(names[node])):
            member['name'] = truncate_text(name)
        members[labels[node]].append(member)
    return members


def _find_central_nodes(result: FitResult, labels: np.ndarray) -> torch.Tensor:
    """Returns up to ``NUM_MEMBERS`` nodes of each cluster, the best first.

    Nodes are ranked by their edge weight inside the cluster times the fraction
    of their edge weight that it is, which demotes hubs of the entire graph.
    If the edges are not used, they are ranked by confidence.
    """
    adjacency = result.adjacency
    index = torch.from_numpy(labels).to(adjacency.device)
    score = CONFIDENCE_WEIGHT * result.partition.confidence.to(index.device)
    if result.blend.feature_weight < 1:
        degree = adjacency.sum_intra_cluster(index.int(), index.int()).float()
        score += degree.square_().div_(adjacency.sum_rows().clamp_(min=1e-12))

    index, n_clusters, nodes = index.long(), int(labels.max()) + 1, []
    for _ in range(NUM_MEMBERS):
        maxima = score.new_zeros(n_clusters)
        maxima.scatter_reduce_(0, index, score, 'amax')
        candidates = (score == maxima[index]).nonzero().squeeze(1)
        best_nodes = index.new_full((n_clusters,), len(labels))
        best_nodes.scatter_reduce_(0, index[candidates], candidates, 'amin')
        nodes.append(best_nodes[best_nodes < len(labels)])
        score[nodes[-1]] = -1
    return torch.cat(nodes)
