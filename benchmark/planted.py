"""Measures how edges and features combine, on generated graphs.

It sweeps the edge signal against the feature signal, replaces either input with
noise, and evaluates the automatic selection of the number of clusters.
"""

from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from torch_geometric.data import Data

from torch_geometric_s3gc import CompressFeatures
from torch_geometric_s3gc.data import planted_graph

from .arguments import (
    add_seeds_argument,
    add_size_argument,
    create_parser,
    make_positive_parser,
    parse_plot_path,
)
from .methods.classical import run_kmeans
from .methods.s3gc import fit_s3gc
from .report import format_table, print_section
from .trials import compute_mean_nmi, compute_nmi, log_progress

NUM_NODES, NUM_CLUSTERS = 4000, 8
EDGE_SIGNALS, FEATURE_SIGNALS = (0.0, 0.6), (0.0, 3.0)
NUM_NOISE_COLUMNS = 300
INFORMATIVE_EDGE_SETTINGS = [
    (10, 0.45),
    (10, 0.6),
    (10, 0.8),
    (4, 0.8),
    (30, 0.3),
]
INFORMATIVE_FEATURE_SETTINGS = [
    (64, 2.0),
    (64, 3.0),
    (16, 2.0),
    (300, 3.0),
    (300, 4.0),
]
CLUSTER_COUNTS = [2, 3, 5, 8, 13, 20, 35, 50, 75, 100]


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('planted', __doc__)
    add_seeds_argument(parser, 3)
    add_size_argument(parser)
    add_argument = parser.add_argument
    add_argument(
        '--grid',
        type=make_positive_parser(int),
        default=7,
        help='steps (default: 7)',
    )
    add_argument(
        '--counts',
        nargs='+',
        type=make_positive_parser(int),
        default=CLUSTER_COUNTS,
        metavar='K',
        help='the numbers of planted clusters (default: from 2 to 100)',
    )
    add_argument(
        '--plot', type=parse_plot_path, metavar='PNG', help='plots the sweep'
    )
    args = parser.parse_args(argv)

    num_nodes = max(round(NUM_NODES * args.size), NUM_CLUSTERS)
    print(
        f'Generated graphs: {num_nodes:,} nodes, {NUM_CLUSTERS} clusters and '
        'a mean degree of 10, unless stated. Scores are NMI × 100.\n'
    )
    _report_sweep(num_nodes, args.grid, args.plot)
    _report_noise_features(num_nodes, args.seeds)
    _report_random_edges(num_nodes, args.seeds)
    _report_cluster_counts(num_nodes, args.counts, args.seeds)


def _report_sweep(num_nodes: int, grid_size: int, path: Path | None) -> None:
    edge_signals = np.linspace(*EDGE_SIGNALS, grid_size)
    feature_signals = np.linspace(*FEATURE_SIGNALS, grid_size)
    scores = np.empty((3, grid_size, grid_size))
    for i, feature_signal in enumerate(feature_signals):
        log_progress(f'feature signal {feature_signal:g}')
        for j, edge_signal in enumerate(edge_signals):
            data = planted_graph(
                num_nodes,
                NUM_CLUSTERS,
                edge_signal=edge_signal,
                feature_signal=feature_signal,
            )
            scores[:, i, j] = (
                compute_mean_nmi(data, 1, feature_weight=0),
                compute_mean_nmi(data, 1, run_kmeans),
                compute_mean_nmi(data, 1),
            )
    gain = scores[2] - scores[:2].max(0)
    rows = [
        [
            f'{signal:g}',
            *(
                f'{score:.0f} ({round(score_gain):+})'
                for score, score_gain in zip(*row)
            ),
        ]
        for signal, *row in zip(feature_signals, scores[2], gain)
    ]
    header = ['Feature signal \\ edge signal']
    print_section(
        'Edge signal against feature signal',
        'Ours, and in brackets its gain over the best single input; one seed.',
        format_table(
            [*header, *(f'{signal:g}' for signal in edge_signals)], rows
        ),
    )
    if path:
        from .plots import plot_sweep

        plot_sweep(edge_signals, feature_signals, [*scores, gain], path)


def _report_noise_features(num_nodes: int, num_seeds: int) -> None:
    log_progress('noise features')
    rows = []
    for degree, signal in INFORMATIVE_EDGE_SETTINGS:
        graphs = _generate_graphs(
            num_nodes,
            num_seeds,
            avg_degree=degree,
            edge_signal=signal,
            num_features=NUM_NOISE_COLUMNS,
            feature_signal=0,
        )
        noisy_score = _score_graphs(graphs)
        for data in graphs:
            del data.x
        rows.append(
            _format_row(
                f'{degree}, {signal:g}', [_score_graphs(graphs)], noisy_score
            )
        )
    header = ['Degree, edge signal', 'No features', 'With noise', 'Change']
    print_section(
        f'{NUM_NOISE_COLUMNS} columns of noise',
        f'The mean of {num_seeds} graphs.',
        format_table(header, rows),
    )


def _report_random_edges(num_nodes: int, num_seeds: int) -> None:
    log_progress('random edges')
    rows = []
    for num_features, signal in INFORMATIVE_FEATURE_SETTINGS:
        graphs = _generate_graphs(
            num_nodes,
            num_seeds,
            edge_signal=0,
            num_features=num_features,
            feature_signal=signal,
        )
        compressed = [CompressFeatures()(data) for data in graphs]
        baseline_scores = [
            _score_graphs(inputs, method=run_kmeans)
            for inputs in (graphs, compressed)
        ]
        rows.append(
            _format_row(
                f'{num_features}, {signal:g}',
                baseline_scores,
                _score_graphs(graphs),
            )
        )
    header = ['Columns, feature signal', 'k-means, raw', 'k-means, compressed']
    print_section(
        'Random edges',
        f'The mean of {num_seeds} graphs.',
        format_table([*header, 'Ours', 'Gain over the best'], rows),
    )


def _report_cluster_counts(
    num_nodes: int, cluster_counts: list[int], num_seeds: int
) -> None:
    log_progress('automatic k')
    rows = []
    for k in cluster_counts:
        graph_size = max(num_nodes, 100 * k)
        graphs = _generate_graphs(
            graph_size, num_seeds, k, edge_signal=0.8, feature_signal=4.0
        )
        models = [fit_s3gc(data, 'auto', 0) for data in graphs]
        selected_counts = ', '.join(str(model.n_clusters_) for model in models)
        score = mean(
            compute_nmi(graph.y, model.labels_)
            for graph, model in zip(graphs, models)
        )
        rows.append(
            [str(k), f'{graph_size:,}', selected_counts, f'{score:.1f}']
        )
    print_section(
        'Automatic k on well-separated clusters',
        f'Edge signal 0.8 and feature signal 4, on {num_seeds} graphs each.',
        format_table(['True k', 'Nodes', 'Selected k', 'NMI'], rows),
    )


def _generate_graphs(
    num_nodes: int, num_seeds: int, k: int = NUM_CLUSTERS, **options: Any
) -> list[Data]:
    return [
        planted_graph(num_nodes, k, seed=i, **options) for i in range(num_seeds)
    ]


def _score_graphs(graphs: list[Data], **options: Any) -> float:
    return mean(compute_mean_nmi(data, 1, **options) for data in graphs)


def _format_row(
    title: str, baseline_scores: list[float], s3gc_score: float
) -> list[str]:
    scores = (f'{score:.1f}' for score in [*baseline_scores, s3gc_score])
    return [title, *scores, f'{s3gc_score - max(baseline_scores):+.1f}']


if __name__ == '__main__':
    main()
