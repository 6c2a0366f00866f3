"""Formats benchmark results as Markdown tables."""

import statistics
from collections.abc import Iterable

from .methods import METHODS, REFERENCE_METHOD
from .results import TIME_BUDGET_EXCEEDED, Result, Results
from .suites import PUBLISHED_NMI

METRICS = {
    'accuracy': 'Accuracy',
    'nmi': 'NMI',
    'completeness': 'Completeness',
    'f1': 'F1',
    'ari': 'ARI',
}
EMPTY_CELL = '–'


def format_results(results: Results) -> str:
    """Returns the conditions, a table per graph, and the time ratios."""
    conditions = results.conditions
    blocks = [
        f'{results.machine}. Threads: {conditions.threads}. Each method has '
        f'{conditions.time_budget:g} s for up to {conditions.seeds} seeds on '
        f'a graph, and {conditions.memory_budget:g} GB excluding the input.',
        'Scores are × 100: the mean ± the standard deviation over the seeds. '
        'Time is the end-to-end median, and memory is the peak excluding the '
        'input.',
    ]
    for graph, graph_results in results.graphs.items():
        blocks += [f'### {graph}', _format_graph_table(graph, graph_results)]
    if ratios := _format_ratio_table(results):
        blocks += ['### Time as a multiple of ours', ratios]
    return '\n\n'.join(blocks)


def _format_graph_table(graph: str, graph_results: dict[str, Result]) -> str:
    header = [
        'Method',
        *METRICS.values(),
        'Clusters',
        'Time',
        'Memory',
        'Seeds',
    ]
    rows = [
        [METHODS[name].title, *_format_result_cells(result)]
        for name, result in graph_results.items()
    ]
    if published_nmi := PUBLISHED_NMI.get(graph):
        column = header.index('NMI') + 1
        header.insert(column, 'Published NMI')
        for method, row in zip(graph_results, rows):
            row.insert(column, str(published_nmi.get(method, EMPTY_CELL)))
    return format_table(header, rows)


def _format_result_cells(result: Result) -> list[str]:
    runs = result.runs
    if not runs:
        return [*[EMPTY_CELL] * (len(METRICS) + 3), str(result.stop_reason)]
    num_clusters = [run.num_clusters for run in runs]
    min_clusters, max_clusters = min(num_clusters), max(num_clusters)
    memory = [run.memory for run in runs if run.memory is not None]
    return [
        *(
            format_mean_and_std(result.get_percent_scores(metric))
            for metric in METRICS
        ),
        f'{max_clusters}'
        if min_clusters == max_clusters
        else f'{min_clusters}–{max_clusters}',
        f'{format_number(result.seconds)} s',
        f'{max(memory) / 1e6:,.0f} MB' if memory else EMPTY_CELL,
        f'{len(runs)}'
        + (f', then {result.stop_reason}' if result.stop_reason else ''),
    ]


def _format_ratio_table(results: Results) -> str | None:
    reference_seconds = {
        graph: graph_results[REFERENCE_METHOD].seconds
        for graph, graph_results in results.graphs.items()
        if REFERENCE_METHOD in graph_results
        and graph_results[REFERENCE_METHOD].runs
    }
    baseline_names = dict.fromkeys(
        name for graph in reference_seconds for name in results.graphs[graph]
    )
    baseline_names.pop(REFERENCE_METHOD, None)
    rows = []
    for method in baseline_names:
        row, ratios = [METHODS[method].title], []
        for graph, seconds in reference_seconds.items():
            result = results.graphs[graph].get(method, Result())
            if result.runs:
                ratios.append(result.seconds / seconds)
                row.append(f'{format_number(ratios[-1])}×')
            elif result.stop_reason == TIME_BUDGET_EXCEEDED:
                lower_bound = results.conditions.time_budget / seconds
                row.append(f'over {format_number(lower_bound)}×')
            else:
                row.append(EMPTY_CELL)
        rows.append(
            [*row, _format_geometric_mean(ratios, len(reference_seconds))]
        )
    return (
        format_table(['Method', *reference_seconds, 'Geometric mean'], rows)
        if rows
        else None
    )


def _format_geometric_mean(ratios: list[float], num_graphs: int) -> str:
    if not ratios:
        return EMPTY_CELL
    mean = f'{format_number(statistics.geometric_mean(ratios))}×'
    if len(ratios) < num_graphs:
        return f'{mean} (on {len(ratios)} of {num_graphs})'
    return mean


def format_mean_and_std(values: list[float]) -> str:
    if len(values) == 1:
        return f'{values[0]:.1f}'
    return f'{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}'


def format_number(value: float) -> str:
    return f'{value:,.0f}' if value >= 100 else f'{value:.3g}'


def format_table(header: list[str], rows: Iterable[list[str]]) -> str:
    separator = ['---', *['--:'] * (len(header) - 1)]
    return '\n'.join(
        f'| {" | ".join(cells)} |' for cells in [header, separator, *rows]
    )


def print_section(title: str, *blocks: str) -> None:
    """Prints a heading and its paragraphs or tables."""
    print(f'### {title}', *blocks, sep='\n\n', end='\n\n', flush=True)
