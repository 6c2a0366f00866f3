"""Finds the connected components that are clusters, and those that are too
small to define one."""

import dataclasses
import math

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..utils.chunking import split_csr_rows
from .affinity_graph import AffinityGraph, sample_row_entries
from .communities import find_components
from .context import ClusteringContext
from .embeddings import NodeEmbeddings

# Each iteration at most doubles the distance that a label has propagated. A
# component that has not converged after the last one is treated as large.
NUM_ITERATIONS = 4
# A component is small below this fraction of the mean size of the clusters that
# the largest component alone would be divided into; empirical.
SMALL_COMPONENT_FRACTION = 0.1
# A read-out misses components only if they are elongated, and it then cuts few
# edges. Above this fraction, components are not computed; cost.
MAX_CUT_FRACTION = 0.1


def label_components(context: ClusteringContext) -> Tensor:
    """Returns the connected component of each node, equal on all ranks."""
    generator, workspace = (
        context.create_generator(),
        context.embeddings.workspace,
    )
    matrix = sample_row_entries(context.adjacency, workspace, generator)
    graph = AffinityGraph.from_matrix(matrix, workspace)
    return context.communicator.broadcast(find_components(graph, generator))


def find_missed_components(
    context: ClusteringContext, labels: Tensor, n_clusters: int
) -> tuple[Tensor, int] | None:
    """Returns the components and the minimum size of a large one, if there are
    ``n_clusters`` large ones with nearly all edges, and ``labels`` cuts edges.

    Embeddings describe a few hops around a node, so the two ends of a long
    chain are no more similar than nodes of different components.
    """
    if not (context.edges_define_clusters and context.config.use_components):
        return None
    edges = EdgeSample.sample(
        context.adjacency,
        context.config.num_sample_edges,
        context.create_generator(),
    )
    source, target = labels[edges.edge_index]
    if not 0 < (source != target).sum() < MAX_CUT_FRACTION * len(source):
        return None
    components = label_components(context)
    sizes = torch.bincount(components)
    min_size = math.ceil(SMALL_COMPONENT_FRACTION * len(labels) / n_clusters)
    min_size = max(min_size, context.config.min_cluster_size, 2)
    large_sizes = sizes[sizes >= min_size]
    is_match = len(large_sizes) == n_clusters and (
        large_sizes.sum()
        >= (1 - SMALL_COMPONENT_FRACTION) * (sizes * (sizes > 1)).sum()
    )
    return (components, min_size) if is_match else None


def exclude_small_components(
    embeddings: NodeEmbeddings, adjacency: Csr, n_clusters: int
) -> NodeEmbeddings:
    """Returns ``embeddings`` to draw a read-out's sample from.

    In a small component, the embedding of a node without features is arbitrary,
    and would distort the clusters of the large components if it were sampled.
    """
    workspace = embeddings.workspace
    features = embeddings.x[:, : embeddings.num_feature_columns]
    has_features = workspace.all_gather(features.any(1))
    if len(adjacency.col) == 0 or has_features.all():
        return embeddings
    is_small = mark_small_components(adjacency, n_clusters)
    mask = embeddings.informative_mask & (has_features | ~is_small)
    return dataclasses.replace(embeddings, informative_mask=mask)


def mark_small_components(adjacency: Csr, n_clusters: int) -> Tensor:
    """Marks the nodes of components that are negligible relative to the
    largest."""
    num_nodes, rowptr = adjacency.num_cols, adjacency.rowptr
    labels = torch.arange(num_nodes, dtype=torch.int32, device=rowptr.device)
    chunks = split_csr_rows(rowptr, len(adjacency.col), 1)
    for _ in range(NUM_ITERATIONS):
        for rows, entries in chunks:
            neighbor_labels = labels.index_select(0, adjacency.col[entries])
            row = torch.repeat_interleave(
                rowptr[rows.start : rows.stop + 1].diff(),
                output_size=len(neighbor_labels),
            )
            labels[rows].scatter_reduce_(0, row, neighbor_labels, 'amin')
        labels = labels.index_select(0, labels)

    unweighted = adjacency.with_values(None)
    is_border = unweighted.sum_intra_cluster(labels, labels) < rowptr.diff()
    border_counts = torch.zeros_like(labels).index_add_(
        0, labels, is_border.int()
    )
    is_converged = border_counts[labels] == 0
    size = torch.bincount(labels)[labels] * is_converged
    largest_size = size.max().maximum((~is_converged).sum())
    max_size = SMALL_COMPONENT_FRACTION * largest_size / n_clusters
    return is_converged & (size < max_size)
