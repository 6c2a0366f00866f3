import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.cli import main

ROOT = str(Path(__file__).parents[2])


def run_python(*arguments):
    env = os.environ | {'PYTHONPATH': ROOT, 'OMP_NUM_THREADS': '1'}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=env, check=True, capture_output=True, text=True
    )


def test_help_does_not_import_numpy():
    process = run_python(
        '-X', 'importtime', '-m', 'torch_geometric_s3gc', '--help'
    )
    assert 'predict' in process.stdout and 'argparse' in process.stderr
    assert 'numpy' not in process.stderr


def test_pyg_classes_do_not_import_readers():
    names = 'S3GC, DiffusionTransform, RandomWalkPositiveSampler'
    code = f'from torch_geometric_s3gc import {names}; import sys'
    module_names = run_python(
        '-c', f'{code}; print(*sys.modules)'
    ).stdout.split()
    assert 'torch_geometric_s3gc.nn' in module_names
    assert not {'duckdb', 'matplotlib', 'safetensors', 'sklearn'} & set(
        module_names
    )


def test_process_prints_only_the_error(tmp_path):
    arguments = 'cluster', tmp_path / 'absent.csv', '--out', tmp_path / 'out'
    with pytest.raises(subprocess.CalledProcessError) as failure:
        run_python('-m', 'torch_geometric_s3gc', *arguments)
    (line,) = failure.value.stderr.splitlines()
    assert line.startswith('s3gc: error:') and 'absent.csv' in line


def test_usage_error_is_one_line(capsys):
    with pytest.raises(SystemExit, match='2'):
        main(['cluster', 'edges.csv', '--out', 'out', '-k', 'many'])
    (line,) = capsys.readouterr().err.splitlines()
    assert 'many' in line


def test_demo(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path('s3gc-demo').mkdir()
    assert main(['demo', '--size', '1500', '--groups', '5']) == 0
    *scores, last_line = capsys.readouterr().out.splitlines()
    assert float(dict(map(str.split, scores))['nmi']) > 80
    assert last_line.endswith('s3gc-demo-2/report.html')
    assert S3GCClustering.load('s3gc-demo-2/model').n_clusters_ == 5
    assert os.listdir('s3gc-demo') == []


@pytest.mark.slow
def test_store_under_torchrun(run_s3gc, write_cliques):
    write_cliques()
    run_s3gc('prepare edges.csv --nodes nodes.csv --label clique --out store')
    launcher = 'torch.distributed.run --standalone --local-addr 127.0.0.1'
    module_arguments = 'torch_geometric_s3gc cluster store --out out'
    process = run_python(
        *f'-m {launcher} --nproc-per-node 2 -m {module_arguments}'.split()
    )
    assert process.stderr.count('Found 3 clusters') == 1
    summary = json.loads(Path('out/summary.json').read_bytes())
    assert summary['label_scores']['nmi'] == pytest.approx(1)
    model, z = S3GCClustering.load('out/model'), np.load('out/embeddings.npy')
    means = [z[model.labels_ == cluster].mean(0) for cluster in range(3)]
    assert np.allclose(means, model.cluster_centers_, atol=1e-5)
    assert len(model.model_.table) == 36


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != 'linux', reason='forks a torch process')
def test_random_kills_lose_no_data(tmp_path):
    script = Path(__file__).with_name('kill_script.py')
    assert len(run_python(script, tmp_path, '12').stdout.splitlines()) == 3
