"""The argument definitions. This module imports only the standard library, so
that ``--help`` and usage errors are fast."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

# The options that are keyword arguments of ``read_graph``.
READ_OPTION_NAMES = (
    'source',
    'target',
    'weight',
    'id',
    'label',
    'header',
    'nodes_header',
    'delimiter',
    'nodes_delimiter',
    'decimal',
    'encoding',
    'exact_ids',
    'format',
    'bipartite',
    'sheet',
    'nodes_sheet',
)
# The options that are parameters of ``S3GCClustering``.
FIT_OPTION_NAMES = (
    'n_clusters',
    'random_state',
    'min_cluster_size',
    'max_cluster_size',
    'feature_weight',
    'n_neighbors',
    'preset',
    'columns',
    'ignore',
    'duplicates',
    'device',
    'backend',
    'memory_limit',
    'work_dir',
    'checkpoint',
)
DELIMITER_NAMES = ('comma', 'tab', 'semicolon', 'pipe', 'space')
EXPORT_SUFFIXES = ('.gexf', '.graphml')
EDGES_HELP = (
    'an edge list or adjacency matrix (text, Parquet or Excel), or a graph '
    'file such as GraphML; see --format'
)
FORMAT_HELP = (
    'the layout of a table (edgelist, adjacency, incidence, edge-index, '
    'adjlist) or the file format (csv, parquet, xlsx, konect, sif, mtx, pajek, '
    'graphml, gml, gexf, json) of EDGES (default: detected)'
)


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"s3gc: error: {message}; see '{self.prog} --help'\n")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        's3gc', description='Finds the clusters of a graph.'
    )
    subparsers = parser.add_subparsers(
        dest='command', required=True, metavar='COMMAND'
    )
    for name, add_arguments, description in [
        (
            'demo',
            _add_demo_arguments,
            'cluster a generated graph, and write a report',
        ),
        (
            'cluster',
            _add_cluster_arguments,
            'find the clusters, and write a report',
        ),
        (
            'predict',
            _add_predict_arguments,
            'assign new nodes to the clusters of a result',
        ),
        (
            'recut',
            _add_recut_arguments,
            'change the number of clusters of a result, without training',
        ),
        (
            'export',
            _add_export_arguments,
            'write the graph with its clusters, for Gephi or Cytoscape',
        ),
        (
            'prepare',
            _add_prepare_arguments,
            'build a store for a graph that is larger than memory',
        ),
    ]:
        add_arguments(
            subparsers.add_parser(
                name, help=description, description=description
            )
        )
    return parser


def get_specified_args(
    args: argparse.Namespace, names: Iterable[str]
) -> dict[str, Any]:
    """Returns the options in ``names`` whose value is not ``None``."""
    values = {name: getattr(args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _add_demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--size', type=int, default=5000, help='node count (default: 5000)'
    )
    parser.add_argument(
        '--groups', type=int, default=8, help='cluster count (default: 8)'
    )
    parser.add_argument(
        '--seed', type=int, default=0, help='random seed (default: 0)'
    )
    parser.add_argument(
        '--out',
        type=Path,
        metavar='DIR',
        help='output directory (default: s3gc-demo)',
    )


def _add_cluster_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'edges',
        nargs='?',
        metavar='EDGES',
        help=f'a store, an .h5ad file, {EDGES_HELP}. Without it, the nodes '
        'are connected to their nearest neighbors',
    )
    _add_output_arguments(parser)
    _add_input_arguments(parser)
    _add_graph_arguments(parser)
    _add_fit_arguments(parser)
    _add_name_argument(parser)
    parser.add_argument(
        '--warm-start',
        type=Path,
        metavar='RESULT',
        help='start from the result for an earlier version of the graph, and '
        'keep its cluster numbers and its flags',
    )


def _add_predict_arguments(parser: ArgumentParser) -> None:
    _add_result_argument(parser)
    parser.add_argument(
        '--edges', metavar='EDGES', help='the edges of the new nodes'
    )
    _add_output_arguments(parser)
    _add_input_arguments(parser)


def _add_recut_arguments(parser: ArgumentParser) -> None:
    _add_result_argument(parser)
    _add_size_arguments(parser.add_argument, is_recut=True)
    _add_output_arguments(parser)
    _add_fitted_input_arguments(parser)


def _add_export_arguments(parser: ArgumentParser) -> None:
    _add_result_argument(parser)
    parser.add_argument(
        '--out',
        type=_parse_export_path,
        required=True,
        metavar='FILE',
        help='the .gexf or .graphml file to create',
    )
    _add_fitted_input_arguments(parser)


def _add_result_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        'result',
        type=Path,
        metavar='RESULT',
        help="the output directory of 's3gc cluster'",
    )


def _add_name_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--name-column',
        metavar='NAME',
        help="the node column that has the nodes' names, which is displayed "
        'and is not a feature',
    )


def _add_fitted_input_arguments(parser: ArgumentParser) -> None:
    _add_name_argument(parser)
    parser.add_argument(
        '--edges',
        metavar='EDGES',
        help='with --nodes, the input of the fit, if it has moved; it is read '
        'only for names',
    )
    _add_input_arguments(parser)


def _add_prepare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('edges', metavar='EDGES', help=EDGES_HELP)
    parser.add_argument(
        '--out',
        type=Path,
        required=True,
        metavar='STORE',
        help='the directory to create',
    )
    parser.add_argument(
        '--memory-limit',
        default='2GB',
        metavar='SIZE',
        help='maximum additional memory (default: 2GB)',
    )
    _add_input_arguments(parser)
    _add_graph_arguments(parser)


def _add_output_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--out',
        type=Path,
        required=True,
        metavar='DIR',
        help='output directory',
    )
    parser.add_argument(
        '--overwrite', action='store_true', help='replace an earlier result'
    )


def _add_input_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument_group(
        'input', 'A COLUMN is a name, or a position from 1 or from -1.'
    ).add_argument
    add_argument(
        '--nodes',
        action='append',
        help='node features: a table, a .npy or .npz matrix, or JSON from id '
        'to tokens; may be repeated',
    )
    add_argument('--format', metavar='NAME', help=FORMAT_HELP)
    for flag, description in [
        ('--source', 'the source id of each edge'),
        ('--target', 'the target id of each edge'),
        ('--weight', 'the edge weights, or none'),
        ('--id', 'the node ids, or the node attribute of a graph file'),
        ('--label', 'class labels, used only for scoring'),
    ]:
        add_argument(flag, metavar='COLUMN', help=description)
    add_argument(
        '--bipartite',
        action=argparse.BooleanOptionalAction,
        help='whether sources and targets are two id spaces, such as users '
        'and items (default: detected)',
    )
    for prefix, input_name in ('--', 'EDGES'), ('--nodes-', 'NODES'):
        add_argument(
            f'{prefix}header',
            type=_parse_yes_no,
            metavar='yes|no',
            help=f'whether {input_name} has a header row',
        )
        add_argument(
            f'{prefix}delimiter',
            choices=DELIMITER_NAMES,
            help=f'the field delimiter of {input_name}',
        )
        add_argument(
            f'{prefix}sheet',
            metavar='NAME',
            help=f'the Excel worksheet of {input_name}',
        )
    add_argument(
        '--decimal',
        choices=['point', 'comma'],
        help='the decimal separator of the weights',
    )
    add_argument(
        '--encoding', help='the encoding of text files (default: utf-8)'
    )
    add_argument(
        '--exact-ids',
        action='store_const',
        const=True,
        help='treat every distinct string as a node: Ann and ann, 7 and 7.0, '
        'NULL',
    )


def _add_graph_arguments(parser: ArgumentParser) -> None:
    """Adds the options that are fixed once a store is built."""
    add_argument = parser.add_argument_group('features and edges').add_argument
    for flag, description in [
        ('--columns', 'use only these node columns as features'),
        ('--ignore', 'exclude these node columns from the features'),
    ]:
        add_argument(
            flag, action='extend', nargs='+', metavar='NAME', help=description
        )
    add_argument(
        '--duplicates',
        choices=['sum', 'max'],
        help='how the weights of repeated edges in one direction are merged '
        '(default: sum)',
    )


def _add_fit_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument_group('clustering').add_argument
    _add_size_arguments(add_argument, is_recut=False)
    add_argument(
        '--seed',
        dest='random_state',
        type=int,
        default=0,
        metavar='S',
        help='random seed (default: 0)',
    )
    add_argument(
        '--feature-weight',
        type=float,
        metavar='W',
        help='from 0 (only edges) to 1 (only features) (default: estimated)',
    )
    add_argument(
        '--n-neighbors',
        type=int,
        metavar='N',
        help='neighbors per node if there are no edges; 0 for none '
        '(default: auto)',
    )
    add_argument(
        '--preset', choices=['default', 'paper'], help='the hyperparameters'
    )
    add_argument('--device', help='cpu or cuda (default: cuda if available)')
    add_argument(
        '--backend',
        choices=['auto', 'torch', 'triton'],
        help='the kernel implementation',
    )
    add_argument(
        '--memory-limit',
        metavar='SIZE',
        help='such as 8GB (default: the available memory)',
    )
    add_argument(
        '--work-dir',
        metavar='DIR',
        help='directory for matrices that exceed the memory limit',
    )
    add_argument(
        '--checkpoint',
        metavar='DIR',
        help='directory in which to save and resume the fit',
    )


def _add_size_arguments(
    add_argument: Callable[..., Any], is_recut: bool
) -> None:
    add_argument(
        '-k',
        dest='n_clusters',
        type=_parse_cluster_count,
        required=is_recut,
        metavar='N',
        help='the number of clusters, or auto'
        + ('' if is_recut else ' (default)'),
    )
    for prefix, bound in ('min', 'minimum'), ('max', 'maximum'):
        add_argument(
            f'--{prefix}-cluster-size',
            type=int,
            metavar='N',
            help=f'{bound} node count of a cluster (default: '
            f'{"that of the result" if is_recut else "no limit"})',
        )


def _parse_export_path(text: str) -> Path:
    if Path(text).suffix.lower() not in EXPORT_SUFFIXES:
        raise argparse.ArgumentTypeError(
            f'expected a {" or ".join(EXPORT_SUFFIXES)} file (got {text!r})'
        )
    return Path(text)


def _parse_yes_no(text: str) -> bool:
    if text not in ('yes', 'no'):
        raise argparse.ArgumentTypeError(f'expected yes or no (got {text!r})')
    return text == 'yes'


def _parse_cluster_count(text: str) -> int | str:
    if text != 'auto' and not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(
            f'expected a positive integer or auto (got {text!r})'
        )
    return text if text == 'auto' else int(text)
