import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

VERSION_1 = Path(__file__).parents[1] / 'compatibility' / 'version_1'


def read_clusters(directory):
    return pd.read_csv(f'{directory}/clusters.csv', index_col='node').cluster


def read_summary(directory):
    return json.loads(Path(directory, 'summary.json').read_text('utf-8'))


@pytest.mark.slow
def test_vanished_cluster_is_reported(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc('cluster edges.csv --nodes nodes.csv --label clique --out out')
    previous = read_clusters('out')
    for name, column in ('edges.csv', 'source'), ('nodes.csv', 'id'):
        table = pd.read_csv(name)
        table[table[column].map(previous) != 0].to_csv(name, index=False)
    log = run_s3gc(
        'cluster edges.csv --nodes nodes.csv --warm-start out --out out '
        '--overwrite'
    )
    assert 'Vanished: 0' in log and '100.0% of the surviving nodes' in log
    assert read_clusters('out').equals(previous[previous != 0])
    summary = read_summary('out')
    assert summary['cluster_changes']['vanished'] == [0]
    assert {cluster['cluster'] for cluster in summary['clusters']} == {1, 2}
    assert summary['read_options']['label'] == 'clique'
    run_s3gc('export out --out graph.gexf')


@pytest.mark.slow
def test_version_1_result_is_updated(run_s3gc):
    shutil.copytree(VERSION_1, '.', dirs_exist_ok=True)
    log = run_s3gc(
        'cluster edges.csv --nodes nodes.csv --warm-start result --out out'
    )
    assert 'updated the changed nodes' in log
    assert read_clusters('out').equals(read_clusters('result'))


def test_missing_result_is_rejected(run_s3gc, write_cliques):
    write_cliques()
    log = run_s3gc('cluster edges.csv --warm-start absent --out out', status=1)
    assert "'absent' is not a result" in log
