import numpy as np
import pandas as pd
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score


def test_points_are_clustered_and_predicted(run_s3gc):
    x, y = make_blobs(330, 5, random_state=0)
    np.save('x.npy', x[:300])
    np.save('new.npy', x[300:])
    assert '7 nearest' in run_s3gc(
        'cluster --nodes x.npy --n-neighbors 7 --out result'
    )
    run_s3gc('predict result --nodes new.npy --out new')
    frames = [pd.read_csv(f'{name}/clusters.csv') for name in ('result', 'new')]
    assert adjusted_rand_score(y, pd.concat(frames)['cluster']) == 1


def test_missing_input_is_an_error(run_s3gc):
    assert 'EDGES' in run_s3gc('cluster --out result', status=1)


def test_node_types_are_written_as_text(run_s3gc):
    pairs = [(i, j) for i in range(12) for j in range(8) if i % 2 == j % 2]
    edges = pd.DataFrame(pairs, columns=['user', '=item'])
    edges.to_csv('edges.csv', index=False)
    run_s3gc('cluster edges.csv --bipartite -k 2 --out result')
    counts = pd.read_csv('result/clusters.csv')['node_type'].value_counts()
    assert counts.to_dict() == {'user': 12, "'=item": 8}


def test_h5ad_file_is_clustered(run_s3gc, make_tissue):
    adata = make_tissue(1)
    adata.write_h5ad('cells.h5ad')
    run_s3gc('cluster cells.h5ad --label layer -k 3 --out result')
    frame = pd.read_csv('result/clusters.csv')
    assert frame['node'].tolist() == adata.obs_names.tolist()
    assert adjusted_rand_score(adata.obs['layer'], frame['cluster']) > 0.8
