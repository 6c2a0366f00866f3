"""Times single operations on generated data, against baselines and the peak
memory bandwidth and matrix product throughput.

Everything runs on one thread. Times are the minimum of several calls, except
for k-means and the fit with a cold kernel cache, which are timed once.
"""

import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import torch
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits
from torch_geometric.data import Data
from torch_geometric.transforms import SIGN

from torch_geometric_s3gc import DiffusionTransform, ops
from torch_geometric_s3gc.cluster import kmeans
from torch_geometric_s3gc.data import Graph, planted_graph
from torch_geometric_s3gc.data.csr import Csr
from torch_geometric_s3gc.data.edge_list import EdgeList
from torch_geometric_s3gc.sampler.random_walk import RandomWalker
from torch_geometric_s3gc.utils.precision import get_matmul_dtype

from .arguments import add_size_argument, create_parser
from .measure import describe_machine, get_thread_variables
from .report import EMPTY_CELL, format_number, format_table, print_section
from .results import NOT_INSTALLED
from .trials import time_call

NUM_NODES, MEAN_DEGREE, NUM_FEATURES, NUM_CHANNELS = 250_000, 20, 128, 64
BATCH_SIZE, NUM_POSITIVES, NUM_NEGATIVES = 32_768, 10, 128
NUM_POINTS, NUM_CLUSTERS = 1_000_000, 50
SMALL_FIT_SCRIPT = """
from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.data import planted_graph
S3GCClustering(4, device='cpu').fit(planted_graph(1000, 4))
"""


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('operations', __doc__)
    add_size_argument(parser)
    args = parser.parse_args(argv)

    num_nodes = max(round(NUM_NODES * args.size), 1000)
    data = planted_graph(
        num_nodes, 20, avg_degree=MEAN_DEGREE, num_features=NUM_FEATURES
    )
    adjacency = EdgeList.from_data(data).to_adjacency()
    print(
        f'{describe_machine()}. One thread, on a generated graph of '
        f'{num_nodes:,} nodes, {data.num_edges:,} directed edges and '
        f'{NUM_FEATURES} features.\n'
    )
    with threadpool_limits(1):
        rows = [
            _compare_diffusion(data),
            _compare_walks(adjacency),
            _compare_kmeans(max(round(NUM_POINTS * args.size), 1000)),
        ]
        header = ['Operation', 'Baseline', 'Time', 'Baseline time', 'Speed-up']
        print_section('Against baselines', format_table(header, rows))
        _report_peak_rates(adjacency, data.x)
    _report_startup()


def _measure_min_time(call: Callable[[], Any], repeat: int = 5) -> float:
    """Returns the minimum seconds of ``repeat`` calls; the first is a
    warm-up."""
    return min(timeit.repeat(call, number=1, repeat=repeat))


def _format_comparison(
    operation: str,
    baseline_name: str,
    s3gc_seconds: float,
    baseline_seconds: float,
) -> list[str]:
    times = (
        f'{format_number(seconds)} s'
        for seconds in (s3gc_seconds, baseline_seconds)
    )
    return [
        operation,
        baseline_name,
        *times,
        f'{baseline_seconds / s3gc_seconds:.1f}×',
    ]


def _compare_diffusion(data: Data) -> list[str]:
    s3gc_seconds, baseline_seconds = (
        _measure_min_time(partial(transform, data), 3)
        for transform in (DiffusionTransform(2), SIGN(2))
    )
    return _format_comparison(
        '`DiffusionTransform`, 2 hops',
        "PyG's `SIGN`",
        s3gc_seconds,
        baseline_seconds,
    )


def _compare_walks(adjacency: Csr) -> list[str]:
    start, length = torch.arange(adjacency.num_cols).repeat_interleave(4), 5
    operation = f'{len(start):,} walks of {length} steps'
    baseline_name = 'torch-cluster'
    walker = RandomWalker(Graph(adjacency), 1, 1, 'builtin')
    s3gc_seconds = _measure_min_time(lambda: walker(start, length, 0))
    if find_spec('torch_cluster') is None:
        return [
            operation,
            baseline_name,
            f'{format_number(s3gc_seconds)} s',
            NOT_INSTALLED,
            EMPTY_CELL,
        ]
    import torch_cluster  # noqa: F401  Registers the operator.

    args = adjacency.rowptr, adjacency.col.long(), start, length, 1.0, 1.0
    baseline_seconds = _measure_min_time(
        lambda: torch.ops.torch_cluster.random_walk(*args), 3
    )
    return _format_comparison(
        operation, f"{baseline_name}'s raw op", s3gc_seconds, baseline_seconds
    )


def _compare_kmeans(num_points: int) -> list[str]:
    x = planted_graph(
        num_points,
        NUM_CLUSTERS,
        avg_degree=0,
        num_features=NUM_CHANNELS,
        feature_signal=4,
    ).x
    baseline = KMeans(NUM_CLUSTERS, random_state=0)
    kmeans(x[:1000], NUM_CLUSTERS)
    baseline.fit(x[:1000].numpy())
    result, s3gc_seconds = time_call(kmeans, x, NUM_CLUSTERS)
    _, baseline_seconds = time_call(baseline.fit, x.numpy())
    # scikit-learn sums its own inertia in float32.
    residuals = x.numpy() - baseline.cluster_centers_[baseline.labels_]
    inertia_ratio = result.inertia / (residuals**2).sum(dtype='float64')
    operation = (
        f'k-means, {num_points:,} × {NUM_CHANNELS}, k = {NUM_CLUSTERS}, to '
        f"{inertia_ratio:.4f}× the baseline's inertia"
    )
    return _format_comparison(
        operation, "scikit-learn's `KMeans`", s3gc_seconds, baseline_seconds
    )


def _report_peak_rates(adjacency: Csr, x: torch.Tensor) -> None:
    bandwidth = (
        2 * x.nbytes / _measure_min_time(partial(torch.empty_like(x).copy_, x))
    )
    dtype = get_matmul_dtype(x.device)
    matrix = torch.randn(min(len(x), 2048), 2048).to(dtype)
    flops = 2 * matrix.numel() * len(matrix)
    product_rate = flops / _measure_min_time(lambda: matrix @ matrix.t())

    rows = []
    for operations, peak_rate, unit in (
        (build_memory_bound_operations(adjacency, x), bandwidth, 'GB/s'),
        (
            _build_compute_bound_operations(x[:BATCH_SIZE].to(dtype)),
            product_rate,
            'GFLOP/s',
        ),
    ):
        for title, (call, byte_or_flop_count) in operations.items():
            rate = byte_or_flop_count / _measure_min_time(call)
            formatted_rate = f'{format_number(rate / 1e9)} {unit}'
            rows.append([title, formatted_rate, f'{rate / peak_rate:.0%}'])
    print_section(
        'Against the peak rates',
        f'A large copy reads and writes {format_number(bandwidth / 1e9)} '
        f'GB/s, and a large `{dtype}` product runs at '
        f'{format_number(product_rate / 1e9)} '
        'GFLOP/s. Each row that an operation reads or writes counts in full, '
        'so cache hits can give more than 100% of the peak.',
        format_table(['Operation', 'Rate', 'Fraction of the peak'], rows),
    )


Operations = dict[str, tuple[Callable[[], Any], int]]


def build_memory_bound_operations(
    adjacency: Csr, x: torch.Tensor
) -> Operations:
    """Returns each operation and the number of bytes that it transfers."""
    num_nodes, num_edges = len(x), len(adjacency.col)
    z, state_sum = torch.randn(num_nodes, NUM_CHANNELS), torch.ones(num_nodes)
    n_id = torch.randperm(num_nodes)[: num_nodes // 4]
    grad = torch.randn(len(n_id), NUM_CHANNELS)
    positives = torch.randint(
        num_nodes, (min(BATCH_SIZE, num_nodes), NUM_POSITIVES)
    )
    return {
        'Sparse product': (
            lambda: adjacency @ x,
            (num_edges + num_nodes) * x[0].nbytes + adjacency.col.nbytes,
        ),
        'Gathering rows': (
            lambda: x.index_select(0, n_id),
            2 * len(n_id) * x[0].nbytes,
        ),
        'Embedding table update': (
            lambda: ops.apply_rowwise_adagrad(z, state_sum, n_id, grad, 0.01),
            3 * grad.nbytes,
        ),
        # With a single negative; it also reads all of z, to detect NaN.
        "The loss's positive term, forward": (
            lambda: ops.compute_contrastive_loss(
                z, positives, n_id[:1], 1.0, True
            ),
            (positives.numel() + len(positives)) * z[0].nbytes + z.nbytes,
        ),
    }


def _build_compute_bound_operations(x: torch.Tensor) -> Operations:
    """Returns each operation and its floating-point operation count."""
    weight = torch.randn(NUM_CHANNELS, NUM_FEATURES).to(x)
    z = x @ weight.t()
    products = {
        "The encoder's product": (x, weight.t()),
        "Its weights' gradient": (z.t(), x),
        'Scores of the negatives': (z, z[:NUM_NEGATIVES].t()),
    }
    return {
        title: (
            partial(torch.mm, left, right),
            2 * left.numel() * right.size(1),
        )
        for title, (left, right) in products.items()
    }


def _report_startup() -> None:
    with tempfile.TemporaryDirectory() as cache_directory:
        variables = get_thread_variables(1) | {
            'NUMBA_CACHE_DIR': cache_directory
        }

        def time_script(code: str, repeat: int) -> float:
            command, env = [sys.executable, '-c', code], os.environ | variables
            call = partial(subprocess.run, command, env=env, check=True)
            return _measure_min_time(call, repeat)

        import_seconds = time_script('import torch_geometric', 2)
        times = {
            '`import torch_geometric`': import_seconds,
            'A fit of 1,000 nodes, cold kernel cache': time_script(
                SMALL_FIT_SCRIPT, 1
            ),
            'A fit of 1,000 nodes, warm kernel cache': time_script(
                SMALL_FIT_SCRIPT, 2
            ),
        }
    rows = [
        [title, f'{seconds:.2f} s', f'{seconds - import_seconds:+.2f} s']
        for title, seconds in times.items()
    ]
    print_section(
        'A new process',
        format_table(['Script', 'Time', 'Excluding the import'], rows),
    )


if __name__ == '__main__':
    main()
