"""Selects ``feature_weight`` from statistical tests.

The weight only excludes an input, edges or features, that has no usable
structure. If both remain, the read-out compares their views.
:class:`FeatureBlend` defines what a weight means.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..data.csr import Csr
from ..data.edge_sample import EdgeSample
from ..preprocessing.bias_column import is_low_dimensional
from ..preprocessing.edge_correlation import (
    NUM_TESTED_COMPONENTS,
    EdgeCorrelation,
    compute_edge_correlation,
    sample_two_hop_pairs,
)
from ..preprocessing.feature_blend import (
    BALANCED_WEIGHT,
    MIN_TESTED_EDGES,
    FeatureBlend,
)
from ..preprocessing.link_prediction import (
    LinkPredictionResult,
    evaluate_link_prediction,
)
from ..runtime import Workspace
from .feature_rank import estimate_feature_rank

# Calls its argument, or returns the result that an earlier run saved.
LinkPredictionCache = Callable[
    [Callable[[], LinkPredictionResult]], LinkPredictionResult
]


@dataclass(frozen=True)
class FeatureWeightConfig:
    """The thresholds of :func:`estimate_feature_weight`.

    *Tuned* values were set by hand on generated graphs and the benchmark's
    development graphs. *Conventional* values are significance levels.

    Args:
        sample_size: The number of edges that the correlation is measured on.
            Derived: the standard error is at most about 0.004.
        max_sample_size: The upper bound of that number, in edges. A cost limit.
        wide_sample_size: The number of edges on which all components are
            tested, if the top ones do not correlate. A cost limit.
        reference_degree: The mean degree above which the sample size grows in
            proportion, since diffusion averages over more neighbors. Tuned.
        min_tested_edges: The minimum number of undirected edges for link
            prediction. Tuned.
        link_prediction_z_score: The z-score of held-out edges above which the
            edges have cluster structure. Conventional.
        small_graph_z_score: The z-score of the feature correlation from which
            the features take precedence on a graph that is too small for link
            prediction. Conventional.
        feature_z_score: The z-score above which the features correlate across
            edges. Tuned.
        feature_correlation: The corresponding threshold of the correlation's
            lower bound. Tuned.
        strong_z_score: The z-score above which either test is conclusive.
            Tuned.
        strong_correlation: The corresponding threshold of the correlation's
            lower bound. Tuned.
        sufficient_rank: The rank of the features from which link prediction,
            which takes most of the time, is skipped. A cost limit.
        low_dimensional_weight: The weight of low-dimensional features in place
            of 0.5, if the edges have cluster structure. Tuned.
    """

    sample_size: int = 2**16
    max_sample_size: int = 2**20
    wide_sample_size: int = 2**15
    reference_degree: float = 30
    min_tested_edges: int = MIN_TESTED_EDGES
    link_prediction_z_score: float = 4
    small_graph_z_score: float = 3
    feature_z_score: float = 8
    feature_correlation: float = 0.1
    strong_z_score: float = 16
    strong_correlation: float = 0.25
    sufficient_rank: int = 16
    low_dimensional_weight: float = 0.3

    def is_significant(self, correlation: EdgeCorrelation) -> bool:
        return (
            correlation.z_score > self.feature_z_score
            or correlation.lower_bound > self.feature_correlation
        )

    def is_strong(self, correlation: EdgeCorrelation) -> bool:
        return (
            correlation.z_score > self.strong_z_score
            or correlation.lower_bound > self.strong_correlation
        )


DEFAULT_CONFIG = FeatureWeightConfig()


class _FeatureTest(NamedTuple):
    """The leading columns of ``x``, and the edges that standardize them."""

    x: Tensor | None
    edges: EdgeSample
    column_count: int
    workspace: Workspace

    def correlate(self, pairs: EdgeSample) -> EdgeCorrelation:
        folds = [] if self.x is None else [(self.x, pairs)]
        return compute_edge_correlation(
            folds, self.edges, self.workspace, self.column_count
        )


class FeatureWeightEstimate(NamedTuple):
    """The result of :func:`estimate_feature_weight`.

    Args:
        blend: The feature weight.
        edges_significant: Whether either test rejects random edges.
        spectral_features: This rank's spectral embedding, if the encoder input
            includes it or it may have clusters that the features lack.
    """

    blend: FeatureBlend
    edges_significant: bool
    spectral_features: Tensor | None


def estimate_feature_weight(
    adjacency: Csr,
    x: Tensor | None,
    user_weight: float | None,
    hops: int,
    workspace: Workspace,
    seed: int,
    cache: LinkPredictionCache = lambda compute: compute(),
    is_imputed: bool = False,
    config: FeatureWeightConfig = DEFAULT_CONFIG,
) -> FeatureWeightEstimate:
    """Tests the features and the edges, and selects the feature weight.

    Args:
        adjacency: The adjacency matrix.
        x: This rank's compressed features. The weight is 0 without them.
        user_weight: A fixed weight, or :obj:`None` to estimate it.
        hops: The estimated mean distance between nodes.
        workspace: The workspace of ``x``.
        seed: The seed of the edge samples.
        cache: Wraps link prediction, which takes most of the time.
        is_imputed: Whether rows of ``x`` were imputed from neighbors, which
            makes any features correlate across edges.
        config: The thresholds.
    """
    num_entries, num_nodes = len(adjacency.col), adjacency.num_cols
    degree_ratio = max(num_entries / num_nodes / config.reference_degree, 1)
    generator = torch.Generator().manual_seed(seed)
    sample_size = int(config.sample_size * degree_ratio)
    edges = EdgeSample.sample(
        adjacency, min(sample_size, config.max_sample_size), generator
    )

    tested = _FeatureTest(x, edges, NUM_TESTED_COMPONENTS, workspace)
    correlation = tested.correlate(edges)
    if (
        x is not None
        and x.size(1) > NUM_TESTED_COMPONENTS
        and not config.is_significant(correlation)
    ):
        # Frequent words that ignore the clusters can fill the top components.
        sample = EdgeSample.sample(
            adjacency,
            config.wide_sample_size,
            torch.Generator().manual_seed(seed),
        )
        all_columns = _FeatureTest(x, sample, x.size(1), workspace)
        if config.is_significant(
            wide_correlation := all_columns.correlate(sample)
        ):
            tested, correlation = all_columns, wide_correlation
    features_correlate = config.is_significant(correlation)
    is_conclusive = config.is_strong(correlation)
    rank = (
        0 if x is None else estimate_feature_rank(x, adjacency, workspace, seed)
    )
    features_suffice = (
        is_conclusive and rank >= config.sufficient_rank and not is_imputed
    )

    # The weight that applies if the edges have cluster structure.
    if x is not None and user_weight is not None:
        blend = FeatureBlend(user_weight)
    elif x is None or not (features_correlate or rank):
        blend = FeatureBlend(0.0)
    elif is_low_dimensional(x):
        blend = FeatureBlend(config.low_dimensional_weight)
    else:
        blend = FeatureBlend(BALANCED_WEIGHT)
    refinement_only = not blend.uses_spectral_input

    @functools.cache
    def run_link_prediction() -> LinkPredictionResult:
        return cache(
            lambda: evaluate_link_prediction(
                adjacency, edges, hops, workspace, seed, refinement_only
            )
        )

    if features_suffice or not blend.uses_edges:
        edges_cluster = False
    elif num_entries >= 2 * config.min_tested_edges:
        held_out = run_link_prediction().correlation
        edges_cluster = held_out.z_score > config.link_prediction_z_score
        is_conclusive |= config.is_strong(held_out)
    else:
        # Untested edges are assumed to have cluster structure, unless the
        # features correlate across them or the mean degree is below 1.
        features_lead = x is not None and (
            correlation.z_score >= config.small_graph_z_score
            or num_entries < num_nodes
        )
        edges_cluster = num_entries > 0 and not features_lead

    edges_significant = edges_cluster or features_correlate
    if x is not None and user_weight is None:
        if not edges_cluster:
            blend = FeatureBlend(BALANCED_WEIGHT if features_correlate else 1.0)
        if blend.uses_features and edges_significant and not is_conclusive:
            # The edges are heterophilous if nodes differ more from their
            # neighbors than from their neighbors' neighbors.
            pairs = sample_two_hop_pairs(adjacency, tested.edges, generator)
            if len(pairs.weight):
                two_hop = tested.correlate(pairs)
                # Two weak correlations can differ by sampling error, which
                # must not exclude edges that have cluster structure.
                is_reliable = not edges_cluster or two_hop.lower_bound > min(
                    correlation.value, config.feature_correlation
                )
                if two_hop.value > correlation.value and is_reliable:
                    blend = FeatureBlend(1.0)

    needs_spectral = blend.uses_spectral_input or (
        edges_cluster and not blend.features_dominate
    )
    return FeatureWeightEstimate(
        blend,
        edges_significant and blend.uses_edges,
        run_link_prediction().spectral_features if needs_spectral else None,
    )
