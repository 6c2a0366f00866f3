"""Reads GML with NetworkX."""

import re
from typing import Any

from .files import InputFile, convert_parser_errors

# Strings and comments are matched only so that their content is skipped.
TOKEN_PATTERN = re.compile(
    r"""
    "[^"]*" | \#[^\n]*
    | (?P<graph>\bgraph\s*\[)
    | (?<=\s)(?P<mantissa>[-+]?\d+)(?P<exponent>[eE][-+]?\d+)\b
    | (?<=\s)(?P<non_finite>NaN|[-+]?Inf)(?=\s*\]|[ \t]*\n)
    """,
    re.VERBOSE,
)


def read_gml(file: InputFile) -> Any:
    """Returns a graph with GML's numeric ids as its nodes."""
    import networkx as nx

    text = TOKEN_PATTERN.sub(_normalize_token, file.read_text())
    with convert_parser_errors(file, 'GML'):
        return nx.parse_gml(text, label=None)


def _normalize_token(match: re.Match[str]) -> str:
    """NetworkX rejects parallel edges without ``multigraph 1``, reads ``1e-05``
    as 1 and an attribute ``e``, and accepts only ``NAN`` and ``INF``."""
    if match['graph']:
        return 'graph [ multigraph 1 '
    if match['mantissa']:
        return f'{match["mantissa"]}.0{match["exponent"]}'
    return match[0].upper() if match['non_finite'] else match[0]
