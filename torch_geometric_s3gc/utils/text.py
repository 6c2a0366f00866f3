"""Message formatting, column name lookup and missing-value tokens.

This module must not import torch, because ``tables`` defers that import.
"""

import difflib
from collections.abc import Collection, Iterable, Sequence

MAX_QUOTED_LENGTH = 60  # Characters.
MAX_ERROR_LENGTH = 200  # Characters.
MAX_LISTED_NAMES = 8

# All tokens are case-folded. These denote a missing value in any column.
MISSING_TOKENS = frozenset(
    ['', '-', '--', '–', '—', '?', '.', 'n/a', '#n/a', 'n.a.', 'nan', 'nat']
    + ['null', '<na>', r'\n']
)
# These denote a missing value in a column of numbers or dates. In a categorical
# column they can be valid values: 'NA' is the country code of Namibia.
NUMERIC_MISSING_TOKENS = frozenset(
    ['na', 'none', 'nil', 'missing', 'unknown', 'inf', '-inf', 'infinity']
    + ['-infinity']
)
ALL_MISSING_TOKENS = MISSING_TOKENS | NUMERIC_MISSING_TOKENS


def quote_value(value: object) -> str:
    """Quotes, escapes and truncates ``value`` for a one-line message."""
    text = str(value)
    if len(text) > MAX_QUOTED_LENGTH:
        text = text[: MAX_QUOTED_LENGTH - 3] + '...'
    return repr(text)


def format_names(names: Sequence[object]) -> str:
    """Quotes the first ``MAX_LISTED_NAMES`` names and counts the others."""
    text = ', '.join(map(quote_value, names[:MAX_LISTED_NAMES]))
    omitted_count = len(names) - MAX_LISTED_NAMES
    return f'{text} and {omitted_count:,} more' if omitted_count > 0 else text


def format_error(error: Exception) -> str:
    """Returns the first line of the message of ``error``, or its type name."""
    lines = str(error).splitlines() or [type(error).__name__]
    return lines[0][:MAX_ERROR_LENGTH]


def deduplicate_names(labels: Iterable[object]) -> list[str]:
    """Converts ``labels`` to unique strings: ``a``, ``a (2)``, ``a (3)``."""
    names: dict[str, None] = {}
    occurrence_counts: dict[str, int] = {}
    for label in map(str, labels):
        name = label
        while name in names:
            occurrence_counts[label] = occurrence_counts.get(label, 1) + 1
            name = f'{label} ({occurrence_counts[label]})'
        names[name] = None
    return list(names)


def match_column_name(name: object, names: Collection[str]) -> str | None:
    """Returns the element of ``names`` that equals ``str(name)``, or else the
    only one that differs from it just in case and surrounding whitespace."""
    if str(name) in names:
        return str(name)
    matches = _match_case_insensitively(str(name), names)
    return matches[0] if len(matches) == 1 else None


def find_column_name(
    name: object, names: Collection[str], table_name: str = 'The node table'
) -> str:
    """Returns the result of :func:`match_column_name`. If there is no match,
    raises a :class:`ValueError` that begins with ``table_name`` and lists the
    most similar names."""
    if (match := match_column_name(name, names)) is not None:
        return match
    similar_names = _match_case_insensitively(
        str(name), names
    ) or difflib.get_close_matches(str(name), names, 3, cutoff=0.5)
    if similar_names:
        hint = f'did you mean {format_names(similar_names)}?'
    else:
        hint = f'its columns: {format_names(list(names)) or "none"}'
    raise ValueError(f'{table_name} has no column {quote_value(name)}; {hint}')


def _match_case_insensitively(name: str, names: Iterable[str]) -> list[str]:
    key = name.strip().casefold()
    return [other for other in names if other.strip().casefold() == key]
