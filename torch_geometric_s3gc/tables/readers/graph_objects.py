"""Converts parsed graph files, and NetworkX and igraph graphs, to a node table
and an edge table."""

import itertools
import math
from typing import Any

import pandas as pd

from ...utils.text import match_column_name, quote_value
from ..options import ColumnSelector, format_option
from .column_names import FALLBACK_WEIGHT_NAMES, WEIGHT_NAMES, find_columns
from .table import GraphFrames, build_object_index

Attributes = dict[str, Any]


class GraphRecords:
    """Collects the nodes and edges of a graph file, with their attributes.

    Unless ``is_directed``, each edge starts at its earlier node, so that
    repeats in either direction are duplicates.
    """

    def __init__(
        self,
        node_defaults: Attributes | None = None,
        edge_defaults: Attributes | None = None,
        is_directed: bool = True,
    ) -> None:
        self.nodes: dict[Any, Attributes] = {}
        self.edges: list[tuple[Any, Any, Attributes]] = []
        self._node_defaults = node_defaults or {}
        self._edge_defaults = edge_defaults or {}
        self._is_directed = is_directed
        self._node_indices: dict[Any, int] = {}

    def add_node(self, node: Any, attributes: Attributes) -> None:
        """Updates the attributes of a node that was already added."""
        self._node_indices.setdefault(node, len(self.nodes))
        self.nodes[node] = (
            self.nodes.get(node, self._node_defaults) | attributes
        )

    def add_edge(
        self, source: Any, target: Any, attributes: Attributes
    ) -> None:
        """Also adds any endpoint that is not a node yet."""
        indices = self._node_indices
        if source not in indices or target not in indices:
            self.add_node(source, {})
            self.add_node(target, {})
        if not self._is_directed and indices[target] < indices[source]:
            source, target = target, source
        if self._edge_defaults:
            attributes = self._edge_defaults | attributes
        self.edges.append((source, target, attributes))


def is_graph_object(value: Any) -> bool:
    """Returns whether ``value`` is a NetworkX or igraph graph, without
    importing either library."""
    return any(
        hasattr(type(value), method)
        for method in ('is_multigraph', 'get_edgelist')
    )


def convert_graph(graph: Any, weight: ColumnSelector) -> GraphFrames:
    """``weight`` is the edge attribute that the user selected, if any."""
    if isinstance(graph, GraphRecords):
        nodes, edges = list(graph.nodes.items()), graph.edges
    elif hasattr(graph, 'is_multigraph'):
        node_defaults = graph.graph.get('node_default', {})
        edge_defaults = graph.graph.get('edge_default', {})
        nodes = [
            (node, node_defaults | attributes)
            for node, attributes in graph.nodes(data=True)
        ]
        edges = [
            (source, target, edge_defaults | attributes)
            for source, target, attributes in graph.edges(data=True)
        ]
    else:
        nodes, edges = _list_igraph_elements(graph)

    ids = build_object_index([node for node, _ in nodes])
    if len(set(map(str, ids))) < len(ids):
        raise ValueError(
            'The graph has different nodes whose ids are equal as strings, '
            "such as 7 and '7'"
        )
    node_frame = _build_frame([attributes for _, attributes in nodes])
    return GraphFrames(
        _build_edge_frame(edges, weight), node_frame.set_axis(ids)
    )


def relabel_by_attribute(
    name: str, frames: GraphFrames, attribute: object
) -> GraphFrames | None:
    """Makes the node attribute ``attribute`` the id. Returns ``None`` if the
    graph ``name`` has no such attribute."""
    labels = {str(label): label for label in frames.nodes.columns}
    if (match := match_column_name(attribute, labels)) is None:
        return None
    ids = frames.nodes[labels[match]]
    if not has_unique_values(ids):
        raise ValueError(
            f'{format_option("id")} selects the node attribute '
            f'{quote_value(match)} of {name}, which has missing or duplicate '
            f'values'
        )
    edges = frames.edges.copy()
    for endpoint in 'source', 'target':
        indices = ids.index.get_indexer(build_object_index(edges[endpoint]))
        edges[endpoint] = ids.to_numpy(object)[indices]
    nodes = frames.nodes.drop(columns=labels[match])
    return frames._replace(
        edges=edges, nodes=nodes.set_axis(build_object_index(ids))
    )


def prefer_attribute_as_id(frames: GraphFrames, attribute: str) -> GraphFrames:
    """Makes ``attribute`` the id if every node has a different value."""
    if attribute in frames.nodes and has_unique_values(frames.nodes[attribute]):
        return relabel_by_attribute('the graph', frames, attribute) or frames
    return frames


def has_unique_values(values: pd.Series) -> bool:
    strings = values.dropna().map(str).astype(str).str.strip()
    return strings[strings != ''].nunique() == len(values)


def _list_igraph_elements(graph: Any) -> tuple[list[Any], list[Any]]:
    """igraph represents an absent attribute as ``None``."""

    def get_attributes(element: Any) -> Attributes:
        items = element.attributes().items()
        return {key: value for key, value in items if value is not None}

    return (
        [(vertex.index, get_attributes(vertex)) for vertex in graph.vs],
        [(*edge.tuple, get_attributes(edge)) for edge in graph.es],
    )


def _build_edge_frame(edges: list[Any], weight: ColumnSelector) -> pd.DataFrame:
    records = [attributes for *_, attributes in edges]
    frame = _build_frame(records)
    frame = frame.drop(columns=['source', 'target'], errors='ignore')
    names = [str(label) for label in frame.columns]
    weight_columns = find_columns(names, WEIGHT_NAMES + FALLBACK_WEIGHT_NAMES)
    if (selected_name := match_column_name(weight, names)) is not None:
        weight_columns.append(names.index(selected_name))
    for label in frame.columns[weight_columns]:
        # As in NetworkX, an edge without the attribute has weight 1.
        frame[label] = [record.get(label, 1) for record in records]
    for index, name in enumerate(['source', 'target']):
        endpoints = pd.Series([edge[index] for edge in edges], dtype=object)
        frame.insert(index, name, endpoints)
    return frame


def _build_frame(records: list[Attributes]) -> pd.DataFrame:
    """Omits nested attributes, which file formats use for visual styles."""
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    columns = {}
    for name in names:
        values = [record.get(name, math.nan) for record in records]
        if any(issubclass(kind, dict) for kind in set(map(type, values))):
            if all(
                isinstance(record.get(name, {}), dict) for record in records
            ):
                continue
            values = [
                math.nan if isinstance(value, dict) else value
                for value in values
            ]
        columns[name] = pd.Series(values)
    return pd.DataFrame(columns, index=range(len(records)))
