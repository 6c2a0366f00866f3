import numpy as np
import pytest

from benchmark.stress import __main__ as stress
from benchmark.stress import cases, checks, trials
from torch_geometric_s3gc import S3GCClustering


def test_first_cases_pass(capsys):
    assert stress.main(['--count', '10', '--scenarios', 'basic']) == 0
    assert '| basic, command | 1 | 0 | 0 |' in capsys.readouterr().out


@pytest.mark.parametrize('scenario', list(trials.SCENARIOS)[1:])
def test_first_case_of_scenario_passes(scenario):
    assert trials.run_case(cases.generate_case(0, scenario)) == 'valid'


def test_hierarchy_check_rejects_levels_that_are_not_nested():
    coarse = np.array([0, 0, 0, 1, 1])
    checks.check_hierarchy(coarse, [2, 3], [coarse, np.array([0, 0, 2, 1, 1])])
    with pytest.raises(AssertionError, match='Not nested'):
        checks.check_hierarchy(
            coarse, [2, 3], [coarse, np.array([0, 0, 1, 1, 2])]
        )


@pytest.mark.parametrize(('duplicates', 'expected'), [('sum', 5), ('max', 4)])
def test_reference_adjacency_merges_duplicates(duplicates, expected):
    edges = np.array([[0, 0, 1, 1], [1, 1, 0, 1]])
    matrix = checks.merge_edges(edges, [2, 3, 4, 9], 2, duplicates)
    assert matrix.tolist() == [[0, expected], [expected, 0]]


REGRESSION_CASES = {
    'a column that spans float64': 199,
    'a float64-range column in the report': 220,
    'a memory limit in bytes': 210,
    'features of low rank in the report': 640,
    "huge features in the paper's preset": 897,
    'a null sample with zero variance': 1008,
    'two distinct rows': 1055,
    'zero explained variance': 1069,
    'near ties after loading': 1882,
}


@pytest.mark.parametrize('name', REGRESSION_CASES)
def test_regression_case_gives_a_valid_result(name):
    assert (
        trials.run_case(cases.generate_case(REGRESSION_CASES[name])) == 'valid'
    )


def test_nan_output_is_a_failure(monkeypatch, capsys):
    nan = np.full((cases.NUM_NEW_NODES, 2), np.nan)
    monkeypatch.setattr(S3GCClustering, 'transform', lambda *_, **__: nan)
    assert stress.main(['--first=3', '--count=1', '--scenarios=basic']) == 1
    assert 'Case 3 of basic:' in capsys.readouterr().out


@pytest.mark.parametrize('name', cases.INVALID_OPTIONS)
def test_error_names_the_invalid_option(name):
    for value in cases.INVALID_OPTIONS[name]:
        case = cases.generate_case(3)
        case.options, case.error_pattern = (
            {name: value},
            f'{name}|no column|GPU',
        )
        assert trials.run_case(case) == 'rejected'
