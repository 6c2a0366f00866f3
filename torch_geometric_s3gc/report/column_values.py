"""Extracts terms, numbers and names from the features of sampled nodes."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..columns import ColumnEncoder
from ..columns.column_spec import Reason
from ..columns.factorize import format_value
from ..columns.tokenizer import normalize_text, words
from ..columns.validation import get_columns_by_name
from ..data.conversion import as_tensor, is_sparse
from ..data.csr import Csr
from ..data.features import Features, read_features

# These bound the run time. Texts are truncated to a total number of characters,
# but not below a minimum for each.
MAX_TOTAL_TEXT_LENGTH, MIN_TEXT_LENGTH = 1_000_000, 60
MAX_TOKENS_PER_NODE = 64
NUM_NAME_SAMPLE_ROWS = 100

NAME_COLUMN_PATTERN = re.compile('name|title|^label$', re.IGNORECASE)
GENERIC_VALUES = {
    'yes', 'no', 'true', 'false', 'low', 'high', 'other', 'none', 'all',
}  # fmt: skip
# German, Dutch, French, Spanish, Portuguese and Italian.
NON_ENGLISH_STOP_WORDS = (
    'der die das den dem des ein eine und für von mit het een van voor les une '
    'pour dans sur aux del los las una por para con que dos com não della per'
)
STOP_WORDS = ENGLISH_STOP_WORDS.union(NON_ENGLISH_STOP_WORDS.split())


class TermOccurrences(NamedTuple):
    """The terms of one column: sampled node ``rows[i]`` has the term
    ``vocabulary[codes[i]]``."""

    column: str
    kind: str  # 'category', 'word' or 'token'.
    rows: np.ndarray
    codes: np.ndarray
    vocabulary: np.ndarray


def extract_table_values(
    table: pd.DataFrame, encoder: ColumnEncoder, name_column: str | None
) -> tuple[list[TermOccurrences], pd.DataFrame]:
    """Returns the terms, and the numbers and dates, of the used columns, and
    the words of ``name_column`` even if it is not used."""
    columns, uses = get_columns_by_name(table), encoder.uses
    parsed = encoder.parse(table).reset_index(drop=True)
    if name_column is not None and name_column not in parsed:
        uses[name_column] = 'text'
        parsed[name_column] = list(map(format_value, columns[name_column]))
    text_count = list(uses.values()).count('text') * len(table)
    max_length = max(MAX_TOTAL_TEXT_LENGTH // (text_count + 1), MIN_TEXT_LENGTH)
    return _extract_parsed_values(parsed, uses, columns, max_length)


def extract_encoded_values(
    x: Features, encoder: ColumnEncoder
) -> list[tuple[list[TermOccurrences], pd.DataFrame]]:
    """Returns the values of the table and of the matrix that ``encoder``
    converted to ``x``."""
    parsed, matrix = encoder.decode(
        x.to_scipy() if isinstance(x, Csr) else x.numpy()
    )
    uses = {name: use for name, use in encoder.uses.items() if name in parsed}
    # The words are in order of frequency, so a prefix has only common ones.
    columns = get_columns_by_name(parsed)
    values = [_extract_parsed_values(parsed, uses, columns, sys.maxsize)]
    if matrix is not None:
        values.append(extract_matrix_values(matrix, np.arange(len(parsed))))
    return values


def _extract_parsed_values(
    parsed: pd.DataFrame,
    uses: dict[str, str],
    columns: dict[str, pd.Series],
    max_length: int,
) -> tuple[list[TermOccurrences], pd.DataFrame]:
    """``columns`` have the original spelling of the categories."""
    terms = []
    for name, use in uses.items():
        if use == 'category':
            spellings = _find_spellings(map(str, columns[name].dropna()))
            terms.append(
                _factorize_terms(name, use, parsed[name].dropna(), spellings)
            )
        elif use == 'tokens':
            lists = (
                parsed[name]
                .dropna()
                .map(lambda tokens: tokens[:MAX_TOKENS_PER_NODE])
            )
            terms.append(_factorize_terms(name, 'token', lists.explode(), {}))
        elif use == 'text':
            terms.append(
                _extract_words(name, parsed[name].dropna(), max_length)
            )
    numeric_names = [name for name in uses if uses[name] in ('number', 'date')]
    return terms, parsed[numeric_names]


def extract_matrix_values(
    x: Any, nodes: np.ndarray
) -> tuple[list[TermOccurrences], pd.DataFrame]:
    """Returns the rows ``nodes`` of ``x``, as terms if ``x`` is mostly zeros,
    and otherwise as numbers."""
    is_empty = np.zeros(len(nodes), bool)
    if not isinstance(x, Csr) and not is_sparse(x):
        x, nodes = as_tensor('x', x[nodes]).cpu(), np.arange(len(nodes))
        # A node that occurs only in the edges has a row of NaN.
        is_empty = x.isnan().all(1).numpy()
        x = x.nan_to_num() if is_empty.any() else x
    x = x if isinstance(x, Csr) else read_features(x)
    names = np.array([f'x[{column}]' for column in range(x.shape[1])], object)
    if not isinstance(x, Csr):
        values = np.where(is_empty[:, None], np.nan, x[nodes].cpu().numpy())
        return [], pd.DataFrame(values, columns=names)
    rows, codes = x.to_scipy()[nodes].nonzero()
    return [TermOccurrences('x', 'token', rows, codes, names)], pd.DataFrame()


def detect_name_column(
    table: pd.DataFrame, encoder: ColumnEncoder
) -> str | None:
    """Returns the first column whose header suggests node names, or else the
    table's first column if it has identifiers that look like words.

    Columns that the user excluded, and email addresses, are never returned.
    """
    columns = get_columns_by_name(table)

    def has_names(name: str, is_name: Callable[[str], bool]) -> bool:
        values = columns[name].dropna().iloc[:NUM_NAME_SAMPLE_ROWS]
        unique_names = {
            value
            for value in values
            if isinstance(value, str) and '@' not in value and is_name(value)
        }
        return len(unique_names) > len(values) / 2

    def is_word_like(value: str) -> bool:  # Unlike a hash or an access token.
        return is_descriptive(value) and (value.islower() or value.istitle())

    specs = [spec for spec in encoder.columns if spec.name in columns]
    for spec in specs:
        is_candidate = NAME_COLUMN_PATTERN.search(spec.name)
        if (
            is_candidate
            and not spec.is_excluded_by_user
            and has_names(spec.name, bool)
        ):
            return spec.name
    for spec in specs[:1]:
        if spec.reason == Reason.IDENTIFIER and has_names(
            spec.name, is_word_like
        ):
            return spec.name
    return None


def is_descriptive(value: str) -> bool:
    """Returns whether ``value`` is meaningful without its column name."""
    letter_count = sum(map(str.isalpha, value))
    digit_count = sum(map(str.isdigit, value))
    is_word = letter_count > max(digit_count, value.isascii())
    return is_word and value.lower() not in GENERIC_VALUES


def truncate_text(value: Any, max_length: int = 60) -> str:
    """Formats ``value`` as one line of at most ``max_length`` characters."""
    text = ' '.join(str(value)[: 4 * max_length].split())
    return text if len(text) <= max_length else text[: max_length - 1] + '…'


def _extract_words(
    name: str, texts: pd.Series, max_length: int
) -> TermOccurrences:
    """Returns the content words in the first ``max_length`` characters."""

    def truncate_at_space(text: str) -> str:
        if len(text) <= max_length:
            return text
        return text[:max_length].rsplit(' ', 1)[0]

    texts = texts.map(truncate_at_space)
    spellings = _find_spellings(re.findall(r'\w+', ' '.join(texts)))
    tokens = texts.map(words).explode().dropna()
    terms = _factorize_terms(name, 'word', tokens, spellings)
    is_content = np.array(list(map(_is_content_word, terms.vocabulary)), bool)
    mask = is_content[terms.codes]
    return terms._replace(rows=terms.rows[mask], codes=terms.codes[mask])


def _is_content_word(word: str) -> bool:
    if word.isdigit() or word.lower() in STOP_WORDS:
        return False
    return len(word) > (1 if word.isupper() or not word.isascii() else 2)


def _find_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Maps each normalized text to its most frequent form in ``texts``."""
    return {
        normalize_text(text): text
        for text, _ in Counter(texts).most_common()[::-1]
    }


def _factorize_terms(
    name: str, kind: str, values: pd.Series, spellings: dict[str, str]
) -> TermOccurrences:
    codes, terms = pd.factorize(values.to_numpy(object))
    vocabulary = np.array([spellings.get(term, term) for term in terms], object)
    return TermOccurrences(
        name, kind, values.index.to_numpy(), codes, vocabulary
    )
