"""Loads a Parquet file, or a directory of Parquet parts, into DuckDB."""

import glob
from pathlib import Path

from ...io.database import TemporaryDatabase
from ...utils.text import format_error
from .files import InputFile, check_column_count
from .format_detection import PARQUET_SIGNATURE
from .table import SqlTable


def load_parquet(database: TemporaryDatabase, file: InputFile) -> SqlTable:
    import duckdb

    paths = _find_parts(file) if file.path.is_dir() else [file.path]
    patterns = [glob.escape(str(path.absolute())) for path in paths]
    is_partitioned = any(
        '=' in str(path.relative_to(file.path).parent) for path in paths
    )
    scan = f"""read_parquet(
        ?, hive_partitioning = {is_partitioned}, union_by_name = true
    )"""
    try:
        columns = database.fetch_all(f'DESCRIBE FROM {scan}', patterns)
        check_column_count(file.name, len(columns))
        labels, sql_types, *_ = zip(*columns)
        aliases = [f'c{index}' for index in range(len(columns))]
        expressions = map(_build_column_sql, aliases, sql_types)
        sql_name = database.create_table(
            f"""SELECT {', '.join(expressions)}
            FROM {scan} AS parts({', '.join(aliases)})""",
            patterns,
        )
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error as error:
        raise ValueError(
            f'{file.name} cannot be read as Parquet: {format_error(error)}'
        ) from None
    return SqlTable(database, file.name, labels, sql_name, sql_types)


def _find_parts(directory: InputFile) -> list[Path]:
    """Skips metadata, whose names start with ``_`` or ``.`` by convention."""
    paths = [
        path
        for path in sorted(directory.path.rglob('*'))
        if not any(
            component.startswith(('_', '.'))
            for component in path.relative_to(directory.path).parts
        )
        and path.is_file()
        and _is_parquet_file(path)
    ]
    if not paths:
        raise ValueError(
            f"'{directory.path}' is a directory without Parquet files. Pass "
            f'the path of a file'
        )
    return paths


def _is_parquet_file(path: Path) -> bool:
    with path.open('rb') as stream:
        signature = stream.read(len(PARQUET_SIGNATURE))
    return signature == PARQUET_SIGNATURE or path.suffix == '.parquet'


def _build_column_sql(alias: str, sql_type: str) -> str:
    """Replaces infinite dates, which pandas cannot represent, by NULL."""
    if sql_type.startswith(('DATE', 'TIMESTAMP')) and '[' not in sql_type:
        return f'CASE WHEN isfinite({alias}) THEN {alias} END AS {alias}'
    return alias
