import pytest

from benchmark.columns import DESIGNS, main, score_methods


@pytest.mark.parametrize('design', ['customers', 'numbers', 'products'])
def test_automatic_encoding_matches_manual_encoding(design):
    methods = ['Edges alone', 'Table alone', 'Manual', 'Automatic']
    *single_input_scores, manual, automatic = score_methods(
        DESIGNS[design], 3000, 0, methods
    )
    assert automatic > manual - 3
    assert automatic > max(single_input_scores) + 5


@pytest.mark.parametrize('seed', range(3))
def test_binary_noise_column_does_not_reduce_nmi(seed):
    methods = ['Edges alone', 'Automatic']
    edges, automatic = score_methods(DESIGNS['members'], 3000, seed, methods)
    assert automatic > edges - 3


def test_command_prints_one_row_per_design(capsys):
    main(['--size', '0.05', '--seeds', '1', '--designs', 'members'])
    lines = capsys.readouterr().out.splitlines()
    [row] = [line for line in lines if line.startswith('| members |')]
    scores = [float(field) for field in row.split('|')[2:-1]]
    assert len(scores) == 6 and all(0 <= score <= 100 for score in scores)
