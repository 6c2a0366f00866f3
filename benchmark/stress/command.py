"""Scenarios for the command line."""

import contextlib
import io
import json
import os
import re
from pathlib import Path
from typing import Any

import networkx
import numpy as np
import pandas as pd

from torch_geometric_s3gc import S3GCClustering, cli

from .cases import CLI_OPTIONS, NUM_NEW_NODES, Case, sample_size_limits
from .checks import check_equal_fits, check_fit, check_hierarchy, check_rows
from .graphs import choose_item

FLAGS = {'n_clusters': '-k', 'random_state': '--seed'}


def run_command_case(case: Case) -> str | None:
    """Runs ``cluster`` and ``predict``, and returns any error message."""
    num_nodes, ids = case.num_nodes, _sample_ids(case)
    files = _write_inputs(case, ids, case.edges, slice(num_nodes))
    flags = _format_flags(case.options)
    if error := _run_cli('cluster', *files, *flags, '--out', 'fit'):
        return error
    model = _check_result('fit', ids[:num_nodes])

    files = _write_inputs(
        case, ids, case.sample_new_edges(), slice(num_nodes, None)
    )
    error = _run_cli(
        'predict', 'fit', '--edges', *files, '--out', 'predictions'
    )
    assert error is None, error
    _check_files('predictions', ids[num_nodes:], model)
    return None


def run_result_commands(case: Case) -> None:
    """Runs ``recut``, ``export`` and ``--warm-start`` on a result."""
    rng, rows = case.rng, slice(case.num_nodes)
    ids = _sample_ids(case)

    def run_command(*argv: str) -> None:
        assert (error := _run_cli(*argv)) is None, error

    files = _write_inputs(case, ids, case.edges, rows)
    run_command('cluster', *files, *_format_flags(case.options), '--out=fit')
    model = _check_result('fit', ids[rows])

    params = sample_size_limits(rng, case.num_nodes)
    params['max_cluster_size'] = params['max_cluster_size'] or case.num_nodes
    run_command('recut', 'fit', *_format_flags(params), '--out=recut')
    check_equal_fits(_check_result('recut', ids[rows]), model.recut(**params))

    file_format = choose_item(rng, ['gexf', 'graphml'])
    run_command('export', 'fit', f'--out=graph.{file_format}')
    graph = getattr(networkx, f'read_{file_format}')(f'graph.{file_format}')
    assert dict(graph.nodes('cluster')) == dict(
        zip(model.node_ids_, model.labels_)
    )
    assert 2 * graph.number_of_edges() == len(model.adjacency_.col)

    files = _write_inputs(case, ids, case.edges[:, 1:], rows)
    run_command('cluster', *files, '--warm-start=fit', '--out=refit')
    refit_model = _check_result('refit', ids[rows])
    assert refit_model.cluster_changes_ is not None
    assert refit_model.n_clusters == model.n_clusters


def _sample_ids(case: Case) -> np.ndarray:
    prefix = choose_item(case.rng, ['', '00', 'n', '=', 'Acme, ', '"', 'é'])
    node_count = case.num_nodes + NUM_NEW_NODES
    return np.array([f'{prefix}{i}' for i in range(node_count)], object)


def _format_flags(options: dict[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        if name in CLI_OPTIONS and value is not None:
            flag = FLAGS.get(name, f'--{name.replace("_", "-")}')
            is_column_list = name in ('columns', 'ignore')
            flags.append(f'{flag}={"absent" if is_column_list else value}')
    return flags


def _run_cli(*argv: str) -> str | None:
    """Returns the error message, or ``None``. A failed command must create no
    file."""
    files_before, stderr = sorted(os.listdir()), io.StringIO()
    with contextlib.redirect_stderr(stderr):
        try:
            status: Any = cli.main(argv)
        except SystemExit as exit_error:
            status = exit_error.code
    if status == 0:
        return None
    assert status in (1, 2) and sorted(os.listdir()) == files_before
    return stderr.getvalue().partition('s3gc: error: ')[2].strip() or 'no error'


def _write_inputs(
    case: Case, ids: np.ndarray, edges: np.ndarray, rows: slice
) -> list[str]:
    """Writes the input files and returns their command-line arguments."""
    table = pd.DataFrame({'source': ids[edges[0]], 'target': ids[edges[1]]})
    if case.weight is not None:
        table['weight'] = np.resize(case.weight, len(table))
    table.to_csv('edges.csv', index=False)

    nodes = pd.DataFrame({'id': ids})
    if isinstance(case.x, pd.DataFrame):
        nodes = nodes.join(case.x)
    nodes[rows].to_csv('nodes.csv', index=False)
    argv = ['edges.csv', '--nodes', 'nodes.csv']
    if isinstance(case.x, np.ndarray):
        np.save('x.npy', case.x[rows])
        argv += ['--nodes', 'x.npy']
    return argv


def _check_result(output_directory: str, ids: np.ndarray) -> S3GCClustering:
    """Checks the files of a fit, and returns its model."""
    model = S3GCClustering.load(Path(output_directory, 'model'))
    check_fit(model, len(ids))
    rows = _check_files(output_directory, ids, model)
    levels = list(rows.filter(like='level_').to_numpy().T)
    check_hierarchy(rows['cluster'].to_numpy(), model.level_n_clusters_, levels)
    report = Path(output_directory, 'report.html').read_text()
    assert not re.search(r'\b(nan|inf)\b', report)
    return model


def _check_files(
    output_directory: str, ids: np.ndarray, model: S3GCClustering
) -> pd.DataFrame:
    """Returns the rows of ``clusters.csv``."""
    rows = pd.read_csv(
        Path(output_directory, 'clusters.csv'), converters={'node': str}
    )
    z = np.load(Path(output_directory, 'embeddings.npy'))
    check_rows(rows, z, len(ids), np.unique(model.labels_))
    expected = [
        f"'{node_id}" if node_id.startswith('=') else node_id for node_id in ids
    ]
    assert sorted(rows['node']) == sorted(expected)
    assert json.loads(Path(output_directory, 'summary.json').read_bytes())[
        'input'
    ]
    return rows
