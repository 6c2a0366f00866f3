import networkx as nx
import pytest
import torch

from torch_geometric_s3gc.cluster.components import mark_small_components
from torch_geometric_s3gc.data import Graph


@pytest.mark.parametrize(
    ('n_clusters', 'small_sizes'), [(2, {1, 2, 4}), (15, {1, 2}), (100, set())]
)
def test_components_below_a_tenth_of_a_cluster_are_small(
    n_clusters, small_sizes
):
    parts = [nx.path_graph(size) for size in (400, 4, 4, 2, 1)]
    graph = nx.disjoint_union_all([*parts, nx.complete_graph(30)])
    generator = torch.Generator().manual_seed(0)
    index = torch.randperm(len(graph), generator=generator)
    edge_index = index[torch.tensor(list(graph.edges)).t()]
    adjacency = Graph.read(
        edge_index=edge_index, num_nodes=len(graph)
    ).adjacency
    expected = [
        len(nx.node_connected_component(graph, node)) in small_sizes
        for node in graph
    ]
    assert (
        mark_small_components(adjacency, n_clusters)[index].tolist() == expected
    )
