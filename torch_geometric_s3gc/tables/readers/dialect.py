"""Detects the delimiter, the comments and the preamble of delimited text.

DuckDB's sniffer does not try spaces, and silently drops irregular first rows.
"""

import csv
import re
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from ...utils.text import quote_value
from ..options import DELIMITERS, format_option
from .column_names import (
    ID_NAMES,
    find_columns,
    find_id_columns,
    has_source_and_target,
    is_header_row,
    is_number,
)

HEAD_ROW_COUNT = 200
MAX_PREAMBLE_ROWS = 20
MIN_NUMBERED_ROWS = 8  # Fewer consecutive integers may be ids by coincidence.
COMMENT_PREFIX = '[#%]'
UNAMBIGUOUS_COMMENT = r'[#%]([\s#%]|$)'  # Unlike '#tag', which may be an id.
SPREADSHEET_ERROR = r'#(N/A|[A-Z/0]+[!?])$'  # A value, although it has '#'.


class Row(NamedTuple):
    line_index: int
    fields: list[str]


class RowShape(NamedTuple):
    """The most common field count, and the fraction of rows that have it."""

    field_count: int
    fraction: float


class CsvDialect(NamedTuple):
    """The format of a delimited text file.

    Attributes:
        delimiter: The field delimiter. ``' '`` denotes any run of whitespace.
        first_line_index: The index of the line on which the table starts.
        head_rows: The first rows of the table, including any header.
        comment_pattern: Matches the first field of a comment line.
        preamble_lines: The lines above the table, except comments.
        comment_header: Column names from a comment directly above the table.
        omits_index_name: Whether the header line lacks the field of the row
            names, as in R's ``write.table``. ``head_rows`` has it as ``''``.
    """

    delimiter: str
    first_line_index: int
    head_rows: list[list[str]]
    comment_pattern: str
    preamble_lines: list[str]
    comment_header: list[str] | None
    omits_index_name: bool


def collapse_whitespace(text: str) -> str:
    """Collapses the whitespace between fields to one space."""
    if '"' in text:
        text = re.sub(
            r'("[^"\n]*")|[ \t]+', lambda match: match[1] or ' ', text
        )
    else:
        text = text.replace('\t', ' ')
        while '  ' in text:
            text = text.replace('  ', ' ')
    return text.replace('\n ', '\n').replace(' \n', '\n').strip(' ')


def detect_dialect(name: str, text: str, delimiter: str | None) -> CsvDialect:
    """Inspects ``text``, the first lines of the file ``name``."""
    lines = text.split('\n')
    rows_by_delimiter = {
        candidate: _parse_head_rows(lines, candidate)
        for candidate in ([delimiter] if delimiter else DELIMITERS.values())
    }
    delimiter = delimiter or _select_delimiter(rows_by_delimiter)
    rows = rows_by_delimiter[delimiter]

    comment_pattern = (
        UNAMBIGUOUS_COMMENT if delimiter.isspace() else r'[#%][\s#%]'
    )
    if _has_numeric_ids(rows):
        comment_pattern = COMMENT_PREFIX
        rows = [row for row in rows if not _may_be_comment(row)]
    if not rows:
        raise ValueError(f'{name} is empty')

    omits_index_name = _omits_index_name(rows, lines, delimiter)
    if omits_index_name:
        rows[0].fields.insert(0, '')
    field_count = _compute_row_shape(rows).field_count
    start = 0
    if not omits_index_name:
        start = _find_first_table_row(rows, field_count, delimiter)
    preamble = [row for row in rows[:start] if not _may_be_comment(row)]
    head_rows = [
        row.fields for row in rows[start:] if len(row.fields) == field_count
    ]
    for line_index, fields in preamble:
        if _is_malformed_row(fields, head_rows):
            raise make_field_count_error(
                name, line_index + 1, lines[line_index], head_rows
            )
    first_line_index = rows[start].line_index
    return CsvDialect(
        delimiter,
        first_line_index,
        head_rows,
        comment_pattern,
        [lines[row.line_index] for row in preamble],
        _parse_comment_header(lines[:first_line_index], delimiter, field_count),
        omits_index_name,
    )


def make_field_count_error(
    name: str, line_number: int, line: str, head_rows: list[list[str]]
) -> ValueError:
    hint = ''
    has_unique_ids = len({row[0] for row in head_rows}) == len(head_rows)
    if has_unique_ids and not is_header_row(head_rows[0]):
        hint = (
            f'. If the file is an adjacency list, pass '
            f'{format_option("format", "adjlist")}'
        )
    return ValueError(
        f'Line {line_number} of {name} does not have {len(head_rows[0])} '
        f'fields, as other lines do: {quote_value(line.strip())}{hint}'
    )


def _parse_head_rows(lines: list[str], delimiter: str) -> list[Row]:
    """Returns the first rows, except blank lines and unambiguous comments."""
    data_lines = (
        '' if re.match(UNAMBIGUOUS_COMMENT, line.lstrip()) else line
        for line in lines
    )
    is_whitespace = delimiter == ' '
    reader = csv.reader(
        map(collapse_whitespace, data_lines) if is_whitespace else data_lines,
        delimiter=delimiter,
        skipinitialspace=not is_whitespace,
    )
    rows: list[Row] = []
    line_index = 0
    with suppress(csv.Error):  # A field over the size limit ends the sample.
        for fields in reader:
            if any(fields := [field.strip() for field in fields]):
                rows.append(Row(line_index, fields))
            line_index = reader.line_num
            if len(rows) == HEAD_ROW_COUNT:
                break
    return rows


def _may_be_comment(row: Row) -> bool:
    return re.match(COMMENT_PREFIX, row.fields[0]) is not None


def _has_numeric_ids(rows: list[Row]) -> bool:
    """If the ids are numbers, a field such as ``#tag`` starts a comment."""
    first_fields = [row.fields[0] for row in rows if not _may_be_comment(row)]
    return (
        len(first_fields) > 1
        and all(map(is_number, first_fields[len(first_fields) // 2 :]))
        and not any(re.match(SPREADSHEET_ERROR, row.fields[0]) for row in rows)
    )


def _compute_row_shape(rows: list[Row]) -> RowShape:
    frequencies = Counter(len(row.fields) for row in rows)
    field_count = max(
        frequencies,
        key=lambda length: (frequencies[length], length > 1),
        default=1,
    )
    return RowShape(field_count, frequencies[field_count] / max(len(rows), 1))


def _select_delimiter(rows_by_delimiter: dict[str, list[Row]]) -> str:
    """Selects the delimiter that yields a conventional header, or else the one
    that yields the most consistent field count."""
    shapes = {
        delimiter: _compute_row_shape(rows)
        for delimiter, rows in rows_by_delimiter.items()
    }
    for delimiter, rows in rows_by_delimiter.items():
        for _, fields in rows[:MAX_PREAMBLE_ROWS]:
            is_full_row = len(fields) == shapes[delimiter].field_count > 1
            if is_full_row and is_header_row(fields):
                return delimiter

    space_shape = shapes.pop(' ')
    fractions = {
        delimiter: shape.fraction
        for delimiter, shape in shapes.items()
        if shape.field_count > 1
    }
    if not fractions:
        is_id_list = any(
            find_columns(row.fields, ID_NAMES)
            for row in rows_by_delimiter[','][:1]
        )
        return ' ' if space_shape.field_count > 1 and not is_id_list else ','

    best_delimiter = max(fractions, key=fractions.__getitem__)
    commas_are_decimal = (
        best_delimiter == ','
        and space_shape.field_count > 2
        and space_shape.fraction >= fractions[',']
        and _has_only_decimal_commas(rows_by_delimiter[' '][-1].fields)
    )
    mixes_tabs_and_spaces = (
        best_delimiter == '\t'
        and space_shape.field_count == 2
        and space_shape.fraction > fractions['\t']
    )
    if commas_are_decimal or mixes_tabs_and_spaces:
        return ' '
    return best_delimiter


def _has_only_decimal_commas(fields: list[str]) -> bool:
    return all(re.fullmatch(r'[^,]*|-?\d+,\d+', field) for field in fields)


def _omits_index_name(
    rows: list[Row], lines: list[str], delimiter: str
) -> bool:
    """Recognizes a header with one field fewer than all rows, whose first
    fields are row names."""
    header, *data_rows = rows
    row_names = [row.fields[0] for row in data_rows]
    field_counts = {len(row.fields) for row in data_rows}
    if (
        field_counts != {len(header.fields) + 1}
        or len(set(row_names)) < len(row_names)
        or _may_be_comment(header)
    ):
        return False
    is_quoted = all(lines[row.line_index].startswith('"') for row in rows)
    if len(header.fields) == 1:  # This is more often a title.
        return is_quoted and delimiter == ' '
    repeats_header = row_names == header.fields[: len(row_names)]
    is_numbered = (
        len(row_names) >= MIN_NUMBERED_ROWS
        and row_names == [str(index + 1) for index in range(len(row_names))]
        and not any(map(is_number, header.fields))
    )
    return is_quoted or repeats_header or is_numbered and delimiter != ','


def _find_first_table_row(
    rows: list[Row], field_count: int, delimiter: str
) -> int:
    """Returns the index in ``rows`` of the first row after the preamble."""
    full_row_indices = [
        index
        for index, row in enumerate(rows)
        if len(row.fields) == field_count
    ]
    for index, next_index in zip(
        full_row_indices[:MAX_PREAMBLE_ROWS], full_row_indices[1:]
    ):
        (line_index, fields), next_row = rows[index], rows[next_index]
        if field_count == 1 or is_header_row(fields) or is_number(fields[0]):
            return index
        precedes_blank_line = next_row.line_index > line_index + 1
        precedes_header = any(
            is_header_row(row.fields)
            for row in rows[next_index:MAX_PREAMBLE_ROWS]
        )
        may_be_sentence = delimiter == ' ' and index == 0
        is_title_above_header = precedes_header and (
            precedes_blank_line or not all(fields) or may_be_sentence
        )
        is_single_field_title = _has_one_value(fields) and (
            precedes_blank_line or bool(find_id_columns(next_row.fields))
        )
        if not (is_title_above_header or is_single_field_title):
            return index
    return full_row_indices[min(MAX_PREAMBLE_ROWS, len(full_row_indices) - 1)]


def _has_one_value(fields: list[str]) -> bool:
    return sum(map(bool, fields)) == 1


def _is_malformed_row(fields: list[str], head_rows: list[list[str]]) -> bool:
    """Returns whether a row above the table is a header or a data row with the
    wrong field count, as opposed to a title."""
    if is_header_row(head_rows[0]) or _has_one_value(fields):
        return False
    starts_with_id = is_number(fields[0]) or any(
        fields[0] in row[:2] for row in head_rows
    )
    ids_may_be_words = not is_number(head_rows[-1][0])
    lacks_one_field = len(fields) == len(head_rows[0]) - 1
    return (
        is_header_row(fields)
        or starts_with_id
        or ids_may_be_words
        or lacks_one_field
    )


def _parse_comment_header(
    lines_above: list[str], delimiter: str, field_count: int
) -> list[str] | None:
    if not lines_above or not re.match(COMMENT_PREFIX, lines_above[-1]):
        return None
    comment = lines_above[-1].lstrip('#% ')
    for _, fields in _parse_head_rows([comment], delimiter):
        if len(fields) == field_count and (
            has_source_and_target(fields) or find_columns(fields[:2], ID_NAMES)
        ):
            return fields
    return None
