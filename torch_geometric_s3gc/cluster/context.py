from dataclasses import dataclass, replace

import torch

from ..data.csr import Csr
from ..runtime.communicator import Communicator
from .config import ReadoutConfig
from .embeddings import NodeEmbeddings
from .readout import Readout
from .subsample import GraphSubsample


@dataclass(frozen=True)
class ClusteringContext:
    """Everything that determines the clusters of a trained graph.

    Args:
        embeddings: The rows to cluster.
        adjacency: All edges, on every rank.
        edge_confidence: The weight of the edges, in ``[0, 1]``.
        edges_significant: Whether the edges differ from a random graph's.
        readout: Fits a given number of clusters.
        config: The size limits and the thresholds.
        seed: The random seed, which is equal on all ranks.
        edges_define_clusters: Whether a cluster is a connected set of nodes.
            Otherwise the features may join nodes of different components, as
            they do for several samples of one tissue.
    """

    embeddings: NodeEmbeddings
    adjacency: Csr
    edge_confidence: float
    edges_significant: bool
    readout: Readout
    config: ReadoutConfig
    seed: int
    edges_define_clusters: bool = False

    @property
    def communicator(self) -> Communicator:
        return self.embeddings.workspace.communicator

    @property
    def modularity_weight(self) -> float:
        """The weight of the edges in the score of a clustering."""
        return self.edge_confidence * self.edges_significant

    @property
    def max_cluster_size(self) -> int:
        return self.config.max_cluster_size or len(self.embeddings)

    def create_generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(self.seed)

    def draw_subsample(self, n_clusters: int, **sizes: int) -> GraphSubsample:
        """Samples nodes and edges; ``sizes`` override fields of ``config``."""
        return GraphSubsample(
            self.embeddings,
            self.adjacency,
            n_clusters,
            replace(self.config, **sizes),  # type: ignore[arg-type]
            self.seed,
            self.edge_confidence,
        )
