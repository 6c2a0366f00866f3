from matplotlib.image import imread
from sklearn.metrics import normalized_mutual_info_score


def test_example_plots_the_layers(make_tissue, run_example, tmp_path):
    tissue = make_tissue(2)
    for name in 's0', 's1':
        section = tissue[tissue.obs['section'] == name].copy()
        del section.obs['section']
        section.write_h5ad(tmp_path / f'{name}.h5ad')
    path = tmp_path / 'domains.png'
    obs = run_example('spatial_domains.py', '--out', path)['adata'].obs
    assert normalized_mutual_info_score(obs['layer'], obs['domain']) > 0.8
    assert imread(path).shape[:2] == (600, 1350)
