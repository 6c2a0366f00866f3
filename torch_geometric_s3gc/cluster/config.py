"""The thresholds that determine the clusters for given embeddings."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ReadoutConfig:
    """Settings of the read-out, the step from embeddings to labels.

    Each comment gives the unit of a value and its origin. *Empirical* values
    have no derivation, so changing one requires ``benchmark.quality``. *Cost*
    values bound the run time or memory. ``k`` is the number of clusters.
    """

    #: Nodes; set by the user.
    min_cluster_size: int = 1
    max_cluster_size: int | None = None

    #: Whether the communities of the edges are candidates when k is selected.
    use_communities: bool = True
    #: Whether k large connected components replace the read-out's k clusters.
    use_components: bool = True

    # The subsample.

    #: Nodes; cost. The sample has ``sample_nodes_per_cluster * k`` nodes,
    #: clipped to this range.
    min_sample_nodes: int = 2**14
    max_sample_nodes: int = 2**18
    sample_nodes_per_cluster: int = 512
    #: Nodes; empirical. This lower bound overrides ``max_sample_nodes``.
    min_sample_nodes_per_cluster: int = 16
    #: Undirected edges; cost.
    num_sample_edges: int = 2**16
    #: Fraction of the nodes; below 1 only in the replicates that measure the
    #: stability, in which the communities' edge weights are also resampled.
    resampling_fraction: float = 1.0

    # Initialization by over-clustering and merging.

    #: Clusters, as ``(a, b)`` for ``a * k + b``; empirical. Each pair gives one
    #: over-clustering.
    overcluster_counts: tuple[tuple[int, int], ...] = ((2, 2), (3, 4), (5, 6))
    #: Sampled nodes times clusters; cost. Above it, there is one
    #: over-clustering, with ``overcluster_factor * k`` clusters.
    max_search_cost: int = 2**19
    overcluster_factor: int = 3
    #: Clusters; cost. Merging is quadratic in ``k``, and is skipped above it.
    max_merged_clusters: int = 512
    #: Exponents of the assortativity, relative to the explained variance;
    #: empirical. Each gives one merge of each over-clustering.
    assortativity_weights: tuple[float, ...] = (0, 1, 2, 4)

    # Expectation maximization (EM).

    #: Mean within-cluster variances; empirical. This ridge keeps directions in
    #: which training has reduced the variance from dominating the distance.
    covariance_shrinkage: float = 1.5
    #: Factor on the log-likelihood; empirical. It compensates for the ridge,
    #: which flattens the posteriors so that close components would collapse.
    inverse_temperature: float = 2.0
    #: Nodes; cost. Initializations are compared on this many nodes, or on
    #: ``trial_nodes_per_cluster * k`` if that is more.
    min_trial_nodes: int = 6000
    trial_nodes_per_cluster: int = 24
    #: Edges; cost. Initializations are compared on this many edges.
    min_trial_edges: int = 8192
    trial_edges_per_cluster: int = 256
    #: EM iterations for each initialization, and for the best one; cost.
    num_trial_iterations: int = 8
    max_final_iterations: int = 20
    #: EM iterations times sampled nodes times clusters; cost.
    max_refinement_cost: int = 10**9

    # The score of a candidate mixture: within a view, ``edge_association *
    # (explained_variance + offset) * separation``.

    #: Fractions of the features' variance; empirical. The offset limits the
    #: effect of features that no candidate explains. It is higher in the
    #: spectral view, since the others explain some variance even of noise.
    explained_variance_offset: float = 0.02
    spectral_variance_offset: float = 0.035
    #: Mean total variances; empirical. The ridge in Wilks' lambda.
    separation_ridge: float = 0.05
    #: Log-scores, as ``(a, b)`` for ``a + b / mean_degree**2``; empirical. A
    #: view must exceed the embeddings by this margin, since smoothing fits the
    #: noise in a sparse graph's edges, on which the association is measured.
    view_margin: tuple[float, float] = (0.03, 2)
    #: The additional lead, in the logarithm of the score, that the spectral
    #: view needs. Its clusters can be unrelated to those of the features, so a
    #: near tie would make the result depend on the seed; empirical.
    spectral_margin: float = 0.08
    #: The fraction of a candidate's edge association that the final EM must
    #: keep to be accepted; empirical, on generated tables.
    min_kept_association: float = 0.8

    #: Iterations of the block model, if its weight is 1; cost. 0 disables it.
    max_block_model_iterations: int = 4
    #: Fraction of the nodes; cost. It stops if fewer change their cluster.
    block_model_tolerance: float = 0.002

    # The gap test for cluster structure in the features.

    #: Nodes; cost.
    num_gap_test_nodes: int = 4096
    #: Clusters; empirical. The first count is always tested, and the others if
    #: there are ``min_gap_test_cluster_size`` nodes for each cluster.
    gap_test_cluster_counts: tuple[int, ...] = (2, 8, 32)
    min_gap_test_cluster_size: int = 5
    #: Ratio of the k-means inertia to that of the null model; empirical.
    max_inertia_ratio: float = 0.997
    #: Multiples of ``1 / sqrt(nodes * columns)``, the order of that ratio's
    #: sampling error, that are subtracted from the threshold; empirical.
    inertia_ratio_margin: float = 3
