import pytest

from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.runtime import Workspace
from torch_geometric_s3gc.training.feature_rank import estimate_feature_rank


@pytest.mark.parametrize('max_columns', [5, 32])
@pytest.mark.parametrize(
    ('n_clusters', 'edge_signal', 'feature_signal', 'expected'),
    [(2, 0.8, 4, 1), (9, 0.8, 4, 8), (9, 0, 4, 0), (9, 0.8, 0, 0)],
)
def test_rank_is_that_of_the_cluster_means(
    n_clusters, edge_signal, feature_signal, expected, max_columns
):
    data = planted_graph(
        3000,
        n_clusters,
        num_features=32,
        edge_signal=edge_signal,
        feature_signal=feature_signal,
    )
    workspace = Workspace(3000, max_columns=max_columns)
    adjacency = Graph.read(data).adjacency
    assert estimate_feature_rank(data.x, adjacency, workspace, 0) == expected
