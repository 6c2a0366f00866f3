from .raw_layouts import write_cora


def test_example_recovers_planted_clusters(graph, run_example, tmp_path):
    write_cora(graph, tmp_path)
    result = run_example('planetoid.py')
    assert result['data'].x.equal(graph.x)
    assert result['scores']['nmi'] > 0.8


def test_example_reaches_the_expected_nmi_on_cora(real_cora, run_example):
    runs = [run_example('planetoid.py', '--seed', seed) for seed in range(3)]
    assert sum(run['scores']['nmi'] for run in runs) / 3 >= 0.57
