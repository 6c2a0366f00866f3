"""Writes a clustered graph for Gephi and Cytoscape, in chunks."""

import html
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ..estimator import FitResult
from ..report.colors import get_cluster_color
from ..utils.chunking import split_csr_rows
from ..utils.text import deduplicate_names
from .messages import log_messages

XML_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>\n'
GRAPHML_ROOT = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
GEXF_ROOT = (
    '<gexf xmlns="http://www.gexf.net/1.2draft" '
    'xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n'
)
ATTRIBUTE_TYPES = {'i': 'long', 'u': 'long', 'f': 'double'}  # By dtype kind.
# The characters that XML 1.0 does not allow, or that its parsers replace.
INVALID_XML_PATTERN = re.compile(
    '[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]'
)

type Edges = Iterator[tuple[str, str, float]]


def write_graph(
    path: Path,
    suffix: str,
    result: FitResult,
    cluster_table: pd.DataFrame,
    cluster_names: Mapping[int, str],
    node_names: Sequence[str | None] | None,
) -> None:
    """Writes the fitted graph, with the input's unit of weight, as GraphML or
    as GEXF with the colors of the report. Each node has the columns of
    ``cluster_table``, a ``label`` and a ``cluster_name``."""
    nodes = _build_node_table(cluster_table, cluster_names, node_names)
    edges = _iterate_edges(result, nodes.index.tolist())
    if suffix.lower() == '.graphml':
        lines = _format_graphml(nodes, edges)
    else:
        colors = map(get_cluster_color, result.partition.labels.tolist())
        lines = _format_gexf(nodes, edges, colors)
    with path.open('w', encoding='utf-8', newline='') as file:
        file.write(XML_DECLARATION)
        file.writelines(lines)


def _build_node_table(
    cluster_table: pd.DataFrame,
    cluster_names: Mapping[int, str],
    node_names: Sequence[str | None] | None,
) -> pd.DataFrame:
    """Returns the attributes by node id, with all strings escaped."""
    ids = deduplicate_names(map(_replace_invalid_xml, cluster_table.node))
    names = {key: _escape_xml(name) for key, name in cluster_names.items()}
    nodes = cluster_table.drop(columns='node').assign(
        confidence=cluster_table.confidence.astype(float).round(4)
    )
    if 'node_type' in nodes:
        nodes['node_type'] = nodes.node_type.map(_escape_xml)
    labels = (name or node for name, node in zip(node_names or ids, ids))
    nodes.insert(0, 'label', list(map(_escape_xml, labels)))
    nodes.insert(1, 'cluster_name', nodes.cluster.map(names))
    return nodes.set_axis(list(map(_escape_xml, ids)))


def _iterate_edges(result: FitResult, ids: list[str]) -> Edges:
    """Yields each edge once, and inverts the fit's transform of its weight,
    except for the clipping."""
    adjacency, transform = result.adjacency, result.weight_transform
    if transform.exponent == 0:
        log_messages(
            'The fit made all weights equal, so they are exported as 1'
        )
    elif transform.limit < math.inf:
        log_messages(
            f'The fit clipped any weights above {transform.limit:.6g}, so they '
            'are exported as that value'
        )
    for rows, _ in split_csr_rows(adjacency.rowptr, len(adjacency.col), 1):
        chunk = adjacency.slice_rows(rows.start, rows.stop)
        row = chunk.get_row_indices() + rows.start
        is_upper = row < chunk.col
        weight = chunk.values()[is_upper].double() * transform.unit
        yield from zip(
            map(ids.__getitem__, row[is_upper].tolist()),
            map(ids.__getitem__, chunk.col[is_upper].tolist()),
            weight.pow_(1 / (transform.exponent or 1)).tolist(),
        )


def _format_graphml(nodes: pd.DataFrame, edges: Edges) -> Iterator[str]:
    yield GRAPHML_ROOT
    keys = [('node', *item) for item in _get_attribute_types(nodes).items()]
    for domain, name, data_type in *keys, ('edge', 'weight', 'double'):
        yield (
            f'<key id="{name}" for="{domain}" attr.name="{name}" '
            f'attr.type="{data_type}"/>\n'
        )
    yield '<graph edgedefault="undirected">\n'
    data = ''.join(f'<data key="{name}">{{}}</data>' for name in nodes)
    template = f'<node id="{{}}">{data}</node>\n'
    yield from (template.format(*row) for row in nodes.itertuples(name=None))
    for source, target, weight in edges:  # Weights are stored as float32.
        yield (
            f'<edge source="{source}" target="{target}">'
            f'<data key="weight">{weight:.6g}</data></edge>\n'
        )
    yield '</graph>\n</graphml>\n'


def _format_gexf(
    nodes: pd.DataFrame, edges: Edges, colors: Iterator[str]
) -> Iterator[str]:
    yield GEXF_ROOT
    yield '<graph defaultedgetype="undirected" mode="static">\n'
    yield '<attributes class="node" mode="static">\n'
    types = _get_attribute_types(nodes.drop(columns='label'))
    for name, data_type in types.items():
        yield f'<attribute id="{name}" title="{name}" type="{data_type}"/>\n'
    yield '</attributes>\n<nodes>\n'
    values = ''.join(f'<attvalue for="{name}" value="{{}}"/>' for name in types)
    template = (
        f'<node id="{{}}" label="{{}}"><attvalues>{values}</attvalues>'
        '<viz:color r="{}" g="{}" b="{}" a="1.0"/></node>\n'
    )
    for row, color in zip(nodes.itertuples(name=None), colors):
        yield template.format(*row, *bytes.fromhex(color.removeprefix('#')))
    yield '</nodes>\n<edges>\n'
    for index, (source, target, weight) in enumerate(edges):
        yield (
            f'<edge id="{index}" source="{source}" target="{target}" '
            f'weight="{weight:.6g}"/>\n'
        )
    yield '</edges>\n</graph>\n</gexf>\n'


def _get_attribute_types(nodes: pd.DataFrame) -> dict[str, str]:
    return {
        name: ATTRIBUTE_TYPES.get(dtype.kind, 'string')
        for name, dtype in nodes.dtypes.items()
    }


def _replace_invalid_xml(value: object) -> str:
    """Replaces each character that XML cannot hold by its escape sequence."""
    return INVALID_XML_PATTERN.sub(
        lambda match: ascii(match[0])[1:-1], str(value)
    )


def _escape_xml(value: object) -> str:
    """Returns ``value`` as element content or as an attribute value, in which
    a parser would convert literal tabs and newlines to spaces."""
    text = html.escape(_replace_invalid_xml(value))
    return text.replace('\t', '&#9;').replace('\n', '&#10;')
