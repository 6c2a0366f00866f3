import numpy as np
import pytest

from torch_geometric_s3gc.data import planted_graph


@pytest.fixture(scope='session')
def separable_graph():
    return planted_graph(
        120,
        3,
        num_features=16,
        edge_signal=0.95,
        feature_signal=6.0,
        imbalance=1.0,
    )


@pytest.fixture
def graph_directory(tmp_path, separable_graph):
    """Contains the graph as 'separable', and without ``x`` as 'featureless'."""
    keys = ['edge_index', 'y', 'num_nodes']
    arrays = {key: np.asarray(separable_graph[key]) for key in keys}
    np.savez(tmp_path / 'featureless.npz', **arrays)
    np.savez(tmp_path / 'separable.npz', x=separable_graph.x.numpy(), **arrays)
    return tmp_path
