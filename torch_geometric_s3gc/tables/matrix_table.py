"""Recognizes and reads a table that is a matrix instead of an edge list."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from ..utils.text import ALL_MISSING_TOKENS, quote_value
from .column_profile import (
    MIN_PROFILED_ROWS,
    MIN_ZERO_FRACTION,
    compute_jaccard,
)
from .edge_weights import GROUPED_DIGITS, make_decimal_separator_error
from .endpoint_columns import MIN_OVERLAP, has_endpoint_names
from .options import ReadOptions, format_option
from .readers.adjacency import (
    convert_adjacency,
    convert_incidence,
    is_symmetric,
)
from .readers.column_names import (
    find_id_columns,
    has_source_and_target,
    is_number,
)
from .readers.table import (
    CHUNK_FIELD_COUNT,
    INDEX_COLUMN,
    GraphFrames,
    Table,
)

MATRIX_LAYOUTS = ('adjacency', 'incidence', 'edge-index')
SAMPLE_ROW_COUNT = 200
MIN_MATRIX_SIZE = 3  # Smaller tables are edge lists, unless they have labels.
# A numeric table with more columns, and as many rows, is not an edge list.
MAX_EDGE_LIST_COLUMNS = 8
MIN_EDGE_INDEX_COLUMNS = 5
MIN_HOMOGENEOUS_COLUMNS = 5
MAX_HOMOGENEOUS_RATIO = 2  # Between the maxima of any two columns.
MAX_INVALID_FRACTION = 0.1
MARGIN_LABELS = ('all', 'total', 'sum', 'grand total')
BOOLEAN_TOKENS = {'true': 1.0, 'false': 0.0}


class MatrixTable(NamedTuple):
    """The first ``column_count`` columns of ``table``. The row labels are in
    ``label_column``, if there are any."""

    table: Table
    column_count: int
    label_column: int | None = None

    @property
    def value_columns(self) -> list[int]:
        columns = range(self.column_count)
        return [column for column in columns if column != self.label_column]

    @property
    def is_square(self) -> bool:
        return self.table.row_count == len(self.value_columns)


def read_matrix_table(
    table: Table, options: ReadOptions
) -> GraphFrames | pd.DataFrame | None:
    """Returns the graph of an adjacency or incidence matrix, the edge list of
    a transposed edge list, or ``None`` if ``table`` is neither."""
    is_declared = options.format in MATRIX_LAYOUTS
    if table.dialect is not None:
        table = table.with_header(_has_header_row(table, options))
    if not table.row_count or not table.column_count:
        return None
    matrix = MatrixTable(table, _count_used_columns(table))
    if (label_column := _find_repeated_labels(matrix)) is not None:
        labeled_matrix = matrix._replace(label_column=label_column)
        if is_declared or _sample_values(labeled_matrix) is not None:
            return _read_graph(labeled_matrix, options)

    if not is_declared and has_endpoint_names(table):
        return None
    if options.format == 'edge-index' or (
        not is_declared and _is_edge_index(matrix)
    ):
        return _transpose_edge_index(matrix)
    matrix = matrix._replace(label_column=_find_label_column(matrix))
    if is_declared or _is_matrix(matrix):
        return _read_graph(matrix, options)
    return None


def _count_used_columns(table: Table) -> int:
    """Excludes the empty column that a trailing delimiter creates."""
    last_column = table.column_count - 1
    has_trailing_delimiter = (
        table.dialect is not None
        and last_column in table.unnamed_columns
        and table.row_count != table.column_count
        and not any(row[-1] for row in table.dialect.head_rows)
        and not any(table.read_keys(last_column))
    )
    return table.column_count - has_trailing_delimiter


def _is_edge_index(matrix: MatrixTable) -> bool:
    """Recognizes a row of sources above a row of targets."""
    table = matrix.table
    if table.row_count != 2 or matrix.column_count < MIN_EDGE_INDEX_COLUMNS:
        return False
    if table.has_header and not all(map(is_number, table.column_names[1:])):
        return False
    sources, targets = (
        set(map(str, row)) for row in table.to_frame().to_numpy()[:, 1:]
    )
    ids = sources | targets
    if all(map(is_number, ids)):
        numbers = [_parse_value(node_id, ',') for node_id in ids]
        return max(numbers) > 1 and all(number % 1 == 0 for number in numbers)
    return (
        matrix.column_count > MAX_EDGE_LIST_COLUMNS
        and compute_jaccard(sources, targets) >= MIN_OVERLAP
    )


def _has_header_row(table: Table, options: ReadOptions) -> bool:
    """Returns whether the first row of a text table has column labels, assuming
    that the table is a matrix."""
    assert table.dialect is not None
    if options.header is not None:
        return options.header
    first_row, *rows = table.dialect.head_rows
    corner, *labels = first_row
    labels = labels if all(labels[-1:]) else labels[:-1]  # Trailing delimiter.
    if table.dialect.comment_header or not rows:
        return False
    if not all(map(_is_value, labels)):
        return all(_is_value(field) for field in rows[0][1:2])
    if len(set(labels)) < len(labels) or len(labels) < 2:
        return False
    has_named_corner = not is_number(corner) and (
        not corner or is_number(rows[0][0])
    )
    if has_named_corner or len(labels) < MIN_MATRIX_SIZE:
        return has_named_corner
    row_count, column_count = table.row_count, table.column_count
    repeats_first_column = labels[: len(rows)] == [row[0] for row in rows]
    counts_columns = _is_range(first_row) and row_count != column_count
    has_extra_row = (
        row_count == column_count + 1
        and corner not in labels
        and all(map(str.isdecimal, first_row))
    )
    return (
        repeats_first_column
        or has_extra_row
        or (counts_columns and row_count > 2)
    )


def _find_repeated_labels(matrix: MatrixTable) -> int | None:
    """Finds the column or index whose values are the other columns' names."""
    table, candidates = matrix.table, []
    if table.row_count == matrix.column_count and table.has_index_labels:
        candidates = [INDEX_COLUMN]
    elif table.row_count == matrix.column_count - 1 >= 2:
        candidates = [0, matrix.column_count - 1]
    for column in candidates if table.has_header else ():
        value_columns = matrix._replace(label_column=column).value_columns
        names = {table.column_names[index] for index in value_columns}
        sample = set(table.sample_values(column).values())
        if sample and sample <= names == set(table.read_keys(column)):
            return column
    return None


def _find_label_column(matrix: MatrixTable) -> int | None:
    table = matrix.table
    if table.has_index_labels:
        return INDEX_COLUMN
    fields = list(table.sample_values(0).values())
    if not fields or len(set(fields)) < len(fields):
        return None
    is_unnamed = table.has_header and 0 in table.unnamed_columns
    if is_unnamed or not all(map(_is_value, fields)):
        return 0
    has_distinct_integers = all(map(str.isdecimal, fields))
    if matrix.is_square or not has_distinct_integers:
        return None
    first_name, *names = table.column_names
    has_named_corner = table.has_header and (
        bool(find_id_columns([first_name]))
        or (not is_number(first_name) and all(map(is_number, names)))
    )
    if has_named_corner:
        return 0
    if table.row_count < MIN_PROFILED_ROWS:
        return None
    # A column of a sparse matrix would repeat the value 0.
    values = _sample_values(matrix._replace(label_column=0))
    is_sparse = values is not None and values.size and _is_sparse(values)
    return 0 if is_sparse or _is_range(fields) else None


def _is_sparse(values: np.ndarray) -> bool:
    return bool((values == 0).mean() >= MIN_ZERO_FRACTION)


def _is_matrix(matrix: MatrixTable) -> bool:
    """Raises a :class:`ValueError` if the table may be a matrix or an edge
    list."""
    table = matrix.table
    has_all_labels = table.has_header and matrix.label_column is not None
    if len(matrix.value_columns) < (2 if has_all_labels else MIN_MATRIX_SIZE):
        return False
    if (values := _sample_values(matrix)) is None:
        return False
    column_count = values.shape[1]
    is_binary = bool(np.isin(abs(values), (0, 1)).all())
    is_wide = column_count > MAX_EDGE_LIST_COLUMNS
    if table.row_count < MIN_MATRIX_SIZE and not is_wide:
        return False
    if matrix.is_square:
        block = values[:, : len(values)]
        has_zero_diagonal = not block.diagonal().any()
        if is_binary or is_wide or has_zero_diagonal or is_symmetric(block):
            return True

    is_sparse = all(map(_is_sparse, (values, values[:, 0], values[:, 1])))
    has_named_rows = has_all_labels and not all(
        map(is_number, table.sample_values(matrix.label_column or 0).values())
    )
    has_enough_columns = has_named_rows or column_count >= MIN_MATRIX_SIZE
    if (is_binary and has_enough_columns) or (
        is_sparse and has_named_rows and is_wide
    ):
        return True

    maxima = values.max(0)
    is_homogeneous = maxima.max() <= MAX_HOMOGENEOUS_RATIO * maxima.min() and (
        column_count >= MIN_HOMOGENEOUS_COLUMNS
        or (has_named_rows and column_count >= MIN_MATRIX_SIZE)
    )
    # A weighted edge list on a few nodes can have many zeros too.
    has_matrix_zeros = is_sparse and (
        has_named_rows
        or column_count > MIN_MATRIX_SIZE
        or table.row_count >= SAMPLE_ROW_COUNT
    )
    has_more_columns_than_rows = is_wide and column_count > table.row_count
    if is_homogeneous or has_matrix_zeros or has_more_columns_than_rows:
        raise _make_ambiguous_layout_error(matrix)
    return False


def _make_ambiguous_layout_error(matrix: MatrixTable) -> ValueError:
    return ValueError(
        f'{matrix.table.name} has {len(matrix.value_columns):,} numeric '
        f'columns, none of which is evidently an endpoint. Pass '
        f'{format_option("format", "incidence")} if its rows and columns are '
        f'nodes, or else --format adjlist (a node and its neighbors per row), '
        f'--format edge-index (an edge per column) or --format edgelist'
    )


def _read_graph(matrix: MatrixTable, options: ReadOptions) -> GraphFrames:
    table = matrix.table
    values = _read_values(matrix, options)
    if options.format == 'adjacency' and not matrix.is_square:
        raise ValueError(
            f'An adjacency matrix must be square, but {table.name} has '
            f'{values.shape[0]:,} rows and {values.shape[1]:,} columns of '
            f'values. Pass {format_option("header", "yes", "no")}, or '
            f'{format_option("format", "incidence")} for two node types'
        )
    row_labels, column_labels = _read_labels(matrix)
    row_ids = row_labels or list(range(values.shape[0]))
    column_ids = column_labels or list(range(values.shape[1]))
    _check_no_totals(table, row_ids[-1], values)
    _check_no_totals(table, column_ids[-1], values.T)
    has_all_labels = row_labels is not None and column_labels is not None
    is_one_mode = options.format == 'adjacency' or options.bipartite is False
    row_keys, column_keys = ([*map(str, ids)] for ids in (row_ids, column_ids))
    shared_keys = set(row_keys) & set(column_keys)

    if options.format == 'incidence' or options.bipartite:
        convert = convert_incidence
    elif has_all_labels and len(shared_keys) == max(values.shape):
        convert = convert_adjacency
    elif matrix.is_square and _has_nodes_in_same_order(
        matrix, values, has_all_labels, bool(shared_keys), is_one_mode
    ):
        convert = convert_adjacency
        row_ids = column_ids = row_labels or column_ids
    elif (
        has_all_labels
        and shared_keys
        and not (_is_range(row_keys) and _is_range(column_keys))
    ):  # A cross-tabulation of sources and targets.
        if all(map(is_number, shared_keys)) and not is_one_mode:
            raise _make_ambiguous_mode_error(table)
        convert = convert_adjacency
    else:
        convert = convert_incidence
    return convert(table.name, values, row_ids, column_ids, options)


def _has_nodes_in_same_order(
    matrix: MatrixTable,
    values: scipy.sparse.csr_array,
    has_all_labels: bool,
    shares_labels: bool,
    is_one_mode: bool,
) -> bool:
    """Returns whether row ``i`` and column ``i`` of a square matrix are one
    node, although their labels differ or are absent. R, for example, writes
    the row name ``1`` and the column name ``V1``."""
    has_zero_diagonal = not values.diagonal().any()
    if has_zero_diagonal and is_symmetric(values):
        return True
    if has_all_labels and shares_labels:
        return False
    if is_one_mode or (
        not has_all_labels and (has_zero_diagonal or is_symmetric(values))
    ):
        return True
    if has_all_labels and not has_zero_diagonal:
        return False
    raise _make_ambiguous_mode_error(matrix.table)


def _check_no_totals(table: Table, last_label: Any, values: Any) -> None:
    """Rejects a last row of ``values`` that is the sum of the others."""
    if str(last_label).casefold() in MARGIN_LABELS and np.allclose(
        values.sum(0), 2 * values[[-1]].toarray()
    ):
        raise ValueError(
            f'In the matrix {table.name}, {quote_value(last_label)} has the '
            f'totals and is not a node. Remove it'
        )


def _make_ambiguous_mode_error(table: Table) -> ValueError:
    return ValueError(
        f'The rows and the columns of the matrix {table.name} may be two node '
        f'types or one. Pass {format_option("bipartite", True, False)}, '
        f'respectively'
    )


def _read_labels(
    matrix: MatrixTable,
) -> tuple[list[Any] | None, list[Any] | None]:
    """Returns the ids of the rows and of the columns, if they have any."""
    table, row_ids, column_ids, original_ids = matrix.table, None, None, {}
    if matrix.label_column is not None:
        original_ids = table.get_original_ids(matrix.label_column)
        keys = table.read_keys(matrix.label_column)
        _check_labels(table, 'row', keys)
        row_ids = [original_ids.get(key, key) for key in keys]
    if table.has_header:
        labels = [table.labels[column] for column in matrix.value_columns]
        keys = [str(label).strip() for label in labels]
        _check_labels(table, 'column', keys)
        column_ids = list(map(original_ids.get, keys, labels))
    return row_ids, column_ids


def _check_labels(table: Table, axis: str, keys: list[str]) -> None:
    index = pd.Index(keys)
    if (is_invalid := index.duplicated() | (index == '')).any():
        raise ValueError(
            f'The matrix {table.name} has the empty or duplicate {axis} label '
            f'{quote_value(keys[is_invalid.argmax()])}'
        )


def _transpose_edge_index(matrix: MatrixTable) -> pd.DataFrame:
    table = matrix.table
    if table.row_count not in (2, 3):
        raise ValueError(
            f'{format_option("format", "edge-index")} requires a row of '
            f'sources, a row of targets and optionally a row of weights, but '
            f'{table.name} has {table.row_count:,} rows'
        )
    rows = table.to_frame().to_numpy()[:, : matrix.column_count]
    has_row_names = table.has_header and 0 in table.unnamed_columns
    if has_row_names or has_source_and_target(list(map(str, rows[:, 0]))):
        rows = rows[:, 1:]
    return pd.DataFrame(dict(zip(['source', 'target', 'weight'], rows)))


def _sample_values(matrix: MatrixTable) -> np.ndarray | None:
    """Returns the first rows, or ``None`` if too many values are not numbers.
    A few become 1 here, and are reported when the matrix is read."""
    max_row_count = max(CHUNK_FIELD_COUNT // matrix.table.column_count, 1)
    frame = matrix.table.to_frame(min(SAMPLE_ROW_COUNT, max_row_count))
    try:
        values = _parse_values(
            frame.iloc[:, matrix.value_columns],
            lambda field: (
                _parse_value(field, ',') if _is_value(field) else np.nan
            ),
        )
    except (TypeError, ValueError):  # Lists, or IP addresses.
        return None
    is_invalid = np.isnan(values)
    if is_invalid.sum() > MAX_INVALID_FRACTION * values.size:
        return None
    return np.where(is_invalid, 1, values)


def _read_values(
    matrix: MatrixTable, options: ReadOptions
) -> scipy.sparse.csr_array:
    blocks = []
    for frame in matrix.table.iterate_chunks():
        try:
            values = _parse_values(
                frame.iloc[:, matrix.value_columns],
                partial(_parse_value, decimal=options.decimal),
            )
        except (TypeError, ValueError) as error:
            raise ValueError(
                f'{matrix.table.name} cannot be read as a matrix: {error}'
            ) from None
        blocks.append(scipy.sparse.csr_array(values))
    return scipy.sparse.vstack(blocks, 'csr')


def _parse_values(
    frame: pd.DataFrame, parse: Callable[[str], float]
) -> np.ndarray:
    """Returns floats, with 0 for a missing value."""
    if all(dtype.kind in 'biuf' for dtype in frame.dtypes):
        return frame.to_numpy(float, na_value=0, copy=True)
    codes, fields = pd.factorize(frame.to_numpy(object).ravel())
    numbers = [parse(str(field).strip()) for field in fields]
    return np.array([*numbers, 0.0])[codes].reshape(frame.shape)


def _parse_value(field: str, decimal: str | None) -> float:
    if not is_number(field):
        if not _is_value(field):
            raise ValueError(f'{quote_value(field)} is not a number')
        return BOOLEAN_TOKENS.get(field.casefold(), 0.0)
    if ',' in field:
        if decimal is None and (
            '.' in field or re.fullmatch(GROUPED_DIGITS, field)
        ):
            raise make_decimal_separator_error('the matrix', field)
        field = field.replace(',' if decimal == '.' else '.', '')
    return float(field.replace(',', '.'))


def _is_value(field: str) -> bool:
    token = field.casefold()
    return (
        is_number(field)
        or token in BOOLEAN_TOKENS
        or token in ALL_MISSING_TOKENS
    )


def _is_range(labels: Sequence[str]) -> bool:
    """Returns whether ``labels`` count from 0 or from 1."""
    return any(
        all(label == str(index) for index, label in enumerate(labels, start))
        for start in (0, 1)
    )
