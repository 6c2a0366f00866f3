"""Conventional column names, and the lookup of a column by name or position."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ...utils.text import (
    deduplicate_names,
    find_column_name,
    match_column_name,
)
from ..options import format_option

# All names are in the form that normalize_name returns.
SOURCE_NAMES = ('source', 'src', 'from')
TARGET_NAMES = ('target', 'dst', 'dest', 'destination', 'tgt', 'trg', 'to')
# Unlike 'from' and 'to', these denote an endpoint without their counterpart.
UNPAIRED_SOURCE_NAMES = ('source', 'src')
UNPAIRED_TARGET_NAMES = tuple(name for name in TARGET_NAMES if name != 'to')
ENDPOINT_SUFFIXES = ('', 'id', 'node', 'nodeid', 'name', 'user', 'userid')
# Ids can equal these names too, so they do not prove that a row is a header.
ENDPOINT_NAME_PAIRS = re.findall(
    r'(\w+) (\w+)',
    'u v, i j, head tail, start end, subject object, sender receiver, '
    'sender recipient, parent child, citing cited, follower followee, '
    'follower followed, origin destination, origin dest, user friend, '
    'user item, caller callee, row col, employee manager, id parent, '
    'id parentid, id managerid, payer payee, winner loser, '
    'node neighbors, node neighbours',
)
ENTITY_NAME_PATTERN = (
    'id|node|vertex|user|person|name|author|protein|gene|item|page'
)
# These never denote an endpoint, even if only one other column remains.
EXPLICIT_WEIGHT_NAMES = ('weight', 'weights', 'edgeweight')
WEIGHT_NAMES = (*EXPLICIT_WEIGHT_NAMES, 'wt', 'w', 'strength')
# These denote weights if they are numeric and no column is in WEIGHT_NAMES.
FALLBACK_WEIGHT_NAMES = ('value', 'count')
EXPLICIT_ID_NAMES = ('id', 'nodeid')
ID_NAMES = (
    *EXPLICIT_ID_NAMES,
    *('node', 'vertexid', 'vertex', 'key', 'name', 'label'),
)
PARQUET_INDEX_NAME = '__index_level_0__'  # Written by pandas.
NUMBER_PATTERN = re.compile(r'[-+]?(\d+([.,]\d*)*|[.,]\d+)([eE][-+]?\d+)?')
MAX_HEADER_FIELDS = 32  # The number of fields that is_header_row inspects.


@lru_cache(2**15)
def normalize_name(name: str) -> str:
    """Removes case, whitespace and punctuation."""
    return re.sub(r'[\W_]+', '', name.casefold())


def split_name(name: str) -> list[str]:
    """Splits ``FromUser_id2`` into ``from``, ``user``, ``id`` and ``2``."""
    name = re.sub(r'(?<=[a-z])(?=[A-Z])', ' ', name)
    return re.findall(r'[^\W\d_]+|\d+', name.casefold())


def is_number(field: str) -> bool:
    return NUMBER_PATTERN.fullmatch(field) is not None


def is_unnamed(label: object) -> bool:
    """Also recognizes the name that pandas gives to an unnamed column."""
    return re.fullmatch(r'\s*|Unnamed: [\d.]+', str(label)) is not None


def find_columns(names: Sequence[str], candidates: Iterable[str]) -> list[int]:
    """Returns the columns whose normalized name is in ``candidates``, in the
    order of ``candidates``."""
    normalized_names = [normalize_name(name) for name in names]
    return [
        column
        for candidate in candidates
        for column, name in enumerate(normalized_names)
        if name == candidate
    ]


def find_source_target_columns(
    names: Sequence[str],
) -> tuple[list[int], list[int]]:
    """Returns the columns named as a source, and those named as a target."""
    for suffix in ENDPOINT_SUFFIXES:
        sources = find_columns(names, (name + suffix for name in SOURCE_NAMES))
        targets = find_columns(names, (name + suffix for name in TARGET_NAMES))
        if sources and targets:
            return sources, targets
    return (
        find_columns(names, UNPAIRED_SOURCE_NAMES),
        find_columns(names, UNPAIRED_TARGET_NAMES),
    )


def has_source_and_target(names: Sequence[str]) -> bool:
    return all(find_source_target_columns(names))


def find_paired_columns(names: Sequence[str]) -> tuple[int, int] | None:
    """Finds two columns such as ``u, v`` or ``node_1, node_2``."""
    normalized_names = [normalize_name(name) for name in names]
    pairs = list(ENDPOINT_NAME_PAIRS)
    pattern = f'((?:{ENTITY_NAME_PATTERN})(?:id)?)([1a])((?:id)?)'
    for name in normalized_names:
        if match := re.fullmatch(pattern, name):
            second_index = '2' if match[2] == '1' else 'b'
            pairs.append((name, match[1] + second_index + match[3]))
    for first, second in pairs:
        for suffix in '', 'id':
            if {first + suffix, second + suffix} <= set(normalized_names):
                return (
                    normalized_names.index(first + suffix),
                    normalized_names.index(second + suffix),
                )
    return None


def find_id_columns(names: Sequence[str]) -> list[int]:
    """Returns the columns named like a node id, the most likely first."""
    suffixed_columns = [
        column
        for column, name in enumerate(names)
        if re.search(r'(?i:[\W_]id)$|[a-z]I[dD]$', name)
    ]
    return find_columns(names, ID_NAMES) + suffixed_columns


def is_header_row(fields: Sequence[str]) -> bool:
    """Returns whether ``fields`` has names that are very unlikely as values."""
    fields = fields[:MAX_HEADER_FIELDS]
    return has_source_and_target(fields) or bool(
        find_columns(fields, EXPLICIT_ID_NAMES)
    )


def build_column_names(labels: Iterable[object]) -> list[str]:
    """Returns unique names. An empty label becomes ``column<position>``."""
    return deduplicate_names(
        str(label).strip() or f'column{position}'
        for position, label in enumerate(labels, 1)
    )


def parse_position(selector: object) -> int | None:
    """Returns ``selector`` as an integer, or ``None`` if it is not one."""
    text = str(selector)
    return int(text) if re.fullmatch(r'-?\d+', text) else None


def resolve_position(selector: object, column_count: int) -> int | None:
    """Converts a position from 1, or from -1 at the end, to a column index."""
    position = parse_position(selector)
    if not position or abs(position) > column_count:
        return None
    return position - 1 if position > 0 else column_count + position


def select_column(
    names: Sequence[str], selector: object, option: str, table_name: str
) -> int:
    """Returns the index of the column with the name or else the position
    ``selector``, which is the value of the parameter ``option``."""
    column = resolve_position(selector, len(names))
    if column is not None and match_column_name(selector, names) is None:
        return column
    subject = f'Invalid {format_option(option)}: {table_name}'
    return names.index(find_column_name(selector, names, subject))
