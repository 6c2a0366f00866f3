import dataclasses
import multiprocessing
import shlex
from functools import partial

import pytest

from benchmark.__main__ import main
from benchmark.measure import measure_method
from benchmark.methods import METHODS, pooling
from benchmark.results import (
    FAILED,
    MEMORY_BUDGET_EXCEEDED,
    NO_FEATURES,
    NOT_INSTALLED,
    TIME_BUDGET_EXCEEDED,
    Conditions,
    Result,
    Results,
)

pytestmark = pytest.mark.slow


@pytest.fixture
def run_command(graph_directory, monkeypatch):
    monkeypatch.chdir(graph_directory)
    return lambda arguments: main(
        shlex.split(f'--graph-directory . {arguments}')
    )


def override_method(monkeypatch, name, **changes):
    method = dataclasses.replace(METHODS[name], **changes)
    monkeypatch.setitem(METHODS, name, method)


def test_command_measures_and_saves_results(
    run_command, graph_directory, monkeypatch, capsys
):
    override_method(monkeypatch, 'ms2cag', package='missing_package')
    options = '--seeds 2 --out out.json'
    assert (
        run_command(
            f'--graphs separable featureless --methods kmeans {options}'
        )
        == 0
    )
    assert (
        run_command(f'--graphs separable --methods ms2cag {options} --update')
        == 0
    )

    graphs = Results.load(graph_directory / 'out.json').graphs
    runs = graphs['separable']['kmeans'].runs
    assert [(run.seed, run.num_clusters) for run in runs] == [(0, 3), (1, 3)]
    assert runs[0].scores['nmi'] > 0.9
    assert graphs['separable']['ms2cag'].stop_reason == NOT_INSTALLED
    assert graphs['featureless']['kmeans'].stop_reason == NO_FEATURES
    assert '| k-means | 100.0 ± 0.0 |' in capsys.readouterr().out

    with pytest.raises(SystemExit):
        run_command(f'--graphs separable {options} --update --threads 2')
    assert 'has other conditions' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('name', 'seconds', 'gigabytes', 'stop_reason'),
    [
        ('dmon', 0.1, 8, TIME_BUDGET_EXCEEDED),
        ('mvgrl', 60, 1e-6, MEMORY_BUDGET_EXCEEDED),
    ],
)
def test_method_is_terminated_at_its_budget(
    graph_directory, name, seconds, gigabytes, stop_reason
):
    unbounded_method = dataclasses.replace(
        METHODS[name], per_graph_settings={'separable': {'steps': 10**9}}
    )
    conditions = Conditions(1, 1, seconds, gigabytes)
    updates = list(
        measure_method(
            unbounded_method, 'separable', graph_directory, conditions
        )
    )
    assert updates == [Result([], stop_reason)]
    assert not multiprocessing.active_children()


def test_crash_is_reported_with_exit_status_1(run_command, monkeypatch, capfd):
    override_method(
        monkeypatch,
        'dmon',
        function=partial(pooling.run_dmon, unknown_argument=1),
    )
    assert run_command('--graphs separable --methods dmon') == 1
    out, err = capfd.readouterr()
    assert f'| {FAILED} |' in out
    assert 'TypeError' in err


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('--graphs separable missing', "Unknown graph 'missing'"),
        ('--graph-directory missing', "'missing' does not exist"),
        ('--out missing/out.json', "'missing' does not exist"),
        ('--methods unknown', 'invalid choice'),
        ('--seeds 0', 'must be a positive number'),
        ('--time-budget nan', 'must be a positive number'),
        ('--update', '--update requires --out'),
        ('--read separable.npz', 'not a results file'),
    ],
)
def test_invalid_arguments_exit_with_a_usage_error(
    run_command, capsys, arguments, message
):
    with pytest.raises(SystemExit):
        run_command(arguments)
    assert message in capsys.readouterr().err
