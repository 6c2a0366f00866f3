import importlib
import os
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from examples.pyg_compat import patch_pyg_inspector

EXTENSIONS = ('pyg_lib', 'torch_cluster')
DEVICES = ['cpu']
if torch.cuda.is_available():
    DEVICES.append(pytest.param('cuda:0', marks=pytest.mark.cuda))


def pytest_addoption(parser):
    parser.addoption(
        '--require-extensions',
        action='store_true',
        help='fail the tests that require a missing pyg-lib or torch-cluster',
    )


def pytest_configure(config):
    config.addinivalue_line(
        'markers', 'extensions: requires pyg-lib and torch-cluster'
    )
    # The first backward pass starts a thread per device, and a forked child
    # then cannot run one. It must precede the registration of a fake GPU.
    torch.zeros((), requires_grad=True).backward()


def pytest_runtest_setup(item):
    if item.get_closest_marker('cuda') and not torch.cuda.is_available():
        pytest.skip('requires a GPU')
    if item.get_closest_marker('extensions'):
        missing_extensions = [
            name for name in EXTENSIONS if find_spec(name) is None
        ]
        if missing_extensions:
            is_required = item.config.getoption('require_extensions')
            skip_or_fail = pytest.fail if is_required else pytest.skip
            skip_or_fail(f'requires {" and ".join(missing_extensions)}')


@pytest.fixture(autouse=True)
def seed_torch():
    """Makes each test's random inputs independent of the test order."""
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def allow_fused_adam_on_meta(monkeypatch):
    """Adds the ``meta`` device, which tests use to simulate a GPU, to the
    devices that fused Adam accepts."""
    monkeypatch.setattr(
        importlib.import_module('torch.optim.optimizer'),
        '_get_fused_kernels_supported_devices',
        lambda: ['cpu', 'cuda', 'meta'],
    )


@pytest.fixture
def pyg_layers():
    """Makes PyG's message-passing layers work on this Python version."""
    patch_pyg_inspector()


@pytest.fixture(params=DEVICES)
def device(request):
    """The CPU, and a GPU if one is available."""
    return torch.device(request.param)


@pytest.fixture
def make_tissue():
    """Returns a function that generates an ``AnnData`` of gene counts. Its
    sections have the same 20 × 21 grid, and three layers in alternating order.
    """
    anndata = pytest.importorskip('anndata')

    def generate_sections(section_count):
        rng = np.random.default_rng(0)
        section, x, y = np.indices((section_count, 20, 21)).reshape(3, -1)
        layer = np.where(section % 2, 2 - y // 7, y // 7)
        rates = rng.lognormal(0.5, 0.25, (3, 40))
        adata = anndata.AnnData(rng.poisson(rates[layer]).astype(np.float32))
        adata.obs_names = [f'cell{index}' for index in range(len(x))]
        adata.obs['section'] = [f's{index}' for index in section]
        adata.obs['layer'] = [f'L{index}' for index in layer]
        adata.obsm['spatial'] = np.stack([x, y], 1)
        return adata

    return generate_sections


@pytest.fixture(scope='session')
def real_graph():
    """Returns a function that loads ``$S3GC_GRAPHS/NAME.npz``.

    Edges are symmetrized. ``x`` is sparse COO unless ``dense`` is true.
    """
    graph_directory = os.environ.get('S3GC_GRAPHS')
    if not graph_directory:
        pytest.skip('S3GC_GRAPHS is not set')

    def load_graph(name, dense=False):
        with np.load(Path(graph_directory) / f'{name}.npz') as file:
            x = _read_features(file)
            edge_index = torch.from_numpy(file['edge_index']).long()
            return Data(
                x=x.to_dense() if dense and x is not None else x,
                edge_index=to_undirected(edge_index),
                y=torch.from_numpy(file['y']).long(),
                num_nodes=int(file['num_nodes']),
            )

    return load_graph


def _read_features(file):
    if 'x' in file:
        return torch.from_numpy(file['x']).float().to_sparse()
    if 'x_data' not in file:
        return None
    csr_arrays = file['x_data'], file['x_indices'], file['x_indptr']
    x = scipy.sparse.csr_array(csr_arrays, tuple(file['x_shape'])).tocoo()
    return torch.sparse_coo_tensor(
        np.stack([x.row, x.col]),
        x.data.astype(np.float32),
        x.shape,
        check_invariants=True,
    ).coalesce()
