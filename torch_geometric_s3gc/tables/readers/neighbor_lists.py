"""Reads the formats with a variable number of fields per line: adjacency
lists, SIF, and NetworkX edge lists with attribute dictionaries."""

import ast
import csv
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ...utils.text import quote_value
from ..options import DELIMITERS, ReadOptions
from .adjacency import convert_matrix
from .column_names import ID_NAMES, SOURCE_NAMES, find_columns, is_header_row
from .dialect import UNAMBIGUOUS_COMMENT, collapse_whitespace
from .files import InputFile, convert_parser_errors
from .graph_objects import GraphRecords
from .table import GraphFrames

MIN_DISTINCT_ROW_LENGTHS = 3
MIN_LISTED_NEIGHBOR_FRACTION = 0.8  # Of neighbors that start a row too.
DICTIONARY_PATTERN = re.compile(r"([ \t,;|])\{('.*)?\}$")
WEIGHT_DICTIONARY_PATTERN = re.compile(r"\{'weight': (\d[\d.e+-]*)\}")
LIST_CHARACTER_PATTERN = re.compile(r"""[][{},;|\s'"]""")


def is_adjacency_list(text: str) -> bool:
    """Recognizes rows of several lengths that start with different ids and
    continue with the same kind of ids."""
    rows = []
    with suppress(csv.Error):
        rows = _split_rows(_remove_comments(text), None)
    lengths = {len(row) for row in rows}
    if len(lengths) < MIN_DISTINCT_ROW_LENGTHS or is_header_row(rows[0]):
        return False
    ids = {row[0] for row in rows}
    may_alternate_with_weights = all(length % 2 for length in lengths)
    return (
        len(ids) == len(rows)
        and are_neighbor_lists(ids, [row[1:] for row in rows])
        and not may_alternate_with_weights
    )


def are_neighbor_lists(ids: set[str], lists: Iterable[Sequence[Any]]) -> bool:
    """Returns whether most elements of ``lists`` are in ``ids``."""
    is_listed = [str(node) in ids for neighbors in lists for node in neighbors]
    return sum(is_listed) >= MIN_LISTED_NEIGHBOR_FRACTION * len(is_listed) > 0


def split_list(value: Any) -> list[Any]:
    """Splits a list, or a string such as ``a;b``, ``1 2`` or ``['a', 'b']``."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(value)
    text = str(value).strip('[]{} ')
    items = (
        re.split('[,;|]', text) if re.search('[,;|]', text) else text.split()
    )
    return [item.strip(' \'"') for item in items if item.strip()]


def read_adjacency_list(file: InputFile, options: ReadOptions) -> Any:
    """Returns :class:`GraphFrames`, or a NetworkX graph for the multiline
    variant that NetworkX writes."""
    import networkx as nx

    lines = _remove_comments(file.read_text())
    with convert_parser_errors(file, 'an adjacency list'):
        if delimiter := _find_dictionary_delimiter(lines):
            return nx.parse_multiline_adjlist(
                iter(map(_remove_numpy_types, lines)),
                comments='\0',
                delimiter=delimiter,
                create_using=nx.MultiDiGraph,
            )
        # nx.parse_adjlist supports neither quotes nor trailing delimiters.
        rows = _split_rows(lines, options.delimiter)
    has_header = options.header
    if has_header is None:
        has_header = bool(rows) and _is_header(rows)
    return convert_neighbor_lists(rows[int(has_header) :], options.bipartite)


def read_sif(file: InputFile, options: ReadOptions) -> GraphFrames:
    """Each line has a source, an interaction type and any number of targets,
    or only an isolated node. Spaces delimit only if the file has no tab."""
    lines = _remove_comments(file.read_text())
    has_tabs = any('\t' in line for line in lines)
    with convert_parser_errors(file, 'SIF'):
        delimiter = options.delimiter or ('\t' if has_tabs else ' ')
        rows = _split_rows(lines, delimiter)
        if options.header or options.header is None and _is_header(rows):
            del rows[0]
        for row in rows:
            if len(row) == 2:
                raise ValueError(
                    f'the line {quote_value(" ".join(row))} has two fields, '
                    f'but an edge needs a source, a type and a target'
                )
            del row[1:2]
    return convert_neighbor_lists(rows, options.bipartite)


def read_networkx_edgelist(file: InputFile) -> GraphRecords:
    """Reads lines such as ``a b {'weight': 3}``."""
    lines, records = _remove_comments(file.read_text()), GraphRecords()
    delimiter = _find_dictionary_delimiter(lines)
    with convert_parser_errors(file, 'a NetworkX edge list'):
        for line in lines:
            fields = line.split(delimiter, 2)
            if len(fields) < 2:
                raise ValueError('a line has only one field')
            attributes = _parse_dictionary(fields[2]) if fields[2:] else {}
            records.add_edge(fields[0], fields[1], attributes)
    return records


def _parse_dictionary(text: str) -> dict[str, Any]:
    """The usual dictionaries bypass ``literal_eval``, which is slow."""
    if text == '{}':
        return {}
    if match := WEIGHT_DICTIONARY_PATTERN.fullmatch(text):
        return {'weight': float(match[1])}
    try:
        return dict(ast.literal_eval(_remove_numpy_types(text.strip())))
    except (SyntaxError, TypeError, ValueError):
        raise ValueError(f'{quote_value(text)} is not a dictionary') from None


def convert_neighbor_lists(
    rows: Sequence[Sequence[Any]], is_bipartite: bool | None
) -> GraphFrames:
    """Converts rows that have a node followed by its neighbors, which may all
    be in one value."""
    if all(len(row) <= 2 for row in rows) and any(
        LIST_CHARACTER_PATTERN.search(str(row[-1])) for row in rows
    ):
        lists = [split_list(row[1]) if len(row) > 1 else [] for row in rows]
        ids = {str(row[0]) for row in rows}
        are_ids = all(str(node) in ids for row in rows for node in row[1:])
        if not are_ids and are_neighbor_lists(ids, lists):
            rows = [[row[0], *nodes] for row, nodes in zip(rows, lists)]
    row_codes, row_ids = pd.factorize(
        pd.Series([row[0] for row in rows], dtype=object)
    )
    column_codes, column_ids = pd.factorize(
        pd.Series([node for row in rows for node in row[1:]], dtype=object)
    )
    row_codes = np.repeat(row_codes, [len(row) - 1 for row in rows])
    matrix = scipy.sparse.coo_array(
        (np.ones(len(row_codes)), (row_codes, column_codes)),
        shape=(len(row_ids), len(column_ids)),
    )
    return convert_matrix(matrix, row_ids, column_ids, bool(is_bipartite))


def _remove_comments(text: str) -> list[str]:
    """Returns the lines that are neither blank nor comments. ``#tag`` is an id,
    except in the header that NetworkX writes."""
    text = re.sub(r'\A#.*\n(?=# GMT )', '', text)
    lines = (line.strip() for line in text.split('\n'))
    match_comment = re.compile(UNAMBIGUOUS_COMMENT).match
    return [line for line in lines if line and not match_comment(line)]


def _split_rows(lines: list[str], delimiter: str | None) -> list[list[str]]:
    """Returns the fields that are not empty. The default delimiter is the first
    of ``DELIMITERS`` that occurs in most lines with any delimiter."""
    if lines and all(re.match(r'[^\s:]+\s*:(\s|$)', line) for line in lines):
        lines = [re.sub(r'\s*:|,', ' ', line) for line in lines]  # 'a: b, c'
    if delimiter is None:
        line_counts = {
            candidate: sum(candidate in line for line in lines)
            for candidate in DELIMITERS.values()
        }
        delimiter = next(
            candidate
            for candidate, line_count in line_counts.items()
            if 2 * line_count >= max(line_counts.values())
        )
    reader = csv.reader(
        map(collapse_whitespace, lines) if delimiter == ' ' else lines,
        delimiter=delimiter,
        skipinitialspace=delimiter != ' ',
    )
    rows = (list(filter(None, map(str.strip, row))) for row in reader)
    return [row for row in rows if row]


def _is_header(rows: list[list[str]]) -> bool:
    """Returns whether the first row starts with a conventional column name and
    shares no value with the other rows."""
    return (
        bool(rows)
        and bool(find_columns(rows[0][:1], ID_NAMES + SOURCE_NAMES))
        and all(set(rows[0]).isdisjoint(row) for row in rows[1:])
    )


def _find_dictionary_delimiter(lines: Iterable[str]) -> str | None:
    for line in lines:
        if match := DICTIONARY_PATTERN.search(line):
            return match[1]
    return None


def _remove_numpy_types(line: str) -> str:
    """Replaces ``np.float64(0.5)``, which is not a literal, by ``0.5``."""
    return re.sub(r'\bnp\.\w+\(([^()]*)\)', r'\1', line)
