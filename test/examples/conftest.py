import os
import runpy
import shutil
import socket
import sys
from pathlib import Path

import pytest
import torch

from torch_geometric_s3gc.data import planted_graph

EXAMPLES = Path(__file__).resolve().parents[2] / 'examples'


@pytest.fixture(autouse=True)
def block_network(monkeypatch):
    """Fails a test that accesses the network, even if the error was caught."""
    connection_attempts = []

    def reject_connection(*args, **kwargs):
        connection_attempts.append(args)
        raise OSError('The tests must not use the network')

    monkeypatch.setattr(socket.socket, 'connect', reject_connection)
    monkeypatch.setattr(socket.socket, 'connect_ex', reject_connection)
    monkeypatch.setattr(socket, 'getaddrinfo', reject_connection)
    yield
    assert not connection_attempts


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    """Runs a script on the data in ``tmp_path`` and returns its globals."""

    def run_script(name, *args):
        script = str(EXAMPLES / name)
        argv = [script, '--root', str(tmp_path), *map(str, args)]
        monkeypatch.setattr(sys, 'argv', argv)
        monkeypatch.syspath_prepend(EXAMPLES)
        with torch.random.fork_rng():
            return runpy.run_path(script, run_name='__main__')

    return run_script


@pytest.fixture
def graph():
    """Four clusters, with a weak feature signal."""
    return planted_graph(
        800, 4, edge_signal=0.7, feature_signal=1.2, imbalance=2
    )


@pytest.fixture
def real_cora(tmp_path):
    graph_directory = os.environ.get('S3GC_GRAPHS')
    if not graph_directory:
        pytest.skip("'S3GC_GRAPHS' is not set")
    raw_directory = tmp_path / 'Planetoid' / 'Cora' / 'raw'
    raw_directory.mkdir(parents=True)
    for file in Path(graph_directory, 'raw', 'planetoid_cora').iterdir():
        shutil.copyfile(file, raw_directory / file.name)
