import numpy as np
import pytest
import scipy.sparse
from sklearn.metrics import normalized_mutual_info_score as compute_nmi

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.estimator import EdgeArguments, read_input
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables import read_graph


@pytest.fixture
def adata(make_tissue):
    """Two sections with equal coordinates and reversed layers."""
    return make_tissue(2)


def test_spatial_graph_finds_the_layers(adata):
    model = S3GCClustering(3, random_state=0).fit(adata)
    assert compute_nmi(adata.obs['layer'], model.labels_) > 0.8
    assert model.n_neighbors_ == 6
    assert model.to_frame()['node'].tolist() == adata.obs_names.tolist()
    sections, edges = adata.obs['section'].to_numpy(), model.adjacency_
    assert (sections[edges.get_row_indices()] == sections[edges.col]).all()
    assert (model.predict(adata) == model.labels_).all()
    assert len(describe(model, adata).clusters) == 3
    assert not adata.obsp and list(adata.obs) == ['section', 'layer']


def test_fitted_cells_are_recognized_if_the_edges_are_unused(adata):
    model = S3GCClustering(
        3, feature_weight=1, n_neighbors=6, max_cluster_size=len(adata) // 3 + 1
    ).fit(adata)
    assert model.predict_frame(adata).equals(model.to_frame())


def test_another_section_is_predicted(adata):
    is_first = adata.obs['section'] == 's0'
    model = S3GCClustering(3, random_state=0).fit(adata[is_first])
    other = adata[~is_first]
    frame = model.predict_frame(other)
    assert frame['node'].tolist() == other.obs_names.tolist()
    assert compute_nmi(other.obs['layer'], frame['cluster']) > 0.75


def test_graph_precedence(adata):
    def describe_edges():
        source = read_input(adata, EdgeArguments(), n_neighbors=None)
        first_neighbor = int(source.graph.adjacency.col[0])
        count = source.n_neighbors
        return count or first_neighbor, source.edges_from_features

    for key, offset in ('spatial_connectivities', 1), ('connectivities', 2):
        adata.obsp[key] = scipy.sparse.eye(adata.n_obs, k=offset, format='csr')
    assert describe_edges() == (1, False)
    del adata.obsp['spatial_connectivities']
    assert describe_edges() == (2, True)
    del adata.obsp['connectivities']
    assert describe_edges() == (6, False)
    del adata.obsm['spatial']
    assert describe_edges() == (10, True)
    model = S3GCClustering(3, random_state=0).fit(adata)
    assert (model.predict(adata[:50]) == model.labels_[:50]).all()


def test_file_equals_the_object(adata, tmp_path):
    path = tmp_path / 'cells.h5ad'
    adata.X = scipy.sparse.csr_matrix(adata.X)
    adata.write_h5ad(path)
    model = S3GCClustering(3, random_state=0)
    expected = model.fit_predict(adata)
    backed = pytest.importorskip('anndata').read_h5ad(path, backed='r')
    graph = read_graph(path, label='layer')
    for X in path, backed, graph:
        assert (model.fit_predict(X) == expected).all()
    assert backed.isbacked and backed.file.is_open
    assert (np.array(graph.classes)[graph.y] == adata.obs['layer']).all()


def test_invalid_input_raises(adata, tmp_path):
    with pytest.raises(ValueError, match="'edge_index' cannot be combined"):
        S3GCClustering().fit(adata, edge_index=[[0], [1]])
    with pytest.raises(ValueError, match='--weight.*does not apply'):
        read_graph(adata, weight='count')
    with pytest.raises(FileNotFoundError, match='cells.h5ad'):
        S3GCClustering().fit(tmp_path / 'cells.h5ad')
    (tmp_path / 'cells.h5ad').write_text('source,target')
    with pytest.raises(ValueError, match='Cannot read.*cells.h5ad'):
        S3GCClustering().fit(tmp_path / 'cells.h5ad')
