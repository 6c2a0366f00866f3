import pytest

from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.store import build_store


@pytest.fixture(scope='session')
def data():
    """Large enough for mini-batches, and noisy enough to use every stage."""
    return planted_graph(5001, 5, edge_signal=0.6, feature_signal=1.5, seed=3)


@pytest.fixture
def store(data, tmp_path):
    return build_store(tmp_path / 'store', data.edge_index, data.x, data.y)
