import pandas as pd
import pytest
import torch
import torch_geometric.typing
from torch_geometric.loader import NeighborLoader
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.metrics import label_scores

from .raw_layouts import write_reddit, write_reddit2

FALLBACK = "using the sampler's own loader"


def compute_kmeans_nmi(result):
    """Scores the embeddings alone; the read-out also has smoothed features."""
    z = result['model'].embed(result['data'])
    return label_scores(result['data'].y, kmeans(z, 4).labels)['nmi']


@pytest.mark.parametrize(
    'write, flags', [(write_reddit, []), (write_reddit2, ['--reddit2'])]
)
def test_example_recovers_planted_clusters(
    write, flags, graph, run_example, tmp_path, capsys
):
    write(graph, tmp_path)
    untrained = run_example('reddit.py', '--epochs', 0, *flags)
    result = run_example('reddit.py', *flags)
    output = capsys.readouterr().out

    assert result['scores']['nmi'] > 0.8
    assert result['estimator_scores']['nmi'] > 0.8
    assert compute_kmeans_nmi(result) > compute_kmeans_nmi(untrained)
    assert result['model'].table.any(dim=1).all()  # Every row was trained.
    compiled = WITH_PYG_LIB or WITH_TORCH_SPARSE
    assert isinstance(result['loader'], NeighborLoader) == compiled
    assert (FALLBACK in output) != compiled

    table = [line.split() for line in output.splitlines()[-5:]]
    assert table == [
        [
            name,
            f'{100 * score:.1f}',
            f'{100 * result["estimator_scores"][name]:.1f}',
            '80.7' if name == 'nmi' else '-',
        ]
        for name, score in result['scores'].items()
    ]
    (path,) = tmp_path.glob('*_clusters.csv')
    saved = pd.read_csv(path)
    assert saved['node'].tolist() == list(range(graph.num_nodes))
    assert saved['cluster'].tolist() == result['labels'].tolist()
    assert saved['confidence'].between(0, 1).all()


def test_loader_falls_back_without_extensions(
    graph, run_example, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(torch_geometric.typing, 'WITH_PYG_LIB', False)
    monkeypatch.setattr(torch_geometric.typing, 'WITH_TORCH_SPARSE', False)
    write_reddit(graph, tmp_path)
    assert run_example('reddit.py')['scores']['nmi'] > 0.8
    assert FALLBACK in capsys.readouterr().out


def test_seed_makes_training_deterministic(graph, run_example, tmp_path):
    write_reddit(graph, tmp_path)
    first, repeated, other = (
        run_example('reddit.py', '--epochs', 2, '--seed', seed)['model'].table
        for seed in (1, 1, 2)
    )
    assert torch.allclose(first, repeated, atol=1e-4)
    assert not torch.allclose(first, other, atol=1e-4)
