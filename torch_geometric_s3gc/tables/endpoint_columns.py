"""Selects the source and target columns of an edge table."""

import itertools
from collections.abc import Sequence

from ..utils.text import format_names, quote_value
from .column_profile import ColumnProfiler, ColumnRole
from .endpoint_names import NameRelation, relate_names
from .options import ENDPOINT_OPTIONS, ReadOptions, format_option
from .readers.column_names import (
    EXPLICIT_WEIGHT_NAMES,
    find_columns,
    find_paired_columns,
    find_source_target_columns,
    has_source_and_target,
    is_number,
    select_column,
)
from .readers.table import Table

ColumnPair = tuple[int, int]

MAX_CANDIDATE_COLUMNS = 8
# The Jaccard similarity from which two columns evidently share an id space.
MIN_OVERLAP = 0.25
MIN_PERMUTATION_OVERLAP = 0.8  # Both columns list nearly every node.
MIN_NUMERIC_ID_COUNT = 8  # Fewer shared numbers may be ratings or types.
NUMERIC_ROLES = ColumnRole.UNIX_TIME, ColumnRole.MEASUREMENT
# The roles that an endpoint can have: a star has a constant endpoint, and a
# list of parents has consecutive ones. An empty endpoint is reported later.
POSSIBLE_ENDPOINT_ROLES = (
    ColumnRole.CONSTANT,
    ColumnRole.ROW_KEY,
    ColumnRole.ATTRIBUTE,
    ColumnRole.EMPTY,
)


def has_endpoint_names(table: Table) -> bool:
    names = table.column_names
    return has_source_and_target(names) or bool(find_paired_columns(names))


def select_endpoint_columns(table: Table, options: ReadOptions) -> ColumnPair:
    """Uses the options, then conventional names, then the values. Raises a
    :class:`ValueError` if the evidence is contradictory."""
    names = table.column_names
    source, target = (
        None
        if selector is None
        else select_column(names, selector, option, table.name)
        for option, selector in [
            ('source', options.source),
            ('target', options.target),
        ]
    )
    if source is not None and target is not None:
        if source == target:
            raise ValueError(f'{ENDPOINT_OPTIONS} select the same column')
        return source, target

    weight_columns = find_columns(names, EXPLICIT_WEIGHT_NAMES)
    if table.column_count - len(weight_columns) < 2:
        raise ValueError(
            f'{table.name} has fewer than two id columns, but an edge needs a '
            f'source and a target. If its fields were not separated, pass '
            f'{format_option("delimiter")}'
        )
    profiler = ColumnProfiler(table)
    if pair := _select_named_pair(profiler, source, target):
        return pair

    candidates = _list_candidates(profiler, options)
    if source is None and target is None:
        pair = _infer_pair(profiler, candidates)
        sources, targets = find_source_target_columns(names)
        is_reversed = pair[1] in sources or pair[0] in targets
        return (pair[1], pair[0]) if is_reversed else pair
    selected = target if source is None else source
    assert selected is not None
    others = [column for column in candidates if column != selected]
    other = max(
        others, key=lambda column: _rank_partner(profiler, selected, column)
    )
    return (other, selected) if source is None else (selected, other)


def _select_named_pair(
    profiler: ColumnProfiler, source: int | None, target: int | None
) -> ColumnPair | None:
    """``source`` and ``target`` are the columns that the user selected."""
    table = profiler.table
    names = table.column_names
    sources, targets = find_source_target_columns(names)
    pairs = list(
        itertools.product(
            sources if source is None else [source],
            targets if target is None else [target],
        )
    )
    pairs = [pair for pair in pairs if pair[0] != pair[1]]
    # 'source' can be the provenance of an edge from 'origin' to 'dest'.
    other_pair = find_paired_columns(names)
    if (
        other_pair
        and other_pair not in pairs
        and (not pairs or set(other_pair) & set(pairs[0]))
        and source in (None, other_pair[0])
        and target in (None, other_pair[1])
    ):
        pairs.append(other_pair)
    if table.column_count > 3:  # 'from' and 'to' can delimit a time interval.
        pairs = [
            pair
            for pair in pairs
            if any(
                profiler.infer_role(column) != ColumnRole.DATE
                for column in pair
            )
        ]
    if len(pairs) < 2:
        return pairs[0] if pairs else None
    overlapping = [pair for pair in pairs if profiler.compute_overlap(*pair)]
    if len(overlapping) == 1:
        return overlapping[0]
    columns = sorted({column for pair in pairs for column in pair})
    raise ValueError(
        f'In {table.name}, {format_names([names[index] for index in columns])} '
        f'may all be endpoints. Select two with {ENDPOINT_OPTIONS}'
    )


def _list_candidates(
    profiler: ColumnProfiler, options: ReadOptions
) -> list[int]:
    """Returns at least two columns, without those that have another purpose."""
    table = profiler.table
    names = table.column_names
    columns = list(range(table.column_count))
    excluded = set(find_columns(names, EXPLICIT_WEIGHT_NAMES))
    if options.weight is not None and not options.ignores_weights:
        excluded.add(select_column(names, options.weight, 'weight', table.name))
    if len(columns) - len(excluded) >= 2:
        columns = [column for column in columns if column not in excluded]
    candidates = [
        column
        for column in columns
        if not profiler.has_non_endpoint_name(column)
    ]
    if len(candidates) < 2:
        named = [
            column for column in columns if column not in table.unnamed_columns
        ]
        candidates = named if len(named) >= 2 else columns
    return candidates[:MAX_CANDIDATE_COLUMNS]


def _rank_partner(
    profiler: ColumnProfiler, selected: int, column: int
) -> tuple[bool, bool]:
    return (
        profiler.infer_role(column) is None,
        profiler.compute_overlap(selected, column) >= MIN_OVERLAP,
    )


def _infer_pair(profiler: ColumnProfiler, candidates: list[int]) -> ColumnPair:
    """Returns the first two candidates that look like ids, if nothing
    contradicts that."""
    table, first_pair = profiler.table, (candidates[0], candidates[1])
    if table.column_count > 3 and all(map(profiler.has_many_zeros, first_pair)):
        raise ValueError(
            f'In {table.name}, {_format_pair(table, first_pair)} appear to be '
            f'columns of a matrix, not endpoints. Remove the columns that are '
            f'not numeric, or select the endpoints with {ENDPOINT_OPTIONS}'
        )
    roles = {column: profiler.infer_role(column) for column in candidates}
    # Fractions and timestamps that occur in both columns are ids.
    if any(roles[column] in NUMERIC_ROLES for column in first_pair):
        overlap = profiler.compute_overlap(*first_pair)
        have_same_role = roles[first_pair[0]] is roles[first_pair[1]]
        if overlap >= MIN_OVERLAP or (overlap and have_same_role):
            roles |= dict.fromkeys(first_pair)
    id_columns = [column for column in candidates if roles[column] is None]
    skipped = [column for column in first_pair if roles[column] is not None]

    if len(id_columns) >= 2:
        pair = id_columns[0], id_columns[1]
        if better_pair := _find_better_pair(profiler, pair, id_columns):
            if _get_name_relation(table, better_pair) is NameRelation.SAME_TYPE:
                return better_pair
            raise ValueError(
                f'In {table.name}, {_format_pair(table, pair)} share fewer ids '
                f'than {_format_pair(table, better_pair)}. Select the '
                f'endpoints with {ENDPOINT_OPTIONS}'
            )
        if not skipped:
            if len(id_columns) > 2 and not _has_related_names(table, pair):
                _check_source_is_not_unique(profiler, pair)
            return pair
        is_confirmed = _has_related_names(table, pair) or (
            _share_id_space(profiler, pair)
            and profiler.compute_overlap(*pair)
            > profiler.compute_overlap(*first_pair)
        )
        if is_confirmed:
            return pair

    if all(roles[column] in POSSIBLE_ENDPOINT_ROLES for column in skipped) and (
        len(candidates) == 2 or _is_parent_list(profiler, candidates)
    ):
        return first_pair
    raise _make_role_error(profiler, skipped[0])


def _is_parent_list(profiler: ColumnProfiler, candidates: list[int]) -> bool:
    """Returns whether the first two candidates are a node and its parent or
    successor, although one of them is consecutive."""
    first_pair, next_pair = itertools.pairwise(candidates[:3])
    relation = _get_name_relation(profiler.table, first_pair)
    return relation is NameRelation.SAME_TYPE or (
        profiler.compute_overlap(*first_pair) >= MIN_PERMUTATION_OVERLAP
        and not _share_id_space(profiler, next_pair)
    )


def _share_id_space(profiler: ColumnProfiler, pair: ColumnPair) -> bool:
    first_keys, second_keys = map(profiler.get_distinct_keys, pair)
    shared_keys = first_keys & second_keys
    may_be_codes = len(shared_keys) < MIN_NUMERIC_ID_COUNT and all(
        map(is_number, shared_keys)
    )
    return profiler.compute_overlap(*pair) >= MIN_OVERLAP and not may_be_codes


def _find_better_pair(
    profiler: ColumnProfiler, pair: ColumnPair, columns: Sequence[int]
) -> ColumnPair | None:
    """Finds two columns with much stronger evidence of a shared id space."""
    if len(columns) == 2:
        return None
    min_overlap = 2 * profiler.compute_overlap(*pair)
    id_count = min(len(profiler.get_distinct_keys(column)) for column in pair)
    for first, second in itertools.combinations(columns, 2):
        first_keys, second_keys = map(
            profiler.get_distinct_keys, (first, second)
        )
        if (
            _share_id_space(profiler, (first, second))
            and profiler.compute_overlap(first, second) >= min_overlap
            and 2 * len(first_keys & second_keys) >= id_count
        ):
            return first, second
    return None


def _has_related_names(table: Table, pair: ColumnPair) -> bool:
    relations = NameRelation.SAME_TYPE, NameRelation.DIFFERENT_TYPES
    return _get_name_relation(table, pair) in relations


def _check_source_is_not_unique(
    profiler: ColumnProfiler, pair: ColumnPair
) -> None:
    """Rejects a row key that is not consecutive, such as a UUID."""
    table = profiler.table
    if table.row_count < MIN_NUMERIC_ID_COUNT or profiler.compute_overlap(
        *pair
    ):
        return
    (key_count,) = table.database.fetch_one(
        f'SELECT count(DISTINCT id0) FROM {table.select(pair[:1])}'
    )
    if key_count == table.row_count:
        raise _make_role_error(profiler, pair[0])


def _get_name_relation(table: Table, pair: ColumnPair) -> NameRelation:
    if not table.has_header:
        return NameRelation.UNKNOWN
    return relate_names(*(table.column_names[column] for column in pair))


def _format_pair(table: Table, pair: ColumnPair) -> str:
    first, second = (quote_value(table.column_names[index]) for index in pair)
    return f'{first} and {second}'


def _make_role_error(profiler: ColumnProfiler, column: int) -> ValueError:
    table = profiler.table
    role = profiler.infer_role(column) or ColumnRole.ROW_KEY
    hint = ''
    if role is ColumnRole.MEASUREMENT and table.column_count > 2:
        hint = (
            f', or pass {format_option("format", "incidence")} if the table '
            f'is a matrix'
        )
    return ValueError(
        f'The column {quote_value(table.column_names[column])} of {table.name} '
        f'appears to be {role}, not an endpoint. Select the endpoints with '
        f'{ENDPOINT_OPTIONS}{hint}'
    )
