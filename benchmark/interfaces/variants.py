"""Times each option and input type through the parts, the estimator and the
command, beside the plain call through the same interface."""

import contextlib
import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch_geometric.data import Data

from torch_geometric_s3gc import S3GCTransform, cli
from torch_geometric_s3gc.cluster import cluster_embeddings

from ..methods.s3gc import fit_s3gc
from ..variants import VARIANTS
from .graphs import NUM_CLUSTERS, GraphSet, get_shuffled_edges
from .rows import Row, Rows, measure_cpu_time

Calls = dict[str, Callable[[], Any]]
PLAIN = 'plain'


def measure_rows(graphs: GraphSet, work_directory: Path) -> Rows:
    interfaces = {
        '`cluster_embeddings`': _list_part_calls,
        '`S3GCClustering.fit`': _list_estimator_calls,
        '`s3gc cluster`': partial(
            _list_commands, work_directory=work_directory
        ),
    }
    for interface, list_calls in interfaces.items():
        for call in list_calls(graphs.sizes['small']).values():
            call()  # Loads the kernels.
        for size, data in graphs.sizes.items():
            times = {
                name: measure_cpu_time(call)
                for name, call in list_calls(data).items()
            }
            plain_seconds = times.pop(PLAIN)
            for name, seconds in times.items():
                yield Row(
                    interface, f'{size}, {name}', seconds, PLAIN, plain_seconds
                )


def _list_part_calls(data: Data) -> Calls:
    data = S3GCTransform(seed=0)(data)
    cluster = partial(cluster_embeddings, data.sx, data, seed=0)
    return {
        PLAIN: partial(cluster, NUM_CLUSTERS),
        'automatic-k': cluster,
        'hierarchy': lambda: cluster(NUM_CLUSTERS).level_n_clusters,
        'stability': lambda: cluster(NUM_CLUSTERS).stability,
    }


def _list_estimator_calls(data: Data) -> Calls:
    arguments = data, NUM_CLUSTERS, 0
    calls = {name: prepare(*arguments) for name, prepare in VARIANTS.items()}
    return {PLAIN: partial(fit_s3gc, *arguments), **calls}


def _list_commands(data: Data, work_directory: Path) -> Calls:
    """The command always computes the hierarchy, the stability and a report."""
    directory = Path(tempfile.mkdtemp(dir=work_directory))
    edges = pd.DataFrame(
        get_shuffled_edges(data).T, columns=['source', 'target']
    )
    edges.to_csv(directory / 'edges.csv', index=False)
    edges[len(edges) // 100 :].to_csv(directory / 'changed.csv', index=False)
    np.save(directory / 'x.npy', data.x.numpy())

    def run_command(line: str, output_name: str = 'result') -> None:
        arguments = [*line.split(), '--out', output_name, '--overwrite']
        with (
            contextlib.chdir(directory),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            if cli.main(arguments):
                raise RuntimeError(f's3gc {line} failed')

    k_flag = f'-k {NUM_CLUSTERS}'
    lines = {
        PLAIN: f'cluster edges.csv --nodes x.npy {k_flag}',
        'automatic-k': 'cluster edges.csv --nodes x.npy',
        'knn-graph': f'cluster --nodes x.npy {k_flag}',
        'bipartite, no features': f'cluster edges.csv --bipartite {k_flag}',
        'warm-start': 'cluster changed.csv --nodes x.npy --warm-start previous',
        'recut': f'recut previous -k {NUM_CLUSTERS + 1}',
    }
    run_command(lines[PLAIN], 'previous')
    return {name: partial(run_command, line) for name, line in lines.items()}
