import contextlib
import math
import multiprocessing
import sys
from functools import partial
from importlib.util import find_spec

import pytest
import torch

from benchmark.gpu import generator, peers
from benchmark.gpu.__main__ import main, run_tasks
from benchmark.gpu.tasks import RUNS, SPECS, Task, list_tasks
from benchmark.results import TIME_BUDGET_EXCEEDED
from benchmark.shapes import GraphSpec
from torch_geometric_s3gc.training.progress import STAGES

from ..cuda.simulated import GPU, simulate_gpu

pytestmark = pytest.mark.slow

CPU = torch.device('cpu')
SEPARABLE = GraphSpec(200, 3, 10, 16, 0.9, 4.0, imbalance=1)


def test_command_runs_on_a_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv('PYTEST_ADDOPTS', 'test/cuda/test_rules.py -k synchron')
    out = tmp_path / 'results.md'
    flags = '--device cpu --graphs arxiv --size 0.004 --budget 4000'
    flags += ' --runs default profile kernels triton'
    assert main([*flags.split(), '--tests', 'not cuda', f'--out={out}']) == 0

    text = out.read_text(encoding='utf-8')
    assert '`not cuda`: passed' in text and '7 passed' in text
    assert 'Generated: 677 nodes' in text
    rows = [line.strip('| ').split(' | ') for line in text.splitlines()]
    cells = {row[0]: row[1:] for row in rows}
    seconds, nmi, *stage_seconds, _ = cells['default']
    total = sum(map(float, stage_seconds))
    assert total == pytest.approx(float(seconds), rel=0.02)
    assert float(nmi) > 30
    assert cells['triton'][-1] == 'requires a GPU'
    assert '| Synchronizations |' in text and '| Walks | torch |' in text
    assert [path.name for path in tmp_path.iterdir()] == ['results.md']


def test_tasks_run_on_a_simulated_gpu():
    specs = {'reddit': SEPARABLE, 'papers100m': SEPARABLE}
    with simulate_gpu():
        tasks = list_tasks(specs, ['default', 'upload', 'example'], GPU)
        *fits, example = (task.function()[0] for task in tasks)
    assert len(fits) == 3
    for row in fits:
        assert set(row) == {'Seconds', 'NMI', 'GB', 'Reading', *STAGES}
        assert row['NMI'] > 90
    assert example['NMI'] > 90


def test_generated_graph_follows_its_spec(monkeypatch):
    monkeypatch.setattr(generator, 'SORT_CHUNK_ENTRIES', 10_000)
    spec = GraphSpec(4000, 3, 12, 8, 0.6, 3.0, imbalance=4)
    data = generator.generate_data(spec, CPU)
    assert data.is_undirected() and data.is_coalesced()
    assert not data.has_self_loops()
    assert 11.5 < data.num_edges / 4000 <= 12
    fractions = data.y.bincount() / 4000
    assert fractions.tolist() == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.03)
    source, target = data.y[data.edge_index]
    homophily = float((source == target).float().mean())
    assert homophily == pytest.approx(0.6 + 0.4 * 21 / 49, abs=0.03)
    mean = data.x[data.y == 0].mean(0)
    assert float(mean.norm()) == pytest.approx(3, abs=0.1)


@pytest.mark.skipif(
    not (find_spec('pyagc') and find_spec('pyg_lib')),
    reason='requires PyAGC and pyg-lib',
)
def test_pyagc_on_a_simulated_gpu(monkeypatch):
    monkeypatch.setattr(peers, 'S3GC_SETTINGS', {200: {'epochs': 3}})
    with simulate_gpu():
        data = generator.generate_data(SEPARABLE, GPU)
        assert peers.measure_pyagc_s3gc(data, 3, GPU)[0]['NMI'] > 50


def test_tasks_are_ordered_by_priority(tmp_path, monkeypatch):
    monkeypatch.setenv('S3GC_GRAPHS', str(tmp_path))
    names = [task.name for task in list_tasks(SPECS, RUNS, CPU)]
    assert names[:5] == ['cora', 'pubmed', 'photo', 'debian', 'arxiv']
    assert names[5:14] == ['default', 'profile'] * 4 + ['default']
    assert set(names[-8:]) == {'ms2cag', 'pyagc'}


def test_tasks_continue_after_a_failure_until_the_deadline(monkeypatch):
    task_counts = []

    @contextlib.contextmanager
    def run_in_process(target, tasks, threads):
        receiver, sender = multiprocessing.Pipe(duplex=False)
        task_counts.append(len(tasks))
        with contextlib.suppress(SystemExit):  # Simulates a timeout.
            target(sender, tasks)
        yield None, receiver

    monkeypatch.setattr('benchmark.gpu.__main__.spawn_worker', run_in_process)
    functions = partial(int, 'x'), lambda: [{'a': 1}], sys.exit, list
    tasks = [Task('', '', function) for function in functions]
    failure, *others = (rows for _, rows in run_tasks(tasks, math.inf, 0))
    assert failure.startswith('failed: ValueError')
    assert others == [[{'a': 1}], TIME_BUDGET_EXCEEDED, []]
    outcomes = [outcome for _, outcome in run_tasks(tasks, -math.inf, 9)]
    assert outcomes == [TIME_BUDGET_EXCEEDED] * 4
    assert task_counts == [4, 3, 1]


@pytest.mark.skipif(torch.cuda.is_available(), reason='there is a GPU')
def test_missing_gpu_is_reported(capsys):
    with pytest.raises(SystemExit):
        main([])
    assert 'finds no GPU' in capsys.readouterr().err
