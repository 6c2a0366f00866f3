import pytest

from benchmark import warm_start
from torch_geometric_s3gc.data import planted_graph


def test_versions_differ_by_the_fraction():
    first, second = warm_start.generate_versions(
        planted_graph(2000, 4), 0.1, 1, 0
    )
    for ids, other_ids in (first.ids, second.ids), (second.ids, first.ids):
        assert len(set(ids) - set(other_ids)) == pytest.approx(200, rel=0.2)


@pytest.mark.slow
def test_command_prints_the_table(capsys):
    warm_start.main(['planted', '--size', '0.01', '--seeds', '1', '--true-k'])
    assert '| planted |' in capsys.readouterr().out
