"""Converts adjacency and incidence matrices to graphs, and reads Matrix Market
files."""

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ...utils.text import quote_value
from ..options import ReadOptions, format_option
from .files import InputFile, convert_parser_errors
from .table import GraphFrames, build_object_index

TYPE_NAMES = ('row', 'column')
ID_PREFIXES = tuple(f'{name}:' for name in TYPE_NAMES)


def read_matrix_market(file: InputFile, options: ReadOptions) -> GraphFrames:
    """The node ids count from 1, as the indices in the file do."""
    import scipy.io

    # Network Repository writes the banner with one percent sign.
    content = re.sub(
        rb'\A(\xef\xbb\xbf)?\s*%+\s*(?i:MatrixMarket)',
        b'%%MatrixMarket',
        file.read_bytes(),
    )
    with convert_parser_errors(file, 'Matrix Market'):
        matrix = scipy.io.mmread(io.BytesIO(content), spmatrix=False)
    return convert_unlabeled_matrix(file.name, matrix, options, first_id=1)


def convert_unlabeled_matrix(
    name: str, matrix: Any, options: ReadOptions, first_id: int = 0
) -> GraphFrames:
    """Numbers the rows and the columns from ``first_id``."""
    matrix = scipy.sparse.coo_array(matrix)
    row_ids, column_ids = (
        range(first_id, first_id + size) for size in matrix.shape
    )
    is_adjacency = options.format == 'adjacency' or (
        len(row_ids) == len(column_ids)
        and options.format != 'incidence'
        and not options.bipartite
    )
    convert = convert_adjacency if is_adjacency else convert_incidence
    return convert(name, matrix, row_ids, column_ids, options)


def convert_adjacency(
    name: str,
    matrix: Any,
    row_ids: Sequence[Any],
    column_ids: Sequence[Any],
    options: ReadOptions,
) -> GraphFrames:
    """Rows and columns with equal ids are the same node."""
    _check_entries(name, matrix, row_ids, column_ids, options)
    if list(row_ids) == list(column_ids) and is_symmetric(matrix):
        matrix = scipy.sparse.triu(matrix)
    frames = convert_matrix(matrix, row_ids, column_ids, is_bipartite=False)
    return frames._replace(notes=(f'Read {name} as an adjacency matrix.',))


def convert_incidence(
    name: str,
    matrix: Any,
    row_ids: Sequence[Any],
    column_ids: Sequence[Any],
    options: ReadOptions,
) -> GraphFrames:
    """The columns are a second node type or, if each has two nonzero entries
    and ``options.bipartite`` is ``False``, the edges."""
    by_column = scipy.sparse.csc_array(matrix)
    by_column.eliminate_zeros()
    columns_may_be_edges = bool((np.diff(by_column.indptr) == 2).all())
    if columns_may_be_edges and options.bipartite is None:
        raise ValueError(
            f'Each column of {name} has two nonzero entries, so the columns '
            f'may be a second node type or the edges. Pass '
            f'{format_option("bipartite", True, False)}, respectively'
        )
    if options.bipartite is False:
        if columns_may_be_edges:
            matrix = scipy.sparse.coo_array(
                (abs(by_column.data[::2]), by_column.indices.reshape(-1, 2).T),
                shape=(len(row_ids), len(row_ids)),
            )
            column_ids = row_ids
        _check_entries(name, matrix, row_ids, column_ids, options)
        return convert_matrix(matrix, row_ids, column_ids, is_bipartite=False)
    _check_entries(name, matrix, row_ids, column_ids, options)
    frames = convert_matrix(matrix, row_ids, column_ids, is_bipartite=True)
    note = f'Read {name} as a matrix whose rows and columns are two node types.'
    return frames._replace(notes=(note, *frames.notes))


def convert_matrix(
    matrix: Any,
    row_ids: Sequence[Any],
    column_ids: Sequence[Any],
    is_bipartite: bool,
) -> GraphFrames:
    """Returns one edge per nonzero entry of the sparse ``matrix``. The ids of a
    bipartite graph get ``ID_PREFIXES`` if a row and a column share one."""
    notes: tuple[str, ...] = ()
    if is_bipartite and set(map(str, row_ids)) & set(map(str, column_ids)):
        row_ids, column_ids = (
            [f'{prefix}{node_id}' for node_id in ids]
            for prefix, ids in zip(ID_PREFIXES, (row_ids, column_ids))
        )
        notes = (describe_id_prefixes(ID_PREFIXES),)
    row_index, column_index = map(build_object_index, (row_ids, column_ids))
    matrix = scipy.sparse.coo_array(matrix)
    is_edge = matrix.data != 0
    edges = pd.DataFrame(
        {
            'source': row_index.to_numpy()[matrix.row[is_edge]],
            'target': column_index.to_numpy()[matrix.col[is_edge]],
        },
        dtype=object,
    )
    if (matrix.data[is_edge] != 1).any():
        edges['weight'] = matrix.data[is_edge]
    nodes = pd.DataFrame(index=row_index.append(column_index).unique())
    return GraphFrames(edges, nodes, notes, TYPE_NAMES if is_bipartite else ())


def describe_id_prefixes(prefixes: Sequence[str]) -> str:
    return (
        f'The graph is bipartite, and its two node types share ids, so the ids '
        f'have the prefixes {" and ".join(map(quote_value, prefixes))}.'
    )


def is_symmetric(matrix: Any) -> bool:
    matrix = scipy.sparse.csr_array(matrix)
    return matrix.shape[0] == matrix.shape[1] and (matrix != matrix.T).nnz == 0


def _check_entries(
    name: str,
    matrix: Any,
    row_ids: Sequence[Any],
    column_ids: Sequence[Any],
    options: ReadOptions,
) -> None:
    if options.ignores_weights:
        return
    matrix = scipy.sparse.coo_array(matrix)
    is_invalid = ~np.isfinite(matrix.data) | np.iscomplexobj(matrix.data)
    is_invalid |= matrix.data.real < 0
    if is_invalid.any():
        index = is_invalid.argmax()
        raise ValueError(
            f'The matrix {name} has the entry {matrix.data[index]} in row '
            f'{quote_value(row_ids[matrix.row[index]])} and column '
            f'{quote_value(column_ids[matrix.col[index]])}, but edge weights '
            f'must be real, finite and non-negative'
        )
