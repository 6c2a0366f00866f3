import pytest
import torch

from torch_geometric_s3gc.data import planted_graph

from .simulated import GPU, simulate_gpu


@pytest.fixture(
    params=['simulated', pytest.param('real', marks=pytest.mark.cuda)]
)
def gpu(request):
    """A simulated GPU, and a real GPU if one is available."""
    if request.param == 'real':
        yield GPU
        torch.cuda.set_sync_debug_mode('default')
    else:
        with simulate_gpu():
            yield GPU


@pytest.fixture
def deterministic_mode(monkeypatch):
    monkeypatch.setenv('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.fixture
def graph():
    """Four clusters, with weakly informative features."""
    return planted_graph(
        600, 4, edge_signal=0.8, feature_signal=1.2, imbalance=2
    )
