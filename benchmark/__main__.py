"""Compares clustering methods on labeled graphs and prints Markdown tables.

Each method runs on each graph in a separate process, after a warm-up on a small
graph. Times are end-to-end, from a Data object to labels, with the true k.
"""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from .arguments import (
    add_seeds_argument,
    make_positive_parser,
    parse_output_path,
    parse_plot_path,
)
from .graphs import GRAPH_DIRECTORY_VARIABLE, load_graph, locate_graph
from .measure import describe_machine, measure_method
from .methods import METHODS
from .report import format_results
from .results import (
    FAILED,
    NO_FEATURES,
    NOT_INSTALLED,
    Conditions,
    Result,
    Results,
)
from .suites import SUITES


def main(argv: list[str] | None = None) -> int:
    """Returns the exit status: 1 if a method crashed, otherwise 0."""
    parser = _build_parser()
    args = parser.parse_args(argv)
    suite = SUITES[args.suite]
    args.graphs = args.graphs or suite.graphs
    args.methods = args.methods or suite.methods
    args.time_budget = args.time_budget or suite.time_budget
    args.threads = args.threads or suite.threads
    try:
        _check_outputs(args)
        results = (
            Results.load(args.read) if args.read else _initialize_results(args)
        )
    except (OSError, ValueError) as error:
        parser.error(str(error))

    if not args.read:
        _run_methods(results, args)
    print(format_results(results))
    if args.plot:
        from .plots import plot_results

        plot_results(results, args.plot)
    rows = results.graphs.values()
    return int(
        any(
            result.stop_reason == FAILED
            for graph_results in rows
            for result in graph_results.values()
        )
    )


def _check_outputs(args: argparse.Namespace) -> None:
    if args.update and not args.out:
        raise ValueError('--update requires --out')


def _initialize_results(args: argparse.Namespace) -> Results:
    for graph in args.graphs:
        locate_graph(graph, args.graph_directory)  # Validates the name early.
    conditions = Conditions(
        args.seeds, args.threads, args.time_budget, args.memory_budget
    )
    new_results = Results(conditions, describe_machine())
    if not (args.update and args.out.exists()):
        return new_results
    saved_results = Results.load(args.out)
    if (saved_results.conditions, saved_results.machine) != (
        conditions,
        new_results.machine,
    ):
        raise ValueError(
            f"Cannot update '{args.out}', which has other conditions: "
            f'{saved_results.conditions} on {saved_results.machine}'
        )
    return saved_results


def _run_methods(results: Results, args: argparse.Namespace) -> None:
    for graph in args.graphs:
        has_features = load_graph(graph, args.graph_directory).x is not None
        graph_results = results.graphs.setdefault(graph, {})
        for name in args.methods:
            method = METHODS[name]
            updates: Iterable[Result]
            if not method.is_installed:
                updates = [Result(stop_reason=NOT_INSTALLED)]
            elif method.requires_features and not has_features:
                updates = [Result(stop_reason=NO_FEATURES)]
            else:
                updates = measure_method(
                    method, graph, args.graph_directory, results.conditions
                )
            for result in updates:
                graph_results[name] = result
                print(
                    f'{graph}, {name}: {_format_latest_run(result)}',
                    file=sys.stderr,
                )
                if args.out:
                    results.save(args.out)


def _format_latest_run(result: Result) -> str:
    if result.stop_reason:
        return result.stop_reason
    run, nmi = result.runs[-1], result.get_percent_scores('nmi')[-1]
    return f'seed {run.seed}, NMI {nmi:.1f} in {run.seconds:.2f} s'


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser('python -m benchmark', description=__doc__)
    add_argument = parser.add_argument
    add_argument(
        'suite',
        nargs='?',
        choices=SUITES,
        default='peers',
        help='sets the defaults of the other options (default: peers)',
    )
    add_argument(
        '--graphs', nargs='+', metavar='NAME', help='files or PyG datasets'
    )
    add_argument(
        '--methods',
        nargs='+',
        choices=METHODS,
        metavar='NAME',
        help=f'any of {", ".join(METHODS)}',
    )
    add_argument(
        '--graph-directory',
        type=Path,
        help=f'contains NAME.npz (default: ${GRAPH_DIRECTORY_VARIABLE})',
    )
    add_seeds_argument(parser, 3)
    add_argument('--threads', type=make_positive_parser(int))
    add_argument(
        '--time-budget',
        type=make_positive_parser(float),
        metavar='SECONDS',
        help='per method and graph; limits the number of seeds',
    )
    add_argument(
        '--memory-budget',
        type=make_positive_parser(float),
        default=8.0,
        metavar='GB',
        help='excluding the input graph (default: 8)',
    )
    add_argument(
        '--out',
        type=parse_output_path,
        metavar='JSON',
        help='saves the results after each run',
    )
    add_argument(
        '--update',
        action='store_true',
        help='keeps the results in --out that this run does not replace',
    )
    add_argument(
        '--read', type=Path, metavar='JSON', help='reports saved results only'
    )
    add_argument(
        '--plot',
        type=parse_plot_path,
        metavar='PNG',
        help='plots NMI against time',
    )
    return parser


if __name__ == '__main__':
    sys.exit(main())
