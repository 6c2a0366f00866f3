"""Loads a worksheet as delimited text, so that the same rules apply to it."""

import io
import warnings
from typing import Any

import pandas as pd

from ...io.database import TemporaryDatabase
from ...utils.text import format_names, match_column_name, quote_value
from ..options import format_option
from .column_names import find_columns
from .delimited import DelimitedTable, load_delimited_text
from .files import InputFile, convert_parser_errors

# The conventional worksheet names for each option that selects a worksheet.
SHEET_NAMES = {
    'sheet': ('edges', 'edge', 'edgelist', 'links'),
    'nodes_sheet': ('nodes', 'node', 'nodelist', 'vertices'),
}
SIGNIFICANT_DIGITS = 15  # Excel rounds numbers to this precision.


def load_worksheet(
    database: TemporaryDatabase,
    file: InputFile,
    sheet_name: str | None,
    option: str,
) -> DelimitedTable:
    """``sheet_name`` is the value of ``option``, a key of ``SHEET_NAMES``."""
    with convert_parser_errors(file, 'an Excel workbook'):
        sheets = _read_sheets(file)
    sheet_name = _select_sheet(file, list(sheets), sheet_name, option)
    frame = sheets[sheet_name]
    frame = frame.loc[:, (frame != '').any()].map(_format_value)
    text = frame.to_csv(header=False, index=False, lineterminator='\n')
    table = load_delimited_text(
        database, file.name, io.StringIO(text, None).read(), iter(()), ','
    )
    if len(sheets) > 1:
        table.notes.append(
            f'Read the worksheet {quote_value(sheet_name)} of {file.name}.'
        )
    return table


def _read_sheets(file: InputFile) -> dict[str, pd.DataFrame]:
    """Returns the worksheets that are not empty."""
    with file.path.open('rb') as stream, warnings.catch_warnings():
        warnings.filterwarnings('ignore', module='openpyxl')  # About styles.
        sheets = pd.read_excel(
            stream,
            sheet_name=None,
            header=None,
            dtype=object,
            na_filter=False,
            engine='openpyxl',
        )
    return {name: frame for name, frame in sheets.items() if frame.size}


def _select_sheet(
    file: InputFile, names: list[str], sheet_name: str | None, option: str
) -> str:
    if not names:
        raise ValueError(f'{file.name} is empty')
    if sheet_name is not None:
        if match := match_column_name(sheet_name, names):
            return match
    elif len(names) == 1:
        return names[0]
    elif len(indices := find_columns(names, SHEET_NAMES[option])) == 1:
        return names[indices[0]]
    raise ValueError(
        f'{file.name} has the worksheets {format_names(names)}. Select one '
        f'with {format_option(option)}'
    )


def _format_value(value: Any) -> Any:
    """Writes a number that Excel has rounded in scientific notation, so that
    it is rejected as an id."""
    if isinstance(value, int | float) and abs(value) >= 10**SIGNIFICANT_DIGITS:
        return f'{value:.{SIGNIFICANT_DIGITS - 1}E}'
    return value
