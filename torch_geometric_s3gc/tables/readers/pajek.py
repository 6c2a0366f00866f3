"""Reads Pajek networks.

NetworkX's reader requires a line per vertex, merges vertices with equal labels
and misreads every section header after the first list of edges.
"""

import re
from collections.abc import Iterator

import numpy as np

from ...utils.text import quote_value
from .files import InputFile, convert_parser_errors
from .graph_objects import GraphRecords

SECTION_PATTERN = re.compile(r'^[ \t]*\*(\w+)(.*)$', re.MULTILINE)
VERTEX_PATTERN = re.compile(r'(\d+)\s*(?:"((?:\\"(?=.*")|[^"])*)"|(\S*))')
# In a project file, these sections and their '*Vertices' follow the network.
ATTRIBUTE_SECTIONS = ('partition', 'vector', 'permutation', 'cluster')


def read_pajek(file: InputFile) -> GraphRecords:
    """Returns a graph with the vertex numbers as its nodes, and ``label`` as
    their only attribute. The other vertex parameters are visual styles."""
    text = file.read_text()
    graph = GraphRecords()
    with convert_parser_errors(file, 'Pajek'):
        row_count = 0
        for keyword, arguments, lines in _iterate_sections(text):
            if keyword == 'vertices':
                if graph.nodes:
                    raise ValueError('it has more than one network')
                for index in range(int(arguments[0])):
                    graph.add_node(str(index + 1), {})
                is_two_mode = len(arguments) > 1 and arguments[1].isdecimal()
                row_count = int(arguments[1]) if is_two_mode else 0
                for number, label in map(_parse_vertex, lines):
                    graph.nodes[number]['label'] = label
            elif keyword != 'network':
                for edge in _parse_edges(keyword, lines, row_count):
                    _check_endpoints(graph, edge[0], edge[1])
                    graph.add_edge(*edge)
    return graph


def _iterate_sections(text: str) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yields the keyword, the arguments and the data lines of each section."""
    _, *parts = SECTION_PATTERN.split(text)
    for keyword, arguments, body in zip(parts[::3], parts[1::3], parts[2::3]):
        if keyword.lower() in ATTRIBUTE_SECTIONS:
            return
        lines = [line.strip() for line in body.split('\n')]
        lines = [line for line in lines if line and not line.startswith('%')]
        yield keyword.lower(), arguments.split(), lines


def _parse_vertex(line: str) -> tuple[str, str]:
    if (match := VERTEX_PATTERN.match(line)) is None:
        raise ValueError(f'{quote_value(line)} is not a vertex')
    return match[1], (match[2] or match[3] or '').replace('\\"', '"')


def _parse_edges(
    keyword: str, lines: list[str], column_offset: int
) -> Iterator[tuple[str, str, dict[str, float]]]:
    """``column_offset`` is the size of the first mode of a two-mode network."""
    if keyword in ('edges', 'arcs'):
        for fields in map(str.split, lines):
            if len(fields) < 2:
                raise ValueError('an edge has only one endpoint')
            yield fields[0], fields[1], _parse_weight(fields)
    elif keyword in ('edgeslist', 'arcslist'):
        for source, *targets in map(str.split, lines):
            yield from ((source, target, {}) for target in targets)
    elif keyword == 'matrix':
        matrix = np.loadtxt(lines, ndmin=2)
        for row, column in zip(*matrix.nonzero()):
            target = str(column + column_offset + 1)
            yield str(row + 1), target, {'weight': matrix[row, column]}
    else:
        raise ValueError(f"the section '*{keyword}' is not supported")


def _parse_weight(fields: list[str]) -> dict[str, float]:
    """The third field of an edge is its weight, or starts a visual style."""
    try:
        return {'weight': float(fields[2].replace(',', '.'))}
    except (IndexError, ValueError):
        return {}


def _check_endpoints(graph: GraphRecords, source: str, target: str) -> None:
    if source not in graph.nodes or target not in graph.nodes:
        raise ValueError(
            f'the edge from {quote_value(source)} to {quote_value(target)} '
            f'references a vertex outside 1 to {len(graph.nodes)}'
        )
