from benchmark import loop
from torch_geometric_s3gc.data import planted_graph


def test_table_has_each_graph_and_the_mean(monkeypatch, capsys):
    graph = planted_graph(200, 3, edge_signal=1, feature_signal=8)
    monkeypatch.setattr(loop, 'load_sparse_graph', lambda _: graph)
    loop.main(['--graphs', 'cora', '--seeds', '1'])
    output = capsys.readouterr().out
    assert '| cora | 100.0 | 100.0 |' in output
    assert '| Mean | 100.0 | 100.0 |' in output
