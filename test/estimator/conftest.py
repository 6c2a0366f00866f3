import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph


@pytest.fixture
def separable_graph():
    """Four clusters that both the edges and the features separate."""
    return planted_graph(600, 4, edge_signal=0.85, feature_signal=5, seed=1)


@pytest.fixture
def make_cliques():
    """Returns the ``edge_index`` of disjoint cliques, in one direction."""

    def make_edge_index(clique_count, clique_size):
        blocks = [torch.ones(clique_size, clique_size).triu(1)] * clique_count
        return torch.block_diag(*blocks).nonzero().t()

    return make_edge_index


@pytest.fixture
def compute_nmi():
    """Returns NMI × 100 of ``labels``, or of a fit with the true k."""

    def compute_score(data, labels=None, seed=0, **params):
        has_class = data.y >= 0
        if labels is None:
            n_clusters = len(data.y[has_class].unique())
            model = S3GCClustering(n_clusters, random_state=seed, **params)
            labels = model.fit_predict(data)
        y, labels = data.y[has_class], torch.as_tensor(labels)[has_class]
        return 100 * normalized_mutual_info_score(y, labels)

    return compute_score
