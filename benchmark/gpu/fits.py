"""End-to-end fits, from a graph to labels."""

import contextlib
import itertools
import runpy
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from torch_geometric.data import Data, InMemoryDataset

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.training.progress import ProgressBar

from ..graphs import load_graph
from ..shapes import GraphSpec
from ..trials import compute_mean_nmi, compute_nmi
from .generator import generate_graph
from .timing import Row, get_synchronized_time, profile_call

MAX_SCORED_NODES = 2**20
PARITY_SEEDS = 5
REDDIT_EXAMPLE = Path(__file__).parents[2] / 'examples' / 'reddit.py'


def fit_labels(graph: Any, k: int, seed: int = 0, **options: Any) -> Any:
    model = S3GCClustering(k, random_state=seed).set_params(**options)
    return model.fit_predict(graph)


def score_labels(y: Tensor, labels: Any) -> float:
    """Returns the NMI of the first nodes, whose order is random."""
    return compute_nmi(y[:MAX_SCORED_NODES], labels[:MAX_SCORED_NODES])


def measure_fit(
    graph: Any, y: Tensor, k: int, gpu: torch.device, **options: Any
) -> Row:
    """Returns the seconds of one fit and of its stages, the NMI, and the peak
    GPU memory including the input."""
    if gpu.type == 'cuda':
        torch.cuda.reset_peak_memory_stats(gpu)
    start_times = {'Reading': get_synchronized_time(gpu)}

    def record_stage(bar: ProgressBar, stage: str, *counts: int) -> None:
        if stage not in start_times:
            start_times[stage] = get_synchronized_time(gpu)

    with patch.object(ProgressBar, 'update', record_stage):
        labels = fit_labels(graph, k, **{'device': gpu, **options})
    times = [*start_times.values(), get_synchronized_time(gpu)]
    row: Row = {'Seconds': times[-1] - times[0], 'NMI': score_labels(y, labels)}
    if gpu.type == 'cuda':
        row['GB'] = torch.cuda.max_memory_allocated(gpu) / 1e9
    durations = (stop - start for start, stop in itertools.pairwise(times))
    return row | dict(zip(start_times, durations))


def measure_warm_fit(
    data: Data,
    k: int,
    gpu: torch.device,
    from_cpu: bool = False,
    **options: Any,
) -> list[Row]:
    graph = Data(data.x, data.edge_index).to('cpu' if from_cpu else gpu)
    measure_fit(graph, data.y, k, gpu, **options)
    return [measure_fit(graph, data.y, k, gpu, **options)]


def profile_fit(data: Data, k: int, gpu: torch.device) -> list[Row]:
    fit_labels(data, k, device=gpu)
    return profile_call(lambda: fit_labels(data, k, device=gpu))


def measure_streamed_fit(
    spec: GraphSpec, gpu: torch.device, **options: Any
) -> list[Row]:
    """Fits a graph as a store provides it: CSR edges, here on the GPU, and
    float16 features on the CPU. The warm-up uses 1% of the nodes."""
    for fraction in 0.01, 1:
        graph, y = generate_graph(
            spec.scale_nodes(fraction), gpu, torch.device('cpu'), torch.float16
        )
        row = measure_fit(graph, y, spec.num_clusters, gpu, **options)
    return [row]


def compare_with_cpu(name: str, gpu: torch.device) -> list[Row]:
    """Returns the mean NMI on a real graph, on the CPU and on ``gpu``."""
    data = load_graph(name)
    cpu_nmi, gpu_nmi = (
        compute_mean_nmi(data, PARITY_SEEDS, fit_labels, device=device)
        for device in ('cpu', gpu)
    )
    return [{'CPU': cpu_nmi, 'GPU': gpu_nmi, 'Difference': gpu_nmi - cpu_nmi}]


def measure_reddit_example(data: Data) -> list[Row]:
    """Runs the example twice, with ``data`` as its processed dataset."""
    with tempfile.TemporaryDirectory() as root:
        raw_directory, processed_directory = (
            Path(root, 'Reddit', d) for d in ('raw', 'processed')
        )
        raw_directory.mkdir(parents=True)
        processed_directory.mkdir()
        for name in 'reddit_data.npz', 'reddit_graph.npz':
            (raw_directory / name).touch()
        InMemoryDataset.save(
            [data.clone().cpu()], str(processed_directory / 'data.pt')
        )
        with (
            patch.object(sys, 'argv', ['reddit.py', f'--root={root}']),
            contextlib.redirect_stdout(sys.stderr),
        ):
            for _ in range(2):
                result = runpy.run_path(str(REDDIT_EXAMPLE))
    nmi = 100 * result['scores']['nmi']
    return [{'Seconds': result['seconds'], 'NMI': nmi}]
