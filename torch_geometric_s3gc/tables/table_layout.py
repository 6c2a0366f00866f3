"""Determines how the rows and columns of a table represent a graph."""

from collections.abc import Sequence

import pandas as pd

from .column_profile import (
    MIN_PROFILED_ROWS,
    ColumnProfiler,
    ColumnRole,
    compute_jaccard,
)
from .endpoint_columns import has_endpoint_names
from .header import resolve_edge_header
from .matrix_table import MATRIX_LAYOUTS, read_matrix_table
from .options import ENDPOINT_OPTIONS, ReadOptions, format_option
from .readers.application_exports import convert_application_export
from .readers.column_names import is_number, split_name
from .readers.neighbor_lists import (
    are_neighbor_lists,
    convert_neighbor_lists,
    split_list,
)
from .readers.table import GraphFrames, Table

MAX_COMPARED_COLUMNS = 5
MIN_LIST_FRACTION = 0.25  # Of the values of a column, for it to have lists.
# The Jaccard similarity from which a column lists the same nodes as another.
MIN_NEIGHBOR_OVERLAP = 0.5


def resolve_layout(
    table: Table, options: ReadOptions, node_tables: Sequence[Table]
) -> Table | pd.DataFrame | GraphFrames:
    """Returns a table with one edge per row, or the graph that ``table``
    represents in another layout."""
    has_selected_columns = any(
        selector is not None for selector in (options.source, options.target)
    )
    has_selected_weight = (
        options.weight is not None and not options.ignores_weights
    )
    may_be_other_layout = not (
        has_selected_columns
        or has_selected_weight
        or options.format == 'edgelist'
    )
    if options.format in MATRIX_LAYOUTS or (
        may_be_other_layout and options.format != 'adjlist'
    ):
        matrix_graph = read_matrix_table(table, options)
        if matrix_graph is not None:
            return matrix_graph

    table = resolve_edge_header(table, options, node_tables)
    if (exported_graph := convert_application_export(table)) is not None:
        return exported_graph
    if options.format == 'adjlist' or (
        may_be_other_layout
        and (_has_neighbor_list_column(table) or _is_neighbor_table(table))
    ):
        rows = [
            [value for value in row if pd.isna(value) is not True]
            for row in table.to_frame().to_numpy(object)
        ]
        frames = convert_neighbor_lists(
            [row for row in rows if row], options.bipartite
        )
        note = f'Read each row of {table.name} as a node and its neighbors.'
        return frames._replace(notes=(note, *frames.notes))
    return table


def _has_neighbor_list_column(table: Table) -> bool:
    """Recognizes a node beside all its neighbors in one value, as ``a,b;c``."""
    if table.column_count != 2:
        return False
    lists = [split_list(value) for value in table.sample_values(1).values()]
    list_count = sum(len(neighbors) > 1 for neighbors in lists)
    if not list_count or list_count < MIN_LIST_FRACTION * len(lists):
        return False
    return are_neighbor_lists(set(table.read_keys(0)), lists)


def _is_neighbor_table(table: Table) -> bool:
    """Recognizes an adjacency list with a fixed number of columns. Raises a
    :class:`ValueError` if it may be an edge list too."""
    if table.column_count < 3 or table.row_count < MIN_PROFILED_ROWS:
        return False
    if table.has_header and (
        has_endpoint_names(table) or not _has_numbered_names(table)
    ):
        return False
    first_values = list(table.sample_values(0).values())
    is_numeric = all(map(is_number, first_values))
    may_be_unique = len(set(first_values)) == len(first_values)
    # An edge list can have a weight and a timestamp in the range of its ids.
    if is_numeric and not may_be_unique and table.column_count <= 4:
        return False

    profiler = ColumnProfiler(table)
    if profiler.infer_role(2) is ColumnRole.MEASUREMENT:
        return False
    columns = range(min(table.column_count, MAX_COMPARED_COLUMNS))
    first_keys, second_keys, *other_keys = map(
        profiler.get_distinct_keys, columns
    )
    neighbor_keys = set().union(*other_keys)
    overlap = compute_jaccard(first_keys | second_keys, neighbor_keys)
    if overlap < MIN_NEIGHBOR_OVERLAP or second_keys.isdisjoint(neighbor_keys):
        return False
    keys = table.read_keys(0) if may_be_unique else first_values
    if len(set(keys)) == len(keys):
        is_contained = all(
            2 * len(column_keys & first_keys) > len(column_keys)
            for column_keys in (second_keys, *other_keys)
            if column_keys
        )
        is_named = table.has_header and 0 not in table.unnamed_columns
        if is_contained and (not is_numeric or is_named):
            return True
    elif is_numeric and table.column_count <= 4:
        return False
    raise ValueError(
        f'More than two columns of {table.name} have the same kind of ids. '
        f'Pass {format_option("format", "adjlist")} if each row has a node and '
        f'its neighbors, or else select the endpoints with {ENDPOINT_OPTIONS}'
    )


def _has_numbered_names(table: Table) -> bool:
    """Recognizes a header such as ``node, neighbor_1, neighbor_2``."""
    stems = {
        tuple(word for word in split_name(name) if not word.isdecimal())
        for name in table.column_names[1:]
    }
    return len(stems) == 1 and (stems != {()} or table.column_count > 3)
