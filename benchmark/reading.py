"""Times ``read_graph`` on a generated edge CSV with string ids, against DuckDB.

The DuckDB baseline loads the file, assigns node indices, and returns the ids
and the edges as arrays. Each time is the minimum of three runs, with DuckDB's
default thread count. Then one fit shows how much time the report adds.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from torch_geometric_s3gc import S3GCClustering
from torch_geometric_s3gc.report import describe
from torch_geometric_s3gc.tables import read_graph

from .arguments import add_size_argument, create_parser
from .measure import describe_machine
from .report import format_number, format_table, print_section
from .trials import time_call

NUM_NODES, NUM_EDGES, NUM_CLUSTERS = 1_000_000, 10_000_000, 20
NUM_REPEATS = 3


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('reading', __doc__)
    add_size_argument(parser)
    parser.add_argument(
        '--no-fit', action='store_true', help='skip the fit and the report'
    )
    args = parser.parse_args(argv)

    num_nodes, num_edges = (
        max(round(count * args.size), 10) for count in (NUM_NODES, NUM_EDGES)
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, 'edges.csv')
        write_edges(path, num_nodes, num_edges)
        times = _measure_min_times(read_with_s3gc, path)
        baseline_times = _measure_min_times(read_with_duckdb, path)
        paragraphs = [] if args.no_fit else [_measure_report_overhead(path)]
    print(
        f'{describe_machine()}, duckdb {duckdb.__version__}. A generated CSV '
        f'of {num_edges:,} edges between up to {num_nodes:,} string ids.\n'
    )
    rows = [
        [
            clock,
            f'{format_number(seconds)} s',
            f'{format_number(baseline_seconds)} s',
            f'{seconds / baseline_seconds:.2f}×',
        ]
        for clock, seconds, baseline_seconds in zip(
            ['Wall', 'CPU'], times, baseline_times
        )
    ]
    header = ['Time', '`read_graph`', 'DuckDB alone', 'Ratio']
    print_section('Reading', format_table(header, rows), *paragraphs)


def write_edges(path: Path, num_nodes: int, num_edges: int) -> None:
    """Half of the edges are inside a cluster. A node's cluster is its id modulo
    ``NUM_CLUSTERS``."""
    with duckdb.connect() as connection:
        edges = connection.sql(f"""
            SELECT
                hash(2 * range) % {num_nodes} AS u,
                hash(2 * range + 1) % {num_nodes} AS random_node,
                random_node - if(
                    range % 2 = 0, 0, random_node % {NUM_CLUSTERS}
                ) + if(range % 2 = 0, 0, u % {NUM_CLUSTERS}) AS v
            FROM range({num_edges})
        """)
        edges.select(
            "'user_' || u AS source, 'user_' || v AS target"
        ).write_csv(str(path))


def read_with_s3gc(path: Path) -> tuple[np.ndarray, np.ndarray]:
    graph = read_graph(path)
    return graph.ids, graph.edge_index


def read_with_duckdb(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with duckdb.connect() as connection:
        connection.execute('SET enable_progress_bar = false')
        connection.execute(
            'CREATE TABLE edge AS FROM read_csv(?, all_varchar = true)',
            [str(path)],
        )
        connection.execute("""
            CREATE TABLE node AS
            SELECT source AS id FROM edge UNION SELECT target FROM edge
        """)
        edges = connection.execute("""
            SELECT a.rowid AS source, b.rowid AS target FROM edge
            JOIN node a ON edge.source = a.id JOIN node b ON edge.target = b.id
        """).fetchnumpy()
        ids = connection.execute('FROM node').fetchnumpy()['id']
    return ids, np.stack([edges['source'], edges['target']])


def _measure_report_overhead(path: Path) -> str:
    graph, read_seconds = time_call(read_graph, path)
    model, fit_seconds = time_call(S3GCClustering(random_state=0).fit, graph)
    _, report_seconds = time_call(lambda: describe(model, graph).to_html())
    return (
        f'The fit finds {model.n_clusters_} clusters in '
        f'{format_number(fit_seconds)} s. The report takes '
        f'{format_number(report_seconds)} s, which adds '
        f'{report_seconds / (read_seconds + fit_seconds):.0%} to reading and '
        f'fitting.'
    )


def _measure_min_times(reader: Callable[[Path], Any], path: Path) -> np.ndarray:
    """Returns the minimum wall time and the minimum CPU time in seconds."""
    times = []
    for _ in range(NUM_REPEATS):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        reader(path)
        times.append(
            [time.perf_counter() - wall_start, time.process_time() - cpu_start]
        )
    return np.min(times, axis=0)


if __name__ == '__main__':
    main()
