"""The DuckDB connection, and a temporary database for sorts and joins."""

import errno
import itertools
import shutil
import signal
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .disk import format_bytes

OFFLINE_CONFIG = {
    'autoinstall_known_extensions': False,
    'autoload_known_extensions': False,
}
CHUNK_ROW_COUNT = 2**19
BYTES_PER_THREAD = 200 * 10**6
CHUNK_RESERVE_BYTES = 50 * 10**6  # For the chunks that Python holds.
TRACKED_MEMORY_FRACTION = 0.75  # DuckDB does not track all its allocations.


class TemporaryDatabase:
    """A DuckDB connection whose tables have generated names.

    Args:
        connection: The connection.
        directory: A directory for temporary files, deleted with the database.
    """

    def __init__(self, connection: Any, directory: Path) -> None:
        self.connection, self.directory = connection, directory
        self._table_numbers = itertools.count()

    def execute(self, query: str, *parameters: Any) -> Any:
        return self.connection.execute(query, parameters)

    def fetch_all(self, query: str, *parameters: Any) -> list[Any]:
        return self.execute(query, *parameters).fetchall()

    def fetch_one(self, query: str, *parameters: Any) -> Any:
        """Returns the first row, or ``None`` if there is no row."""
        rows = self.fetch_all(f'FROM ({query}) LIMIT 1', *parameters)
        return rows[0] if rows else None

    def fetch_arrays(self, query: str) -> dict[str, np.ndarray]:
        """Returns one array per column."""
        return self.execute(query).fetchnumpy()

    def fetch_column(self, query: str) -> np.ndarray:
        """Returns the result of a query that has one column."""
        (values,) = self.fetch_arrays(query).values()
        return values

    def count_rows(self, table: str) -> int:
        """Counts the rows of a table or of a subquery in parentheses."""
        return self.fetch_one(f'SELECT count(*) FROM {table}')[0]

    def create_table(self, query: str, *parameters: Any) -> str:
        """Stores the result of ``query`` in order; returns the table name."""
        table = f'table_{next(self._table_numbers)}'
        self.execute(f'CREATE TABLE {table} AS {query}', *parameters)
        return table

    def create_table_from_arrays(
        self, columns: Mapping[str, np.ndarray]
    ) -> str:
        """Stores arrays of numbers or strings; returns the table name."""
        with self._register_arrays(columns) as query:
            return self.create_table(query)

    def insert_arrays(
        self, table: str, columns: Mapping[str, np.ndarray]
    ) -> None:
        """Appends arrays to the columns of ``table`` that have their names."""
        with self._register_arrays(columns) as query:
            self.execute(f'INSERT INTO {table} BY NAME {query}')

    def iterate_pages(self, query: str, row_count: int) -> Iterator[str]:
        """Yields one subquery per ``row_count`` rows of the result, in order.
        An empty result yields one empty page."""
        table = self.create_table(query)
        for start in range(0, max(self.count_rows(table), 1), row_count):
            stop = start + row_count
            yield f'(FROM {table} WHERE rowid >= {start} AND rowid < {stop})'
        self.execute(f'DROP TABLE {table}')

    def iterate_arrays(
        self, query: str, row_count: int | None = None
    ) -> Iterator[dict[str, np.ndarray]]:
        """Yields each page of the result as one array per column."""
        for page in self.iterate_pages(query, row_count or CHUNK_ROW_COUNT):
            yield self.fetch_arrays(f'FROM {page}')

    @contextmanager
    def _register_arrays(
        self, columns: Mapping[str, np.ndarray]
    ) -> Iterator[str]:
        """Yields a query that selects ``columns``."""
        series, expressions = {}, []
        for name, array in columns.items():
            is_string = array.dtype.kind in 'OTU'
            dtype = object if is_string else array.dtype
            series[name] = pd.Series(array, dtype=dtype, copy=False)
            cast = '::VARCHAR' if is_string else ''
            expressions.append(f'{name}{cast} AS {name}')
        self.connection.register('arrays', pd.DataFrame(series, copy=False))
        yield f'SELECT {", ".join(expressions)} FROM arrays'
        self.connection.unregister('arrays')


@contextmanager
def open_memory_database() -> Iterator[TemporaryDatabase]:
    """Yields an in-memory database that spills to a temporary directory."""
    with (
        tempfile.TemporaryDirectory(prefix='s3gc-') as directory,
        connect(temp_directory=str(Path(directory, 'spill'))) as connection,
    ):
        yield TemporaryDatabase(connection, Path(directory))


@contextmanager
def open_disk_database(
    directory: Path, memory_limit: int, max_threads: int
) -> Iterator[TemporaryDatabase]:
    """Yields a database that uses at most ``memory_limit`` bytes of memory.
    Creates ``directory`` for its files, and deletes it on exit."""
    import duckdb

    tracked_bytes = int(TRACKED_MEMORY_FRACTION * memory_limit)
    config: dict[str, Any] = {
        'memory_limit': f'{tracked_bytes - CHUNK_RESERVE_BYTES}B',
        'threads': max(min(max_threads, memory_limit // BYTES_PER_THREAD), 1),
        'temp_directory': str(directory / 'spill'),
    }
    directory.mkdir()
    try:
        with connect(directory / 'temporary.db', **config) as connection:
            connection.execute('PRAGMA disable_checkpoint_on_shutdown')
            yield TemporaryDatabase(connection, directory)
    except duckdb.OperationalError as error:
        available_bytes = shutil.disk_usage(directory).free
        raise OSError(
            errno.EIO,
            f'The external sort failed with {format_bytes(available_bytes)} of '
            f"free disk space and a 'memory_limit' of "
            f'{format_bytes(memory_limit)}: {error}',
        ) from error
    finally:
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def connect(path: str | Path = ':memory:', **config: Any) -> Iterator[Any]:
    """Yields a connection that shows no progress bar, downloads no extension
    and raises :class:`KeyboardInterrupt` on SIGINT."""
    import duckdb

    with (
        duckdb.connect(path, config=OFFLINE_CONFIG | config) as connection,
        _call_on_sigint(connection.interrupt),
    ):
        try:
            connection.execute('SET enable_progress_bar = false')
            yield connection
        except RuntimeError as error:
            if str(error) != 'Query interrupted':
                raise
            raise KeyboardInterrupt from None


@contextmanager
def _call_on_sigint(callback: Callable[[], None]) -> Iterator[None]:
    """Calls ``callback`` from another thread, because DuckDB does not check
    for signals while it waits for a worker that reads a compressed file."""
    if (
        signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        or threading.current_thread() is not threading.main_thread()
    ):
        yield
        return

    def receive_signals() -> None:
        while any(signal_numbers := reader.recv(1)):  # A zero byte stops it.
            if signal.SIGINT in signal_numbers:
                callback()

    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setblocking(False)
        thread = threading.Thread(target=receive_signals, daemon=True)
        thread.start()
        previous_descriptor = signal.set_wakeup_fd(writer.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous_descriptor)
            writer.send(b'\0')
            thread.join()
