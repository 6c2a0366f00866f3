from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ..preprocessing.scalers import MIN_BAG_COLUMNS
from ..utils.missing_rows import clear_rows, is_imputed_by_fit, mark_zero_rows
from ..utils.text import find_column_name
from .block import Block
from .block_weights import compute_block_weights
from .column_spec import ColumnSpec, Reason
from .date_format import convert_to_datetimes
from .grouping import fit_vectorizers
from .notes import format_notes
from .number_format import NumberFormat
from .sampling import sample_subgraph
from .serialization import deserialize_encoding, serialize_encoding
from .type_inference import infer_column_type
from .validation import find_column_names, get_columns_by_name, read_matrix
from .vectorizers import Matrix, PassthroughVectorizer

MAX_SAMPLE_ROWS = 2**15  # Nodes, and edges, on which an encoding is fitted.
MAX_SAMPLE_VALUES = 2**26  # Nodes times table columns; bounds the memory.

# The features are sparse if they have more than this many columns, and more
# than this multiple of the number of columns in dense blocks.
MAX_DENSE_COLUMNS, MAX_DENSE_EXPANSION = 32, 4


@dataclass(frozen=True, repr=False, eq=False)
class ColumnEncoder:
    """Encodes a table of mixed column types as balanced node features.

    Create an instance with :meth:`fit` or :meth:`from_json`.
    """

    columns: list[ColumnSpec]
    blocks: list[Block]
    clears_empty_rows: bool = False  # See missing_rows.py.

    @classmethod
    def fit(
        cls,
        table: pd.DataFrame | None,
        matrix: Any = None,
        *,
        columns: Iterable[Any] | None = None,
        ignore: Iterable[Any] = (),
        edge_index: Any = None,
        seed: int = 0,
    ) -> 'ColumnEncoder':
        """Infers the type, encoding and weight of each column.

        Args:
            table: One row per node. Values can be strings or typed.
            matrix: Additional features for the same rows, dense or sparse.
            columns: The only columns to use. They are used even if they are
                inferred to be ids.
            ignore: The columns to exclude.
            edge_index: The edges between rows, of shape ``[2, num_edges]``.
                Columns that are correlated across them get a higher weight.
            seed: The random seed for sampling the rows of a large table.
        """
        input_columns = get_columns_by_name(table)
        specs = _infer_column_specs(input_columns, columns, ignore)
        row_count = 0 if table is None else len(table)
        if matrix is not None:
            matrix = read_matrix(matrix, table)
            row_count = matrix.shape[0]
        used_count = sum(spec.is_used for spec in specs.values())
        sample_size = min(
            MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES // (used_count + 1)
        )
        row_index, sample_edge_index = sample_subgraph(
            row_count, edge_index, sample_size, seed
        )
        table_rows = slice(None) if len(row_index) == row_count else row_index
        parsed_columns = {
            name: spec.parse(input_columns[name].iloc[table_rows])
            for name, spec in specs.items()
            if spec.is_used
        }

        block_inputs: list[tuple[Any, Any, Any]] = [
            (names, vectorizer, [parsed_columns[name] for name in names])
            for names, vectorizer in fit_vectorizers(specs, parsed_columns)
        ]
        if matrix is not None and matrix.shape[1]:
            passthrough = PassthroughVectorizer.fit(matrix)
            block_inputs.append(([], passthrough, [matrix[row_index]]))
        results = [
            result
            for arguments in block_inputs
            if (result := Block.fit_transform(*arguments, seed)) is not None
        ]
        weights = compute_block_weights(
            [x for _, x, _ in results], sample_edge_index, seed
        )
        blocks = [
            replace(block, weight=weight)
            for (block, *_), weight in zip(results, weights)
            if weight > 0
        ]
        masks = [mask for (*_, mask), weight in zip(results, weights) if weight]
        clears_empty_rows = is_imputed_by_fit(
            sum(len(block.fill_value) for block in blocks),
            np.logical_and.reduce(masks).mean(),
        )
        encoded_names = {
            name for block in blocks for name in block.column_names
        }
        for name in parsed_columns.keys() - encoded_names:
            specs[name] = ColumnSpec(name, 'left out', Reason.NO_VARIANCE)
        return cls(list(specs.values()), blocks, clears_empty_rows)

    @property
    def uses(self) -> dict[str, str]:
        """The inferred type of each column: ``'number'``, ``'category'``,
        ``'date'``, ``'text'``, ``'tokens'``, ``'vector'`` or ``'left out'``."""
        return {spec.name: spec.use for spec in self.columns}

    @property
    def notes(self) -> list[str]:
        """A message for each column, or for each group of similar columns."""
        return format_notes(self.columns, self.blocks)

    def has_columns(self, table: pd.DataFrame | None, matrix: Any) -> bool:
        """Whether the column names and the matrix width are as in the fit."""
        matrix_width = 0 if matrix is None else matrix.shape[1]
        fitted_width = sum(
            block.vectorizer.column_count
            for block in self.blocks
            if isinstance(block.vectorizer, PassthroughVectorizer)
        )
        names = get_columns_by_name(table).keys()
        return names == self.uses.keys() and matrix_width == fitted_width

    def transform(
        self, table: pd.DataFrame | None, matrix: Any = None
    ) -> Matrix | None:
        """Returns float32 features, or :obj:`None` if no column is used.

        The features of a row do not depend on the other rows.
        """
        used_columns = self._get_used_columns(table)
        results = []
        for block in self.blocks:
            if block.column_names:
                pairs = (used_columns[name] for name in block.column_names)
                inputs = [spec.parse(column) for spec, column in pairs]
                results.append(block.transform(inputs))
            elif matrix is None:
                raise ValueError(
                    "'matrix' is required, because the encoder was fitted with "
                    'a feature matrix'
                )
            else:
                results.append(block.transform([read_matrix(matrix, table)]))
        if not results:
            return None
        matrices, masks = map(list, zip(*results))
        x = _concatenate_blocks(matrices)
        if self.clears_empty_rows:
            clear_rows(x, np.logical_and.reduce(masks))
        return x

    def with_invalid_tokens(
        self, table: pd.DataFrame | None
    ) -> 'ColumnEncoder':
        """Returns an encoder for which the strings in the number and date
        columns of ``table`` that it cannot parse are missing values."""
        specs = {
            name: spec.with_invalid_tokens(column)
            for name, (spec, column) in self._get_used_columns(table).items()
        }
        columns = [specs.get(spec.name, spec) for spec in self.columns]
        return replace(self, columns=columns)

    def decode(self, x: Matrix) -> tuple[pd.DataFrame, Matrix | None]:
        """Inverts :meth:`transform`, up to rounding and clipping.

        Returns the columns that have a block of their own in the form of
        :meth:`parse`, with only the vocabulary's terms, and the scaled
        features of the ``matrix`` argument.
        """
        arrays, matrix, stop = {}, None, 0
        for block in self.blocks:
            start, stop = stop, stop + len(block.fill_value)
            if not block.column_names:
                matrix = x[:, start:stop]
            elif (values := block.decode(x[:, start:stop])) is not None:
                (name,) = block.column_names
                is_date = self.uses[name] == 'date'
                arrays[name] = (
                    convert_to_datetimes(values) if is_date else values
                )
        table = pd.DataFrame(arrays, range(x.shape[0]))
        if self.clears_empty_rows:
            table = table[~mark_zero_rows(x)].reindex(table.index)
        return table, matrix

    def parse(self, table: pd.DataFrame | None) -> pd.DataFrame:
        """Returns the used columns as floats, UTC timestamps, case-folded
        categories, strings, token lists and vectors, without imputation."""
        arrays = {
            name: spec.convert_to_array(column)
            for name, (spec, column) in self._get_used_columns(table).items()
        }
        index = None if table is None else table.index
        return pd.DataFrame(arrays, index, copy=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the encoder's state as JSON-compatible values."""
        return serialize_encoding(
            self.columns, self.blocks, self.clears_empty_rows
        )

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> 'ColumnEncoder':
        """Restores an encoder from the result of :meth:`to_json`."""
        return cls(*deserialize_encoding(saved))

    def __repr__(self) -> str:
        used_count = sum(len(block.column_names) for block in self.blocks)
        return f'ColumnEncoder({used_count} of {len(self.columns)} columns)'

    def _get_used_columns(
        self, table: pd.DataFrame | None
    ) -> dict[str, tuple[ColumnSpec, pd.Series]]:
        columns = get_columns_by_name(table)
        # A case-insensitive match must not be another fitted column.
        unmatched_names = columns.keys() - self.uses.keys()

        def get_column(name: str) -> pd.Series:
            if name not in columns:
                name = find_column_name(name, unmatched_names)
            return columns[name]

        return {
            spec.name: (spec, get_column(spec.name))
            for spec in self.columns
            if spec.is_used
        }


def _infer_column_specs(
    input_columns: dict[str, pd.Series],
    columns: Iterable[Any] | None,
    ignore: Iterable[Any],
) -> dict[str, ColumnSpec]:
    selected_names = set(input_columns)
    if columns is not None:
        selected_names = find_column_names(columns, input_columns)
    ignored_names = find_column_names(ignore, input_columns)
    specs = {}
    for name, column in input_columns.items():
        if name in ignored_names:
            specs[name] = ColumnSpec(name, 'left out', Reason.IGNORED)
        elif name not in selected_names:
            specs[name] = ColumnSpec(name, 'left out', Reason.NOT_SELECTED)
        else:
            specs[name] = infer_column_type(name, column, columns is not None)
    boolean_names = [
        name for name, spec in specs.items() if spec.reason == Reason.BOOLEAN
    ]
    # As numbers, enough boolean columns form one sparse block.
    if len(boolean_names) >= MIN_BAG_COLUMNS:
        boolean_format = NumberFormat(parse_booleans=True)
        for name in boolean_names:
            specs[name] = ColumnSpec(name, 'number', format=boolean_format)
    return specs


def _concatenate_blocks(matrices: list[Matrix]) -> Matrix:
    """Returns a dense or a sparse matrix, depending only on column counts."""
    if len(matrices) == 1 and isinstance(matrices[0], np.ndarray):
        return matrices[0]  # Concatenation would copy it.
    column_count = sum(x.shape[1] for x in matrices)
    dense_column_count = sum(
        x.shape[1] for x in matrices if isinstance(x, np.ndarray)
    )
    if column_count > max(
        MAX_DENSE_COLUMNS, MAX_DENSE_EXPANSION * dense_column_count
    ):
        sparse_matrices = [scipy.sparse.csr_array(x) for x in matrices]
        return scipy.sparse.csr_array(
            scipy.sparse.hstack(sparse_matrices, 'csr')
        )
    return np.hstack(
        [x if isinstance(x, np.ndarray) else x.toarray() for x in matrices]
    )
