"""Tests for cluster structure in the edges, by link prediction."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..runtime import Workspace
from .edge_correlation import (
    EdgeCorrelation,
    compute_edge_correlation,
)
from .spectral_embedding import SpectralEmbedding

NUM_SPECTRAL_COMPONENTS = 48
# Graphs with fewer edges are cross-validated. Larger graphs hold out about 10%
# of their edges once.
MIN_HOLDOUT_GRAPH_EDGES = 1000
NUM_FOLDS = 5
MAX_HELD_OUT_EDGES = 4096


class LinkPredictionResult(NamedTuple):
    """The spectral embedding of all edges, and the correlation across held-out
    edges of embeddings that were computed without them."""

    spectral_features: Tensor
    correlation: EdgeCorrelation


def evaluate_link_prediction(
    adjacency: Csr,
    reference_edges: EdgeSample,
    hops: int,
    workspace: Workspace,
    seed: int,
    refinement_only: bool,
) -> LinkPredictionResult:
    """Computes a spectral embedding and evaluates it on held-out edges.

    Args:
        adjacency: The adjacency matrix.
        reference_edges: A sample of its edges; all of them on a small graph.
        hops: The estimated mean distance between nodes, which sets the number
            of iterations.
        workspace: The workspace of the embedding.
        seed: The seed of the folds and of the initial embedding.
        refinement_only: Whether only the read-out uses the embedding. One
            final iteration then suffices if under 1% of the edges were held
            out.
    """
    num_edges = len(adjacency.col) // 2
    generator = torch.Generator().manual_seed(seed)
    if num_edges < MIN_HOLDOUT_GRAPH_EDGES:
        held_out_samples = reference_edges.split(NUM_FOLDS, generator)
    else:
        sample_size = min(num_edges // 10, MAX_HELD_OUT_EDGES)
        held_out_samples = [
            EdgeSample.sample(adjacency, sample_size, generator)
        ]
    folds = []
    for held_out in held_out_samples:
        embedding = SpectralEmbedding(
            adjacency, NUM_SPECTRAL_COMPONENTS, seed, workspace
        )
        folds.append((embedding.run_iterations(hops + 2, held_out), held_out))
    correlation = compute_edge_correlation(folds, reference_edges, workspace)
    del folds

    is_converged = refinement_only and 100 * len(held_out.weight) < num_edges
    spectral_features = embedding.run_iterations(1 if is_converged else hops)
    return LinkPredictionResult(spectral_features, correlation)
