"""Times the estimator and ``describe``."""

from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.store import build_store

from ..graphs import count_classes
from ..methods.classical import run_smoothed_kmeans
from .graphs import (
    NUM_CLUSTERS,
    GraphSet,
    get_shuffled_edges,
    to_scipy_adjacency,
)
from .rows import (
    BASE_GRAPH_LABEL,
    Row,
    Rows,
    build_comparison_rows,
    measure_cpu_time,
)

FIT_LABEL = '`S3GCClustering.fit`'


def measure_rows(graphs: GraphSet, work_directory: Path) -> Rows:
    small_graph, base_graph = graphs.sizes.values()
    _measure_estimator_calls(small_graph)  # Loads the kernels.
    times = {
        name: _measure_estimator_calls(data)
        for name, data in graphs.sizes.items()
    }
    for name, data in graphs.sizes.items():
        baseline_seconds = measure_cpu_time(
            run_smoothed_kmeans, data, NUM_CLUSTERS, 0
        )
        baseline_name = 'two scipy products and one `KMeans`'
        yield Row(
            FIT_LABEL,
            name,
            times[name][FIT_LABEL],
            baseline_name,
            baseline_seconds,
        )
    base_times = times['base']

    variant_times: dict[str, dict[str, float]] = defaultdict(dict)
    for name, data in (graphs.variants | graphs.cluster_counts).items():
        for call, seconds in _measure_estimator_calls(data).items():
            variant_times[call][name] = seconds
    variant_times[FIT_LABEL] |= _measure_fit_variants(
        base_graph, work_directory
    )
    for call, seconds in base_times.items():
        if call != FIT_LABEL:
            for name, call_times in times.items():
                yield Row(
                    call,
                    name,
                    call_times[call],
                    'the fit',
                    call_times[FIT_LABEL],
                )
        yield from build_comparison_rows(
            call, variant_times[call], BASE_GRAPH_LABEL, seconds
        )
    yield from _measure_serialization(
        _make_estimator().fit(base_graph), work_directory
    )


def _make_estimator(
    k: int | str = NUM_CLUSTERS, **options: Any
) -> S3GCClustering:
    return S3GCClustering(k, device='cpu', random_state=0, **options)


def _measure_estimator_calls(data: Data) -> dict[str, float]:
    """Times ``fit`` and the calls that follow it. The new nodes for ``predict``
    are copies of fitted nodes."""
    k, num_new_nodes = count_classes(data), data.num_nodes // 10
    model = _make_estimator(k)
    is_copied_edge = data.edge_index[0] < num_new_nodes
    predict_arguments = {
        'X': None
        if data.x is None
        else data.x.index_select(0, torch.arange(num_new_nodes)),
        'edge_index': data.edge_index[:, is_copied_edge]
        + torch.tensor([[data.num_nodes], [0]]),
        'edge_weight': None
        if data.edge_weight is None
        else data.edge_weight[is_copied_edge],
        'num_nodes': num_new_nodes,
    }
    return {
        FIT_LABEL: measure_cpu_time(model.fit, data),
        '`recut`': measure_cpu_time(model.recut, k + 1),
        '`predict`, 10% new nodes': measure_cpu_time(
            model.predict, **predict_arguments
        ),
        '`describe`': measure_cpu_time(describe, model, data),
    }


def _measure_fit_variants(data: Data, work_directory: Path) -> dict[str, float]:
    """Times ``fit`` on ``data`` in other input formats and with other
    options."""
    fit, x, edge_index = (
        _make_estimator().fit,
        data.x.numpy(),
        get_shuffled_edges(data).numpy(),
    )
    nodes = pd.DataFrame(x).add_prefix('x').rename_axis('id').reset_index()
    edges = pd.DataFrame(edge_index.T, columns=['source', 'target'])
    store = build_store(work_directory / 'base', edge_index, x)
    times = {
        'float64 arrays': measure_cpu_time(
            fit, x.astype(np.float64), edge_index=edge_index
        ),
        'a scipy adjacency': measure_cpu_time(
            fit, x, adjacency=to_scipy_adjacency(data)
        ),
        'DataFrames': measure_cpu_time(fit, nodes, edge_index=edges),
        'a `Store`': measure_cpu_time(fit, store),
        '`on_disk=True`': measure_cpu_time(
            _make_estimator(on_disk=True, work_dir=work_directory).fit, data
        ),
        "`n_clusters='auto'`": measure_cpu_time(
            _make_estimator('auto').fit, data
        ),
    }
    if find_spec('networkx'):
        import networkx

        graph = networkx.Graph(edge_index.T.tolist())
        times['NetworkX, no features'] = measure_cpu_time(fit, graph)
    return times


def _measure_serialization(model: S3GCClustering, work_directory: Path) -> Rows:
    path, npy_path = work_directory / 'model', work_directory / 'bare.npy'
    seconds = measure_cpu_time(model.save, path, overwrite=True)
    total_bytes = sum(file.stat().st_size for file in path.rglob('*'))
    baseline_seconds = measure_cpu_time(
        np.save, npy_path, np.ones(total_bytes, np.uint8)
    )
    yield Row(
        '`save`',
        'base',
        seconds,
        '`np.save` of the same size',
        baseline_seconds,
    )
    seconds, baseline_seconds = (
        measure_cpu_time(S3GCClustering.load, path),
        measure_cpu_time(np.load, npy_path),
    )
    yield Row(
        '`load`',
        'base',
        seconds,
        '`np.load` of the same size',
        baseline_seconds,
    )
