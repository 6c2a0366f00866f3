"""Stores node ids in space proportional to their total length.

Integers, and strings of similar lengths, are one array that can be mapped.
Other strings are concatenated as UTF-8, with an array of offsets.
"""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..io.database import TemporaryDatabase
from ..io.npy import NpyWriter

ID_ARRAYS = ('ids', 'id_offsets', 'id_bytes')
MAX_PADDING = 8  # The characters by which an id may exceed twice the mean.


def write_ids(
    database: TemporaryDatabase,
    query: str,
    create_array: Callable[[str, Any], NpyWriter],
) -> int:
    """Writes the column ``id`` of ``query``, and returns its row count."""
    dtype = _select_fixed_dtype(database, query)
    chunks = (columns['id'] for columns in database.iterate_arrays(query))
    if dtype is not None:
        writer = create_array('ids', dtype)
        for ids in chunks:
            writer.append(ids)
        return writer.row_count

    offset_writer = create_array('id_offsets', np.int64)
    byte_writer = create_array('id_bytes', np.uint8)
    offset_writer.append(np.zeros(1, np.int64))
    for ids in chunks:
        encoded_ids = list(map(str.encode, ids))
        lengths = np.fromiter(map(len, encoded_ids), np.int64)
        offset_writer.append(byte_writer.row_count + lengths.cumsum())
        byte_writer.append(np.frombuffer(b''.join(encoded_ids), np.uint8))
    return offset_writer.row_count - 1


def decode_ids(arrays: Mapping[str, np.ndarray]) -> np.ndarray | None:
    """Returns the ids that :func:`write_ids` wrote, if there are any."""
    if 'id_bytes' not in arrays:
        return arrays.get('ids')
    data, offsets = arrays['id_bytes'].data, arrays['id_offsets'].data
    ids = (
        str(data[start:stop], 'utf-8')
        for start, stop in itertools.pairwise(offsets)
    )
    return np.fromiter(ids, object, len(offsets) - 1)


def _select_fixed_dtype(database: TemporaryDatabase, query: str) -> str | None:
    """Returns ``None`` for strings that a fixed width would pad too much."""
    if database.fetch_one(f'DESCRIBE {query}')[1] != 'VARCHAR':
        return 'int64'
    max_length, mean_length = database.fetch_one(f"""
        SELECT coalesce(max(length(id)), 0), coalesce(avg(length(id)), 0)
        FROM ({query})
    """)
    if max_length > 2 * mean_length + MAX_PADDING:
        return None
    return f'U{max(max_length, 1)}'
