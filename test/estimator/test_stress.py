import gc
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
import pytest
import torch

from torch_geometric_s3gc import S3GCClustering, cli
from torch_geometric_s3gc.estimator import fitting
from torch_geometric_s3gc.preprocessing.propagation import Propagator
from torch_geometric_s3gc.runtime import checkpoint
from torch_geometric_s3gc.training.trainer import Trainer

pytestmark = pytest.mark.filterwarnings('ignore:.*fork:DeprecationWarning')

TIMEOUT_SECONDS = 60


@pytest.fixture(autouse=True)
def use_single_thread(tmp_path, monkeypatch):
    """A forked child cannot use its parent's thread pool."""
    monkeypatch.chdir(tmp_path)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)


def make_estimator(seed=0, **params):
    return S3GCClustering(4, device='cpu', random_state=seed, **params)


def test_repeated_fits_leak_no_resources(separable_graph):
    def measure_after_fits(fit_count):
        for seed in range(fit_count):
            estimator = make_estimator(seed, steps=2, on_disk=seed % 2 == 1)
            estimator.fit(separable_graph)
        gc.collect()
        objects, process = gc.get_objects(), psutil.Process()
        resource_counts = (
            sum(issubclass(type(value), torch.Tensor) for value in objects),
            threading.active_count(),
            len(process.open_files()),
        )
        return resource_counts, len(objects), process.memory_info().rss

    initial, final = measure_after_fits(4), measure_after_fits(50)
    assert final[0] == initial[0]
    assert final[1] - initial[1] < 50
    # Less than one embedding matrix per fit.
    assert final[2] - initial[2] < 50 * 600 * 64 * 4


def test_concurrent_fits_equal_sequential_fits(separable_graph, monkeypatch):
    data = separable_graph
    table = pd.DataFrame(data.x[:, :5].numpy()).assign(category=data.y.numpy())
    edges = pd.DataFrame(data.edge_index.t().numpy(), columns=['u', 'v'])
    estimator = make_estimator(0, backend='torch', on_disk=True)
    tasks = [
        lambda: estimator.fit_transform(data),
        lambda: make_estimator(1).fit_transform(table, edge_index=edges),
    ]
    expected = [task() for task in tasks]

    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    run_step = Trainer.step

    def run_synchronized_step(*args):
        barrier.wait()
        run_step(*args)

    monkeypatch.setattr(Trainer, 'step', run_synchronized_step)
    with ThreadPoolExecutor(2) as pool:
        actual = list(pool.map(lambda task: task(), tasks))
    assert all(map(np.array_equal, actual, expected))


def wait_for_timeout(*_, **__):
    threading.Event().wait(TIMEOUT_SECONDS)


def interrupt_child(function, owner, name, replacement=wait_for_timeout):
    """Calls ``function`` in a child process in which ``owner.name`` is
    ``replacement``, sends SIGINT during that call, and returns the exit status.
    """
    context = multiprocessing.get_context('fork')
    has_started = context.Event()

    def notify_and_block(*args, **kwargs):
        has_started.set()
        replacement(*args, **kwargs)

    def run_child():
        torch.set_num_threads(1)  # LLVM's OpenMP resets it in a fork.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        setattr(owner, name, notify_and_block)
        try:
            sys.exit(function())
        except KeyboardInterrupt:
            sys.exit(signal.SIGINT)

    child = context.Process(target=run_child, daemon=True)
    child.start()
    assert has_started.wait(TIMEOUT_SECONDS)
    child.join(0.1)  # Lets the child enter `replacement`.
    os.kill(child.pid, signal.SIGINT)
    child.join(TIMEOUT_SECONDS)
    return child.exitcode


@pytest.mark.parametrize(
    ('interrupted_function', 'completed_function'),
    [
        ((Trainer, 'step'), (Propagator, '__init__')),
        ((fitting, '_compute_clustering'), (Trainer, 'step')),
    ],
)
def test_interrupt_saves_completed_stages(
    separable_graph, interrupted_function, completed_function, monkeypatch
):
    expected = make_estimator().fit_transform(separable_graph)
    estimator = make_estimator(checkpoint='saved')
    status = interrupt_child(
        lambda: estimator.fit(separable_graph), *interrupted_function
    )
    assert status == signal.SIGINT
    monkeypatch.delattr(*completed_function)
    assert np.array_equal(estimator.fit_transform(separable_graph), expected)
    assert os.listdir('saved') == []


def test_interrupt_skips_large_stages(separable_graph, monkeypatch):
    max_bytes = 2 * 600 * 64 * 4
    monkeypatch.setattr(checkpoint, 'MAX_INTERRUPT_SAVE_BYTES', max_bytes)
    estimator = make_estimator(checkpoint='saved')
    interrupt_child(lambda: estimator.fit(separable_graph), Trainer, 'step')
    sizes = [path.stat().st_size for path in Path('saved').rglob('*.npy')]
    assert 0 < sum(sizes) < max_bytes + 128 * len(sizes)


@pytest.fixture
def run_command(separable_graph):
    np.savetxt('edges.txt', separable_graph.edge_index.t(), '%d')
    return lambda line: cli.main(line.split())


def test_interrupted_command_resumes(run_command, capfd, monkeypatch):
    line = 'cluster edges.txt --out out --checkpoint saved --device cpu'
    assert interrupt_child(lambda: run_command(line), Trainer, 'step') == 130
    assert capfd.readouterr().err.endswith('s3gc: error: interrupted\n')
    assert not Path('out').exists()

    assert run_command('cluster edges.txt --out expected --device cpu') == 0
    monkeypatch.delattr(Propagator, '__init__')
    assert run_command(line) == 0
    expected = Path('expected/clusters.csv').read_bytes()
    assert Path('out/clusters.csv').read_bytes() == expected


@pytest.mark.parametrize(
    ('subcommand', 'method_name'),
    [('cluster', 'execute'), ('prepare', 'execute'), ('cluster', 'from_df')],
)
def test_interrupt_during_a_query(run_command, subcommand, method_name):
    def run_long_query(connection, *_):
        connection.sql(
            f'SELECT sum(hash(range)) FROM range({10**11})'
        ).fetchall()

    status = interrupt_child(
        lambda: run_command(f'{subcommand} edges.txt --out out'),
        duckdb.DuckDBPyConnection,
        method_name,
        run_long_query,
    )
    assert (status, os.listdir()) == (130, ['edges.txt'])


def test_failed_fit_preserves_fitted_attributes(separable_graph, monkeypatch):
    estimator = make_estimator().fit(separable_graph)
    expected = dict(vars(estimator))
    monkeypatch.setattr(fitting, '_compute_clustering', None)
    with pytest.raises(TypeError):
        estimator.fit(separable_graph.x[:50])
    for name, value in expected.items():
        assert getattr(estimator, name) is value


@pytest.mark.parametrize('unit', [1e-30, 1e30])
def test_new_edges_with_extreme_weights(make_cliques, unit):
    edge_index = make_cliques(4, 8)
    weight = np.full(edge_index.size(1), unit)
    estimator = make_estimator().fit(edge_index=edge_index, edge_weight=weight)
    labels = estimator.predict(
        edge_index=[[32, 32], [31, 0]], edge_weight=[1 / unit, 0]
    )
    assert labels == estimator.labels_[31] != 0


def test_overflowing_new_features_are_ignored(make_cliques):
    x = torch.eye(32)[torch.arange(32) // 8]
    estimator = make_estimator().fit(x, edge_index=make_cliques(4, 8))
    frame = estimator.predict_frame([[-3e38] * 32], edge_index=[[32], [31]])
    assert frame['cluster'][0] == estimator.labels_[31] != 0
    assert 0 < frame['confidence'][0] < 1
