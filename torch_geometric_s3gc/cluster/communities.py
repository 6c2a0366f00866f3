"""Modularity maximization on edges that are weighted by the embeddings.

A read-out is fitted on a sample, so it cannot resolve more than a few hundred
clusters. This multilevel local moving visits every node. Its rounds are
synchronous, so that they run in parallel and give one result on any number of
threads.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from ..data.csr import Csr
from .affinity_graph import AffinityGraph
from .labels import compute_modularity, count_clusters

# The resolution decreases geometrically from the number of nodes divided by
# NODES_PER_RESOLUTION, and then takes the final values; empirical.
NODES_PER_RESOLUTION, RESOLUTION_RATIO, MAX_GEOMETRIC_STEPS = 32, 4, 4
FINAL_RESOLUTIONS = (4.0, 2.0, 1.0, 0.5)

# Rounds of local moving from singletons, and from a coarser level; cost.
INITIAL_ROUNDS, REFINEMENT_ROUNDS = 12, 4


def list_resolutions(num_nodes: int) -> list[float]:
    """Returns descending resolutions, from small communities to large ones."""
    ratio = max(num_nodes / NODES_PER_RESOLUTION / FINAL_RESOLUTIONS[0], 1)
    count = math.ceil(math.log(ratio, RESOLUTION_RATIO))
    count = min(max(count, 1), MAX_GEOMETRIC_STEPS)
    return [
        *(
            FINAL_RESOLUTIONS[0] * ratio ** (1 - i / count)
            for i in range(count)
        ),
        *FINAL_RESOLUTIONS,
    ]


def generate_communities(
    graph: AffinityGraph, resolutions: list[float], generator: torch.Generator
) -> Iterator[Tensor]:
    """Yields consecutive int32 labels for each of the descending
    ``resolutions``.

    Each step merges the nodes of the last contracted graph, and then refines
    the result on each finer graph, so the results are not exactly nested.
    """
    levels: list[tuple[AffinityGraph, Tensor]] = []
    for resolution in resolutions:
        if levels:
            graph = graph.contract_clusters(levels[-1][1])
        merged = labels = graph.move_nodes(
            graph.create_singletons(), resolution, INITIAL_ROUNDS, generator
        )
        for finer_graph, parent in reversed(levels):
            labels = finer_graph.move_nodes(
                labels[parent], resolution, REFINEMENT_ROUNDS, generator
            )
        levels.append((graph, merged))
        yield labels


def find_components(graph: AffinityGraph, generator: torch.Generator) -> Tensor:
    """Returns the connected components, the communities at resolution 0."""
    labels = graph.create_singletons()
    while len(graph.matrix.col):
        parent = graph.move_nodes(
            graph.create_singletons(), 0.0, REFINEMENT_ROUNDS, generator
        )
        graph, labels = graph.contract_clusters(parent), parent[labels]
    return labels


def maximize_modularity(
    matrix: Csr, max_clusters: int, generator: torch.Generator
) -> float:
    """Returns the modularity that local moving reaches on the symmetric
    ``matrix`` with ``max_clusters``, not counting the small components."""
    graph = AffinityGraph.from_matrix(matrix)
    resolutions = [*FINAL_RESOLUTIONS[:-1], 1.0, 1.0]
    *_, labels = generate_communities(graph, resolutions, generator)
    if count_clusters(labels) > max_clusters:
        contracted = graph.contract_clusters(labels)
        size_rank = contracted.volume.argsort(descending=True).argsort().int()
        is_component = contracted.matrix.rowptr.diff() == 0
        merged = size_rank.where(is_component, size_rank % max_clusters)
        merged = contracted.move_nodes(
            merged, 1.0, 2 * INITIAL_ROUNDS, generator
        )
        labels = graph.move_nodes(
            merged[labels], 1.0, 2 * INITIAL_ROUNDS, generator
        )
    edge_index = torch.stack([matrix.get_row_indices(), matrix.col])
    return compute_modularity(labels[edge_index], matrix.values())
