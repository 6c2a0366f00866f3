import os
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc.cli import export
from torch_geometric_s3gc.utils import chunking

VERSION_1 = Path(__file__).parents[1] / 'compatibility/version_1'
READERS = {'gexf': nx.read_gexf, 'graphml': nx.read_graphml}


def run_export(run_s3gc, path, status=0):
    return run_s3gc(
        ['export', str(VERSION_1 / 'result'), '--out', path], status
    )


@pytest.mark.parametrize('suffix', READERS)
def test_export_of_version_1(run_s3gc, suffix, monkeypatch):
    monkeypatch.setattr(chunking, 'MAX_CHUNK_ENTRIES', 50)
    run_export(run_s3gc, f'new/graph.{suffix}')
    assert os.listdir('new') == [f'graph.{suffix}']
    graph = READERS[suffix](f'new/graph.{suffix}')
    clusters = pd.read_csv(VERSION_1 / 'result/clusters.csv', index_col='node')
    assert dict(graph.nodes(data='cluster')) == clusters.cluster.to_dict()
    assert dict(graph.nodes(data='confidence')) == pytest.approx(
        clusters.confidence.to_dict(), abs=1e-4
    )
    assert 'level_0' in graph.nodes['n0']
    edges = pd.read_csv(VERSION_1 / 'edges.csv')
    assert not graph.is_directed() and len(graph.edges) == len(edges)
    for source, target, weight in edges.itertuples(index=False):
        assert graph[source][target]['weight'] == weight


def test_exported_text_stays_text(run_s3gc, write_cliques):
    plain_ids = [
        '007',
        '7',
        '"/><node id="x',
        '&amp;',
        ']]>',
        '東京{0}',
        'a\tb',
        'a\\x01b',
    ]
    labels = write_cliques([*plain_ids, 'a\x01b'])
    run_s3gc(
        'cluster edges.csv --nodes nodes.csv --exact-ids --name-column city '
        '-k 3 --out out'
    )
    for suffix, read_graph in READERS.items():
        run_s3gc(f'export out --out graph.{suffix}')
        graph = read_graph(f'graph.{suffix}')
        assert (len(graph), len(graph.edges)) == (36, 198)
        assert set(graph) - set(labels) == {'a\\x01b (2)'}
        node = graph.nodes[plain_ids[2]]
        assert node['label'] == '<script>alert(1)</script>'
        assert 'script' in node['cluster_name']

    os.remove('nodes.csv')
    assert '--nodes' in run_s3gc('export out --out ids.gexf')
    assert nx.read_gexf('ids.gexf').nodes['007']['label'] == '007'


def test_compressed_weights_are_restored(run_s3gc):
    edges = nx.to_pandas_edgelist(nx.ring_of_cliques(10, 20))
    edges['weight'] = np.random.default_rng(0).lognormal(0, 3, len(edges))
    edges.to_csv('edges.csv', index=False)
    run_s3gc('cluster edges.csv -k 10 --out out')
    assert 'clipped' in run_s3gc('export out --out graph.graphml')
    graph = nx.read_graphml('graph.graphml', node_type=int)
    actual = [
        graph.edges[edge]['weight'] for edge in zip(edges.source, edges.target)
    ]
    assert max(actual) > edges.weight.quantile(0.9)
    assert actual == pytest.approx(
        edges.weight.clip(upper=max(actual)).to_list(), rel=1e-4
    )


def test_export_never_replaces_a_file(run_s3gc):
    Path('graph.gexf').write_text('user data')
    assert 'already exists' in run_export(run_s3gc, 'graph.gexf', status=1)
    assert Path('graph.gexf').read_text() == 'user data'


def test_failed_export_leaves_no_file(run_s3gc, monkeypatch, capsys):
    def format_partially(*_):
        yield '<gexf'
        raise OSError('No space left on device')

    monkeypatch.setattr(export, '_format_gexf', format_partially)
    assert 'No space' in run_export(run_s3gc, 'graph.gexf', status=1)
    with pytest.raises(SystemExit, match='2'):
        run_export(run_s3gc, 'graph.csv')
    assert '.gexf or .graphml' in capsys.readouterr().err
    assert os.listdir() == []
