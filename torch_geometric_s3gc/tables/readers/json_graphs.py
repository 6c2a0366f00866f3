"""Reads a graph from JSON: node-link data, or one record per edge."""

import json
from typing import Any

import pandas as pd

from ...utils.text import quote_value
from .files import InputFile, convert_parser_errors
from .graph_objects import GraphRecords

# Cytoscape and graphology nest the attributes of an element under these keys.
ATTRIBUTE_KEYS = ('data', 'attributes')
ID_KEYS = ('id', 'key', 'name')
ENDPOINT_KEYS = {'source': 'from', 'target': 'to'}  # With their alternatives.


def read_json_graph(file: InputFile) -> GraphRecords | pd.DataFrame:
    """Returns the graph, or a DataFrame with one row per edge."""
    text = file.read_text()
    with convert_parser_errors(file, 'node-link JSON'):
        document = _parse_documents(text)
        if isinstance(document, list):
            return pd.DataFrame(map(_flatten_record, document), dtype=object)
        document = document.get('elements', document)
        edges = document.get('links', document.get('edges'))
        if edges is None:
            raise ValueError("it has no list named 'links' or 'edges'")
        nodes = [
            _flatten_record(node if isinstance(node, dict) else {'id': node})
            for node in document.get('nodes', [])
        ]
        edges = [_flatten_record(edge) for edge in edges]
        _assign_ids(nodes)
        _resolve_endpoints(edges, [node['id'] for node in nodes])
        records = GraphRecords(is_directed=document.get('directed', True))
        for node in nodes:
            records.add_node(node.pop('id'), node)
        for edge in edges:
            records.add_edge(edge.pop('source'), edge.pop('target'), edge)
    return records


def _parse_documents(text: str) -> Any:
    """Parses JSON, or JSON Lines into a list."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != 'Extra data':
            raise
    return [json.loads(line) for line in text.split('\n') if line.strip()]


def _flatten_record(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError(f'the element {quote_value(record)} is not an object')
    for key in ATTRIBUTE_KEYS:
        if isinstance(record.get(key), dict):
            record = record[key] | record
    return record


def _format_id(value: Any) -> str:
    return str(tuple(value) if isinstance(value, list) else value)


def _assign_ids(nodes: list[dict[str, Any]]) -> None:
    """Sets ``id`` to the first of ``ID_KEYS`` that identifies the nodes, or
    else to the index."""
    for key in ID_KEYS:
        ids = [_format_id(node[key]) for node in nodes if key in node]
        if len(set(ids)) == len(nodes):
            for node, node_id in zip(nodes, ids):
                del node[key]
                node['id'] = node_id
            return
        if key == 'id' and ids:
            raise ValueError("the 'id' of a node is missing or not unique")
    for index, node in enumerate(nodes):
        node['id'] = str(index)


def _resolve_endpoints(edges: list[dict[str, Any]], ids: list[str]) -> None:
    """Replaces the endpoints by ids. In D3, they can be node indices."""
    endpoints = []
    for edge in edges:
        edge.pop('key', None)  # It only numbers parallel edges.
        for key, alternative in ENDPOINT_KEYS.items():
            if key not in edge and alternative in edge:
                edge[key] = edge.pop(alternative)
            endpoints.append(edge[key])
    unknown_ids = set(map(_format_id, endpoints)) - set(ids) if ids else set()
    if unknown_ids and not all(
        type(endpoint) is int and 0 <= endpoint < len(ids)
        for endpoint in endpoints
    ):
        raise ValueError(
            f'the endpoint {quote_value(min(unknown_ids))} is not the id of a '
            f'node'
        )
    for edge in edges:
        for key in ENDPOINT_KEYS:
            edge[key] = ids[edge[key]] if unknown_ids else _format_id(edge[key])
