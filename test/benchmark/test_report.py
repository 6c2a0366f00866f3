import pytest

from benchmark.__main__ import main
from benchmark.report import METRICS, format_results
from benchmark.results import (
    NOT_INSTALLED,
    TIME_BUDGET_EXCEEDED,
    Conditions,
    Result,
    Results,
    Run,
)


def make_result(*seconds):
    return Result(
        [
            Run(i, time, 10**6 * i, 3 + i, dict.fromkeys(METRICS, 0.5 + i / 10))
            for i, time in enumerate(seconds)
        ]
    )


@pytest.fixture
def results():
    graphs = {
        'cora': {
            'ours': make_result(1, 2, 9),
            'kmeans': make_result(4),
            'dgi': make_result(20),
            'ms2cag': Result(stop_reason=NOT_INSTALLED),
        },
        'pubmed': {
            'ours': make_result(1),
            'kmeans': make_result(8),
            'dgi': Result(stop_reason=TIME_BUDGET_EXCEEDED),
        },
    }
    return Results(Conditions(3, 1, 300, 8), 'A machine', graphs)


def test_markdown_tables_contain_the_results(results):
    lines = format_results(results).splitlines()
    assert (
        '| Ours |' + ' 60.0 ± 10.0 |' * 5 + ' 3–5 | 2 s | 2 MB | 3 |' in lines
    )
    assert '| PyAGC MS2CAG |' + ' – |' * 8 + ' not installed |' in lines
    assert (
        '| DGI | – | – | 32.2 |' + ' – |' * 6 + f' {TIME_BUDGET_EXCEEDED} |'
        in lines
    )
    assert '| k-means | 2× | 8× | 4× |' in lines
    assert '| DGI | 10× | over 300× | 10× (on 1 of 2) |' in lines


def test_ratios_require_the_reference_method(results):
    for row in results.graphs.values():
        del row['ours']
    assert 'Geometric mean' not in format_results(results)


def test_saved_results_reproduce_the_tables_and_plot(results, tmp_path, capsys):
    results_path, plot_path = tmp_path / 'results.json', tmp_path / 'nmi.png'
    results.save(results_path)
    assert Results.load(results_path) == results
    assert main(['--read', str(results_path), '--plot', str(plot_path)]) == 0
    assert capsys.readouterr().out == format_results(results) + '\n'
    assert plot_path.read_bytes().startswith(b'\x89PNG')
