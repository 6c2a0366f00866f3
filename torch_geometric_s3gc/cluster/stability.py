"""Measures how well each cluster is reproduced under resampling."""

from dataclasses import replace

import torch
from torch import Tensor

from .assignment import assign_nodes
from .components import label_components
from .context import ClusteringContext
from .labels import count_clusters, intersect_labels
from .model_selection import Selection, select_clusters

# Replicates, of which a graph above LARGE_GRAPH_NODES has one fewer; cost.
REPLICATE_COUNT, LARGE_GRAPH_NODES = 3, 2**17
# Empirical. With it, the stability matches the agreement between seeds.
RESAMPLING_FRACTION = 0.5


def compute_stability(
    context: ClusteringContext, selection: Selection, labels: Tensor
) -> Tensor:
    """Returns each cluster's mean Jaccard index with its best match in
    replicates (Hennig, 2007). All ranks must call it.

    A replicate has another seed, and a random subset of the nodes or random
    edge weights, which approximate another training run. It selects its own
    number of clusters if ``selection`` was automatic.
    """
    stability = labels.new_zeros(count_clusters(labels), dtype=torch.float32)
    generator = context.create_generator()
    replicate_count = REPLICATE_COUNT - (len(labels) > LARGE_GRAPH_NODES)
    for _ in range(replicate_count):
        replicate = _resample_context(context, selection, generator)
        candidate: tuple[Selection, Tensor | None] = selection, None
        if selection.scores is not None:
            candidate = select_clusters(replicate)
        assignment = assign_nodes(replicate, *candidate)
        other_labels = 0 * labels if assignment is None else assignment.labels
        stability += compute_best_jaccard(labels, other_labels)
    stability /= replicate_count
    if context.edges_define_clusters and not context.embeddings.x.size(1):
        return stability.minimum(_compute_connected_fraction(context, labels))
    return stability


def _compute_connected_fraction(
    context: ClusteringContext, labels: Tensor
) -> Tensor:
    """Returns the fraction of each cluster that is in its main component, not
    counting isolated nodes.

    Without features, only the random initialization joins components, and the
    replicates share it.
    """
    components = label_components(context)
    parts = intersect_labels(labels, components)
    has_edges = context.adjacency.rowptr.diff() > 0
    part_sizes = (torch.bincount(parts)[parts] * has_edges).float()
    largest = part_sizes.new_ones(count_clusters(labels))
    largest.scatter_reduce_(0, labels.long(), part_sizes, 'amax')
    sizes = torch.bincount(labels[has_edges], minlength=len(largest))
    return largest / sizes.clamp(min=1)


def compute_best_jaccard(labels: Tensor, other_labels: Tensor) -> Tensor:
    """Returns the largest Jaccard index of each cluster of ``labels`` with any
    cluster of ``other_labels``."""
    sizes, other_sizes = torch.bincount(labels), torch.bincount(other_labels)
    keys = labels.long() * len(other_sizes) + other_labels
    keys, overlap = keys.unique(return_counts=True)
    cluster, other_cluster = keys // len(other_sizes), keys % len(other_sizes)
    jaccard = overlap / (sizes[cluster] + other_sizes[other_cluster] - overlap)
    result = jaccard.new_zeros(len(sizes))
    return result.scatter_reduce_(0, cluster, jaccard, 'amax')


def _resample_context(
    context: ClusteringContext, selection: Selection, generator: torch.Generator
) -> ClusteringContext:
    config = replace(
        context.config,
        resampling_fraction=RESAMPLING_FRACTION,
        # Community detection visits every edge, so it runs only if it was
        # selected.
        use_communities=selection.is_communities,
    )
    seed = int(torch.randint(2**31, (), generator=generator))
    return replace(context, config=config, seed=seed)
