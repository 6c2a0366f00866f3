"""Times stores, file readers, column encoding and the commands."""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from torch_geometric.utils import to_undirected

from torch_geometric_s3gc import S3GCClustering, cli
from torch_geometric_s3gc.columns import ColumnEncoder
from torch_geometric_s3gc.demo import demo_tables
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.store import build_store, planted_store
from torch_geometric_s3gc.tables import read_graph

from ..measure import get_thread_variables
from ..reading import read_with_duckdb
from .file_formats import write_format_cases
from .graphs import (
    MEAN_DEGREE,
    NO_FEATURES,
    NUM_CLUSTERS,
    NUM_FEATURES,
    WIDE_FEATURES,
    GraphSet,
    get_shuffled_edges,
)
from .rows import (
    BASE_GRAPH_LABEL,
    Row,
    Rows,
    build_comparison_rows,
    measure_cpu_time,
)

MIN_PROCESS_NODES = 1000  # Below it, two processes take most of a run's time.


def measure_rows(graphs: GraphSet, work_directory: Path) -> Rows:
    yield from _measure_stores(graphs, work_directory)
    for name, data in graphs.sizes.items():
        edges, nodes = demo_tables(data.num_nodes, NUM_CLUSTERS)
        nodes = nodes.drop(columns='group')
        (csv_directory := work_directory / name / 'files').mkdir(parents=True)
        edges.to_csv(csv_directory / 'edges.csv', index=False)
        nodes.to_csv(csv_directory / 'nodes.csv', index=False)
        yield from _measure_reading(name, csv_directory)
        yield from _measure_column_encoder(name, nodes.drop(columns='id'))
        yield from _measure_formats(name, edges, csv_directory)
        yield from _measure_commands(name, edges, nodes, csv_directory)
        yield from _measure_exports(name, csv_directory)
        if data.num_nodes >= MIN_PROCESS_NODES:
            yield from _measure_process(name, csv_directory)


def _make_output_path(work_directory: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=work_directory), 'new')


def _measure_stores(graphs: GraphSet, work_directory: Path) -> Rows:
    def measure_build(
        build_function: Callable[..., Any], *args: Any, **options: Any
    ) -> float:
        return measure_cpu_time(
            lambda: build_function(
                _make_output_path(work_directory), *args, **options
            )
        )

    def build_in_memory(edge_index: Any, x: Any) -> None:
        np.savez(
            _make_output_path(work_directory), to_undirected(edge_index), x
        )

    call = '`build_store`'
    for name, data in graphs.sizes.items():
        edge_index, x = get_shuffled_edges(data), data.x
        seconds, baseline_seconds = (
            measure_build(build_store, edge_index, x),
            measure_cpu_time(build_in_memory, edge_index, x),
        )
        yield Row(
            call,
            name,
            seconds,
            '`to_undirected` and `np.savez`',
            baseline_seconds,
        )

    ids = np.char.add('n', np.arange(len(x)).astype(str))
    np.save(work_directory / 'edges.npy', edge_index)
    np.save(work_directory / 'x.npy', x)
    times = {
        name: measure_build(build_store, get_shuffled_edges(variant), x)
        for name, variant in graphs.variants.items()
        if name not in (WIDE_FEATURES, NO_FEATURES, 'weights')
    }
    times |= {
        'weights': measure_build(
            build_store, (edge_index, 1 + edge_index[0] % 7), x
        ),
        'chunks': measure_build(
            build_store, list(edge_index.chunk(50, 1)), list(x.chunk(50))
        ),
        '.npy files': measure_build(
            build_store, work_directory / 'edges.npy', work_directory / 'x.npy'
        ),
        'text ids': measure_build(build_store, ids[edge_index], x, ids=ids),
    }
    yield from build_comparison_rows(call, times, BASE_GRAPH_LABEL, seconds)
    options = {'avg_degree': MEAN_DEGREE, 'num_features': NUM_FEATURES}
    planted_seconds = measure_build(
        planted_store, len(x), NUM_CLUSTERS, **options
    )
    yield Row('`planted_store`', 'base', planted_seconds, call, seconds)


def _measure_reading(name: str, work_directory: Path) -> Rows:
    edges, nodes = work_directory / 'edges.csv', work_directory / 'nodes.csv'
    duckdb_seconds = measure_cpu_time(read_with_duckdb, edges)
    seconds = measure_cpu_time(read_graph, edges)
    yield Row(
        '`read_graph`', f'{name} CSV', seconds, 'DuckDB only', duckdb_seconds
    )
    seconds, pandas_seconds = (
        measure_cpu_time(read_graph, edges, nodes),
        measure_cpu_time(pd.read_csv, nodes),
    )
    baseline_name = 'DuckDB only, and `pd.read_csv`'
    yield Row(
        '`read_graph`',
        f'{name} CSV with nodes',
        seconds,
        baseline_name,
        duckdb_seconds + pandas_seconds,
    )


def _measure_formats(
    name: str, edges: pd.DataFrame, work_directory: Path
) -> Rows:
    for case in write_format_cases(edges, work_directory):
        yield Row(
            '`read_graph`',
            f'{name}, {case.name}',
            measure_cpu_time(read_graph, case.source),
            case.baseline_name,
            measure_cpu_time(case.read_baseline, case.source),
        )


def _measure_column_encoder(name: str, nodes: pd.DataFrame) -> Rows:
    baseline = make_column_transformer(
        (OneHotEncoder(), ['city', 'plan']),
        (StandardScaler(), ['spend', 'joined']),
        (TfidfVectorizer(), 'about'),
        (TfidfVectorizer(), 'name'),
    )
    typed_nodes = nodes.fillna({'about': ''}).assign(
        joined=pd.to_datetime(nodes.joined).dt.year
    )
    baseline_name = "scikit-learn's encoders, with explicit types"
    seconds, baseline_seconds = (
        measure_cpu_time(ColumnEncoder.fit, nodes),
        measure_cpu_time(baseline.fit, typed_nodes),
    )
    yield Row(
        '`ColumnEncoder.fit`', name, seconds, baseline_name, baseline_seconds
    )
    seconds = measure_cpu_time(ColumnEncoder.fit(nodes).transform, nodes)
    baseline_seconds = measure_cpu_time(baseline.transform, typed_nodes)
    yield Row(
        '`ColumnEncoder.transform`',
        name,
        seconds,
        baseline_name,
        baseline_seconds,
    )


def _run_command(
    work_directory: Path, *arguments: Any, output_name: str = 'new'
) -> None:
    """Writes to ``output_name`` in a new directory, unless ``arguments`` has
    another ``--out``."""
    output_path = _make_output_path(work_directory).with_name(output_name)
    argv = [
        str(arguments[0]),
        '--out',
        *map(str, [output_path, *arguments[1:]]),
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        if cli.main(argv):
            raise RuntimeError(f's3gc {arguments[0]} failed')


def _measure_exports(name: str, work_directory: Path) -> Rows:
    """The baselines write the graph that NetworkX reads from the export."""
    arguments = work_directory, 'export', work_directory / 'result'
    for suffix in 'graphml', 'gexf':
        path = work_directory / f'export.{suffix}'
        _run_command(*arguments, '--out', path, output_name=path.name)
        yield Row(
            '`s3gc export`',
            f'{name}, `.{suffix}`',
            measure_cpu_time(_run_command, *arguments, output_name=path.name),
            f'`nx.write_{suffix}`',
            measure_cpu_time(
                getattr(nx, f'write_{suffix}'),
                getattr(nx, f'read_{suffix}')(path),
                path,
            ),
        )


def _measure_process(name: str, work_directory: Path) -> Rows:
    """Includes the imports and the loading of the compiled kernels."""

    def measure_python(*arguments: Any) -> float:
        start = os.times()
        command = [sys.executable, *arguments]
        environment = os.environ | get_thread_variables(1)
        subprocess.run(
            command, env=environment, capture_output=True, check=True
        )
        return sum(os.times()[2:4]) - sum(start[2:4])  # Of the children.

    seconds = measure_python(
        *('-m', 'torch_geometric_s3gc', 'cluster', '--device', 'cpu'),
        *(
            work_directory / 'edges.csv',
            '--nodes',
            work_directory / 'nodes.csv',
        ),
        *('--out', _make_output_path(work_directory)),
    )
    yield Row(
        '`s3gc cluster`',
        f'{name} CSV files, in a new process',
        seconds,
        '`import torch_geometric`',
        measure_python('-c', 'import torch_geometric'),
    )


def _measure_commands(
    name: str, edges: pd.DataFrame, nodes: pd.DataFrame, work_directory: Path
) -> Rows:
    run_command = partial(_run_command, work_directory)
    files = (
        work_directory / 'edges.csv',
        '--nodes',
        work_directory / 'nodes.csv',
    )
    graph = read_graph(*files[::2])
    model = S3GCClustering(NUM_CLUSTERS, device='cpu', random_state=0)
    read_seconds, fit_seconds = (
        measure_cpu_time(read_graph, *files[::2]),
        measure_cpu_time(model.fit, graph),
    )
    # Both are computed on first access, which is not part of the report.
    _ = model.level_n_clusters_, model.stability_
    describe_seconds = measure_cpu_time(describe, model, graph)
    yield Row(
        '`describe`',
        f'{name} node table',
        describe_seconds,
        'the fit',
        fit_seconds,
    )
    html_seconds = measure_cpu_time(describe(model, graph).to_html)
    yield Row(
        '`Description.to_html`',
        f'{name} node table',
        html_seconds,
        'the fit',
        fit_seconds,
    )

    result_directory, baseline_name = (
        work_directory / 'result',
        '`read_graph` and `fit`',
    )
    options = '-k', NUM_CLUSTERS, '--device', 'cpu', '--overwrite'
    seconds = measure_cpu_time(
        run_command,
        'cluster',
        *files,
        *options,
        '--out',
        result_directory,
    )
    yield Row(
        '`s3gc cluster`',
        f'{name} CSV files',
        seconds,
        baseline_name,
        read_seconds + fit_seconds,
    )
    demo_seconds = measure_cpu_time(
        run_command, 'demo', '--size', len(nodes), '--groups', NUM_CLUSTERS
    )
    yield Row(
        '`s3gc demo`',
        name,
        demo_seconds,
        '`s3gc cluster`',
        seconds,
    )
    seconds = measure_cpu_time(run_command, 'prepare', *files)
    baseline_seconds = read_seconds + measure_cpu_time(
        lambda: ColumnEncoder.fit(graph.table).transform(graph.table)
    )
    baseline_name = '`read_graph` and `ColumnEncoder`'
    yield Row(
        '`s3gc prepare`',
        f'{name} CSV files',
        seconds,
        baseline_name,
        baseline_seconds,
    )

    new_nodes = nodes[: len(nodes) // 10]
    new_edges = edges[edges.source.isin(new_nodes.id)]
    new_nodes = new_nodes.assign(id='new' + new_nodes.id)
    new_edges = new_edges.assign(source='new' + new_edges.source)
    new_nodes.to_csv(work_directory / 'new_nodes.csv', index=False)
    new_edges.to_csv(work_directory / 'new_edges.csv', index=False)
    predict_arguments = (
        '--edges',
        work_directory / 'new_edges.csv',
        '--nodes',
        work_directory / 'new_nodes.csv',
    )
    seconds = measure_cpu_time(
        run_command, 'predict', result_directory, *predict_arguments
    )
    baseline_seconds = measure_cpu_time(
        model.predict, new_nodes, edge_index=new_edges
    )
    baseline_name = '`predict` on DataFrames'
    yield Row(
        '`s3gc predict`',
        f'{name}, 10% new nodes',
        seconds,
        baseline_name,
        baseline_seconds,
    )
