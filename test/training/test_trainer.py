import pytest
import torch
from sklearn.metrics import normalized_mutual_info_score as nmi

from torch_geometric_s3gc import S3GC, S3GCClustering
from torch_geometric_s3gc.data import planted_graph
from torch_geometric_s3gc.training.trainer import Trainer


@pytest.mark.parametrize(
    ('capability', 'has_bfloat16', 'storage_dtype', 'compute_dtype'),
    [
        ('DEFAULT', False, torch.float32, torch.float32),
        ('AVX2', False, torch.bfloat16, torch.float32),
        ('AVX512', True, torch.bfloat16, torch.bfloat16),
    ],
)
def test_dtypes_follow_cpu_capability(
    capability, has_bfloat16, storage_dtype, compute_dtype, monkeypatch
):
    dtypes, run_step = set(), Trainer.step

    def record_dtypes(trainer, batch):
        dtypes.add((trainer.ax.dtype, trainer._get_compute_dtype()))
        run_step(trainer, batch)

    monkeypatch.setattr(Trainer, 'step', record_dtypes)
    monkeypatch.setattr(
        'torch.backends.cpu.get_cpu_capability', lambda: capability
    )
    monkeypatch.setattr(
        'torch.cpu._is_avx512_bf16_supported', lambda: has_bfloat16
    )
    data = planted_graph(300, 3, edge_signal=0.8)
    labels = S3GCClustering(3, device='cpu', random_state=0).fit_predict(data)
    assert dtypes == {(storage_dtype, compute_dtype)}
    assert nmi(data.y, labels) > 0.9


def test_training_minimizes_the_public_loss(monkeypatch):
    losses, compute_loss = [], S3GC.loss

    def record_loss(self, *args):
        losses.append(compute_loss(self, *args))
        return losses[-1]

    monkeypatch.setattr(S3GC, 'loss', record_loss)
    data = planted_graph(600, 4, edge_signal=0.8, feature_signal=2)
    S3GCClustering(4, steps=30, random_state=0).fit(data)
    assert len(losses) == 30
    assert sum(losses[-10:]) < sum(losses[:10])
