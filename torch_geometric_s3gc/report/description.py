"""Describes a fitted clustering as a DataFrame, JSON, HTML and figures."""

import dataclasses
import html
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..estimator import EdgeArguments, get_fit_result
from ..metrics import PartitionWeights
from .cluster_graph import compute_inter_cluster_weights, find_nearest_clusters
from .layout import (
    CircleLayout,
    MapLayout,
    compute_circle_layout,
    compute_map_layout,
)
from .node_data import find_name_column, find_positions, read_node_data
from .parts import list_ancestors, select_parts
from .profiles import build_cluster_records
from .verdict import Verdict, evaluate_clustering

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VERSION = 1  # The schema version of Description.to_json.
CLUSTER_COLUMNS = [
    'name', 'size', 'share', 'conductance', 'stability', 'nearest', 'terms',
    'numbers', 'members', 'name_source', 'name_coverage', 'ancestors', 'parts',
]  # fmt: skip


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Description:
    """The result of :func:`describe`. A notebook displays it as the report.

    Attributes:
        clusters: One row per cluster, from the largest; see ``docs/report.md``.
        verdict: The comparison of the clusters with null models.
        links: The fraction ``share`` of the edge weight between clusters ``a``
            and ``b``.
        layout: The 2-D coordinates of the plotted nodes.
        link_layout: The 2-D coordinates of the clusters in :meth:`plot_links`.
        level_n_clusters: The number of clusters at each level of the hierarchy.
        name_column: The column from which members have their names, if any.
    """

    clusters: pd.DataFrame
    verdict: Verdict
    links: pd.DataFrame
    layout: MapLayout
    link_layout: CircleLayout
    level_n_clusters: list[int]
    num_nodes: int
    num_edges: int
    n_clusters_scores: dict[int, float]
    label_scores: dict[str, float] | None
    notes: list[str]
    name_column: str | None

    def records(self, count: int | None = None) -> list[dict[str, Any]]:
        """Returns the first ``count`` rows of ``clusters`` as dictionaries of
        built-in types, with ``None`` for missing values."""
        rows = self.clusters.iloc[:count].reset_index().astype(object)
        return rows.where(rows.notna(), None).to_dict('records')

    def index_links(self) -> pd.DataFrame:
        """Returns ``links`` with row indices of ``clusters``, which layouts
        use, in place of cluster numbers."""
        get_rows = self.clusters.index.get_indexer
        return self.links.assign(
            a=get_rows(self.links.a), b=get_rows(self.links.b)
        )

    def to_json(self) -> dict[str, Any]:
        """Returns JSON-compatible values, without NaN or infinity."""
        return {
            'version': VERSION,
            'num_nodes': self.num_nodes,
            'num_edges': self.num_edges,
            'n_clusters': len(self.clusters),
            'level_n_clusters': self.level_n_clusters,
            'verdict': self.verdict.to_json(),
            'label_scores': self.label_scores,
            'n_clusters_scores': {
                str(n_clusters): score
                for n_clusters, score in self.n_clusters_scores.items()
            },
            'notes': self.notes,
            'name_column': self.name_column,
            'clusters': self.records(),
        }

    def to_html(self) -> str:
        """Returns the report as a self-contained HTML document."""
        from .render import render_report

        return render_report(self)

    def plot_map(self) -> 'Figure':
        """Plots the nodes' positions, or a projection of the embeddings."""
        from .plots import plot_nodes

        return plot_nodes(self.layout, self.clusters.name.to_dict())

    def plot_links(self) -> 'Figure':
        """Plots the largest clusters and the largest weights between them."""
        from .plots import plot_cluster_graph

        names = self.clusters.name.to_dict()
        return plot_cluster_graph(self.link_layout, self.index_links(), names)

    def plot_n_clusters(self) -> 'Figure':
        """Plots the score of each candidate number of clusters."""
        from .plots import plot_n_clusters_scores

        if not self.n_clusters_scores:
            raise ValueError(
                "'n_clusters_scores' is empty, because 'n_clusters' was an "
                'integer or the graph has no cluster structure'
            )
        return plot_n_clusters_scores(
            self.n_clusters_scores, len(self.clusters)
        )

    def __repr__(self) -> str:
        columns = ['name', 'size', 'conductance', 'stability', 'nearest']
        table = self.clusters[columns]
        return f'{self.verdict}\n{table.round(2).to_string(max_rows=30)}'

    def _repr_html_(self) -> str:
        from .render import render_report

        # The iframe isolates the report from the notebook's CSS and MathJax.
        document = html.escape(render_report(self, in_iframe=True))
        return (
            '<iframe sandbox style="width:100%;height:720px;border:0" '
            f'srcdoc="{document}"></iframe>'
        )


def describe(
    model: Any,
    graph: Any = None,
    edge_index: Any = None,
    *,
    edge_weight: Any = None,
    adjacency: Any = None,
    num_nodes: int | None = None,
    name_column: str | None = None,
    label_scores: Mapping[str, float] | None = None,
    notes: Iterable[str] = (),
) -> Description:
    """Names and measures the clusters of ``model``, and evaluates them against
    null models.

    It reads only a sample of a large graph. After a distributed fit, a single
    rank can call it.

    Args:
        model (S3GCClustering): A fitted estimator.
        graph (optional): The argument ``X`` of ``fit``, of any type that it
            accepts. The clusters are named after its features.
        edge_index, edge_weight, adjacency, num_nodes (optional): As in ``fit``.
            They only determine the node ids; the fitted edges are measured.
        name_column (str, optional): The column of the node table that has the
            nodes' names, even if ``fit`` ignored it. By default it is detected.
        label_scores (dict, optional): Scores against true labels, to display.
        notes (list of str, optional): Messages about the input, to display.
    """
    result = get_fit_result(model)
    labels, numbers = (
        result.partition.labels.cpu().numpy(),
        result.lineage.numbers,
    )
    centers = result.partition.confidence_model.centers.cpu().numpy()
    sizes = np.bincount(labels, minlength=len(centers))
    weights = PartitionWeights.from_labels(result.adjacency, labels)
    nearest = pd.Series(find_nearest_clusters(centers), dtype='Int64')
    edges = EdgeArguments(edge_index, edge_weight, adjacency, num_nodes)
    node_data = read_node_data(result, graph, edges)
    name_column = find_name_column(result, node_data.table, name_column)
    hierarchy = result.clustering.hierarchy
    level = hierarchy.level_n_clusters.index(len(centers))
    records = build_cluster_records(
        result, node_data, name_column, select_parts(hierarchy, level)
    )
    # The column names are also the keys of each cluster in summary.json.
    clusters = pd.DataFrame(records).assign(
        share=sizes / len(labels),
        conductance=weights.compute_conductances().cpu().numpy(),
        stability=model.stability_[numbers].astype(float),
        nearest=nearest.map(pd.Series(numbers, dtype='Int64')),
        ancestors=list_ancestors(hierarchy, level),
    )
    scores = {
        name: float(score) for name, score in (label_scores or {}).items()
    }
    links = compute_inter_cluster_weights(result.adjacency, labels)
    return Description(
        clusters=clusters[CLUSTER_COLUMNS]
        .set_axis(numbers)
        .rename_axis('cluster'),
        verdict=evaluate_clustering(result, weights.compute_modularity()),
        links=links.assign(a=numbers[links.a], b=numbers[links.b]),
        layout=compute_map_layout(
            result.embeddings, labels, find_positions(result, node_data)
        ),
        link_layout=compute_circle_layout(centers, sizes),
        level_n_clusters=hierarchy.level_n_clusters,
        num_nodes=len(labels),
        num_edges=len(result.adjacency.col) // 2,
        n_clusters_scores=dict(model.n_clusters_scores_),
        label_scores=scores or None,
        notes=[str(note) for note in notes],
        name_column=name_column,
    )
