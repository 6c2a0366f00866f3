"""Maps arbitrary integer or string node ids to node indices."""

from collections.abc import Iterable, Iterator
from numbers import Integral

import numpy as np

from ..io.database import TemporaryDatabase
from .chunks import EdgeChunk

ID_QUERY = 'SELECT id FROM node ORDER BY node_index'


def map_ids(
    database: TemporaryDatabase,
    edge_chunks: Iterable[EdgeChunk],
    id_chunks: Iterable[np.ndarray] | None,
) -> Iterator[EdgeChunk]:
    """Returns the edges as node indices. ``ID_QUERY`` selects the ids until
    the iterator is exhausted.

    The node order is that of ``id_chunks``, or else of the sorted endpoints.
    """
    converter = _IdConverter(database)
    node_count = 0
    for ids in () if id_chunks is None else id_chunks:
        columns = {
            'id': converter.convert_ids('ids', ids),
            'node_index': np.arange(node_count, node_count + len(ids)),
        }
        database.insert_arrays('node', columns)
        node_count += len(ids)
    if converter.sql_type is not None:
        _check_unique_ids(database)

    edge_count = 0
    for endpoints, weight in edge_chunks:
        source, target = (
            converter.convert_ids('edges', ids) for ids in endpoints
        )
        columns = {
            'position': np.arange(edge_count, edge_count + len(source)),
            'source': source,
            'target': target,
            'weight': np.ones(len(source), 'f') if weight is None else weight,
        }
        database.insert_arrays('id_edge', columns)
        edge_count += len(source)
    if converter.sql_type is None:
        raise ValueError('The graph has no nodes')

    if id_chunks is None:
        database.execute("""
            CREATE TABLE endpoint AS
            SELECT source AS id FROM id_edge UNION SELECT target FROM id_edge
            ORDER BY id;
            INSERT INTO node SELECT id, rowid FROM endpoint;
            DROP TABLE endpoint
        """)
    else:
        _check_endpoints_exist(database)
    return _iterate_indexed_edges(database)


class _IdConverter:
    """Requires all ids to have the type of the first, and creates the tables
    ``node`` and ``id_edge`` for that type."""

    def __init__(self, database: TemporaryDatabase) -> None:
        self.sql_type: str | None = None
        self._database = database

    def convert_ids(self, name: str, ids: np.ndarray) -> np.ndarray:
        ids = _normalize_id_dtype(name, ids)
        sql_type = 'VARCHAR' if ids.dtype == object else 'BIGINT'
        if self.sql_type is None:
            self.sql_type = sql_type
            self._database.execute(f"""
                CREATE TABLE node (id {sql_type}, node_index BIGINT);
                CREATE TABLE id_edge (
                    position BIGINT, source {sql_type}, target {sql_type},
                    weight FLOAT
                )
            """)
        elif sql_type != self.sql_type:
            raise ValueError(
                f"Ids must be all integers or all strings, but '{name}' has "
                f'{ids[:1].tolist()[0]!r} after ids of the other type'
            )
        return ids


def _normalize_id_dtype(name: str, ids: np.ndarray) -> np.ndarray:
    """Returns an int64 array, or an object array of strings."""
    if ids.dtype.kind in 'UT':
        return ids.astype(object)
    if ids.dtype.kind in 'iu' and ids.max() < 2**63:
        return np.ascontiguousarray(ids, np.int64)
    if isinstance(ids[0], str):
        invalid_ids = [value for value in ids if not isinstance(value, str)]
        if not invalid_ids:
            return np.ascontiguousarray(ids)
    else:
        invalid_ids = [value for value in ids.tolist() if not _is_int64(value)]
        if not invalid_ids:
            return ids.astype(np.int64)
    raise ValueError(
        f"Ids must be all 64-bit integers or all strings, but '{name}' has "
        f'{invalid_ids[0]!r}'
    )


def _is_int64(value: object) -> bool:
    return isinstance(value, Integral) and -(2**63) <= int(value) < 2**63


def _check_unique_ids(database: TemporaryDatabase) -> None:
    duplicate = database.fetch_one("""
        SELECT id, min(node_index), max(node_index) FROM node
        GROUP BY id HAVING count(*) > 1 ORDER BY 2 LIMIT 1
    """)
    if duplicate is not None:
        raise ValueError(
            "'ids' has the duplicate {!r} in rows {} and {}".format(*duplicate)
        )


def _check_endpoints_exist(database: TemporaryDatabase) -> None:
    unknown_endpoint = database.fetch_one("""
        SELECT position, id FROM (
            SELECT position, source AS id FROM id_edge
            UNION ALL SELECT position, target FROM id_edge
        ) ANTI JOIN node USING (id) ORDER BY ALL LIMIT 1
    """)
    if unknown_endpoint is not None:
        raise ValueError(
            "Edge {} references {!r}, which is not in 'ids'".format(
                *unknown_endpoint
            )
        )


def _iterate_indexed_edges(database: TemporaryDatabase) -> Iterator[EdgeChunk]:
    for columns in database.iterate_arrays("""
        SELECT a.node_index AS source, b.node_index AS target, weight
        FROM id_edge
        JOIN node a ON id_edge.source = a.id
        JOIN node b ON id_edge.target = b.id
    """):
        edge_index = np.stack([columns['source'], columns['target']])
        yield edge_index, columns['weight']
    database.execute('DROP TABLE id_edge; DROP TABLE node')
