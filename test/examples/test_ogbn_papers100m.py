import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from torch_geometric_s3gc.data import planted_graph

SCRIPT = Path(__file__).resolve().parents[2] / 'examples' / 'ogbn_papers100m.py'


@pytest.fixture
def raw_directory(tmp_path):
    """Directed edges in Fortran order, with half of the labels NaN."""
    data = planted_graph(
        3440, 172, edge_signal=0.9, feature_signal=6, imbalance=1
    )
    edges = data.edge_index.numpy().T
    edges = np.ascontiguousarray(edges[edges[:, 0] < edges[:, 1]])
    y = data.y.float().numpy()[:, None]
    y[::2] = np.nan
    directory = tmp_path / 'ogbn_papers100M' / 'raw'
    directory.mkdir(parents=True)
    np.savez_compressed(
        directory / 'data.npz',
        edge_index=edges.T,
        node_feat=data.x.numpy(),
        node_year=np.full((data.num_nodes, 1), 2020),
        num_nodes_list=[data.num_nodes],
        num_edges_list=[len(edges)],
    )
    np.savez_compressed(directory / 'node-label.npz', node_label=y)
    return directory


def check_table(output):
    assert output.count('3,440 nodes') == 1
    table = [line.split() for line in output.splitlines()[-5:]]
    assert {name: published_score for name, _, published_score in table} == {
        'accuracy': '17.3',
        'nmi': '45.3',
        'completeness': '43.0',
        'f1': '11.8',
        'ari': '11.0',
    }
    assert all(float(score) > 80 for _, score, _ in table)


def test_one_rank_prints_the_scores(raw_directory, run_example, capsys):
    run_example(SCRIPT.name, '--memory-limit', '2GB')
    check_table(capsys.readouterr().out)


@pytest.mark.slow
def test_two_ranks_print_the_scores_once(raw_directory, tmp_path):
    with socket.socket() as listener:
        listener.bind(('127.0.0.1', 0))
        port = listener.getsockname()[1]
    command = [
        *(sys.executable, '-m', 'torch.distributed.run', '--nproc-per-node=2'),
        *('--master-addr=127.0.0.1', f'--master-port={port}'),
        *(SCRIPT, '--root', tmp_path, '--memory-limit', '2GB'),
    ]
    env = os.environ | {
        'GLOO_SOCKET_IFNAME': 'lo',
        'OMP_NUM_THREADS': '1',
        'PYTHONPATH': str(SCRIPT.parents[1]),
    }
    process = subprocess.run(
        command, env=env, capture_output=True, text=True, timeout=600
    )
    assert process.returncode == 0, process.stderr
    check_table(process.stdout)


def test_missing_dataset_raises(run_example, tmp_path):
    with pytest.raises(FileNotFoundError, match='ogbn_papers100M'):
        run_example(SCRIPT.name)
    assert not list(tmp_path.iterdir())
