"""Plots of benchmark results."""

import statistics
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.text import Annotation
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import Bbox

from .methods import METHODS, REFERENCE_METHOD
from .results import Results


def plot_results(results: Results, path: Path) -> None:
    """Plots NMI against time, with one panel per graph."""
    num_graphs = len(results.graphs)
    num_columns = min(num_graphs, 2)
    num_rows = -(-num_graphs // num_columns)
    figure = Figure(
        figsize=(6 * num_columns, 4.5 * num_rows), layout='constrained'
    )
    labels = []
    for i, (graph, graph_results) in enumerate(results.graphs.items(), start=1):
        axes = figure.add_subplot(
            num_rows, num_columns, i, title=graph, xscale='log'
        )
        axes.set(xlabel='End-to-end time (s)', ylabel='NMI × 100')
        axes.xaxis.set_major_formatter('{x:g}')
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[['top', 'right']].set_visible(False)
        axes.margins(0.15, 0.1)
        axes.grid(alpha=0.2)
        for method, result in graph_results.items():
            if result.runs:
                color = (
                    'tab:red'
                    if method.startswith(REFERENCE_METHOD)
                    else 'dimgray'
                )
                nmi = result.get_percent_scores('nmi')
                point = result.seconds, statistics.mean(nmi)
                nmi_std = statistics.stdev(nmi) if len(nmi) > 1 else None
                axes.errorbar(*point, nmi_std, fmt='o', color=color, lw=1)
                labels.append(
                    axes.annotate(
                        METHODS[method].title,
                        point,
                        (0, 0),
                        textcoords='offset points',
                        va='bottom',
                        color=color,
                        fontsize=9,
                    )
                )
    figure.draw_without_rendering()
    _position_labels(labels)
    figure.savefig(path, dpi=150)


def plot_sweep(
    edge_signals: np.ndarray,
    feature_signals: np.ndarray,
    scores: list[np.ndarray],
    path: Path,
) -> None:
    """Plots the NMI of edges only, features only and S³GC, and S³GC's gain over
    the better of the other two."""
    figure = Figure(figsize=(12, 3.9), layout='constrained')
    figure.suptitle('NMI × 100 on generated graphs')
    panels = figure.subplots(1, 4, sharey=True)
    color_scales = [('Blues', 0, 100)] * 3 + [('PiYG', -50, 50)]
    titles = 'Edges only', 'Features only', 'Ours', 'Ours − best single input'
    for axes, title, values, color_scale in zip(
        panels, titles, scores, color_scales
    ):
        colormap, low, high = color_scale
        axes.imshow(values, colormap, vmin=low, vmax=high, origin='lower')
        axes.set(title=title, xlabel='Edge signal')
        for axis, signals in (
            (axes.xaxis, edge_signals),
            (axes.yaxis, feature_signals),
        ):
            axis.set_ticks(
                range(len(signals)), [f'{signal:.2g}' for signal in signals]
            )
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for (i, j), value in np.ndenumerate(values):
            color = 'white' if abs(value) > 0.6 * high else 'black'
            text = str(round(value))
            axes.text(j, i, text, color=color, ha='center', va='center', size=9)
    panels[0].set_ylabel('Feature signal')
    figure.savefig(path, dpi=100)


def _position_labels(labels: list[Annotation]) -> None:
    """Moves each label to the placement with the fewest overlaps.

    Initially, the lower left corner of each label is at its data point.
    """
    placements = [
        {'position': (6, 0), 'ha': 'left', 'va': 'center'},
        {'position': (-6, 0), 'ha': 'right', 'va': 'center'},
        {'position': (0, 6), 'ha': 'center', 'va': 'bottom'},
        {'position': (0, -6), 'ha': 'center', 'va': 'top'},
    ]
    points = [label.get_window_extent().p0 for label in labels]
    occupied_boxes = [Bbox([point, point]).padded(5) for point in points]
    for label in labels:
        overlap_counts = []
        for placement in placements:
            label.set(**placement)
            overlap_counts.append(
                label.get_window_extent().count_overlaps(occupied_boxes)
            )
        label.set(**placements[overlap_counts.index(min(overlap_counts))])
        occupied_boxes.append(label.get_window_extent())
