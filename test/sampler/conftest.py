import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from torch_geometric_s3gc import ops


@pytest.fixture(
    params=[
        'builtin',
        pytest.param('torch_cluster', marks=pytest.mark.extensions),
        pytest.param('pyg_lib', marks=pytest.mark.extensions),
    ]
)
def backend(request):
    device = request.node.callspec.params.get('device', 'cpu')
    if request.param == 'pyg_lib' and device != 'cpu':
        pytest.skip("backend='pyg_lib' supports only the CPU")
    return request.param


@pytest.fixture(params=['auto', 'torch'])
def ops_backend(request):
    """Runs a test with the CPU kernels and with the reference operations."""
    with ops.backend(request.param):
        yield


@pytest.fixture
def ring():
    """A ring of 60 nodes, whose attributes equal their node indices."""
    nodes = torch.arange(60)
    edge_index = to_undirected(torch.stack([nodes, nodes.roll(1)]))
    return Data(
        x=nodes[:, None] * torch.ones(3),
        edge_index=edge_index,
        edge_attr=edge_index.t(),
        y=nodes,
        title='ring',
    )
