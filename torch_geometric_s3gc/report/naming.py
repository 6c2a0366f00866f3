"""Names a cluster by what most of its nodes have in common, or else by its
parts or its central members."""

from collections.abc import Callable, Iterable, Sequence
from itertools import filterfalse
from typing import NamedTuple

from .column_values import is_descriptive, truncate_text
from .enrichment import EnrichedTerm, Record, is_opaque_token

MAX_NAME_ITEMS, MAX_NUMERIC_ITEMS, MAX_MEMBER_LENGTH = 3, 2, 36
# More than this fraction of a cluster has at least one term of its name.
MIN_COVERAGE = 0.5
# Terms have priority if they are this many times as frequent as in the other
# clusters. Each covers at least this fraction of the cluster; empirical.
MIN_NAME_LIFT, MIN_TERM_COVERAGE = 4, 0.1
# A part that names its cluster has this size relative to the largest part.
MIN_RELATIVE_PART_SIZE = 0.12
# A name starts with 'Many small groups' if its parts cover at most this
# fraction of the cluster.
MAX_FRAGMENTED_COVERAGE = 0.3
# A term that names a part is this many times as frequent as in its cluster.
MIN_PART_LIFT = 1.5
# The fraction of a cluster beyond a number's overall value; 0.5 is chance.
MIN_SHIFTED_FRACTION = 0.75


class ClusterName(NamedTuple):
    """The items of a name, their ``source``, and the fraction of the cluster
    that they describe, if it is defined."""

    items: Sequence[str] = ()
    source: str | None = None
    coverage: float | None = None

    def format_text(self, default: str) -> str:
        if self.source == 'members':
            return f'Around {" · ".join(self.items)}'
        if self.source == 'parts':
            text, coverage = ' / '.join(self.items), self.coverage or 0
            if coverage <= MAX_FRAGMENTED_COVERAGE:
                return f'Many small groups: {text} / …'
            return text if coverage > MIN_COVERAGE else f'{text} / …'
        return ', '.join(self.items) or default


class ClusterProfile(NamedTuple):
    """The distinguishing attributes of a cluster of ``size`` nodes."""

    size: int
    terms: list[EnrichedTerm]
    numbers: list[Record]
    members: list[Record]


def name_cluster(
    cluster: ClusterProfile, parts: list[ClusterProfile], is_cohesive: bool
) -> tuple[ClusterName, list[ClusterName]]:
    """Returns the names of ``cluster`` and of its ``parts``.

    A cluster ``is_cohesive`` if the next level of the hierarchy does not divide
    it. Its central members then represent it better than small parts.
    """
    part_names = [
        _name_profile(_remove_shared_features(part, cluster), ClusterName())
        for part in parts
    ]
    name = _name_by_parts(cluster, parts, part_names)
    if is_cohesive and (name.coverage or 0) <= MIN_COVERAGE:
        name = ClusterName()
    return _name_profile(cluster, name), part_names


def _name_profile(
    profile: ClusterProfile, name_by_parts: ClusterName
) -> ClusterName:
    # Token ids and matrix columns are not descriptive, so they rank last.
    terms, token_ids = _partition_values(
        profile.terms, lambda term: is_opaque_token(term.kind, term.value)
    )
    numbers, matrix_columns = _partition_values(
        profile.numbers, lambda number: number['column'].startswith('x[')
    )
    names = (
        _name_by_terms([term for term in terms if term.lift >= MIN_NAME_LIFT]),
        _name_by_numbers(numbers),
        name_by_parts,
        _name_by_members(profile.members),
        _name_by_terms(terms),
        _name_by_numbers(matrix_columns),
        _name_by_terms(token_ids),
    )
    return next((name for name in names if name.items), ClusterName())


def _partition_values[T](
    values: list[T], predicate: Callable[[T], bool]
) -> tuple[list[T], list[T]]:
    """Returns the values that fail ``predicate``, and the others."""
    return list(filterfalse(predicate, values)), list(filter(predicate, values))


def _remove_shared_features(
    part: ClusterProfile, cluster: ClusterProfile
) -> ClusterProfile:
    """Keeps the features that distinguish ``part`` from the rest of
    ``cluster``."""
    shares = {
        term.value.casefold(): term.share
        for term in sorted(cluster.terms, key=lambda term: term.share)
    }
    shared_shifts = set(map(_format_shift, cluster.numbers))
    return part._replace(
        terms=[
            term
            for term in part.terms
            if term.share
            >= MIN_PART_LIFT * shares.get(term.value.casefold(), 0)
        ],
        numbers=[
            number
            for number in part.numbers
            if _format_shift(number) not in shared_shifts
        ],
    )


def _name_by_terms(terms: list[EnrichedTerm]) -> ClusterName:
    """Selects terms in order, such that they cover most of the cluster."""
    items: list[str] = []
    covered_rows: set[int] = set()
    coverage = 0.0
    for term in terms:
        gain = term.share * len(term.rows - covered_rows) / len(term.rows)
        if gain >= MIN_TERM_COVERAGE or term.share > MIN_COVERAGE:
            items = _deduplicate_items([*items, _format_term(term)])
            covered_rows |= term.rows
            coverage = min(coverage + gain, 1)
        if len(items) == MAX_NAME_ITEMS:
            break
    if coverage <= MIN_COVERAGE:
        return ClusterName()
    return ClusterName(items, 'terms', coverage)


def _name_by_numbers(numbers: list[Record]) -> ClusterName:
    numbers = [
        record for record in numbers if record['share'] >= MIN_SHIFTED_FRACTION
    ]
    numbers = numbers[:MAX_NUMERIC_ITEMS]
    coverage = min((number['share'] for number in numbers), default=None)
    return ClusterName(list(map(_format_shift, numbers)), 'numbers', coverage)


def _name_by_parts(
    cluster: ClusterProfile,
    parts: list[ClusterProfile],
    part_names: list[ClusterName],
) -> ClusterName:
    """Joins the first items of the names of the largest parts, unless one
    part is much larger than all others."""
    named_parts = [
        (name.items[0], part.size / cluster.size)
        for part, name in zip(parts, part_names)
        if name.items
        and is_descriptive(name.items[0])
        and part.size >= MIN_RELATIVE_PART_SIZE * parts[0].size
    ][:MAX_NAME_ITEMS]
    if len(named_parts) < 2:
        return ClusterName()
    items, fractions = zip(*named_parts)
    return ClusterName(_deduplicate_items(items), 'parts', sum(fractions))


def _name_by_members(members: list[Record]) -> ClusterName:
    """Uses the names, or ids that are words, of the ``members`` with the most
    neighbors."""
    names = _deduplicate_items(
        truncate_text(member.get('name', member['id']), MAX_MEMBER_LENGTH)
        for member in sorted(members, key=lambda member: -member['degree'])
        if 'name' in member or is_descriptive(member['id'])
    )
    return ClusterName(names[:MAX_NAME_ITEMS], 'members')


def _deduplicate_items(items: Iterable[str]) -> list[str]:
    return list({item.casefold(): item for item in items}.values())


def _format_term(term: EnrichedTerm) -> str:
    if term.kind == 'word' or is_descriptive(term.value):
        return term.value
    return f'{term.column} {term.value}'.removeprefix('x ')


def _format_shift(number: Record) -> str:
    adjectives = (
        ('early', 'late') if number['kind'] == 'date' else ('low', 'high')
    )
    return f'{adjectives[number["effect"] > 0]} {number["column"]}'
