import torch

from torch_geometric_s3gc.data import Graph
from torch_geometric_s3gc.data.edge_sample import EdgeSample
from torch_geometric_s3gc.preprocessing.edge_correlation import (
    compute_edge_correlation,
    sample_two_hop_pairs,
)
from torch_geometric_s3gc.runtime import Workspace


def test_alternating_ring_correlates_only_across_two_hops():
    nodes, generator = torch.arange(100), torch.Generator().manual_seed(0)
    edge_index = torch.stack([nodes, (nodes + 1) % 100])
    adjacency = Graph.read(edge_index=edge_index).adjacency
    edges = EdgeSample.sample(adjacency, 100, generator)
    pairs = sample_two_hop_pairs(adjacency, edges, generator)
    assert set((pairs.edge_index.diff(dim=0) % 100)[0].tolist()) == {2, 98}

    x = (nodes % 2).float()[:, None]
    values = [
        compute_edge_correlation([(x, sample)], edges, Workspace(100)).value
        for sample in (edges, pairs)
    ]
    torch.testing.assert_close(values, [-1.0, 1.0], rtol=0, atol=1e-4)
