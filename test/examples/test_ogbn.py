import importlib
import importlib.util
import os
import pickle
import shutil
import sys
from fractions import Fraction

import pytest
import torch

from torch_geometric_s3gc.data import planted_graph

from .raw_layouts import write_ogbn

# Importing ogb to detect it would start its online version check.
pytestmark = pytest.mark.skipif(
    importlib.util.find_spec('ogb') is None, reason='ogb is not installed'
)


@pytest.fixture
def ogb_loader(monkeypatch):
    monkeypatch.setitem(sys.modules, 'outdated', None)
    return importlib.import_module('ogb.nodeproppred.dataset_pyg')


@pytest.mark.parametrize('name, num_classes', [('arxiv', 40), ('products', 47)])
def test_example_recovers_planted_clusters(
    name, num_classes, run_example, tmp_path
):
    graph = planted_graph(
        2000, num_classes, edge_signal=0.8, feature_signal=3, imbalance=2
    )
    write_ogbn(graph, tmp_path / f'ogbn_{name}')
    for _ in ('from the raw files', 'from the cache'):
        assert run_example('ogbn.py', '--dataset', name)['scores']['nmi'] > 0.8
    assert sys.modules['ogb.version'].check_outdated is None
    assert 'TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD' not in os.environ


def test_cache_with_other_classes_is_not_unpickled(
    graph, run_example, tmp_path
):
    directory = tmp_path / 'ogbn_arxiv'
    write_ogbn(graph, directory)
    (directory / 'processed').mkdir()
    cache = directory / 'processed' / 'geometric_data_processed.pt'
    torch.save((Fraction(1, 2), None), cache)
    with pytest.raises(pickle.UnpicklingError, match='Fraction'):
        run_example('ogbn.py')


@pytest.mark.parametrize('name', ['ogbn_arxiv', 'ogbn_arxiv_pyg'])
@pytest.mark.parametrize(
    'file', ['RELEASE_v1.txt', 'raw/edge.csv.gz', 'raw/node-feat.csv.gz']
)
def test_incomplete_directory_is_not_deleted(
    name, file, graph, run_example, tmp_path
):
    write_ogbn(graph, tmp_path / name)
    (tmp_path / name / file).unlink()
    paths_before = set(tmp_path.rglob('*'))
    with pytest.raises(SystemExit, match=f"has no '{file}'"):
        run_example('ogbn.py')
    assert set(tmp_path.rglob('*')) == paths_before


def test_download_preserves_other_directories(
    graph, ogb_loader, run_example, tmp_path, monkeypatch
):
    def download_url(url, directory):
        write_ogbn(graph, tmp_path / 'served' / 'arxiv')
        return shutil.make_archive(f'{directory}/a', 'zip', tmp_path / 'served')

    monkeypatch.setattr(ogb_loader, 'decide_download', lambda url: True)
    monkeypatch.setattr(ogb_loader, 'download_url', download_url)
    (tmp_path / 'arxiv').mkdir()  # ogb would unpack into this, and move it.
    assert len(run_example('ogbn.py')['labels']) == graph.num_nodes
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {'arxiv', 'ogbn_arxiv', 'served'}


def test_declined_download_deletes_nothing(
    ogb_loader, run_example, tmp_path, monkeypatch
):
    monkeypatch.setattr(ogb_loader, 'decide_download', lambda url: False)
    monkeypatch.setattr(ogb_loader, 'exit', sys.exit, raising=False)
    (tmp_path / 'notes.txt').touch()
    with pytest.raises(SystemExit):
        run_example('ogbn.py', '--dataset', 'products')
    assert [path.name for path in tmp_path.iterdir()] == ['notes.txt']
