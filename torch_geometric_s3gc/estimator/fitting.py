"""Runs training and the read-out, and assembles their :class:`FitResult`."""

import dataclasses

from ..cluster import Clustering, ClusteringContext, Lineage
from ..data import Graph
from ..training.config import TrainingOptions
from ..training.pipeline import compute_embeddings
from ..training.progress import StageCallback
from .diagnostics import NoStructureWarning, warn_caller
from .inputs import InputGraph
from .params import ClusteringOptions
from .result import FitResult
from .session import FitSession

# The feature weight if the edges were derived from the features, so that the
# statistical tests do not apply. Empirical: a lower weight helps on manifolds,
# but loses up to 10 NMI points on overlapping Gaussians.
NEIGHBOR_GRAPH_WEIGHT = 0.75


def fit_graph(
    source: InputGraph,
    options: TrainingOptions,
    clustering: ClusteringOptions,
    session: FitSession,
    callback: StageCallback,
) -> FitResult:
    """Embeds and clusters the graph of ``session``."""
    graph, seed = session.graph, session.seed
    if source.edges_from_features and options.feature_weight is None:
        options = dataclasses.replace(
            options, feature_weight=NEIGHBOR_GRAPH_WEIGHT
        )
    training = compute_embeddings(
        graph, options, session.workspace, seed, session.checkpoint, callback
    )
    if not training.features_vary:
        _warn_constant_features(graph)
    edges_significant = (
        training.edges_significant and not source.edges_from_features
    )
    callback('Clustering')
    context = ClusteringContext(
        training.embeddings,
        graph.adjacency,
        training.blend.edge_confidence,
        edges_significant,
        clustering.readout,
        clustering.config,
        seed,
        training.blend.uses_spectral_input or source.edges_from_features,
    )
    clusters = _compute_clustering(context, clustering.n_clusters)
    return FitResult(
        encoder=training.encoder,
        embeddings=training.embeddings,
        adjacency=graph.adjacency,
        blend=training.blend,
        edges_significant=edges_significant,
        # The projections of imputed features are not kept.
        regressor=None if graph.imputed else training.regressor,
        inference_config=training.inference_config,
        clustering=clusters,
        lineage=Lineage.create(clusters.partition.n_clusters),
        seed=seed,
        duplicates=source.duplicates,
        weight_transform=graph.weight_transform,
        weight_attribute=source.weight_attribute,
        n_features_in=source.n_features_in,
        column_encoder=source.column_encoder,
        node_ids=source.node_ids,
        node_types=source.node_types,
        n_neighbors=source.n_neighbors,
        edges_from_features=source.edges_from_features,
    )


def recluster_result(
    result: FitResult, clustering: ClusteringOptions
) -> FitResult:
    """Returns ``result`` with the partition for ``clustering``."""
    context = dataclasses.replace(
        result.clustering.context,
        readout=clustering.readout,
        config=clustering.config,
    )
    clusters = _compute_clustering(context, clustering.n_clusters)
    drift = float(result.lineage.drift.mean())
    lineage = Lineage.create(clusters.partition.n_clusters, drift)
    return dataclasses.replace(result, clustering=clusters, lineage=lineage)


def _compute_clustering(
    context: ClusteringContext, n_clusters: int | None
) -> Clustering:
    clustering = Clustering.compute(context, n_clusters)
    if n_clusters is None and clustering.selection.n_clusters == 1:
        _warn_no_structure(
            context.config.min_cluster_size, clustering.partition.n_clusters
        )
    return clustering


def _warn_no_structure(min_size: int, n_clusters: int) -> None:
    condition = f' with min_cluster_size={min_size}' if min_size > 1 else ''
    result = (
        "all nodes are in one cluster; set 'n_clusters' to force a partition"
    )
    if n_clusters > 1:
        result = "the clusters only satisfy 'max_cluster_size'"
    warn_caller(
        'Neither the edges nor the features have significant cluster structure'
        f'{condition}, so {result}',
        NoStructureWarning,
    )


def _warn_constant_features(graph: Graph) -> None:
    """Warns if features that do not vary were passed, or are the only input."""
    if graph.num_nodes == 1:
        return
    if len(graph.adjacency.col) == 0:
        warn_caller(
            "The graph has no edges, and 'X' is absent or all its rows are "
            'identical, so any partition is arbitrary',
            NoStructureWarning,
        )
    elif graph.x is not None:
        warn_caller(
            "All rows of 'X' are identical, so only the edges determine the "
            'clusters'
        )
