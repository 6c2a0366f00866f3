"""Determines whether equal ids in the two endpoint columns are one node."""

from typing import NamedTuple

from ..io.database import TemporaryDatabase
from ..utils.text import quote_value
from .endpoint_names import NameRelation
from .options import format_option

# With this many expected self-loops, observing none has a probability of 0.7%.
MIN_EXPECTED_SELF_LOOPS = 5
MAX_SELF_LOOP_RATIO = 0.2  # Observed over expected, for a graph without any.
MIN_EVIDENCE_COUNT = 8  # Edges or ids; fewer can agree by chance.
MIN_RECIPROCITY = 0.2  # The fraction of edges whose reverse is an edge too.
MAX_COINCIDENCE_PROBABILITY = 0.01
MIN_EXCESS_RATIO = 3  # Over the rate that two id spaces would produce.
MIN_RANGE_COVERAGE = 0.95  # Of the integers between a column's extremes.
MAX_SIZE_RATIO = 0.9  # Of two ranges, for them to count different entities.
MIN_SHARED_FRACTION = 0.25  # Of the ids of the column with fewer ids.


class IdOverlap(NamedTuple):
    """Statistics of the distinct ids in the source and the target column."""

    source_count: int
    target_count: int
    shared_count: int
    example: str
    are_integers: bool
    source_min: int
    source_max: int
    target_min: int
    target_max: int
    expected_self_loops: float  # If sources and targets were independent.

    @property
    def min_count(self) -> int:
        return min(self.source_count, self.target_count)

    @property
    def has_similar_maxima(self) -> bool:
        smaller_max, larger_max = sorted([self.source_max, self.target_max])
        return smaller_max > MAX_SIZE_RATIO * larger_max

    @property
    def has_two_ranges(self) -> bool:
        """Whether each column counts from the same start to its own size."""
        larger_count = max(self.source_count, self.target_count)
        return (
            self.are_integers
            and self.source_min == self.target_min
            and larger_count >= MIN_EVIDENCE_COUNT
            and 1 < self.min_count <= MAX_SIZE_RATIO * larger_count
            and self.source_count
            >= MIN_RANGE_COVERAGE * (self.source_max - self.source_min + 1)
            and self.target_count
            >= MIN_RANGE_COVERAGE * (self.target_max - self.target_min + 1)
        )


def has_shared_ids(database: TemporaryDatabase, endpoint_table: str) -> bool:
    return bool(
        database.fetch_one(f"""
            SELECT id FROM {endpoint_table} WHERE out_degree > 0
            INTERSECT SELECT id FROM {endpoint_table} WHERE in_degree > 0
        """)
    )


def infer_two_id_spaces(
    database: TemporaryDatabase,
    description: str,
    relation: NameRelation,
    edge_query: str,
    endpoint_table: str,
) -> bool:
    """Returns whether the columns share ids that denote different nodes. Raises
    a :class:`ValueError` if the names and the edges do not decide it.

    Args:
        database: The database of both queries.
        description: Names the two columns and their table, for the message.
        relation: The relation between the names of the columns.
        edge_query: Has the endpoints ``id0`` and ``id1``.
        endpoint_table: The result of :func:`collect_endpoint_ids`.
    """
    if relation is NameRelation.SAME_TYPE:
        return False
    names_differ = relation in (
        NameRelation.DIFFERENT_TYPES,
        NameRelation.DIFFERENT_ENTITIES,
    )
    if not names_differ and _has_non_integer_id(database, endpoint_table):
        return False
    overlap = _measure_overlap(database, endpoint_table)
    if not overlap.shared_count or not (names_differ or overlap.has_two_ranges):
        return False

    if overlap.are_integers:
        edges = _count_edges_on_shared_ids(database, edge_query, endpoint_table)
        suggests_one_space = _suggests_one_space(overlap, edges)
        names_allow_one_space = relation is NameRelation.DIRECTION_ONLY or (
            relation is NameRelation.DIFFERENT_ENTITIES
            and overlap.has_similar_maxima
        )
        if names_allow_one_space and not edges.self_loops:
            return False
    else:
        suggests_one_space = (
            relation is not NameRelation.DIFFERENT_TYPES
            or overlap.shared_count >= MIN_SHARED_FRACTION * overlap.min_count
        )
    if relation is NameRelation.DIFFERENT_TYPES:
        if not suggests_one_space:
            return True
    elif suggests_one_space:
        return False
    raise ValueError(
        f'{description} share ids, such as {quote_value(overlap.example)}, but '
        f'may be two node types. Pass {format_option("bipartite", True)} if '
        f'equal ids in them are different nodes, or else '
        f'{format_option("bipartite", False)}'
    )


class SharedEdgeCounts(NamedTuple):
    """Counts of distinct edges whose endpoints occur in both columns."""

    self_loops: int
    ascending: int
    descending: int
    reciprocated: int


def _suggests_one_space(overlap: IdOverlap, edges: SharedEdgeCounts) -> bool:
    """Tests for regularities that are unlikely if equal ids are unrelated."""
    edge_count = edges.ascending + edges.descending
    lacks_self_loops = (
        overlap.expected_self_loops >= MIN_EXPECTED_SELF_LOOPS
        and edges.self_loops < MAX_SELF_LOOP_RATIO * overlap.expected_self_loops
    )
    is_ordered = (
        edge_count >= MIN_EVIDENCE_COUNT
        and not edges.self_loops
        and not min(edges.ascending, edges.descending)
    )
    # With two id spaces, the edge (b, a) is as likely as the edge (a, a).
    self_loop_rate = edges.self_loops / overlap.shared_count
    is_reciprocal = edges.reciprocated >= max(
        MIN_EVIDENCE_COUNT,
        max(MIN_RECIPROCITY, MIN_EXCESS_RATIO * self_loop_rate) * edge_count,
    )
    # Integers that are sparse in their range do not coincide by chance.
    expected_shared_count = overlap.min_count * max(
        overlap.source_count / (overlap.source_max - overlap.source_min + 1),
        overlap.target_count / (overlap.target_max - overlap.target_min + 1),
    )
    is_far_above_chance = (
        overlap.shared_count >= MIN_EVIDENCE_COUNT
        and overlap.shared_count >= MIN_EXCESS_RATIO * expected_shared_count
    ) or expected_shared_count < MAX_COINCIDENCE_PROBABILITY
    shares_sparse_ids = is_far_above_chance and (
        overlap.shared_count >= MIN_SHARED_FRACTION * overlap.min_count
    )
    return lacks_self_loops or is_ordered or is_reciprocal or shares_sparse_ids


def _has_non_integer_id(
    database: TemporaryDatabase, endpoint_table: str
) -> bool:
    return bool(
        database.fetch_one(
            f'FROM {endpoint_table} WHERE try_cast(id AS BIGINT) IS NULL'
        )
    )


def _measure_overlap(
    database: TemporaryDatabase, endpoint_table: str
) -> IdOverlap:
    return IdOverlap(
        *database.fetch_one(f"""
            SELECT
                count(*) FILTER (is_source), count(*) FILTER (is_target),
                count(*) FILTER (is_source AND is_target),
                min(id) FILTER (is_source AND is_target),
                count(number) = count(*),
                min(number) FILTER (is_source), max(number) FILTER (is_source),
                min(number) FILTER (is_target), max(number) FILTER (is_target),
                sum(source_rows::DOUBLE * target_rows) / sum(source_rows)
            FROM (
                SELECT
                    id, try_cast(id AS BIGINT) AS number,
                    sum(out_degree) AS source_rows,
                    sum(in_degree) AS target_rows,
                    source_rows > 0 AS is_source, target_rows > 0 AS is_target
                FROM {endpoint_table} GROUP BY id
            )
        """)
    )


def _count_edges_on_shared_ids(
    database: TemporaryDatabase, edge_query: str, endpoint_table: str
) -> SharedEdgeCounts:
    return SharedEdgeCounts(
        *database.fetch_one(f"""
            WITH shared AS (
                SELECT id::BIGINT AS number FROM {endpoint_table}
                GROUP BY number
                HAVING sum(out_degree) > 0 AND sum(in_degree) > 0
            ), edges AS (
                SELECT
                    try_cast(id0 AS BIGINT) AS source,
                    try_cast(id1 AS BIGINT) AS target
                FROM {edge_query}
                WHERE source IN (FROM shared) AND target IN (FROM shared)
            ), pairs AS (
                SELECT
                    bool_or(source < target) AS is_ascending,
                    bool_or(source > target) AS is_descending
                FROM edges
                GROUP BY least(source, target), greatest(source, target)
            )
            SELECT
                count(*) FILTER (NOT is_ascending AND NOT is_descending),
                count(*) FILTER (is_ascending), count(*) FILTER (is_descending),
                2 * count(*) FILTER (is_ascending AND is_descending)
            FROM pairs
        """)
    )
