import pytest

from .raw_layouts import write_cora


@pytest.mark.parametrize('flags', [[], ['--full_graph']])
def test_example_recovers_planted_clusters(flags, graph, run_example, tmp_path):
    write_cora(graph, tmp_path)
    untrained_scores = run_example('custom_gnn.py', *flags, '--steps', 0)[
        'scores'
    ]
    trained_scores = run_example('custom_gnn.py', *flags)['scores']
    assert trained_scores['nmi'] > max(0.8, untrained_scores['nmi'])


def test_mini_batches_match_the_full_graph_on_cora(real_cora, run_example):
    def compute_mean_nmi(*flags):
        runs = (
            run_example('custom_gnn.py', *flags, '--seed', seed)
            for seed in range(3)
        )
        return sum(run['scores']['nmi'] for run in runs) / 3

    full_graph_nmi = compute_mean_nmi('--full_graph')
    assert full_graph_nmi > 0.5
    assert compute_mean_nmi() == pytest.approx(full_graph_nmi, abs=0.03)
