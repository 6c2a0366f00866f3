"""The timing benchmarks, on small graphs."""

import dataclasses
import re
import shutil
import sys

import numpy as np
import psutil
import pytest

import torch_geometric_s3gc
from benchmark import jobs, operations, scale
from benchmark.shapes import GraphSpec
from benchmark.trials import compute_nmi
from benchmark.variants import VARIANTS

pytestmark = pytest.mark.slow

SEPARABLE_SPEC = GraphSpec(
    200, 3, 10, 16, edge_signal=0.95, feature_signal=6, imbalance=1
)
only_linux = pytest.mark.skipif(
    sys.platform != 'linux', reason='requires Linux'
)


@pytest.fixture
def run_scale(graph_directory, monkeypatch, capsys):
    """Runs ``benchmark.scale`` on small graphs and returns its output."""
    monkeypatch.setenv('S3GC_GRAPHS', str(graph_directory))
    for name in ('arxiv', 'pubmed'):
        shutil.copy(
            graph_directory / 'separable.npz', graph_directory / f'{name}.npz'
        )
    monkeypatch.setattr(scale, 'NUM_SEEDS', 1)
    for name in ('REDDIT', 'PRODUCTS', 'PAPERS_TENTH'):
        monkeypatch.setattr(scale, name, SEPARABLE_SPEC)

    def run_scale(arguments):
        scale.main(
            [
                *arguments.split(),
                '--cache-directory',
                str(graph_directory / 'cache'),
            ]
        )
        return capsys.readouterr().out

    return run_scale


@pytest.fixture
def launched_jobs(monkeypatch):
    """Records jobs and runs them in this process, to avoid startup time."""
    recorded_jobs = []

    def launch_in_process(job, graph_directory):
        recorded_jobs.append(job)
        return jobs.run_rank(dataclasses.replace(job, ranks=1), graph_directory)

    monkeypatch.setattr(scale, 'launch_job', launch_in_process)
    return recorded_jobs


def test_reports_share_jobs_and_graphs(
    run_scale, launched_jobs, graph_directory
):
    pytest.importorskip('igraph')
    output = run_scale(
        'arxiv reddit products tenfold threads ranks --variants default'
    )
    assert output.count('###') == 6
    assert 'score 100.0, and the features alone' in output
    assert len(launched_jobs) == len(set(launched_jobs))
    assert len(list((graph_directory / 'cache').iterdir())) == 2


@pytest.mark.parametrize(
    ('name', 'is_applied'),
    {
        'automatic-k': lambda model: model.n_clusters_scores_,
        'weights': lambda model: model.adjacency_.value is not None,
        'hierarchy': lambda model: len(model.level_n_clusters_) > 1,
        'size-limits': lambda model: model.max_cluster_size == 80,
        'no-features': lambda model: model.feature_weight_ == 0,
        'knn-graph': lambda model: model.n_neighbors_ == 10,
        'hetero-data': lambda model: 'node_type' in model.to_frame(),
        'warm-start': lambda model: not model.cluster_changes_.retrained,
    }.items(),
)
def test_variant_recovers_separable_clusters(name, is_applied, separable_graph):
    model = VARIANTS[name](separable_graph, 3, 0)()
    assert is_applied(model)
    assert compute_nmi(separable_graph.y, model.labels_) > 85


def test_tenfold_report_has_a_row_per_variant(run_scale, launched_jobs):
    output = run_scale('tenfold --variants weights warm-start')
    assert '| weights | ' in output and '| warm-start | ' in output
    assert [(job.method, job.graph.num_nodes) for job in launched_jobs] == [
        ('weights', 20),
        ('weights', 200),
        ('warm-start', 20),
        ('warm-start', 200),
    ]


# A package whose estimator puts all nodes in one cluster.
CONSTANT_PACKAGE = """
from types import SimpleNamespace

__path__ = {package_path}


class S3GCClustering:
    def __init__(self, *args, **options):
        self.model_ = SimpleNamespace(table=None)

    def fit(self, data):
        self.labels_ = [0] * data.num_nodes
        return self
"""


def test_baseline_runs_the_package_of_its_checkout(
    run_scale, monkeypatch, tmp_path
):
    package_directory = tmp_path / 'checkout' / 'torch_geometric_s3gc'
    package_directory.mkdir(parents=True)
    (package_directory / '__init__.py').write_text(
        CONSTANT_PACKAGE.format(package_path=torch_geometric_s3gc.__path__)
    )
    monkeypatch.setattr(
        scale,
        'launch_job',
        lambda job, directory: (
            jobs.launch_job if job.checkout else jobs.run_rank
        )(job, directory),
    )
    output = run_scale(
        f'products --no-single-input --baseline {package_directory.parent}'
    )
    assert re.search(r'\| Ours \| 2 \| \S+ s \| 100.0 \|', output)
    assert re.search(r'\| Ours, baseline \| 2 \| \S+ s \| 0.0 \|', output)
    assert '× as fast as the baseline' in output


def test_baseline_without_the_package_is_an_error(run_scale, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run_scale(f'products --baseline {tmp_path}')
    assert 'does not contain the package' in capsys.readouterr().err


@only_linux
def test_disk_and_placement_reports(run_scale, launched_jobs):
    output = run_scale('disk placement --cap 1000 --cold --no-single-input')
    assert '| Page cache within the limit |' in output
    assert '| pubmed | 100.0 | 100.0 | 100.0 |' in output


@only_linux
def test_two_ranks_shard_the_embedding_table(tmp_path):
    SEPARABLE_SPEC.write(tmp_path, as_store=False)
    result = jobs.launch_job(jobs.Job(SEPARABLE_SPEC, ranks=2), tmp_path)
    assert result.nmi > 90
    assert 0 < result.table_row_count < 0.6 * SEPARABLE_SPEC.num_nodes


@only_linux
def test_memory_limit_applies_only_inside_the_context():
    from benchmark.memory_limit import limit_memory

    limit_bytes = psutil.Process().memory_info().data + 2**28
    with limit_memory(limit_bytes) as usage, pytest.raises(MemoryError):
        np.empty(2**30, np.uint8)
    assert 0 < usage.peak_bytes < limit_bytes
    np.empty(2**30, np.uint8)


@only_linux
def test_eviction_preserves_written_data(tmp_path):
    from benchmark.memory_limit import evict_page_cache

    array = np.memmap(tmp_path / 'rows', np.uint8, 'w+', shape=2**20)
    array[:] = 7
    evict_page_cache(tmp_path)
    assert (array == 7).all()


def test_operations_prints_every_section(monkeypatch, capsys):
    monkeypatch.setattr(operations.subprocess, 'run', run_script_in_process)
    operations.main(['--size', '0.001'])
    output = capsys.readouterr().out
    for title in (
        "PyG's `SIGN`",
        'inertia',
        'Sparse product',
        'cold kernel cache',
    ):
        assert title in output


def run_script_in_process(arguments, **options):
    exec(arguments[-1], {})
