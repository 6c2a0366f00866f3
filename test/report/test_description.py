import base64
import json
import os
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.demo import demo_tables
from torch_geometric_s3gc.metrics import label_scores
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.report.cluster_graph import find_nearest_clusters
from torch_geometric_s3gc.report.enrichment import find_shifted_numbers
from torch_geometric_s3gc.report.sampling import StratifiedSample
from torch_geometric_s3gc.tables import read_graph


def test_metrics_of_three_cliques(make_clique_graph, fit_and_describe):
    description = fit_and_describe(make_clique_graph())
    clusters, volumes = description.clusters, np.array([875, 380, 95])
    assert clusters.name.to_list() == ['Cluster 0', 'Cluster 1', 'Cluster 2']
    assert clusters['size'].to_list() == [30, 20, 10]
    assert clusters.conductance.to_list() == pytest.approx([5 / 475, 0, 5 / 95])
    assert description.links.values.tolist() == [[0, 2, pytest.approx(5 / 675)]]
    modularity = 670 / 675 - np.square(volumes / 1350).sum()
    assert description.verdict.modularity == pytest.approx(modularity)
    members = {member['id'] for member in clusters.members[2]}
    assert len(members) == 5 and members < {f'n{i}' for i in range(50, 60)}


def test_nearest_clusters():
    angles = np.radians([0, 10, 90, 130])
    centers = np.stack([np.cos(angles), np.sin(angles)], 1)
    centers *= [[1], [0.1], [1], [0.5]]
    assert find_nearest_clusters(np.float32(centers)).tolist() == [1, 0, 3, 2]


def test_profiles_use_the_input_spelling_and_units(
    make_clique_graph, fit_and_describe
):
    graph = make_clique_graph(
        city=['Bern', 'OSLO', 'Kraków'],
        note=[
            f'The {word} and the thing{node}'
            for node, word in enumerate(np.repeat(['NASA', 'Owls'], [50, 10]))
        ],
        amount=np.r_[np.arange(50) + 0.5, 1000.5 + np.arange(10)],
        since=['2020-01-05', '2001-02-03', '2020-01-05'],
        tags=[['17'], ['23'], ['42']],
    )
    clusters = fit_and_describe(graph).clusters
    assert clusters.name.to_list()[1:] == ['OSLO', 'Kraków, Owls']
    owls = clusters.terms[2][1]
    assert (owls['column'], owls['share']) == ('note', 1)
    assert owls['overall'] == pytest.approx(1 / 6)
    amount, since = clusters.numbers[2][0], clusters.numbers[1][0]
    assert (amount['value'], amount['overall']) == (1005, 30)
    assert since['value'] == '2001-02-03' and since['effect'] < 0


def test_codes_are_named_with_their_column(make_clique_graph, fit_and_describe):
    names = fit_and_describe(
        make_clique_graph(zip=['01234', '05678', '09999'])
    ).clusters.name
    assert names.to_list() == ['zip 01234', 'zip 05678', 'zip 09999']


def test_noise_columns_are_not_listed(make_clique_graph, fit_and_describe):
    rng = np.random.default_rng(0)
    columns = {f'n{i}': rng.lognormal(size=60) for i in range(20)}
    columns |= {f'c{i}': rng.choice(['red', 'tan'], 60) for i in range(20)}
    clusters = fit_and_describe(
        make_clique_graph(**columns), feature_weight=0
    ).clusters
    assert clusters.terms.sum() == clusters.numbers.sum() == []


def test_stratified_sample_estimates_overall_median():
    sizes = np.array([90_000, 10_000])
    labels = np.repeat([0, 1], sizes)
    sample = StratifiedSample.from_labels(labels, sizes, 2000)
    assert sample.sample_sizes == pytest.approx([2000, 2000], rel=0.1)
    table = pd.DataFrame({'row': sample.nodes})
    (row,) = find_shifted_numbers(table, sample)[1]
    assert row['value'] == pytest.approx(95_000, rel=0.01)
    assert row['overall'] == pytest.approx(50_000, rel=0.06)


def test_wide_table_is_summarized_in_chunks():
    labels = np.repeat([0, 1], 500)
    values = np.random.default_rng(0).normal(size=(1000, 4000))
    values[labels == 1, 3333] += 2
    table = pd.DataFrame(values)
    sample = StratifiedSample(np.arange(1000), labels, np.bincount(labels))
    tracemalloc.start()
    numbers = find_shifted_numbers(table, sample)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [number['column'] for number in numbers[1]] == ['3333']
    assert peak_bytes < values.nbytes


def test_excluded_columns_are_not_reported(make_clique_graph, fit_and_describe):
    people = [f'Secret{node}' for node in range(60)]
    graph = make_clique_graph(
        name=people,
        username=[f'{person}@example.com' for person in people],
        illness=['gout', 'flu', 'mumps'],
        city=['Oslo', 'Bern', 'Graz'],
    )
    clusters = fit_and_describe(graph).clusters
    assert 'gout' in clusters.name[0]
    assert all(
        member['name'] == f'Secret{member["id"][1:]}'
        for member in clusters.members[0]
    )
    for options in {'ignore': ['name', 'illness']}, {'columns': ['city']}:
        text = json.dumps(fit_and_describe(graph, **options).to_json())
        assert 'Oslo' in text and 'Secret' not in text and 'gout' not in text


@pytest.mark.slow
def test_only_word_like_identifiers_are_detected_as_names(
    make_clique_graph, fit_and_describe
):
    rng = np.random.default_rng(0)
    identifiers = {
        'package': [f'libfoo{node}' for node in range(60)],
        'digest': [rng.bytes(16).hex() for _ in range(60)],
        'token': [base64.b32encode(rng.bytes(10)).decode() for _ in range(60)],
        'email': [f'user{node}@example.com' for node in range(60)],
    }
    for column, values in identifiers.items():
        graph = make_clique_graph(**{column: values}, city=['A', 'B', 'C'])
        expected = column if column == 'package' else None
        assert fit_and_describe(graph).name_column == expected


@pytest.mark.parametrize('matrix_format', ['dense', 'words', 'coo'])
def test_matrix_columns_are_named_by_index(
    make_clique_graph, fit_and_describe, matrix_format
):
    x = torch.zeros(60, 8)
    x[:30, 7] = x[30:50, 3] = x[50:, 5] = 1
    x = {'dense': x + 1, 'words': x, 'coo': x.to_sparse()}[matrix_format]
    data = Data(x=x, edge_index=torch.tensor(make_clique_graph().edge_index))
    name = fit_and_describe(data).clusters.name[2]
    assert name.split(', ')[0] == (
        'high x[5]' if matrix_format == 'dense' else 'x[5]'
    )


def test_json_is_strict_where_scores_are_undefined(fit_and_describe):
    x = torch.randn(40, 3)
    description = fit_and_describe(
        Data(x=x, edge_index=torch.zeros(2, 0).long()), 1
    )
    summary = description.to_json()
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary
    (cluster,) = summary['clusters']
    assert cluster['conductance'] is cluster['nearest'] is None
    assert summary['verdict']['level'] == 'none'


def test_mismatched_graph_raises(make_clique_graph):
    model = S3GCClustering(3, steps=0).fit(make_clique_graph())
    with pytest.raises(ValueError, match='has 9 nodes.*fitted on 60'):
        describe(model, Data(x=torch.ones(9, 2)))
    with pytest.raises(TypeError, match="NetworkX.*got 'dict'"):
        describe(model, {'x': range(60)})
    other_ids = np.array([f'n{node + 1}' for node in range(60)], object)
    with pytest.raises(ValueError, match="not have the fitted node 'n0'"):
        describe(model, make_clique_graph(ids=other_ids))


@pytest.mark.slow
def test_demo_clusters_are_recovered_and_named():
    edges, nodes = demo_tables()
    assert edges.equals(demo_tables()[0]) and nodes.spend.isna().any()
    graph = read_graph(edges, nodes, label='group')
    model = S3GCClustering(random_state=0).fit(graph)
    assert 0.7 < label_scores(graph.y, model.labels_)['nmi'] < 0.99
    assert model.columns_.uses['email'] == 'left out'
    names = describe(model, graph).clusters.name
    assert len(names) == 8
    for cluster, name in names.items():
        group = np.bincount(graph.y[model.labels_ == cluster]).argmax()
        assert graph.classes[group] in name


@pytest.mark.slow
def test_facebook_names_describe_their_clusters():
    directory = Path(os.environ.get('S3GC_GRAPHS', '.'), 'raw', 'facebook')
    if not directory.is_dir():
        pytest.skip('S3GC_GRAPHS has no raw/facebook')
    nodes = [directory / 'facebook_target.csv', directory / 'facebook.json']
    graph = read_graph(
        directory / 'facebook_edges.csv', nodes, label='page_type'
    )
    model = S3GCClustering(12, ignore=['page_name'], random_state=0).fit(graph)
    clusters = describe(model, graph, name_column='page_name').clusters
    assert clusters.name_source.notna().all()
    assert not clusters.name.str.contains(r'facebook \d').any()
    page_names = graph.table.page_name
    for cluster in clusters[clusters.name_source == 'terms'].itertuples():
        pattern = '|'.join(map(re.escape, cluster.name.split(', ')))
        names = page_names[model.labels_ == cluster.Index]
        assert names.str.contains(pattern, case=False).mean() > 0.45
    members = {
        member['name'] for members in clusters.members for member in members
    }
    assert 'U.S. Army' in members
