import dataclasses
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.data import Graph


@pytest.fixture
def raw_directory():
    if not (directory := os.environ.get('S3GC_GRAPHS')):
        pytest.skip('S3GC_GRAPHS is not set')
    return Path(directory) / 'raw'


def test_cora_has_equal_nmi_as_text_and_as_matrix(raw_directory):
    options = {'sep': '\t', 'header': None, 'dtype': str}
    table = pd.read_csv(
        raw_directory / 'cora/cora.content.gz', index_col=0, **options
    )
    cites = pd.read_csv(raw_directory / 'cora/cora.cites', **options)
    edges = np.stack(
        [table.index.get_indexer(cites[column]) for column in (0, 1)]
    )
    y = table.pop(1434)
    x = ColumnEncoder.fit(table, edge_index=edges).transform(table)

    def compute_mean_nmi(x, scaled):
        graph = Graph.read(x, edge_index=edges)
        graph = dataclasses.replace(graph, scaled=scaled)
        models = [S3GCClustering(7, random_state=seed) for seed in range(3)]
        labelings = [model.fit(graph).labels_ for model in models]
        return np.mean(
            [normalized_mutual_info_score(y, labels) for labels in labelings]
        )

    assert (
        compute_mean_nmi(x, True)
        > compute_mean_nmi(table.to_numpy(np.float32), False) - 0.02
    )


def test_facebook_column_types(raw_directory):
    table = pd.read_csv(
        raw_directory / 'facebook/facebook_target.csv', dtype=str
    )
    tokens = json.loads((raw_directory / 'facebook/facebook.json').read_text())
    table['tokens'] = table.pop('id').map(tokens)
    assert ColumnEncoder.fit(table[:3000], ignore=['page_type']).uses == {
        'facebook_id': 'left out',
        'page_name': 'text',
        'page_type': 'left out',
        'tokens': 'tokens',
    }
