import os
from pathlib import Path

import numpy as np
import pytest

from torch_geometric_s3gc.tables import read_graph


@pytest.mark.parametrize(
    'name, file_names, label, column_count',
    [
        ('cora', ['cora.cites', 'cora.content.gz'], -1, 1433),
        ('football', ['football.gml'], 'gt', 0),
        ('com_dblp', ['com-dblp.ungraph.txt.gz'], None, 0),
        (
            'email_eu_core',
            ['email-Eu-core.txt', 'email-Eu-core-department-labels.txt'],
            'label',
            0,
        ),
        (
            'facebook',
            ['facebook_edges.csv', 'facebook.json', 'facebook_target.csv'],
            'page_type',
            3,
        ),
    ],
)
def test_published_files(name, file_names, label, column_count):
    root = Path(os.environ.get('S3GC_GRAPHS', ''))
    if not (directory := root / 'raw' / name).is_dir():
        pytest.skip('S3GC_GRAPHS has no directory of raw files')
    edges, *nodes = (directory / file for file in file_names)
    graph = read_graph(edges, nodes, label=label)
    with np.load(root / f'{name}.npz') as expected:
        assert len(graph.ids) == expected['num_nodes']
        assert graph.counts['edges'] == expected['edge_index'].shape[1]
        if label is not None:
            sizes = [sorted(np.bincount(y)) for y in (graph.y, expected['y'])]
            assert sizes[0] == sizes[1]
    assert (0 if graph.table is None else graph.table.shape[1]) == column_count
