"""Matplotlib figures that use neither pyplot nor an interactive backend."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import MaxNLocator

from .colors import PALETTE, get_cluster_color
from .layout import ASPECT_RATIO, CircleLayout, MapLayout

TEXT_COLOR, LABEL_COLOR, GRID_COLOR = '#1c2333', '#667085', '#d9dee7'
SMALL_CLUSTER_COLOR = '#b8bfcc'
FONT = 'DejaVu Sans'  # Distributed with matplotlib.
EDGES_PER_CLUSTER, MAX_LEGEND_ROWS = 3, 16


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot."""

    def _repr_png_(self) -> bytes:
        return encode_png(self)


def encode_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer, pil_kwargs={'compress_level': 3})
    return buffer.getvalue()


def plot_nodes(
    layout: MapLayout, names: Mapping[int, str] | None = None, dpi: int = 100
) -> NotebookFigure:
    """Plots the nodes; with ``names``, adds cluster labels and a legend."""
    figure, axes = _create_map_axes(layout, names, dpi)
    marker_size = float(
        np.clip(210 / max(len(layout.node_positions), 1) ** 0.5, 3, 11)
    )
    labels = layout.labels.clip(max=layout.n_clusters)
    for cluster in range(labels.max(initial=-1) + 1):
        x, y = layout.node_positions[labels == cluster].T
        color = get_cluster_color(cluster)
        if cluster == layout.n_clusters:
            color = SMALL_CLUSTER_COLOR
        axes.plot(x, y, 'o', color=color, ms=marker_size, mew=0, alpha=0.62)
    return figure


def plot_cluster_graph(
    layout: CircleLayout,
    links: pd.DataFrame,
    names: Mapping[int, str] | None = None,
    dpi: int = 100,
) -> NotebookFigure:
    """Plots a circle for each cluster, and the largest weights of links."""
    figure, axes = _create_map_axes(layout, names, dpi)
    n_clusters = layout.n_clusters
    links = links[links.b < n_clusters].head(EDGES_PER_CLUSTER * n_clusters)[
        ::-1
    ]
    weight = (links.share / links.share.max()).to_numpy()
    lines = LineCollection(
        list(layout.cluster_positions[links[['a', 'b']].to_numpy()]),
        linewidths=0.8 + weight * 36 / max(n_clusters, 9) ** 0.5,
        colors=[(0.4, 0.45, 0.55, 0.15 + 0.5 * value) for value in weight],
        zorder=1,
    )
    axes.add_collection(lines, autolim=False)
    for cluster, (position, radius) in enumerate(
        zip(layout.cluster_positions, layout.radii)
    ):
        circle = Circle(
            position,
            0.55 * radius,
            fc=get_cluster_color(cluster),
            ec='white',
            lw=2,
        )
        axes.add_artist(circle).set_zorder(2)
    return figure


def plot_n_clusters_scores(
    scores: dict[int, float], n_clusters: int, dpi: int = 100
) -> NotebookFigure:
    """Plots the ``scores`` of the cluster counts near ``n_clusters``."""
    figure = NotebookFigure((5, 5 / ASPECT_RATIO), dpi, facecolor='white')
    axes = figure.add_axes((0.1, 0.16, 0.87, 0.8), facecolor='white')
    near_optimal = [count for count, score in scores.items() if score >= 0.9]
    max_count = max(3 * n_clusters, *near_optimal, 20)
    counts = sorted(count for count in scores if count <= max_count)
    values = [scores[count] for count in counts]
    axes.fill_between(counts, values, color=PALETTE[0], alpha=0.08, lw=0)
    axes.plot(counts, values, '.-', color=PALETTE[0], lw=1.6, ms=5)
    axes.plot([n_clusters] * 2, [0, 1], ':', color=PALETTE[1], lw=1.4)
    axes.plot(n_clusters, 1, 'o', color=PALETTE[1], ms=9, mec='white', mew=1.5)
    axes.text(
        n_clusters,
        1.06,
        f'k = {n_clusters}',
        color=TEXT_COLOR,
        ha='center',
        size=11,
    )
    axes.set(ylim=(0, 1.15), yticks=[0, 0.5, 1])
    axes.set_xlabel('Number of clusters', color=LABEL_COLOR, size=11)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.tick_params(colors=LABEL_COLOR, length=0, pad=6, labelsize=10.5)
    axes.grid(axis='y', color=GRID_COLOR, lw=0.6)
    axes.spines[:].set_visible(False)
    return figure


def _create_map_axes(
    layout: MapLayout | CircleLayout, names: Mapping[int, str] | None, dpi: int
) -> tuple[NotebookFigure, Axes]:
    width, legend_width = 8, 3.4 if names else 0
    xlim, ylim = layout.limits.T
    figure_size = width + legend_width, width * np.ptp(ylim) / np.ptp(xlim)
    figure = NotebookFigure(figure_size, dpi, facecolor='white')
    axes = figure.add_axes((0, 0, width / (width + legend_width), 1))
    axes.set(xlim=xlim, ylim=ylim)
    axes.set_axis_off()
    if names:
        _add_cluster_labels(axes, layout, names)
    return figure, axes


def _add_cluster_labels(
    axes: Axes, layout: MapLayout | CircleLayout, names: Mapping[int, str]
) -> None:
    label_box = {'boxstyle': 'round,pad=0.3', 'fc': 'white', 'ec': GRID_COLOR}
    for cluster, (x, y) in zip(names, layout.cluster_positions):
        if np.isnan(x):
            continue
        axes.text(
            x,
            y,
            str(cluster),
            color=TEXT_COLOR,
            ha='center',
            va='center',
            bbox=label_box,
        )
    glyphs = font_manager.get_font(font_manager.findfont(FONT)).get_charmap()
    entries = []
    for index, (cluster, name) in zip(range(MAX_LEGEND_ROWS), names.items()):
        # Omits the parts of the name for which the font has no glyphs.
        parts = [
            part
            for part in name.split(', ')
            if all(ord(character) in glyphs for character in part)
        ]
        label = f'{cluster}  {", ".join(parts)}'
        entries.append(Patch(color=get_cluster_color(index), label=label[:38]))
    legend = axes.legend(
        handles=entries,
        loc='center left',
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        labelcolor=TEXT_COLOR,
        prop={'family': FONT, 'size': 9},
    )
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)
