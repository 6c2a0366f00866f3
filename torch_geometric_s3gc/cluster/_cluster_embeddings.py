"""The estimator's read-out, for the embeddings of any encoder."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from .. import ops
from ..data import Graph
from ..data.conversion import as_tensor
from ..data.csr import Csr
from ..data.edge_list import EdgeList
from ..data.edge_sample import EdgeSample
from ..data.transform_config import get_transform_config
from ..preprocessing.bias_column import append_bias_column
from ..preprocessing.edge_correlation import compute_edge_correlation
from ..preprocessing.feature_blend import MIN_TESTED_EDGES, FeatureBlend
from ..preprocessing.hop_weights import estimate_hop_count
from ..preprocessing.link_prediction import evaluate_link_prediction
from ..preprocessing.pca import Projection
from ..runtime import Workspace
from ..utils.sampling import resolve_seed
from ..utils.torch_modes import reset_torch_modes
from ..utils.validation import check_integer
from .clustering import Clustering
from .config import ReadoutConfig
from .context import ClusteringContext
from .embeddings import NodeEmbeddings
from .readout import fit_mixture_readout
from .validation import check_cluster_counts

MAX_COLUMNS = 128  # Cost: the mixture is quadratic in the number of columns.
NUM_FEATURE_COLUMNS = 24
NORM_TOLERANCE = 0.01  # Allows for the rounding of bfloat16.
MIN_EDGE_Z_SCORE = 4  # A conventional significance level.


class ClusteringResult:
    r"""The result of :func:`cluster_embeddings`, on the embeddings' device.

    Attributes:
        labels (torch.Tensor): Each node's cluster, by descending cluster size.
        confidence (torch.Tensor): The confidence in each label, from 0 to 1.
        second_labels (torch.Tensor): The next most probable cluster, or -1.
        n_clusters (int): The number of clusters.
    """

    def __init__(self, clustering: Clustering) -> None:
        self._clustering, partition = clustering, clustering.partition
        self.labels = partition.labels.long()
        self.confidence = partition.confidence
        self.second_labels = partition.second_labels.long()
        self.n_clusters = partition.n_clusters

    @property
    @reset_torch_modes()
    def level_n_clusters(self) -> list[int]:
        r"""The number of clusters at each level, from the coarsest."""
        return self._clustering.hierarchy.level_n_clusters

    @property
    @reset_torch_modes()
    def stability(self) -> Tensor:
        r"""The stability of each cluster, from 0 to 1."""
        return self._clustering.stability

    @reset_torch_modes()
    def get_labels(self, level: int) -> Tensor:
        r"""Returns each node's cluster at one level of the hierarchy."""
        return self._clustering.hierarchy.get_labels(level)

    def __repr__(self) -> str:
        return f'{type(self).__name__}(n_clusters={self.n_clusters})'


@reset_torch_modes()
def cluster_embeddings(
    z: Any,
    data: Data,
    n_clusters: int | str = 'auto',
    *,
    min_cluster_size: int = 1,
    max_cluster_size: int | None = None,
    seed: int | None = None,
) -> ClusteringResult:
    r"""Clusters node embeddings with the read-out of :class:`S3GCClustering`,
    on their device.

    If :obj:`data` is from :class:`S3GCTransform`, the read-out also uses the
    features, and prefers their smoothed views to :obj:`z` if those give better
    clusters. Otherwise it uses only :obj:`z` and the edges, and the edges only
    if :obj:`z` correlates across them.

    Args:
        z (torch.Tensor): One row per node, from any encoder. It is reduced to
            at most 128 normalized principal components, unless it is already in
            that form and :obj:`data` is from :class:`S3GCTransform`.
        data (Data): The graph.
        n_clusters (int or str, optional): The number of clusters, or
            :obj:`'auto'`, which returns one cluster if there is no significant
            structure. (default: :obj:`'auto'`)
        min_cluster_size (int, optional): The minimum number of nodes in a
            cluster. (default: :obj:`1`)
        max_cluster_size (int, optional): The maximum. (default: :obj:`None`)
        seed (int, optional): The random seed.
            (default: drawn from torch's global generator)
    """
    config = get_transform_config(data)
    edges = EdgeList.from_data(data)
    z = _parse_embeddings(z, edges.num_nodes)
    cluster_count, min_size, max_size = check_cluster_counts(
        n_clusters, min_cluster_size, max_cluster_size, len(z)
    )
    seed = check_integer('seed', resolve_seed(seed), low=0)

    duplicates = config.duplicates if config else 'sum'
    graph = Graph(edges.to_adjacency(duplicates=duplicates, device=z.device))
    adjacency = graph.to(z.device).with_unit_weights(True).adjacency
    workspace = Workspace.on_device(len(z), z.device)
    is_reusable = config is not None and _is_normalized(z)
    z = z.clone() if is_reusable else _compute_components(z, workspace, seed)
    if config is None:
        edges_significant = _test_edge_correlation(
            z, adjacency, workspace, seed
        )
        edge_confidence = float(edges_significant)
        if cluster_count is None and edges_significant:
            # An encoder can memorize the edges of a random graph.
            edges_significant = _test_held_out_edges(adjacency, workspace, seed)
        # The leading components serve as the feature block, without which the
        # gap test fails and small components of the graph determine the count.
        x = z[:, :0]
        if cluster_count is None or not edges_significant:
            x = ops.normalize_rows(z[:, :NUM_FEATURE_COLUMNS])
        mask = torch.ones(len(z), dtype=torch.bool, device=z.device)
        embeddings = NodeEmbeddings(workspace, z, x, mask, x.size(1))
    else:
        width = config.num_feature_columns + sum(config.view_widths)
        embeddings = NodeEmbeddings(
            workspace,
            z,
            data.s3gc_views[:, :width].to(z.device),
            data.s3gc_informative.to(z.device),
            config.num_feature_columns,
            config.view_widths,
        )
        edges_significant = config.edges_significant
        edge_confidence = FeatureBlend(config.feature_weight).edge_confidence

    context = ClusteringContext(
        embeddings,
        adjacency,
        edge_confidence,
        edges_significant,
        fit_mixture_readout,
        ReadoutConfig(min_cluster_size=min_size, max_cluster_size=max_size),
        seed,
        config is not None
        and FeatureBlend(config.feature_weight).uses_spectral_input,
    )
    return ClusteringResult(Clustering.compute(context, cluster_count))


def _parse_embeddings(value: Any, num_nodes: int) -> Tensor:
    z = as_tensor('z', value).detach().float()
    if z.dim() != 2 or len(z) != num_nodes or z.numel() == 0:
        raise ValueError(
            f"'z' must be a non-empty matrix with data.num_nodes={num_nodes} "
            f'rows (got shape {list(z.shape)})'
        )
    if not torch.stack(torch.aminmax(z)).isfinite().all():
        raise ValueError("'z' must be finite in float32")
    return z


def _is_normalized(z: Tensor) -> bool:
    norm = z.norm(dim=1)
    is_valid = ((norm - 1).abs() < NORM_TOLERANCE) | (norm == 0)
    return z.size(1) <= MAX_COLUMNS and bool(is_valid.all())


def _compute_components(z: Tensor, workspace: Workspace, seed: int) -> Tensor:
    """Returns principal components with rows of unit norm, which the read-out
    requires."""
    z = z / z.abs().max().clamp(min=torch.finfo(z.dtype).tiny)
    generator = torch.Generator().manual_seed(seed)
    projection = Projection.fit(z, MAX_COLUMNS, generator, scaled=True)
    components = projection(z, workspace).div_(projection.variance**0.5 or 1)
    return ops.normalize_rows(append_bias_column(components))


def _test_edge_correlation(
    z: Tensor, adjacency: Csr, workspace: Workspace, seed: int
) -> bool:
    """Returns whether ``z`` correlates significantly across the edges."""
    edges = _sample_edges(adjacency, seed)
    correlation = compute_edge_correlation([(z, edges)], edges, workspace)
    return correlation.z_score > MIN_EDGE_Z_SCORE


def _test_held_out_edges(
    adjacency: Csr, workspace: Workspace, seed: int
) -> bool:
    """Returns whether the edges have cluster structure, or are too few for the
    test."""
    if len(adjacency.col) < 2 * MIN_TESTED_EDGES:
        return True
    edges, hops = _sample_edges(adjacency, seed), estimate_hop_count(adjacency)
    _, correlation = evaluate_link_prediction(
        adjacency, edges, hops, workspace, seed, refinement_only=True
    )
    return correlation.z_score > MIN_EDGE_Z_SCORE


def _sample_edges(adjacency: Csr, seed: int) -> EdgeSample:
    generator = torch.Generator().manual_seed(seed)
    return EdgeSample.sample(
        adjacency, ReadoutConfig.num_sample_edges, generator
    )
