"""Assigns node indices, and checks that all inputs use the same ids."""

from collections.abc import Sequence

from ..io.database import TemporaryDatabase
from ..utils.text import quote_value
from .options import format_option

# Sorts integers first and by value, then all other ids as strings.
ID_ORDER_SQL = """
    CASE WHEN id < ':' AND regexp_full_match(id, '[0-9]+') THEN strlen(id) END
    NULLS LAST, id
"""
# Removes differences in case, Unicode normalization and number notation.
NORMALIZED_ID_SQL = r"""
    CASE WHEN contains(id, '+') AND id SIMILAR TO '[0-9.]+[eE][+][0-9]+'
    THEN coalesce(try_cast(id AS HUGEINT)::VARCHAR, id)
    WHEN id[1] = '0' OR id[-1] = '0'
    THEN regexp_replace(nfc_normalize(lower(id)), '^0*([0-9]+)([.,]0+)?$', '\1')
    ELSE nfc_normalize(lower(id)) END
"""
MAX_COMPARED_SPELLINGS = 8  # Per normalized id, which bounds the self-join.


def assign_node_indices(
    database: TemporaryDatabase,
    endpoint_table: str,
    row_tables: Sequence[str],
    other_id_tables: Sequence[str],
    known_table: str,
    order_table: str,
) -> str:
    """Returns a query with the ``id`` and ``node_index`` of each node.

    Known nodes come first, then the rows of ``order_table``, then the other
    nodes by id. ``other_id_tables`` only contribute ids. The query also has:

    - ``is_endpoint``: the id is in ``endpoint_table``.
    - ``is_listed``: the id is known, or in one of ``row_tables``.
    - ``lacks_row``: the id is not known, and one of ``row_tables`` lacks it.
    """
    queries = [
        f'SELECT id, true AS is_endpoint, 0 AS row_count FROM {endpoint_table}',
        *(f'SELECT id, false, 1 FROM {table}' for table in row_tables),
        *(f'SELECT id, false, 0 FROM {table}' for table in other_id_tables),
        f'SELECT id, false, 0 FROM {known_table}',
    ]
    node_table = database.create_table(f"""
        SELECT
            id, is_endpoint, row_count > 0 OR row IS NOT NULL AS is_listed,
            row_count < {max(len(row_tables), 1)} AND row IS NULL AS lacks_row
        FROM (
            SELECT
                id, bool_or(is_endpoint) AS is_endpoint,
                sum(row_count)::INT AS row_count
            FROM ({' UNION ALL '.join(queries)}) GROUP BY id
        ) LEFT JOIN {known_table} USING (id)
        LEFT JOIN (SELECT id, row AS order_index FROM {order_table}) USING (id)
        ORDER BY row NULLS LAST, order_index NULLS LAST, {ID_ORDER_SQL}
    """)
    return f'(SELECT *, rowid AS node_index FROM {node_table})'


def check_near_duplicate_ids(
    database: TemporaryDatabase, node_query: str
) -> list[str]:
    """Raises a :class:`ValueError` for two ids that probably denote one node.
    Returns a note for ids such as ``007`` and ``7``, which can be two."""
    pair = database.fetch_one(f"""
        WITH normalized AS (
            SELECT *, {NORMALIZED_ID_SQL} AS key FROM {node_query}
        ), candidates AS (
            FROM normalized SEMI JOIN (
                SELECT key FROM normalized GROUP BY key HAVING count(*) > 1
            ) USING (key)
            QUALIFY row_number() OVER (PARTITION BY key ORDER BY node_index)
                <= {MAX_COMPARED_SPELLINGS}
        )
        SELECT node.id, other.id,
            NOT regexp_full_match(node.id || other.id, '[0-9]+')
            OR other.is_listed AND NOT other.is_endpoint AS is_error
        FROM candidates AS node JOIN candidates AS other USING (key)
        WHERE node.id != other.id AND node.lacks_row
        ORDER BY is_error DESC, node.node_index, other.node_index
    """)
    if pair is None:
        return []
    first_id, second_id = map(quote_value, pair[:2])
    if pair[2]:
        raise ValueError(
            f'The id {first_id} differs from the id {second_id} only in case '
            f'or notation. Use one spelling, or pass '
            f'{format_option("exact_ids", True)} if they are different nodes'
        )
    return [f'Ids such as {first_id} and {second_id} are different nodes.']


def check_id_overlap(
    database: TemporaryDatabase, name: str, row_table: str, endpoint_table: str
) -> None:
    """Raises a :class:`ValueError` if the input ``name`` has no endpoint."""
    if database.fetch_one(
        f'FROM {row_table} SEMI JOIN {endpoint_table} USING (id)'
    ):
        return
    endpoint_id, node_id = database.fetch_one(f"""
        SELECT
            (SELECT min(id) FROM {endpoint_table}),
            (SELECT min(id) FROM {row_table})
    """)
    if node_id is None:
        raise ValueError(f'{name} lists no nodes')
    raise ValueError(
        f"None of the edges' ids, such as {quote_value(endpoint_id)}, is among "
        f'those of {name}, such as {quote_value(node_id)}. Check the files, or '
        f'select the columns with --id, --source and --target (id=, source=, '
        f'target=)'
    )
