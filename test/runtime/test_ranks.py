import contextlib
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score as nmi

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.runtime import Communicator
from torch_geometric_s3gc.store import build_store

SCRIPT = Path(__file__).with_name('rank_script.py')
TIMEOUT_SECONDS = 300
ENVIRONMENT = {
    **os.environ,
    'PYTHONPATH': str(SCRIPT.parents[2]),
    'OMP_NUM_THREADS': '1',
}


def launch_ranks(scenario, directory):
    """Runs two ranks without torchrun, so without ``LOCAL_WORLD_SIZE`` and
    without a supervisor that stops one if the other dies."""
    with socket.socket() as port_socket:
        port_socket.bind(('127.0.0.1', 0))
        port = str(port_socket.getsockname()[1])
    environment = {
        **ENVIRONMENT,
        'MASTER_ADDR': '127.0.0.1',
        'MASTER_PORT': port,
        'WORLD_SIZE': '2',
        'GLOO_SOCKET_IFNAME': socket.if_indextoname(1),
    }
    command = [sys.executable, SCRIPT, scenario, directory]
    processes = [
        subprocess.Popen(command, env={**environment, 'RANK': rank})
        for rank in '01'
    ]
    try:
        return [process.wait(TIMEOUT_SECONDS) for process in processes]
    finally:
        for process in processes:
            process.kill()


def launch_hosts(directory, *command):
    """Runs ``command`` on two simulated hosts; returns the exit status."""
    arguments = ['unshare', '--map-root-user', '--net', '--mount', 'sh']
    arguments += [SCRIPT.with_name('two_hosts.sh'), directory, *command]
    process = subprocess.Popen(arguments, env=ENVIRONMENT, process_group=0)
    try:
        return process.wait(TIMEOUT_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture(scope='module')
def directory(data, tmp_path_factory):
    directory = tmp_path_factory.mktemp('ranks')
    build_store(directory / 'store', data.edge_index, data.x)
    return directory


@pytest.fixture(scope='module')
def results(directory):
    assert launch_ranks('run_all_fits', directory) == [0, 0]
    return [
        dict(np.load(directory / f'run_all_fits-{rank}.npz'))
        for rank in range(2)
    ]


@pytest.fixture(scope='module')
def small_graph_classes():
    return planted_graph(301, 3, edge_signal=0.9).y


def test_two_rank_step_equals_single_rank_step(results):
    expected = runpy.run_path(SCRIPT)['run_training_steps'](Communicator())
    assert expected['table'].abs().amax(1).min() > 1e-3
    for key, tensor in expected.items():
        for result in results:
            assert np.allclose(result[key], tensor, atol=1e-6)


def test_labels_are_replicated_and_matrices_are_sharded(results):
    first, second = results
    for key in first:
        if key.endswith(('labels', 'confidence')):
            assert np.array_equal(first[key], second[key])
    assert [len(result['embedding']) for result in results] == [2500, 2501]
    assert [result['table_rows'] for result in results] == [2500, 2501]
    assert np.bincount(first['min_size_labels']).min() == 900


def test_ranks_detect_a_shared_host_without_local_world_size(results):
    assert [result['local_world_size'] for result in results] == [2, 2]


def test_quality_matches_single_rank(data, results, small_graph_classes):
    for key, weight in ('labels', 'auto'), ('on_disk_labels', 0.4):
        model = S3GCClustering(5, feature_weight=weight, random_state=0)
        expected = nmi(data.y, model.fit_predict(data))
        assert nmi(data.y, results[0][key]) == pytest.approx(expected, abs=0.02)
    assert nmi(small_graph_classes, results[0]['unseeded_labels']) > 0.8


def test_ranks_predict_a_graph(results):
    expected = results[0]['unseeded_labels']
    assert np.array_equal(results[0]['same_graph_labels'], expected)
    assert np.mean(results[0]['subgraph_labels'] == expected[:300]) > 0.9


@pytest.mark.parametrize(
    ('name', 'table_device'), [('large_gpu', 'cuda'), ('small_gpu', 'cpu')]
)
def test_gpu_with_least_memory_determines_placement(
    results, small_graph_classes, name, table_device
):
    for result in results:
        assert result[f'{name}_table_device'] == table_device
    assert nmi(small_graph_classes, results[0][f'{name}_labels']) > 0.8


def test_parameter_mismatch_raises_on_all_ranks(results):
    for result in results:
        assert 'different' in str(result['mismatch_error'])


@pytest.mark.slow
def test_fit_resumes_after_a_rank_is_killed(directory, results):
    assert launch_ranks('kill_rank_1', directory) == [1, -signal.SIGKILL]
    assert launch_ranks('fit_resumably', directory) == [0, 0]
    resumed = np.load(directory / 'fit_resumably-0.npz')
    assert resumed['step_count'] == 14
    assert np.array_equal(resumed['labels'], results[0]['uninterrupted'])
    assert not list(directory.glob('store/checkpoint*/*'))


@pytest.mark.slow
def test_two_hosts_without_a_shared_directory(directory, results, tmp_path):
    host_directories = [tmp_path / '0', tmp_path / '1']
    for host_directory in host_directories:
        shutil.copytree(directory / 'store', host_directory / 'store')
    if not shutil.which('unshare') or launch_hosts(tmp_path, 'true') != 0:
        pytest.skip('cannot create network and mount namespaces')

    command = sys.executable, SCRIPT, 'fit_and_save', tmp_path
    assert launch_hosts(tmp_path, *command) == 0
    embeddings = []
    for rank, host_directory in enumerate(host_directories):
        actual = np.load(host_directory / f'fit_and_save-{rank}.npz')
        assert actual['local_world_size'] == 1
        assert np.array_equal(actual['labels'], results[0]['labels'])
        embeddings.append(actual['embedding'])
    saved = S3GCClustering.load(tmp_path / '0/model')
    assert np.array_equal(saved.embedding_, np.concatenate(embeddings))
    assert not (tmp_path / '1/model').exists()


@pytest.mark.parametrize('variables', [{}, {'RANK': '1'}], ids=str)
def test_single_rank_without_world_size(variables, tmp_path, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    model = S3GCClustering(3, distributed=True, random_state=0)
    model.fit(planted_graph(300, 3)).save(tmp_path)
    assert model.own_nodes_ == slice(0, 300)
    assert np.array_equal(S3GCClustering.load(tmp_path).labels_, model.labels_)
