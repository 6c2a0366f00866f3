import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import torch_geometric_s3gc
from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph

PACKAGE = Path(torch_geometric_s3gc.__file__).parent
FIT_SCRIPT = """
import hashlib, sys

def exit_on_network_access(event, _):
    # urllib3 binds a socket to detect IPv6 support.
    is_local = event in ('socket.__new__', 'socket.bind')
    if event.startswith('socket.') and not is_local:
        raise SystemExit(event)

sys.addaudithook(exit_on_network_access)
from torch_geometric_s3gc import S3GCClustering, __file__
from torch_geometric_s3gc.data import planted_graph

model = S3GCClustering(device='cpu', random_state=0).fit(planted_graph(500, 3))
print(__file__, model.n_clusters_, hashlib.sha1(model.embedding_).hexdigest())
"""


def run_fit_script(directory, **variables):
    env = {**os.environ, **variables}
    env.pop('NUMBA_CACHE_DIR', None)
    command = [sys.executable, '-c', FIT_SCRIPT]
    return subprocess.check_output(
        command, cwd=directory, env=env, text=True
    ).split()


@pytest.mark.slow
def test_processes_are_deterministic_and_offline():
    first, second = (
        run_fit_script(PACKAGE.parent, PYTHONHASHSEED=seed) for seed in '12'
    )
    assert first == second
    assert first[1] == '3'


@pytest.mark.slow
def test_fit_without_writable_cache_directory(tmp_path):
    # A file at a directory's path also blocks root, unlike permissions.
    package_copy = tmp_path / PACKAGE.name
    shutil.copytree(
        PACKAGE, package_copy, ignore=shutil.ignore_patterns('__pycache__')
    )
    for init_file in package_copy.rglob('__init__.py'):
        init_file.with_name('__pycache__').touch()
    home = tmp_path / 'home'
    home.touch()
    path, n_clusters, _ = run_fit_script(
        tmp_path, HOME=str(home), XDG_CACHE_HOME=str(home)
    )
    assert (Path(path).parent.resolve(), n_clusters) == (
        package_copy.resolve(),
        '3',
    )


def test_labels_are_independent_of_thread_count():
    data = planted_graph(9000, 6, edge_signal=0.9, feature_signal=8)
    initial_thread_count, labels = torch.get_num_threads(), []
    try:
        for thread_count in 1, 2:
            torch.set_num_threads(thread_count)
            labels.append(S3GCClustering(6, random_state=0).fit_predict(data))
    finally:
        torch.set_num_threads(initial_thread_count)
    assert np.array_equal(*labels)
