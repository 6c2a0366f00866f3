import pytest

from benchmark.interfaces import __main__ as interfaces
from benchmark.interfaces import graphs, rows

pytestmark = pytest.mark.slow


def test_table_covers_every_section(monkeypatch, capsys):
    monkeypatch.setattr(rows, 'MAX_CALLS', 1)
    interfaces.main(['--size', '0.001'])
    lines = capsys.readouterr().out.splitlines()[4:]
    assert all(line.count('|') == len(rows.HEADER) + 1 for line in lines)
    calls = ' '.join(line.split('|')[1] for line in lines)
    for name in 'Diffusion', 'NeighborLoader', 'recut', 'store', 's3gc predict':
        assert name in calls


def test_graph_variants_have_the_named_structure():
    variants = graphs.GraphSet(200, 1000).variants
    degrees = {
        name: data.edge_index[0].bincount() for name, data in variants.items()
    }
    assert degrees['4 hubs'].max() > 300
    assert degrees['long chains'].bincount().tolist() == [0, 2, 998]
    assert degrees['100 components'].max() < 10
    assert variants[graphs.WIDE_FEATURES].x.shape == (1000, 1000)
    assert all(data.is_undirected() for data in variants.values())
