"""One interface for DuckDB tables and DataFrames."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ...io.database import TemporaryDatabase
from ..id_keys import (
    SIGNIFICAND_BITS,
    IdKeys,
    build_key_sql,
    compute_keys,
    make_inexact_id_error,
)
from .column_names import (
    PARQUET_INDEX_NAME,
    build_column_names,
    find_id_columns,
    is_unnamed,
)

if TYPE_CHECKING:
    from .dialect import CsvDialect

INDEX_COLUMN = -1  # The column index that denotes the index of a DataFrame.
SAMPLE_ROW_COUNT = 500
CHUNK_FIELD_COUNT = 2**20
MAX_ID_CANDIDATES = 8


class Table(ABC):
    """An input table. Queries reference its columns by index, so that no SQL
    contains a column name of the input.

    Attributes:
        name: The name of the table in messages.
        row_count: The number of rows, without the header.
        labels: The column labels of the input.
        column_names: Unique strings for ``labels``.
        unnamed_columns: The columns whose name is empty or generated.
        has_header: Whether ``column_names`` come from the input.
        dialect: The dialect of a text table, whose first row may be a header.
        notes: Log messages about skipped parts of the input.
    """

    dialect: 'CsvDialect | None' = None

    def __init__(
        self,
        database: TemporaryDatabase,
        name: str,
        labels: Sequence[object],
        row_count: int,
    ) -> None:
        self.database, self.name, self.row_count = database, name, row_count
        self.labels, self.column_names = labels, build_column_names(labels)
        self.unnamed_columns = {
            column for column, label in enumerate(labels) if is_unnamed(label)
        }
        self.has_header = True
        self.notes: list[str] = []

    @property
    def column_count(self) -> int:
        return len(self.column_names)

    @abstractmethod
    def select(
        self, id_columns: Sequence[int], value_column: int | None = None
    ) -> str:
        """Returns a subquery with the row index as ``row``, the keys of
        ``id_columns`` as ``id0``, ``id1``, ..., and ``value_column`` in its own
        type as ``value``."""

    @abstractmethod
    def iterate_rows(
        self, order_query: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        """Yields chunks of the rows that ``order_query`` lists as ``row``,
        sorted by its ``output_index``. A NULL gives a row of missing values."""

    def iterate_chunks(
        self, row_count: int | None = None
    ) -> Iterator[pd.DataFrame]:
        """Yields chunks of the first ``row_count`` rows, by default of all."""
        stop = min(self.row_count, row_count or self.row_count)
        return self.iterate_rows(
            f'SELECT range AS output_index, range AS row FROM range({stop})',
            max(CHUNK_FIELD_COUNT // max(self.column_count, 1), 1),
        )

    def to_frame(self, row_count: int | None = None) -> pd.DataFrame:
        return pd.concat(self.iterate_chunks(row_count), ignore_index=True)

    def with_header(self, has_header: bool) -> 'Table':
        """Returns a text table with or without its first row as the header.
        Other tables declare their header and return themselves."""
        return self

    def sample_values(self, column: int) -> dict[int, str]:
        """Maps evenly spaced row indices to their values, if not empty."""
        rows = self.database.fetch_all(f"""
            SELECT row, trim(value::VARCHAR) AS field
            FROM {self.select([], column)}
            WHERE row % {self._sample_stride} = 0
        """)
        return {row: field for row, field in rows if field}

    def read_keys(self, column: int) -> list[str]:
        """Returns the key of each row, or ``''`` for a missing id."""
        query = f"SELECT coalesce(trim(id0), '') FROM {self.select([column])}"
        return self.database.fetch_column(query).tolist()

    def get_original_ids(self, column: int) -> dict[str, Any]:
        """Maps the keys of ``column`` to the caller's Python objects."""
        return {}

    def get_id_candidates(self) -> list[int]:
        """Returns the columns that may hold node ids, the most likely first."""
        columns = find_id_columns(self.column_names)[:MAX_ID_CANDIDATES]
        if PARQUET_INDEX_NAME in self.column_names:
            columns.append(self.column_names.index(PARQUET_INDEX_NAME))
        columns += self._get_default_id_columns()
        return [
            column
            for column in dict.fromkeys(columns)
            if column < self.column_count
        ]

    @property
    def index_name(self) -> object:
        return None

    @property
    def has_index_labels(self) -> bool:
        """Whether ``INDEX_COLUMN`` holds more than the row indices."""
        return False

    @property
    def _sample_stride(self) -> int:
        """An odd stride, so that alternating rows are sampled too."""
        return self.row_count // SAMPLE_ROW_COUNT | 1

    def _get_default_id_columns(self) -> list[int]:
        has_index = self.has_header and 0 in self.unnamed_columns
        return [0, 1] if has_index else [0]


class SqlTable(Table):
    """The DuckDB table ``sql_name``, with the columns ``c0``, ``c1``, ... of
    ``sql_types``. Its first ``first_row`` rows are not data."""

    def __init__(
        self,
        database: TemporaryDatabase,
        name: str,
        labels: Sequence[object],
        sql_name: str,
        sql_types: Sequence[str],
        first_row: int = 0,
    ) -> None:
        row_count = max(database.count_rows(sql_name) - first_row, 0)
        super().__init__(database, name, labels, row_count)
        self.sql_name, self.sql_types = sql_name, sql_types
        self.first_row = first_row

    def select(
        self, id_columns: Sequence[int], value_column: int | None = None
    ) -> str:
        expressions = [f'rowid - {self.first_row} AS row']
        for index, column in enumerate(id_columns):
            self._check_float_ids(column)
            field = self._build_field_sql(column)
            key = build_key_sql(field, self.sql_types[column])
            expressions.append(f'{key} AS id{index}')
        if value_column is not None:
            expressions.append(
                f'{self._build_field_sql(value_column)} AS value'
            )
        return (
            f'(SELECT {", ".join(expressions)} FROM {self.sql_name} '
            f'WHERE rowid >= {self.first_row})'
        )

    def iterate_rows(
        self, order_query: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        query = f"""
            SELECT data.* FROM ({order_query}) AS selection
            LEFT JOIN {self.sql_name} AS data
                ON data.rowid = selection.row + {self.first_row}
            ORDER BY selection.output_index
        """
        for page in self.database.iterate_pages(query, chunk_size):
            yield self._fetch_page(page)

    def _build_field_sql(self, column: int) -> str:
        return f'c{column}'

    def _fetch_page(self, page: str) -> pd.DataFrame:
        frame = self.database.execute(f'FROM {page}').df()
        for label, sql_type in zip(frame.columns, self.sql_types):
            if sql_type.endswith(']'):
                frame[label] = frame[label].map(_convert_to_list)
        return frame.set_axis(self.column_names, axis=1)

    def _check_float_ids(self, column: int) -> None:
        if bit_count := SIGNIFICAND_BITS.get(self.sql_types[column]):
            inexact_row = self.database.fetch_one(f"""
                SELECT c{column} FROM {self.sql_name}
                WHERE abs(c{column}) >= {2**bit_count} AND NOT isnan(c{column})
            """)
            if inexact_row:
                raise make_inexact_id_error(self.name, inexact_row[0])


class DataFrameTable(Table):
    """A DataFrame, of which only ids and weights are copied into DuckDB. With
    ``restores_ids``, the result has its ids as Python objects, not as keys."""

    def __init__(
        self,
        database: TemporaryDatabase,
        name: str,
        frame: pd.DataFrame,
        restores_ids: bool = True,
    ) -> None:
        super().__init__(database, name, list(frame.columns), len(frame))
        self.frame, self.restores_ids = frame, restores_ids
        self.has_header = list(frame.columns) != list(range(frame.shape[1]))
        self._keys: dict[int, IdKeys] = {}

    def select(
        self, id_columns: Sequence[int], value_column: int | None = None
    ) -> str:
        arrays = {'row': np.arange(self.row_count)}
        for index, column in enumerate(id_columns):
            arrays[f'id{index}'] = self._get_keys(column).keys
        if value_column is not None:
            values = self._get_series(value_column)
            if values.dtype.kind in 'biuf':
                arrays['value'] = values.to_numpy(float, na_value=np.nan)
            else:
                strings = values.astype(str).to_numpy(object)
                arrays['value'] = np.where(values.isna(), '', strings)
        return self.database.create_table_from_arrays(arrays)

    def iterate_rows(
        self, order_query: str, chunk_size: int
    ) -> Iterator[pd.DataFrame]:
        frame = self.frame.set_axis(self.column_names, axis=1)
        frame = frame.reset_index(drop=True)
        for rows in iterate_row_indices(self.database, order_query, chunk_size):
            yield frame.reindex(rows).reset_index(drop=True)

    def sample_values(self, column: int) -> dict[int, str]:
        values = self._get_series(column).reset_index(drop=True)
        strings = values.iloc[:: self._sample_stride].dropna().map(str)
        return {
            row: string.strip()
            for row, string in strings.items()
            if string.strip()
        }

    def get_original_ids(self, column: int) -> dict[str, Any]:
        return self._get_keys(column).original_ids if self.restores_ids else {}

    @property
    def index_name(self) -> object:
        return self.frame.index.name

    @property
    def has_index_labels(self) -> bool:
        return not self.frame.index.equals(pd.RangeIndex(self.row_count))

    def _get_default_id_columns(self) -> list[int]:
        index = self.frame.index
        first_columns = [0] if self.column_count else []
        if first_columns and _has_fractions(self._get_series(0)):
            first_columns = []
        if index.name is not None or index.dtype.kind not in 'iu':
            return [INDEX_COLUMN, *first_columns]
        return [*first_columns, INDEX_COLUMN]

    def _get_series(self, column: int) -> pd.Series:
        if column == INDEX_COLUMN:
            return pd.Series(self.frame.index.to_flat_index())
        return self.frame.iloc[:, column]

    def _get_keys(self, column: int) -> IdKeys:
        if column not in self._keys:
            series = self._get_series(column)
            self._keys[column] = compute_keys(self.name, series)
        return self._keys[column]


class IndexedTable(DataFrameTable):
    """A node table whose index always contains the node ids."""

    def get_id_candidates(self) -> list[int]:
        return [INDEX_COLUMN]


class GraphFrames(NamedTuple):
    """A graph from a format that declares its nodes and endpoints.

    Attributes:
        edges: ``source``, ``target`` and the edge attributes.
        nodes: The node attributes, indexed by id.
        notes: Log messages about how the input was interpreted.
        type_names: The types of the sources and of the targets, if they differ.
    """

    edges: pd.DataFrame
    nodes: pd.DataFrame
    notes: tuple[str, ...] = ()
    type_names: tuple[str, ...] = ()


def build_object_index(ids: Sequence[Any] | np.ndarray) -> pd.Index:
    """Returns an index that keeps tuples and mixed types as they are."""
    return pd.Index(pd.Series(list(ids), dtype=object))


def iterate_row_indices(
    database: TemporaryDatabase, order_query: str, chunk_size: int
) -> Iterator[np.ndarray]:
    """Yields chunks of the ``row`` of ``order_query``, sorted by its
    ``output_index``, with -1 for NULL."""
    query = f"""
        SELECT coalesce(row, -1) AS row FROM ({order_query})
        ORDER BY output_index
    """
    for arrays in database.iterate_arrays(query, chunk_size):
        yield arrays['row']


def _has_fractions(values: pd.Series) -> bool:
    return values.dtype.kind == 'f' and bool((values.dropna() % 1 != 0).any())


def _convert_to_list(value: Any) -> list | None:
    """A NULL element, which DuckDB masks, becomes ``None``."""
    return value.tolist() if isinstance(value, np.ndarray) else None
