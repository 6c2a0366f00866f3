"""Renders a description with the HTML templates."""

import base64
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from . import plots
from .colors import get_cluster_color
from .layout import CircleLayout, MapLayout

if TYPE_CHECKING:
    from .description import Description

# The largest clusters get a panel, the next a table row, the others a count.
MAX_PANELS, MAX_TABLE_ROWS = 60, 240


def render_report(description: 'Description', in_iframe: bool = False) -> str:
    """Returns an HTML document; for the ``srcdoc`` of an iframe if
    ``in_iframe`` is ``True``."""
    layout, links = description.layout, description.index_links()
    link_layout, numbers = description.link_layout, description.clusters.index
    figures = {'nodes': plots.plot_nodes(layout, dpi=150)}
    if (links.b < layout.n_clusters).any():
        figures['links'] = plots.plot_cluster_graph(link_layout, links, dpi=110)
    if scores := description.n_clusters_scores:
        n_clusters = len(description.clusters)
        figures['curve'] = plots.plot_n_clusters_scores(
            scores, n_clusters, dpi=180
        )

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(
        get_color=lambda number: get_cluster_color(numbers.get_loc(number)),
        format_count='{:,}'.format,
        format_number=_format_number,
        format_percent=_format_percent,
    )
    clusters = description.records(MAX_PANELS + MAX_TABLE_ROWS)
    return environment.get_template('page.html').render(
        description=description,
        panel_clusters=clusters[:MAX_PANELS],
        table_clusters=clusters[MAX_PANELS:],
        names=description.clusters.name.to_dict(),
        node_labels=_position_labels(layout, numbers),
        link_labels=_position_labels(link_layout, numbers),
        groups=_group_clusters(description, clusters[:MAX_PANELS]),
        images={
            name: base64.b64encode(plots.encode_png(figure)).decode()
            for name, figure in figures.items()
        },
        in_iframe=in_iframe,
    )


def _position_labels(
    layout: MapLayout | CircleLayout, numbers: Iterable[int]
) -> list[tuple[int, float, float]]:
    """Returns each plotted cluster with its position, in percent."""
    low, high = layout.limits
    percentages = 100 * (layout.cluster_positions - low) / (high - low)
    return [
        (cluster, x, y)
        for cluster, (x, y) in zip(numbers, percentages.round(2).tolist())
        if not math.isnan(x)
    ]


def _group_clusters(
    description: 'Description', clusters: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Groups ``clusters`` at the coarser level whose number of clusters is
    nearest, by ratio, to the square root of the described number."""
    ancestors = np.array(description.clusters.ancestors.to_list())
    if ancestors.size == 0:
        return []
    ratios = (ancestors.max(0) + 1) / math.sqrt(len(ancestors))
    level = int(abs(np.log(ratios)).argmin())
    shares = np.bincount(ancestors[:, level], description.clusters.share)
    members = defaultdict(list)
    for cluster in clusters:
        members[cluster['ancestors'][level]].append(cluster)
    return [
        {
            'level': level,
            'group': group,
            'share': shares[group],
            'clusters': members[group],
        }
        for group in sorted(members)
    ]


def _format_number(value: float | str) -> str:
    """Formats at least 3 significant digits; no exponent from 1e-4 to 1e15."""
    if isinstance(value, str):
        return value
    if 1000 <= abs(value) < 10_000:  # No separator, in case it is a year.
        return f'{value:.0f}'
    if 100 <= abs(value) < 1e15:
        return f'{value:,.0f}'
    return f'{value:.3g}'


def _format_percent(fraction: float) -> str:
    if 0 < fraction < 0.001:
        return '<0.1%'
    return f'{fraction:.1%}' if 0 < fraction < 0.0095 else f'{fraction:.0%}'
