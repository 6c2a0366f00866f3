import dataclasses

import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables.named_graph import NamedGraph


@pytest.fixture(scope='session')
def make_clique_graph():
    """Cliques of 30, 20 and 10 nodes; 5 edges connect the first and last."""
    labels = np.repeat([0, 1, 2], [30, 20, 10])
    clique_edges = np.argwhere(np.triu(labels[:, None] == labels, 1)).T
    edge_index = np.hstack([clique_edges, [range(5), range(50, 55)]])
    ids = np.array([f'n{node}' for node in range(60)], object)
    graph = NamedGraph(ids, edge_index)

    def build_graph(ids=ids, **columns):
        """Each of ``columns`` has one value per clique, or one per node."""
        table = {
            name: [values[label] for label in labels]
            if len(values) == 3
            else values
            for name, values in columns.items()
        }
        table = pd.DataFrame(table) if table else None
        return dataclasses.replace(graph, ids=ids, table=table)

    return build_graph


@pytest.fixture(scope='session')
def fit_and_describe():
    def describe_graph(graph, n_clusters=3, steps=2, **options):
        model = S3GCClustering(
            n_clusters, steps=steps, random_state=0, **options
        )
        return describe(model.fit(graph), graph)

    return describe_graph
