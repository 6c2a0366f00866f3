"""The quality benchmarks, on small graphs."""

import numpy as np
import pytest

from benchmark import ablation, planted, quality
from benchmark.suites import HELD_OUT_GRAPHS


@pytest.fixture(autouse=True)
def set_graph_directory(graph_directory, monkeypatch):
    monkeypatch.setenv('S3GC_GRAPHS', str(graph_directory))


def test_quality_lists_held_out_graphs_separately(monkeypatch, capsys):
    monkeypatch.setitem(quality.BEST_KNOWN_NMI, 'separable', (90.0, 'Baseline'))
    monkeypatch.setattr(quality, 'HELD_OUT_GRAPHS', ['featureless'])
    monkeypatch.setitem(quality.LEIDEN_NMI, 'separable', 95.0)
    monkeypatch.setattr(quality, 'NUM_TIMED_SEEDS', 1)
    quality.main(['--seeds', '2', '--graphs', 'featureless', 'separable'])
    tuning_output, remaining_output = capsys.readouterr().out.split(
        'Held out from all tuning'
    )
    assert (
        '| separable | 100.0 ± 0.0 | 90.0 | Baseline | +10.0 |' in tuning_output
    )
    assert 'featureless' not in tuning_output
    assert 'Higher on 1 of 1 graphs' in remaining_output
    assert '| separable | 3 | 3 | 100.0 ± 0.0 | 100% |' in remaining_output
    assert '| separable | +5.0 | 100% | 1.00 |' in remaining_output
    assert 'behind Leiden on 0 of 1 graphs' in remaining_output


def test_errors_are_split_by_confidence_after_matching():
    y = np.array([0, 0, 1, 1, -1])
    labels = np.array([7, 7, 3, 7, 3])
    confidence = np.array([0.9, 0.2, 0.8, 0.1, 1.0])
    assert quality.compute_error_by_confidence(y, labels, confidence) == (0, 50)


def test_ablation_has_a_row_for_each_variant(capsys):
    ablation.main(
        [
            '--seeds',
            '1',
            '--graphs',
            'separable',
            '--dense',
            'separable',
            'featureless',
        ]
    )
    output = capsys.readouterr().out
    assert all(
        f'| {variant.title} |' in output for variant in ablation.VARIANTS
    )
    assert '| separable, rotated SVD | 100.0 | 100.0 |' in output
    assert '| featureless, generated Gaussian |' in output
    assert not set(ablation.GRAPHS) & set(HELD_OUT_GRAPHS)


def test_planted_plots_its_sweep(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(planted, 'INFORMATIVE_EDGE_SETTINGS', [(10, 0.9)])
    monkeypatch.setattr(planted, 'INFORMATIVE_FEATURE_SETTINGS', [(16, 6.0)])
    path = tmp_path / 'sweep.png'
    options = [
        '--size',
        '0.05',
        '--grid',
        '2',
        '--seeds',
        '1',
        '--counts',
        '3',
        '--plot',
    ]
    planted.main([*options, str(path)])
    assert '| 3 | 300 | 3 |' in capsys.readouterr().out
    assert path.read_bytes().startswith(b'\x89PNG')


@pytest.mark.parametrize('command', [quality, ablation])
def test_unknown_graph_exits_with_a_usage_error(command, capsys):
    with pytest.raises(SystemExit):
        command.main(['--graphs', 'separable', 'missing'])
    assert "Unknown graph 'missing'" in capsys.readouterr().err
