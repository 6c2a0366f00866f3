"""Loads delimited text into DuckDB, with every field as a string."""

import csv
import glob
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from ...io.database import TemporaryDatabase
from ...utils.text import format_error, quote_value
from .dialect import (
    COMMENT_PREFIX,
    CsvDialect,
    collapse_whitespace,
    detect_dialect,
    make_field_count_error,
)
from .files import MAX_LINE_BYTES, InputFile
from .table import CHUNK_FIELD_COUNT, SqlTable

BLOCK_LENGTH = 2**20  # Characters.
# DuckDB allocates buffers for 2,048 rows per column and operator. Wider rows
# are therefore stored in one column, joined by FIELD_SEPARATOR.
MAX_SQL_COLUMN_COUNT = 64
FIELD_SEPARATOR = '\x1f'
MAX_REGEX_REPETITIONS = 1000  # The limit of DuckDB's regular expressions.


class DelimitedTable(SqlTable):
    """A text table. :meth:`with_header` makes its first row the header."""

    dialect: CsvDialect

    def __init__(
        self,
        database: TemporaryDatabase,
        name: str,
        sql_name: str,
        dialect: CsvDialect,
        notes: list[str],
        has_header_row: bool = False,
    ) -> None:
        first_row = dialect.head_rows[0]
        labels = first_row if has_header_row else dialect.comment_header
        super().__init__(
            database,
            name,
            labels or [''] * len(first_row),
            sql_name,
            ['VARCHAR'] * len(first_row),
            int(has_header_row),
        )
        self.dialect, self.notes = dialect, notes
        self.has_header = labels is not None

    def with_header(self, has_header: bool) -> 'DelimitedTable':
        return DelimitedTable(
            self.database,
            self.name,
            self.sql_name,
            self.dialect,
            self.notes,
            has_header,
        )

    def _build_field_sql(self, column: int) -> str:
        return _build_field_sql(column, self.column_count)

    def _fetch_page(self, page: str) -> pd.DataFrame:
        arrays = self.database.fetch_arrays(f'FROM {page}')
        row_count = len(arrays['c0'])
        values = np.empty((row_count, self.column_count), object)
        if self.column_count > MAX_SQL_COLUMN_COUNT:
            for row, line in enumerate(arrays['c0'].tolist()):
                if line is not None:
                    values[row] = _mask_blanks(line.split(FIELD_SEPARATOR))
        else:
            for column, array in enumerate(arrays.values()):
                values[:, column] = _mask_blanks(array.tolist())
        return pd.DataFrame(
            values, columns=self.column_names, dtype=object, copy=False
        )


def load_delimited_file(
    database: TemporaryDatabase, file: InputFile, delimiter: str | None
) -> DelimitedTable:
    with file.open_text() as stream:
        blocks = _iterate_blocks(file.name, stream)
        head = next(blocks, '').removeprefix('\ufeff')
        if '\0' in head:
            raise file.make_encoding_error()
        return load_delimited_text(database, file.name, head, blocks, delimiter)


def load_delimited_text(
    database: TemporaryDatabase,
    name: str,
    head: str,
    blocks: Iterator[str],
    delimiter: str | None,
) -> DelimitedTable:
    """Loads the lines of ``head`` and of ``blocks``, through a temporary copy
    in UTF-8 that has no preamble."""
    dialect = detect_dialect(name, head, delimiter)
    head = head.split('\n', dialect.first_line_index)[-1]
    if dialect.omits_index_name:
        head = f'""{dialect.delimiter}{head}'
    blocks = itertools.chain([head], blocks)
    if dialect.delimiter == ' ':
        blocks = map(collapse_whitespace, blocks)
    path = database.directory / 'table.txt'
    with path.open('w', encoding='utf-8', newline='') as copy:
        copy.writelines(blocks)

    is_wide = len(dialect.head_rows[0]) > MAX_SQL_COLUMN_COUNT
    load = _load_joined_rows if is_wide else _load_columns
    sql_name = load(database, name, path, dialect)
    path.unlink()

    notes = []
    if lines := dialect.preamble_lines:
        notes.append(
            f'Skipped {len(lines)} line(s) above the table in {name}, from '
            f'{quote_value(lines[0])}.'
        )
    sql_name, comment = _remove_comments(database, sql_name, dialect)
    if comment is not None:
        notes.append(
            f'Skipped comments in {name}, such as {quote_value(comment)}.'
        )
    return DelimitedTable(database, name, sql_name, dialect, notes)


def _iterate_blocks(name: str, stream: IO[str]) -> Iterator[str]:
    """Yields blocks of complete lines."""
    while block := stream.read(BLOCK_LENGTH):
        remainder = stream.readline(MAX_LINE_BYTES)
        last_line_length = len(block) - block.rfind('\n') - 1 + len(remainder)
        if last_line_length > MAX_LINE_BYTES:
            raise _make_line_length_error(name)
        yield block + remainder


def _load_columns(
    database: TemporaryDatabase, name: str, path: Path, dialect: CsvDialect
) -> str:
    """Returns a table with one column per field, without blank rows."""
    import duckdb

    columns = [f'c{index}' for index in range(len(dialect.head_rows[0]))]
    query = f"""
        FROM read_csv(
            ?, columns = ?, delim = ?, quote = '"', escape = '"',
            new_line = '\\n', header = false, auto_detect = false,
            hive_partitioning = false, max_line_size = {MAX_LINE_BYTES},
            store_rejects = true
        )
        WHERE CASE WHEN c0 >= '!' THEN true
            ELSE trim(concat({', '.join(columns)})) != '' END
    """
    try:
        sql_name = database.create_table(
            query,
            glob.escape(str(path)),
            dict.fromkeys(columns, 'VARCHAR'),
            dialect.delimiter,
        )
    except duckdb.InvalidInputException as error:
        raise ValueError(
            f'{name} is not a table: {format_error(error)}'
        ) from None
    comment_line = rf'^\s*{COMMENT_PREFIX}[^\n]*\s*$'
    blank_line = rf'^[\s{re.escape(dialect.delimiter)}]*$'
    rejected_row = database.fetch_one(
        """
        SELECT line, csv_line, error_type FROM reject_errors
        WHERE NOT regexp_matches(csv_line, ?) ORDER BY line, error_type DESC
        LIMIT 1
        """,
        f'{comment_line}|{blank_line}',
    )
    database.execute('DROP TABLE reject_errors; DROP TABLE reject_scans')
    if rejected_row is None:
        return sql_name
    line_number, line, error_type = rejected_row
    line_number += dialect.first_line_index
    if 'SIZE' in error_type:
        raise _make_line_length_error(name)
    if 'COLUMNS' in error_type:
        raise make_field_count_error(name, line_number, line, dialect.head_rows)
    raise ValueError(
        f'Line {line_number} of {name} has an unclosed quote, or text after a '
        f'closing quote: {quote_value(line.strip())}'
    )


def _load_joined_rows(
    database: TemporaryDatabase, name: str, path: Path, dialect: CsvDialect
) -> str:
    """Returns a table with each row in the one column ``c0``."""
    sql_name = database.create_table("SELECT '' AS c0 WHERE false")
    batch_size = max(CHUNK_FIELD_COUNT // len(dialect.head_rows[0]), 1)
    with path.open(encoding='utf-8', newline='') as stream:
        rows = _iterate_joined_rows(name, stream, dialect)
        for batch in itertools.batched(rows, batch_size):  # noqa: B911
            database.insert_arrays(sql_name, {'c0': np.array(batch, object)})
    return sql_name


def _iterate_joined_rows(
    name: str, stream: IO[str], dialect: CsvDialect
) -> Iterator[str]:
    reader = csv.reader(
        stream,
        delimiter=dialect.delimiter,
        skipinitialspace=dialect.delimiter != ' ',
        strict=True,
    )
    separator_count = len(dialect.head_rows[0]) - 1
    try:
        for fields in reader:
            if not any(map(str.strip, fields)):
                continue
            row = FIELD_SEPARATOR.join(fields)
            if row.count(FIELD_SEPARATOR) == separator_count:
                yield row
            elif not re.match(COMMENT_PREFIX, row.lstrip()):
                raise make_field_count_error(
                    name,
                    reader.line_num + dialect.first_line_index,
                    dialect.delimiter.join(fields),
                    dialect.head_rows,
                )
    except csv.Error as error:
        raise ValueError(
            f'Line {reader.line_num + dialect.first_line_index} of {name} has '
            f'an invalid quote or an oversized field: {error}'
        ) from None


def _remove_comments(
    database: TemporaryDatabase, sql_name: str, dialect: CsvDialect
) -> tuple[str, str | None]:
    """Returns a table without comment rows, and one removed comment. DuckDB's
    ``comment`` option would also truncate ids such as ``C#``."""
    field = _build_field_sql(0, len(dialect.head_rows[0]))
    is_comment = f"{field} < '&' AND regexp_matches({field}, ?)"
    pattern = rf'^\s*{dialect.comment_pattern}'
    (comment,) = database.fetch_one(
        f'SELECT min({field}) FROM {sql_name} WHERE {is_comment}', pattern
    )
    if comment is not None:
        sql_name = database.create_table(
            f'FROM {sql_name} WHERE ({is_comment}) IS NOT true', pattern
        )
    return sql_name, comment


def _build_field_sql(column: int, column_count: int) -> str:
    if column_count <= MAX_SQL_COLUMN_COUNT:
        return f'c{column}'
    if column > MAX_REGEX_REPETITIONS:
        return f"split_part(c0, '{FIELD_SEPARATOR}', {column + 1})"
    # Unlike split_part, this does not materialize all fields of 2,048 rows.
    field = f'[^{FIELD_SEPARATOR}]*'
    pattern = f'^(?:{field}{FIELD_SEPARATOR}){{{column}}}({field})'
    return f"regexp_extract(c0, '{pattern}', 1)"


def _mask_blanks(fields: list[str | None]) -> list[str | None]:
    return [
        field if field and not field.isspace() else None for field in fields
    ]


def _make_line_length_error(name: str) -> ValueError:
    return ValueError(
        f'{name} has a line longer than the limit of {MAX_LINE_BYTES:,} bytes, '
        f'or an unclosed quote'
    )
