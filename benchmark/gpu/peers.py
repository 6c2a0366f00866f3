"""PyAGC's methods on the GPU."""

from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch_geometric.data import Data

from ..methods import pyagc
from .fits import score_labels
from .timing import Row, get_synchronized_time

# PyAGC's published settings, by the number of nodes of their graph.
_MINI_BATCH_SETTINGS = {
    'epochs': 20,
    'walk_length': 5,
    'hops': 2,
    'batch_size': 256,
}
S3GC_SETTINGS: dict[int, dict[str, int]] = {
    2708: {'epochs': 200},
    169_343: _MINI_BATCH_SETTINGS | {'hops': 3},
    232_965: _MINI_BATCH_SETTINGS | {'epochs': 50, 'walks_per_node': 20},
    2_449_029: _MINI_BATCH_SETTINGS | {'batch_size': 16384},
}


def measure_ms2cag(data: Data, k: int, gpu: torch.device) -> list[Row]:
    run = partial(_measure_baseline, pyagc.run_ms2cag, data, k, gpu)
    run()
    return [run()]


def measure_pyagc_s3gc(data: Data, k: int, gpu: torch.device) -> list[Row]:
    """Uses the settings of the graph nearest in size. Training in batches takes
    minutes, so its time is projected from runs of zero epochs and of one."""
    pyagc.disable_ogb_version_check()
    from pyagc.models.s3gc import S3GC

    class GpuS3GC(S3GC):
        def __init__(self, edge_index: Any, *args: Any, **kwargs: Any) -> None:
            super().__init__(edge_index.cpu(), *args, **kwargs)  # For walks.
            self.encoder.to(gpu)

    nearest = min(S3GC_SETTINGS, key=lambda size: abs(size - data.num_nodes))
    settings = S3GC_SETTINGS[nearest]
    run = partial(
        _measure_baseline, pyagc.run_pyagc_s3gc, data, k, gpu, **settings
    )
    with patch('pyagc.models.s3gc.S3GC', GpuS3GC):
        run(epochs=0)
        if 'batch_size' not in settings:
            return [run()]
        setup_seconds, one_epoch_seconds = (
            float(run(epochs=n)['Seconds']) for n in (0, 1)
        )
    projected_seconds = setup_seconds + settings['epochs'] * (
        one_epoch_seconds - setup_seconds
    )
    return [{'Seconds': f'{projected_seconds:.0f} (projected)'}]


def _measure_baseline(
    method: Any, data: Data, k: int, gpu: torch.device, **settings: int
) -> Row:
    start = get_synchronized_time(gpu)
    labels = method(data, k, 0, **settings).cpu()
    seconds = get_synchronized_time(gpu) - start
    return {'Seconds': seconds, 'NMI': score_labels(data.y, labels)}
