import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from torch_geometric_s3gc import S3GCClustering

VERSION_1 = Path(__file__).parents[1] / 'compatibility/version_1'
CLUSTER_COMMAND = 'cluster edges.csv --nodes nodes.csv --label clique --out out'
CITIES = {'Oslo', 'Lima', '<script>alert(1)</script>'}


def read_summary(directory):
    return json.loads(Path(directory, 'summary.json').read_bytes())


def read_names(directory):
    return {cluster['name'] for cluster in read_summary(directory)['clusters']}


def list_files(directory):
    return {path.relative_to(directory) for path in Path(directory).rglob('*')}


@pytest.mark.slow
def test_recut_equals_a_fit_without_training(
    run_s3gc, write_cliques, monkeypatch
):
    write_cliques()
    run_s3gc(f'{CLUSTER_COMMAND} -k 2')
    run_s3gc(f'{CLUSTER_COMMAND}-expected -k 3')
    monkeypatch.setattr(S3GCClustering, 'fit', None)
    run_s3gc('recut out -k 3 --out three')
    assert list_files('three') == list_files('out')
    for name in 'clusters.csv', 'embeddings.npy', 'report.html':
        expected = Path('out-expected', name).read_bytes()
        assert Path('three', name).read_bytes() == expected
    summary, expected = read_summary('three'), read_summary('out-expected')
    assert summary | {'seconds': 0} == expected | {'seconds': 0}
    assert read_names('three') == CITIES
    assert S3GCClustering.load('three/model').n_clusters_ == 3

    assert '--overwrite' in run_s3gc('recut three -k 2 --out three', status=1)
    run_s3gc('recut three -k auto --max-cluster-size 6 --out three --overwrite')
    assert pd.read_csv('three/clusters.csv').cluster.value_counts().max() <= 6


@pytest.mark.slow
def test_recut_reads_only_unchanged_input(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc(f'{CLUSTER_COMMAND} -k 2')
    os.mkdir('project')
    for name in 'edges.csv', 'nodes.csv', 'out':
        shutil.move(name, 'project')
    run_s3gc('recut project/out -k 3 --out moved')
    assert read_names('moved') == CITIES

    nodes = Path('project/nodes.csv')
    shutil.copy(nodes, 'copy.csv')
    nodes.write_text(nodes.read_text().replace('Oslo', 'Bern'))
    assert '--nodes' in run_s3gc('recut moved -k 3 --out modified')
    assert read_names('modified') == {'Cluster 0', 'Cluster 1', 'Cluster 2'}
    run_s3gc('recut modified -k 3 --nodes copy.csv --out explicit')
    assert read_names('explicit') == CITIES
    assert read_summary('explicit')['label_scores']['ari'] == pytest.approx(1)


def test_recut_of_a_store(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc('prepare edges.csv --nodes nodes.csv --label clique --out store')
    run_s3gc('cluster store -k 2 --out out')
    run_s3gc('recut out -k 3 --out three')
    assert read_summary('three')['label_scores']['ari'] == pytest.approx(1)
    command = 'cluster store --name-column city --out named'
    assert 'a store has none' in run_s3gc(command, status=1)


@pytest.mark.parametrize('has_input', [False, True])
def test_recut_of_version_1(run_s3gc, has_input):
    argv = ['recut', str(VERSION_1 / 'result'), '-k', '2', '--out', 'two']
    if has_input:
        argv += ['--edges', str(VERSION_1 / 'edges.csv')]
        argv += ['--nodes', str(VERSION_1 / 'nodes.csv')]
    run_s3gc(argv)
    assert list_files('two') == list_files(VERSION_1 / 'result')
    expected = np.load(VERSION_1 / 'result/embeddings.npy')
    assert np.array_equal(np.load('two/embeddings.npy'), expected)
    assert set(pd.read_csv('two/clusters.csv').cluster) == {0, 1}
    assert (read_names('two') != {'Cluster 0', 'Cluster 1'}) == has_input


def test_recut_errors_write_nothing(run_s3gc):
    stderr = run_s3gc(
        ['recut', str(VERSION_1 / 'prediction'), '-k', '2', '--out', 'out'], 1
    )
    assert "is not a result of 's3gc cluster'" in stderr
    stderr = run_s3gc(
        ['recut', str(VERSION_1 / 'result'), '-k', '79', '--out', 'out'], 1
    )
    assert '79' in stderr and '78' in stderr and os.listdir() == []


@pytest.mark.slow
def test_name_column_is_displayed_and_is_not_a_feature(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc('cluster edges.csv --nodes nodes.csv --ignore city --out ignored')
    run_s3gc('cluster edges.csv --nodes nodes.csv --name-column CITY --out out')
    expected = np.load('ignored/embeddings.npy')
    assert np.array_equal(np.load('out/embeddings.npy'), expected)
    run_s3gc('recut out -k 3 --out three')
    for summary in map(read_summary, ['out', 'three']):
        assert summary['columns']['city'] == 'left out'
        members = [cluster['members'][0] for cluster in summary['clusters']]
        assert {member['name'] for member in members} == CITIES
    stderr = run_s3gc(f'{CLUSTER_COMMAND}2 --name-column citty', status=1)
    assert "did you mean 'city'" in stderr
