import csv
import json
import os
import random
import shutil
from pathlib import Path

import duckdb
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cli import commands

CLUSTER_COMMAND = 'cluster edges.csv --nodes nodes.csv --label clique --out out'

VERSION_1 = Path(__file__).parents[1] / 'compatibility/version_1'


def read_rows(directory='out'):
    with open(
        f'{directory}/clusters.csv', encoding='utf-8', newline=''
    ) as file:
        return list(csv.DictReader(file))


def read_summary(directory='out'):
    return json.loads(Path(directory, 'summary.json').read_bytes())


def compute_ari(expected, actual):
    assert set(actual) == set(expected)
    return adjusted_rand_score(
        [expected[node] for node in actual], list(actual.values())
    )


def read_clusters(directory='out'):
    return {row['node']: int(row['cluster']) for row in read_rows(directory)}


def read_all_files():
    return {p: p.read_bytes() for p in Path().rglob('*') if p.is_file()}


def test_cluster_writes_the_result(run_s3gc, write_cliques):
    expected = write_cliques()
    stderr = run_s3gc(CLUSTER_COMMAND)
    assert compute_ari(expected, read_clusters()) == 1
    assert '36 nodes' in stderr and '198 edges' in stderr and 'city' in stderr
    summary = read_summary()
    assert (summary['version'], summary['columns']) == (2, {'city': 'category'})
    assert summary['label_scores']['nmi'] == pytest.approx(1)
    model = S3GCClustering.load('out/model')
    levels = [f'level_{i}' for i in range(len(model.level_n_clusters_))]
    columns = ['node', 'cluster', 'confidence', 'second_choice', *levels]
    assert len(levels) > 1 and list(read_rows()[0]) == columns
    for level, name in enumerate(levels):
        labels = [int(row[name]) for row in read_rows()]
        assert labels == model.get_labels(level).tolist()
    assert list(model.node_ids_) == list(read_clusters())
    assert np.array_equal(np.load('out/embeddings.npy'), model.embedding_)
    html = Path('out/report.html').read_text(encoding='utf-8')
    assert 'oslo' in html.lower() and '<script>alert' not in html
    assert sorted(os.listdir()) == ['edges.csv', 'nodes.csv', 'out']


def test_ids_are_preserved(run_s3gc, write_cliques):
    plain_ids = ['NA', 'null', '007', '7', 'Acme, Inc', '-5', 'a;=1', 'Zoë "Z"']
    plain_ids += ['1234567890123456789', '1234567890123456788']
    formula_ids = ['=1+1', '@sum', '-2+3', '+49 30']
    expected = write_cliques([*plain_ids, *formula_ids])
    stderr = run_s3gc(f'{CLUSTER_COMMAND} --exact-ids')
    parquet_rows = duckdb.sql(
        "SELECT node, cluster FROM 'out/clusters.parquet'"
    )
    assert compute_ari(expected, dict(parquet_rows.fetchall())) == 1
    assert set(read_clusters()) >= {
        *plain_ids,
        *(f"'{node}" for node in formula_ids),
    }
    assert '"a;=1"' in Path('out/clusters.csv').read_text(encoding='utf-8')
    assert '4 ids look like formulas' in stderr


def test_result_is_independent_of_row_order(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc(CLUSTER_COMMAND)
    for path in Path('edges.csv'), Path('nodes.csv'):
        header, *lines = path.read_text().splitlines(keepends=True)
        random.Random(0).shuffle(lines)
        path.write_text(''.join([header, *lines]))
    run_s3gc(f'{CLUSTER_COMMAND}2')
    assert read_rows('out2') == read_rows()


def test_three_blocks_with_leaves_and_isolated_nodes(run_s3gc):
    graph = nx.planted_partition_graph(3, 60, 0.3, 0.01, seed=0)
    graph.add_edges_from((180 + i, 9 * i) for i in range(20))
    nx.write_edgelist(graph, 'edges.txt', data=False)
    Path('nodes.csv').write_text('\n'.join(['id', *map(str, range(220))]))
    run_s3gc('cluster edges.txt --nodes nodes.csv --out out')
    actual = read_clusters()
    assert (len(actual), len(set(actual.values()))) == (220, 3)
    blocks = [actual[str(i)] for i in range(180)]
    assert adjusted_rand_score(np.arange(180) // 60, blocks) == 1
    assert (np.diff(np.bincount(list(actual.values()))) <= 0).all()


def test_replacing_a_result_requires_overwrite(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc(CLUSTER_COMMAND)
    Path('out/notes.txt').write_text('user data')
    Path('out/model/notes.txt').write_text('user data')
    original_files = read_all_files()
    assert '--overwrite' in run_s3gc(f'{CLUSTER_COMMAND} -k 2', status=1)
    assert read_all_files() == original_files
    run_s3gc(f'{CLUSTER_COMMAND} -k 2 --overwrite')
    assert set(read_clusters().values()) == {0, 1}
    assert read_all_files().keys() == original_files.keys()


@pytest.mark.parametrize('has_earlier_result', [False, True])
def test_output_write_is_atomic(
    run_s3gc, write_cliques, has_earlier_result, monkeypatch
):
    def raise_disk_full(*_, **__):
        raise OSError('No space left on device')

    write_cliques()
    if has_earlier_result:
        run_s3gc(CLUSTER_COMMAND)
    original_files = read_all_files()
    monkeypatch.setattr(commands, 'write_summary', raise_disk_full)
    assert 'No space' in run_s3gc(
        f'{CLUSTER_COMMAND} -k 2 --overwrite', status=1
    )
    assert read_all_files() == original_files
    assert Path('out').exists() == has_earlier_result


@pytest.mark.parametrize(
    ('command_line', 'cause'),
    [
        ('cluster missing.csv --out out', 'missing.csv'),
        ('cluster edges.csv --out edges.csv', 'not a directory'),
        ('cluster edges.csv --out out --feature-weight 2', 'feature_weight'),
        ('cluster edges.csv --out out --source unknown', 'unknown'),
        ('cluster edges.csv --out out -k 37', 'only 36'),
        ('cluster edges.csv --nodes nodes.csv --ignore cty --out out', 'city'),
        ('predict . --edges edges.csv --out out', 'no saved model'),
    ],
)
def test_error_is_one_line(run_s3gc, write_cliques, command_line, cause):
    write_cliques()
    *_, last_line = stderr = run_s3gc(command_line, status=1).splitlines()
    assert last_line.startswith('s3gc: error: ') and cause in last_line
    assert sum('s3gc: error' in message for message in stderr) == 1
    assert not Path('out').exists()


def test_predict_assigns_new_nodes(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc(CLUSTER_COMMAND)
    original_files, fitted_clusters = read_all_files(), read_clusters()
    Path('new_edges.csv').write_text('source,target\nx,n0\nn3,x\nx,y\n')
    Path('new.csv').write_text('id,city\nx,Oslo\ny,\nz,Lima\nn0,Lima\n')
    run_s3gc(
        'predict out --edges new_edges.csv --nodes new.csv --out predicted'
    )
    assert read_clusters('predicted') == {
        'x': fitted_clusters['n0'],
        'y': fitted_clusters['n0'],
        'z': fitted_clusters['n1'],
    }
    assert len(np.load('predicted/embeddings.npy')) == 3
    assert original_files.items() <= read_all_files().items()


def test_store_gives_the_same_clusters(run_s3gc, write_cliques):
    expected = write_cliques()
    run_s3gc('prepare edges.csv --nodes nodes.csv --label clique --out store')
    assert 'city' in run_s3gc('cluster store --out out')
    assert compute_ari(expected, read_clusters()) == 1
    assert read_summary()['label_scores']['nmi'] == pytest.approx(1)
    Path('new.csv').write_text('id,city\nz,Lima\n')
    run_s3gc('predict out --nodes new.csv --out predicted')
    assert read_clusters('predicted') == {'z': read_clusters()['n1']}
    assert 'prepare' in run_s3gc(
        'cluster store --label clique --out x', status=1
    )


def test_store_with_text_names_and_predicts_by_words(run_s3gc, write_cliques):
    expected, topics = write_cliques(), ['jazz', 'chess', 'sailing']
    rng = random.Random(0)
    texts = [
        ' '.join([topics[label], *(f'w{rng.randrange(99)}' for _ in range(6))])
        for label in expected.values()
    ]
    pd.DataFrame({'id': list(expected), 'about': texts}).to_csv('nodes.csv')
    run_s3gc('prepare edges.csv --nodes nodes.csv --out store')
    assert Path('store/x_col.npy').exists()
    run_s3gc('cluster store --feature-weight 0.5 --out out')
    clusters = read_clusters()
    assert compute_ari(expected, clusters) == 1
    names = {row['cluster']: row['name'] for row in read_summary()['clusters']}
    assert [names[int(clusters[f'n{i}'])] for i in range(3)] == topics
    Path('new.csv').write_text('id,about\nz,Chess and more chess\n')
    run_s3gc('predict out --nodes new.csv --out predicted')
    assert read_clusters('predicted') == {'z': clusters['n1']}


@pytest.mark.parametrize(
    'name', ['model/src/train.py', 'embeddings.npy', 'summary.json']
)
def test_overwrite_preserves_unrelated_files(run_s3gc, write_cliques, name):
    write_cliques()
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text('{"version": 1}')
    original_files = read_all_files()
    stderr = run_s3gc('cluster edges.csv --out . --overwrite', status=1)
    assert f"'{Path(name).parts[0]}' already exists" in stderr
    assert read_all_files() == original_files


@pytest.mark.parametrize(
    ('command_line', 'cause'),
    [
        ('cluster edges.csv --nodes result/embeddings.npy', 'is an input'),
        ('cluster result/../result/clusters.csv', 'is an input'),
        ('cluster result', 'inside the input directory'),
        ('predict result --edges new_edges.csv', 'an earlier prediction'),
    ],
)
def test_overwrite_preserves_inputs(run_s3gc, command_line, cause):
    shutil.copytree(VERSION_1, '.', dirs_exist_ok=True)
    original_files = read_all_files()
    stderr = run_s3gc(f'{command_line} --out result --overwrite', status=1)
    assert cause in stderr
    assert read_all_files() == original_files


def test_version_1_outputs_are_replaced(run_s3gc):
    shutil.copytree(VERSION_1, '.', dirs_exist_ok=True)
    run_s3gc('cluster edges.csv -k 2 --out result --overwrite')
    assert S3GCClustering.load('result/model').n_clusters_ == 2
    Path('one.csv').write_text(
        f'source,target\nx,{min(read_clusters("result"))}'
    )
    run_s3gc('predict result --edges one.csv --out prediction --overwrite')
    assert list(read_clusters('prediction')) == ['x']


def test_predict_completes_a_killed_replacement(
    run_s3gc, write_cliques, monkeypatch
):
    def exit_process(*_):
        raise SystemExit

    write_cliques()
    run_s3gc('cluster edges.csv --out out')
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, 'rename', exit_process)
        run_s3gc('cluster edges.csv -k 2 --out out --overwrite')
    assert not Path('out/model/model.json').exists()
    Path('new.csv').write_text('source,target\nx,n0\n')
    run_s3gc('predict out/model --edges new.csv --out predicted')
    assert read_summary()['n_clusters'] == 2
    assert read_clusters('predicted') == {'x': read_clusters()['n0']}


@pytest.mark.parametrize('source', ['files', 'store', 'version_1'])
def test_predict_defaults_to_the_input_flags_of_the_fit(
    run_s3gc, write_cliques, source
):
    write_cliques()
    pd.read_csv('edges.csv').assign(weight=1).to_csv('edges.csv', index=False)
    if source == 'store':
        run_s3gc('prepare edges.csv --weight none --out store')
        run_s3gc('cluster store --out out')
    else:
        run_s3gc('cluster edges.csv --weight none --out out')
    if source == 'version_1':
        summary = read_summary() | {'version': 1}
        del summary['read_options']
        Path('out/summary.json').write_text(json.dumps(summary))
    rows = [f'x,n{3 * i},1' for i in range(5)]
    Path('new.csv').write_text(
        '\n'.join(['source,target,weight', *rows, 'x,n1,900'])
    )
    assert '--weight none' in run_s3gc('predict out --edges new.csv --out a')
    run_s3gc('predict out --edges new.csv --weight weight --out b')
    assert read_clusters('a') == {'x': read_clusters()['n0']}
    assert read_clusters('b') == {'x': read_clusters()['n1']}


def test_predict_ignores_the_flags_of_an_absent_file(run_s3gc, write_cliques):
    write_cliques()
    flags = '--source target --target source --header yes --delimiter comma'
    run_s3gc(f'{CLUSTER_COMMAND} {flags} --id id --nodes-header yes')
    Path('new_nodes.csv').write_text('id,city\nx,Lima\n')
    Path('new_edges.csv').write_text('source,target\nx,n1\n')
    run_s3gc('predict out --nodes new_nodes.csv --out a')
    run_s3gc('predict out --edges new_edges.csv --out b')
    expected = {'x': read_clusters()['n1']}
    assert read_clusters('a') == read_clusters('b') == expected


def test_predict_detects_the_format_of_its_own_file(run_s3gc, write_cliques):
    write_cliques()
    edges = pd.read_csv('edges.csv')
    pd.crosstab(edges['source'], edges['target']).to_csv('matrix.csv')
    run_s3gc('cluster matrix.csv --format incidence -k 3 --out out')
    Path('new_edges.csv').write_text(
        'source,target\nx,column:n0\nx,column:n1\n'
    )
    assert '2 edges' in run_s3gc('predict out --edges new_edges.csv --out new')


def test_rank_without_world_size_is_ignored(
    run_s3gc, write_cliques, monkeypatch
):
    monkeypatch.setenv('RANK', '1')
    expected = write_cliques()
    assert 'Found 3 clusters' in run_s3gc('cluster edges.csv --out out')
    assert compute_ari(expected, read_clusters()) == 1


def test_directory_of_parquet_parts_is_read(run_s3gc, write_cliques):
    expected = write_cliques()
    Path('parts').mkdir()
    for index in range(2):
        edges = pd.read_csv('edges.csv')[index::2]
        duckdb.from_df(edges).write_parquet(f'parts/part-{index}.parquet')
    run_s3gc('cluster parts --out out')
    assert compute_ari(expected, read_clusters()) == 1
    assert read_summary()['num_edges'] == 198


@pytest.mark.parametrize(('duplicates', 'weight'), [('sum', 3), ('max', 2)])
def test_prepare_merges_duplicates(run_s3gc, duplicates, weight):
    Path('edges.csv').write_text('source,target,weight\na,b,1\na,b,2\nb,a,2\n')
    run_s3gc(f'prepare edges.csv --duplicates {duplicates} --out store')
    assert np.load('store/value.npy').tolist() == [weight, weight]


def test_corrupt_store_file_is_named(run_s3gc):
    shutil.copytree(VERSION_1 / 'store', 'store')
    col = np.load('store/col.npy', 'r+')
    col[len(col) // 2 :] = 2**31 - 2
    col.flush()
    assert 'col.npy' in run_s3gc('cluster store --out out', status=1)
    Path('store/manifest.json').unlink()
    assert 'manifest.json' in run_s3gc('cluster store --out out', status=1)


PUBLISHED_FILES = {
    'cora': ('cora.cites --nodes cora.content.gz --label -1 -k 7', 2708, 57),
    'email_eu_core': (
        'email-Eu-core.txt --nodes email-Eu-core-department-labels.txt '
        '--label label -k 42',
        1005,
        68,
    ),
    'football': ('football.gml --label gt -k 12', 115, 88),
    'facebook': (
        'facebook_edges.csv --nodes facebook.json --nodes facebook_target.csv '
        '--label page_type',
        22470,
        15,
    ),
    'com_dblp': ('com-dblp.ungraph.txt.gz', 317080, None),
}


@pytest.mark.skipif('S3GC_GRAPHS' not in os.environ, reason='no real graphs')
@pytest.mark.parametrize('name', PUBLISHED_FILES)
def test_published_files(run_s3gc, name, tmp_path, monkeypatch):
    command_line, num_nodes, min_nmi = PUBLISHED_FILES[name]
    monkeypatch.chdir(Path(os.environ['S3GC_GRAPHS'], 'raw', name))
    run_s3gc(['cluster', *command_line.split(), '--out', str(tmp_path)])
    assert len(read_clusters(tmp_path)) == num_nodes
    if min_nmi:
        assert 100 * read_summary(tmp_path)['label_scores']['nmi'] > min_nmi
