import numpy as np
import pytest

from benchmark import spatial


@pytest.mark.slow
def test_command_scores_every_method(
    make_tissue, tmp_path, monkeypatch, capsys
):
    pytest.importorskip('scanpy')
    adata = make_tissue(2)
    np.savez(
        tmp_path / 'tissue.npz',
        x=np.log1p(adata.X),
        pos=adata.obsm['spatial'],
        batch=adata.obs['section'].factorize()[0],
        y=adata.obs['layer'].factorize()[0],
    )
    monkeypatch.setenv('S3GC_GRAPHS', str(tmp_path))
    spatial.main(['--graphs', 'tissue', '--seeds', '1'])
    lines = capsys.readouterr().out.splitlines()
    rows = [line.split(' | ') for line in lines if line.startswith('| ')][2:]
    assert len(rows) == 5 and float(rows[0][1]) > 80
