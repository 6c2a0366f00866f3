"""One ``run_*`` function per subcommand."""

import itertools
import shlex
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from ..demo import demo_tables
from ..estimator import get_fit_result, predict_nodes, validate_params
from ..estimator.s3gc_clustering import S3GCClustering
from ..io.atomic import create_atomically
from ..io.output import Output, OutputFormat, recover_output
from ..metrics import label_scores
from ..report import describe
from ..report.node_data import read_node_names
from ..store import Store
from ..store.store import is_store
from ..tables import NamedGraph, prepare_store, read_graph
from ..utils.text import deduplicate_names, find_column_name
from .export import write_graph
from .input_files import find_input_files, record_input_files
from .messages import is_main_process, log_messages
from .output import (
    CSV_FILE,
    DEMO_FILES,
    DEMO_FORMAT,
    MODEL_DIRECTORY,
    PREDICTION_FORMAT,
    REPORT_FILE,
    RESULT_FORMAT,
    build_cluster_table,
    write_node_files,
)
from .parser import (
    FIT_OPTION_NAMES,
    READ_OPTION_NAMES,
    build_parser,
    get_specified_args,
)
from .summary import (
    FitMetadata,
    build_fit_summary,
    build_summary,
    load_fit_summary,
    load_read_options,
    write_summary,
)
from .warm_start import format_changes, load_previous_model

DEMO_DIRECTORY = 's3gc-demo'
# These describe the fitted files, and rarely apply to the files of new nodes.
FILE_SPECIFIC_OPTION_NAMES = ('label', 'format', 'sheet', 'nodes_sheet')
# The options that a store fixes when it is built.
STORE_OPTION_NAMES = ('columns', 'ignore', 'duplicates', *READ_OPTION_NAMES)


def run_cluster(args: Namespace) -> dict[str, float] | None:
    """Returns the scores against ``--label``, if it is set."""
    output = _prepare_output(args, RESULT_FORMAT)
    fit_options = get_specified_args(args, FIT_OPTION_NAMES)
    model = S3GCClustering()
    if args.warm_start is not None:
        has_store = args.edges and is_store(Path(args.edges).expanduser())
        model = load_previous_model(args, bool(has_store))
    model.set_params(**fit_options, distributed=True)
    validate_params(model.get_params())  # Before the input is read.
    graph, read_options = _read_input(args)
    log_messages(*graph.notes)
    if args.name_column is not None:
        name_column = _find_name_column(graph, args.name_column)
        model.ignore = list(dict.fromkeys([*(model.ignore or ()), name_column]))
    input_files = record_input_files(args.edges, args.nodes, args.out)

    start_time = time.perf_counter()
    model.fit(graph)
    fit_seconds = time.perf_counter() - start_time
    fit_notes = list(model.columns_.notes) if model.columns_ else []
    if count := model.n_neighbors_:
        fit_notes.append(f'Connected each node to its {count} nearest nodes.')
    log_messages(*fit_notes)
    if not is_main_process():
        model.save(args.out)  # Only sends this rank's rows to rank 0.
        return None

    log_messages(f'Found {model.n_clusters_:,} clusters in {fit_seconds:.2f} s')
    if model.cluster_changes_ is not None:
        log_messages(*format_changes(model.cluster_changes_))
    scores = _compute_scores(graph.y, model.labels_)
    metadata = FitMetadata(
        graph.counts,
        input_files,
        read_options,
        fit_options,
        fit_seconds,
        [*graph.notes, *fit_notes],
        args.name_column,
    )
    _write_result(output, model, graph, metadata, scores)
    return scores


def run_recut(args: Namespace) -> None:
    metadata = FitMetadata.from_summary(load_fit_summary(args.result))
    _set_default_input(args, metadata)
    output = _prepare_output(args, RESULT_FORMAT)
    model = S3GCClustering.load(args.result / MODEL_DIRECTORY)
    graph, metadata = _read_fitted_input(args, metadata)
    options = get_specified_args(args, FIT_OPTION_NAMES)
    model = model.recut(**options)
    log_messages(f'Found {model.n_clusters_:,} clusters')
    scores = None
    if graph is not None and (
        graph.ids is None
        or np.array_equal(graph.ids, get_fit_result(model).get_node_ids())
    ):
        scores = _compute_scores(graph.y, model.labels_)
    metadata = metadata._replace(
        input_files=record_input_files(args.edges, args.nodes, args.out),
        fit_options=metadata.fit_options | options,
    )
    _write_result(output, model, graph, metadata, scores)


def run_export(args: Namespace) -> None:
    summary = load_fit_summary(args.result)
    metadata = FitMetadata.from_summary(summary)
    with create_atomically(args.out, 'choose another --out') as path:
        model = S3GCClustering.load(args.result / MODEL_DIRECTORY)
        result, node_names = get_fit_result(model), None
        if args.name_column or metadata.name_column or args.nodes:
            _set_default_input(args, metadata)
            graph, metadata = _read_fitted_input(args, metadata)
            node_names = read_node_names(result, graph, metadata.name_column)
        cluster_names = {
            cluster['cluster']: cluster['name']
            for cluster in summary['clusters']
        }
        cluster_table = build_cluster_table(model)
        write_graph(
            path,
            args.out.suffix,
            result,
            cluster_table,
            cluster_names,
            node_names,
        )
    log_messages(f'Wrote {args.out}')


def run_predict(args: Namespace) -> None:
    output = _prepare_output(args, PREDICTION_FORMAT)
    model_directory = _find_model_directory(args.result)
    model = S3GCClustering.load(model_directory)
    fitted_ids = model.node_ids_
    if fitted_ids is None:
        fitted_ids = np.arange(len(model.labels_))
    read_options = _inherit_read_options(args, model_directory)
    graph = read_graph(args.edges, args.nodes, known=fitted_ids, **read_options)
    log_messages(*graph.notes)
    if len(graph.ids) == 0:
        raise ValueError(
            f"The input has no node that is not in '{args.result}'"
        )
    if model.n_features_in_ and not args.nodes:
        log_messages('Without --nodes, the prediction uses only the edges')

    prediction = predict_nodes(get_fit_result(model), graph)
    node_frame = prediction.to_frame()
    scores = _compute_scores(graph.y, node_frame['cluster'].to_numpy())
    with output.write() as directory:
        escaped_id_count = write_node_files(
            directory, node_frame, np.asarray(prediction.z)
        )
        write_summary(
            directory, build_summary(graph.counts, escaped_id_count, scores)
        )
    log_messages(
        f'Wrote the clusters of {len(node_frame):,} new nodes to '
        f'{args.out / CSV_FILE}'
    )


def run_prepare(args: Namespace) -> None:
    options = get_specified_args(args, (*STORE_OPTION_NAMES, 'memory_limit'))
    store = prepare_store(args.out, args.edges, args.nodes, **options)
    log_messages(*store.notes, f'Wrote the store {args.out}')


def run_demo(args: Namespace) -> None:
    directory = args.out or _find_unused_demo_directory()
    Output(directory, RESULT_FORMAT, overwrite_option=None).check()
    tables = demo_tables(args.size, args.groups, args.seed)
    with Output(directory, DEMO_FORMAT).write() as temporary_directory:
        for name, table in zip(DEMO_FILES, tables):
            table.to_csv(temporary_directory / name, index=False)

    edge_path, node_path = (str(directory / name) for name in DEMO_FILES)
    argv = ['cluster', edge_path, '--nodes', node_path, '--label', 'group']
    argv += ['--seed', str(args.seed), '--out', str(directory)]
    log_messages(
        f'Generated a graph with {args.groups} clusters. The first run also '
        'compiles the kernels.',
        f'$ s3gc {shlex.join(argv)}',
    )
    start_time = time.perf_counter()
    scores = run_cluster(build_parser().parse_args(argv))
    for name, score in (scores or {}).items():
        print(f'{name:14}{100 * score:5.1f}')
    print(f'{"seconds":14}{time.perf_counter() - start_time:5.1f}')
    print(f'Open {(directory / REPORT_FILE).absolute().as_uri()}')


def _write_result(
    output: Output,
    model: S3GCClustering,
    graph: NamedGraph | Store | None,
    metadata: FitMetadata,
    scores: dict[str, float] | None,
) -> None:
    with output.write() as directory:
        model.save(directory / MODEL_DIRECTORY)
        if len(model.embedding_) < len(model.labels_):  # Sharded across ranks.
            model = S3GCClustering.load(directory / MODEL_DIRECTORY)
        escaped_id_count = write_node_files(
            directory, build_cluster_table(model), model.embedding_
        )
        description = describe(
            model,
            graph,
            name_column=metadata.name_column,
            label_scores=scores,
            notes=metadata.notes,
        )
        (directory / REPORT_FILE).write_text(
            description.to_html(), encoding='utf-8'
        )
        column_uses = model.columns_.uses if model.columns_ else {}
        summary = build_summary(metadata.input_counts, escaped_id_count, scores)
        summary |= build_fit_summary(
            description, metadata, column_uses, model.cluster_changes_
        )
        write_summary(directory, summary)
    log_messages(
        f'Wrote {output.directory / CSV_FILE} and '
        f'{output.directory / REPORT_FILE}'
    )


def _prepare_output(args: Namespace, output_format: OutputFormat) -> Output:
    """Returns the destination, after checking that it can be written."""
    input_paths = tuple(
        Path(name).expanduser()
        for name in (args.edges, *(args.nodes or ()))
        if name is not None
    )
    for path in filter(Path.is_dir, input_paths):
        contains_output = args.out.resolve().is_relative_to(path.resolve())
        if contains_output and not is_store(path):
            raise ValueError(
                f"--out '{args.out}' is inside the input directory '{path}'; "
                'choose another output directory'
            )
    output = Output(
        args.out, output_format, args.overwrite, '--overwrite', input_paths
    )
    output.check()
    return output


def _read_input(args: Namespace) -> tuple[NamedGraph | Store, dict[str, Any]]:
    """Returns the graph, and the input flags with which it was read."""
    if args.edges is None and not args.nodes:
        raise ValueError('Pass EDGES, --nodes, or both')
    if args.edges is None or not is_store(Path(args.edges).expanduser()):
        options = get_specified_args(args, READ_OPTION_NAMES)
        return read_graph(args.edges, args.nodes, **options), options
    store = Store(args.edges)
    for name in get_specified_args(args, ('nodes', *STORE_OPTION_NAMES)):
        raise ValueError(
            f"{_format_flag(name)} does not apply to the store '{args.edges}'; "
            "pass it to 's3gc prepare'"
        )
    return store, store.read_options


def _find_name_column(graph: NamedGraph | Store | None, name: str) -> str:
    if not isinstance(graph, NamedGraph) or graph.table is None:
        raise ValueError(
            '--name-column requires a node table with a column other than the '
            'id and the label; a store has none'
        )
    return find_column_name(name, deduplicate_names(graph.table.columns))


def _set_default_input(args: Namespace, metadata: FitMetadata) -> None:
    """Sets ``--edges`` and ``--nodes`` to those of the fit, if neither is set
    and the files are unchanged."""
    if args.edges is None and args.nodes is None:
        args.edges, args.nodes = find_input_files(
            metadata.input_files, args.result
        )


def _read_fitted_input(
    args: Namespace, metadata: FitMetadata
) -> tuple[NamedGraph | Store | None, FitMetadata]:
    """Reads the input of a fit again. Returns it, if it is available, and
    ``metadata`` with the options that apply to it."""
    options = metadata.read_options | get_specified_args(
        args, READ_OPTION_NAMES
    )
    graph: NamedGraph | Store | None = None
    if args.edges is None and args.nodes is None:
        log_messages(
            'The input of the fit is not recorded, has moved or was modified, '
            'so names use only the ids; pass it as --edges and --nodes'
        )
    elif args.edges is not None and is_store(Path(args.edges).expanduser()):
        graph = Store(args.edges)
    else:
        graph = read_graph(args.edges, args.nodes, **options)
    has_table = isinstance(graph, NamedGraph) and graph.table is not None
    name_column = metadata.name_column if has_table else None
    if args.name_column is not None:
        name_column = _find_name_column(graph, args.name_column)
    return graph, metadata._replace(
        read_options=options, name_column=name_column
    )


def _find_model_directory(path: Path) -> Path:
    """``path`` is a result directory or a saved model."""
    recover_output(path)
    return path / MODEL_DIRECTORY if (path / MODEL_DIRECTORY).is_dir() else path


def _inherit_read_options(
    args: Namespace, model_directory: Path
) -> dict[str, Any]:
    """Returns the specified input flags, with those of the fit as defaults."""
    options = get_specified_args(args, READ_OPTION_NAMES)
    path = model_directory.resolve()
    if path.name != MODEL_DIRECTORY:
        return options
    defaults = {
        name: value
        for name, value in load_read_options(path.parent).items()
        if name not in options and name not in FILE_SPECIFIC_OPTION_NAMES
    }
    if defaults:
        flags = itertools.starmap(_format_option, defaults.items())
        log_messages(f'Using the input flags of the fit: {", ".join(flags)}')
    return defaults | options


def _find_unused_demo_directory() -> Path:
    suffixes = itertools.chain([''], map('-{}'.format, itertools.count(2)))
    paths = (Path(DEMO_DIRECTORY + suffix) for suffix in suffixes)
    return next(path for path in paths if not path.exists())


def _compute_scores(y: Any, labels: np.ndarray) -> dict[str, float] | None:
    """Logs and returns the label scores, unless no node is labeled."""
    if y is None or not (y >= 0).any():
        return None
    scores = label_scores(y, labels)
    items = (f'{name} {100 * score:.1f}' for name, score in scores.items())
    log_messages(f'Scores against --label: {", ".join(items)}')
    return scores


def _format_flag(option_name: str) -> str:
    return '--' + option_name.replace('_', '-')


def _format_option(name: str, value: Any) -> str:
    if isinstance(value, bool):
        value = 'yes' if value else 'no'
    return f'{_format_flag(name)} {value}'
