"""Collects the distinct endpoint ids, and rejects values that are not ids."""

from ..io.database import TemporaryDatabase
from ..utils.text import ALL_MISSING_TOKENS, quote_value
from .id_keys import build_trim_sql
from .options import format_option

# The missing-value tokens that databases and data frames write. The others,
# such as '.' and 'none', are frequent nodes in a graph of words.
NULL_TOKENS = ['null', r'\n', 'nan', 'na', 'n/a', '#n/a', '<na>']
MIN_HUB_DEGREE = 5
MIN_HUB_DEGREE_RATIO = 3  # Relative to the mean degree.
# Spreadsheets write an uppercase E. R writes '1.5e+07' for that exact number.
ROUNDED_ID_PATTERN = r'\d[.,](\d+E|\d{3,}e)\+\d+'


def collect_endpoint_ids(
    database: TemporaryDatabase, table_name: str, edge_query: str
) -> str:
    """Returns a table with one row per distinct endpoint: ``raw_id`` as in
    ``edge_query``, the trimmed ``id``, ``out_degree`` and ``in_degree``."""
    endpoint_table = database.create_table(f"""
        SELECT
            raw_id, {build_trim_sql('raw_id')} AS id,
            degree - in_degree AS out_degree, in_degree
        FROM (
            SELECT raw_id, count(*) AS degree, count(is_target) AS in_degree
            FROM (
                SELECT id0 AS raw_id, NULL::BOOL AS is_target FROM {edge_query}
                UNION ALL SELECT id1, true FROM {edge_query}
            ) GROUP BY raw_id
        )
    """)
    is_invalid = "{0} = '' OR contains({0}, chr(10))".format
    if database.fetch_one(f'FROM {endpoint_table} WHERE {is_invalid("id")}'):
        row, source, target = database.fetch_one(f"""
            SELECT
                row, {build_trim_sql('id0')} AS source,
                {build_trim_sql('id1')} AS target
            FROM {edge_query}
            WHERE {is_invalid('source')} OR {is_invalid('target')}
            ORDER BY row LIMIT 1
        """)
        cause = 'has an empty endpoint'
        if source and target:
            cause = 'has a line break in an id, as after an unmatched quote'
        raise ValueError(
            f'Row {row + 1} of {table_name} ({quote_value(source)} to '
            f'{quote_value(target)}) {cause}'
        )
    return endpoint_table


def check_missing_value_ids(
    database: TemporaryDatabase, table_name: str, endpoint_table: str
) -> None:
    """Rejects a missing-value token among integer ids, and a token such as
    ``NULL`` that would be a hub among other ids."""
    is_token = 'lower(id) IN (SELECT unnest($1))'
    tokens = sorted(ALL_MISSING_TOKENS)
    candidates = database.fetch_all(
        f"""SELECT id, out_degree + in_degree AS degree FROM {endpoint_table}
        WHERE {is_token} ORDER BY degree DESC, id""",
        tokens,
    )
    if not candidates:
        return
    has_integer_ids, mean_degree = database.fetch_one(
        rf"""SELECT
            bool_and(regexp_full_match(id, '-?\d+(\.0+)?')),
            avg(out_degree + in_degree)
        FROM {endpoint_table} WHERE NOT ({is_token})""",
        tokens,
    )
    hub_degree = max(MIN_HUB_DEGREE, MIN_HUB_DEGREE_RATIO * (mean_degree or 0))
    for node_id, degree in candidates:
        is_null_hub = node_id.lower() in NULL_TOKENS and degree >= hub_degree
        if has_integer_ids or is_null_hub:
            raise ValueError(
                f'{table_name} has the missing value {quote_value(node_id)} as '
                f'an endpoint {degree:,} time(s). Remove those rows. Only if '
                f'it is the id of a node, pass '
                f'{format_option("exact_ids", True)}'
            )


def check_rounded_ids(
    database: TemporaryDatabase, table_name: str, endpoint_table: str
) -> None:
    """Rejects ids in scientific notation with fewer digits than their value."""
    rounded_row = database.fetch_one(rf"""
        SELECT id FROM {endpoint_table}
        WHERE contains(id, '+')
            AND regexp_full_match(id, '{ROUNDED_ID_PATTERN}')
            AND try_cast(split_part(id, '+', 2) AS INTEGER)
                > strlen(regexp_extract(id, '[.,](\d+)', 1))
        ORDER BY id
    """)
    if rounded_row is not None:
        raise ValueError(
            f'{table_name} has ids in scientific notation, such as '
            f'{quote_value(rounded_row[0])}. A spreadsheet has probably '
            f'rounded them, which merges different nodes. Export the ids '
            f'again, formatted as text'
        )
