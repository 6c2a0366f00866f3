"""Evaluates the defaults on real graphs: NMI, automatic k and confidence.

Labels are used only for the scores and the true k.
"""

import itertools
import math
from dataclasses import dataclass, field
from statistics import mean, median_low

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix

from .arguments import add_seeds_argument, check_graphs, create_parser
from .graphs import count_classes
from .measure import describe_machine, make_warmup_graph
from .methods.s3gc import fit_s3gc
from .report import EMPTY_CELL, format_mean_and_std, format_table, print_section
from .suites import BEST_KNOWN_NMI, HELD_OUT_GRAPHS, LEIDEN_NMI
from .trials import compute_nmi, load_sparse_graph, log_progress, time_call

MAX_SEEDS = {'arxiv': 3, 'com_dblp': 1}
NUM_TIMED_SEEDS = 2


@dataclass
class GraphScores:
    """The measurements on one graph, each with a value per seed."""

    k: int
    nmi: list[float] = field(default_factory=list)
    feature_weight: list[float] = field(default_factory=list)
    auto_k: list[int] = field(default_factory=list)
    auto_nmi: list[float] = field(default_factory=list)
    auto_labels: list[np.ndarray] = field(default_factory=list)
    best_level_nmi: list[float] = field(default_factory=list)
    stability: list[float] = field(default_factory=list)
    time_ratio: list[float] = field(default_factory=list)
    errors: list[tuple[float, float]] = field(default_factory=list)

    @property
    def auto_nmi_ratio(self) -> float:
        return mean(self.auto_nmi) / mean(self.nmi)

    @property
    def best_level_ratio(self) -> float:
        return min(mean(self.best_level_nmi) / mean(self.nmi), 1)

    @property
    def seed_agreement(self) -> float:
        """The mean ARI between consecutive seeds; NaN for a single seed."""
        pairs = itertools.pairwise(self.auto_labels)
        return mean(
            [adjusted_rand_score(*pair) for pair in pairs] or [math.nan]
        )


def main(argv: list[str] | None = None) -> None:
    parser = create_parser('quality', __doc__)
    add_seeds_argument(parser, 10)
    parser.add_argument(
        '--graphs',
        nargs='+',
        default=[*(BEST_KNOWN_NMI | LEIDEN_NMI), 'com_dblp'],
        metavar='NAME',
    )
    args = parser.parse_args(argv)
    check_graphs(parser, args.graphs)

    scores_by_graph = {
        name: _evaluate_graph(
            name, min(args.seeds, MAX_SEEDS.get(name, args.seeds))
        )
        for name in sorted(args.graphs, key=HELD_OUT_GRAPHS.__contains__)
    }
    print(f'{describe_machine()}. Scores are × 100.\n')
    _report_nmi(scores_by_graph)
    _report_automatic_k(scores_by_graph)
    _report_hierarchy(scores_by_graph)
    _report_confidence(scores_by_graph)


def compute_error_by_confidence(
    y: np.ndarray, labels: np.ndarray, confidence: np.ndarray
) -> tuple[float, float]:
    """Returns the error percentages of the more and the less confident half of
    the labeled nodes, after optimally matching clusters to classes."""
    is_labeled = y >= 0
    y, labels = (
        np.unique(values[is_labeled], return_inverse=True)[1]
        for values in (y, labels)
    )
    counts = contingency_matrix(labels, y)
    clusters, classes = linear_sum_assignment(counts, maximize=True)
    class_of_cluster = np.full(len(counts), -1)
    class_of_cluster[clusters] = classes
    is_error = (class_of_cluster[labels] != y)[
        np.argsort(-confidence[is_labeled], kind='stable')
    ]
    high_confidence, low_confidence = np.array_split(is_error, 2)
    return 100 * float(high_confidence.mean()), 100 * float(
        low_confidence.mean()
    )


def _evaluate_graph(name: str, num_seeds: int) -> GraphScores:
    log_progress(name)
    data = load_sparse_graph(name)
    y, scores = data.y.numpy(), GraphScores(count_classes(data))
    fit_s3gc(make_warmup_graph(data), 'auto', 0)
    for seed in range(num_seeds):
        model, seconds = time_call(fit_s3gc, data, scores.k, seed)
        if seed < NUM_TIMED_SEEDS:
            auto_model, auto_seconds = time_call(fit_s3gc, data, 'auto', seed)
            scores.time_ratio.append(auto_seconds / seconds)
        else:
            auto_model = model.recut('auto')  # Equals a refit, and is faster.
        scores.nmi.append(compute_nmi(y, model.labels_))
        scores.feature_weight.append(model.feature_weight_)
        scores.auto_k.append(auto_model.n_clusters_)
        scores.auto_nmi.append(compute_nmi(y, auto_model.labels_))
        scores.auto_labels.append(auto_model.labels_)
        levels = range(len(auto_model.level_n_clusters_))
        scores.best_level_nmi.append(
            max(
                compute_nmi(y, auto_model.get_labels(level)) for level in levels
            )
        )
        stability = auto_model.stability_[auto_model.labels_]
        scores.stability.append(float(stability.mean()))
        errors = compute_error_by_confidence(
            y, model.labels_, model.confidence_
        )
        scores.errors.append(errors)
    return scores


def _report_nmi(scores_by_graph: dict[str, GraphScores]) -> None:
    header = ['Graph', 'Ours', 'Best known', 'Source', 'Gain']
    header += ['Feature weight', 'Seeds']
    tuning_rows: list[list[str]] = []
    held_out_rows: list[list[str]] = []
    gains = []
    for name, scores in scores_by_graph.items():
        baseline_cells = [EMPTY_CELL] * 3
        if name in BEST_KNOWN_NMI:
            best_nmi, source = BEST_KNOWN_NMI[name]
            gains.append(mean(scores.nmi) - best_nmi)
            baseline_cells = [f'{best_nmi:.1f}', source, f'{gains[-1]:+.1f}']
        row = [name, format_mean_and_std(scores.nmi), *baseline_cells]
        row += [f'{mean(scores.feature_weight):.2f}', str(len(scores.nmi))]
        (held_out_rows if name in HELD_OUT_GRAPHS else tuning_rows).append(row)

    blocks = [format_table(header, tuning_rows)] if tuning_rows else []
    if held_out_rows:
        blocks += [
            'Held out from all tuning:',
            format_table(header, held_out_rows),
        ]
    if gains:
        num_improved = sum(gain > 0 for gain in gains)
        blocks.append(f'Higher on {num_improved} of {len(gains)} graphs.')
    print_section('NMI with the true k', *blocks)


def _report_automatic_k(scores_by_graph: dict[str, GraphScores]) -> None:
    header = [
        'Graph',
        'True k',
        'Chosen k',
        'NMI',
        'NMI relative to the true k',
    ]
    rows = [
        [
            _format_graph_name(name),
            str(scores.k),
            _format_median_and_range(scores.auto_k),
            format_mean_and_std(scores.auto_nmi),
            f'{scores.auto_nmi_ratio:.0%}',
            f'{mean(scores.time_ratio):.2f}×',
        ]
        for name, scores in scores_by_graph.items()
    ]
    blocks = [format_table([*header, 'Time relative to the true k'], rows)]
    if nmi_ratios := [
        scores.auto_nmi_ratio
        for name, scores in scores_by_graph.items()
        if name in BEST_KNOWN_NMI
    ]:
        blocks.append(
            f'The mean relative NMI is {mean(nmi_ratios):.1%}, on the '
            f'{len(nmi_ratios)} graphs with a best known score.'
        )
    print_section('Automatic k', *blocks)


def _report_hierarchy(scores_by_graph: dict[str, GraphScores]) -> None:
    header = [
        'Graph',
        'Automatic k minus Leiden',
        'Best level relative to the true k',
    ]
    header += ['ARI between seeds', 'Stability']
    gains = {
        name: mean(scores.auto_nmi) - LEIDEN_NMI[name]
        for name, scores in scores_by_graph.items()
        if name in LEIDEN_NMI
    }
    rows = [
        [
            _format_graph_name(name),
            f'{gains[name]:+.1f}' if name in gains else EMPTY_CELL,
            f'{scores.best_level_ratio:.0%}',
            f'{scores.seed_agreement:.2f}'.replace('nan', EMPTY_CELL),
            f'{mean(scores.stability):.2f}',
        ]
        for name, scores in scores_by_graph.items()
    ]
    blocks = [format_table(header, rows)]
    if compared := [scores_by_graph[name] for name in gains]:
        behind_count = sum(gain < -1 for gain in gains.values())
        ratio = mean(scores.best_level_ratio for scores in compared)
        agreement = mean(scores.seed_agreement for scores in compared)
        blocks.append(
            f'More than 1 behind Leiden on {behind_count} of {len(gains)} '
            f'graphs. The best level averages {ratio:.1%}, and the ARI '
            f'{agreement:.2f}.'
        )
    print_section('Hierarchy and stability', *blocks)


def _report_confidence(scores_by_graph: dict[str, GraphScores]) -> None:
    header = [
        'Graph',
        'Accuracy',
        'Error, high confidence',
        'Error, low confidence',
    ]
    rows = []
    for name, scores in scores_by_graph.items():
        high_confidence, low_confidence = map(mean, zip(*scores.errors))
        rates = (
            f'{rate:.1f}'
            for rate in (
                100 - (high_confidence + low_confidence) / 2,
                high_confidence,
                low_confidence,
            )
        )
        ratio = (
            f'{high_confidence / low_confidence:.2f}'
            if low_confidence
            else EMPTY_CELL
        )
        rows.append([_format_graph_name(name), *rates, ratio])
    print_section('Confidence', format_table([*header, 'Ratio'], rows))


def _format_graph_name(name: str) -> str:
    return f'{name} (held out)' if name in HELD_OUT_GRAPHS else name


def _format_median_and_range(values: list[int]) -> str:
    low, high = min(values), max(values)
    return f'{low}' if low == high else f'{median_low(values)} ({low}–{high})'


if __name__ == '__main__':
    main()
