"""Tokenizes text in any script."""

import re
import unicodedata

# Vowel signs and accents, which `\w` does not match.
_COMBINING_MARKS = ''.join(
    character
    for character in map(chr, range(0x300, 0x2000))
    if unicodedata.category(character).startswith('M')
)
_WORD_PATTERN = re.compile(rf'\w[\w{_COMBINING_MARKS}]*')
# Thai, Lao, Myanmar, Khmer, kana and Han, which have no spaces between words.
UNSPACED_SCRIPT_PATTERN = re.compile(
    '[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+'
)


def normalize_text(text: str) -> str:
    """Applies NFKC normalization and case folding; collapses whitespace."""
    return ' '.join(unicodedata.normalize('NFKC', text).casefold().split())


def words(text: str) -> list[str]:
    """Returns the case-folded words of ``text``. For scripts without spaces
    between words, it returns character bigrams."""
    if text.isascii():
        return _WORD_PATTERN.findall(text.lower())
    text = normalize_text(text)
    bigrams = [
        segment[start : start + 2]
        for segment in UNSPACED_SCRIPT_PATTERN.findall(text)
        for start in range(max(len(segment) - 1, 1))
    ]
    return (
        _WORD_PATTERN.findall(UNSPACED_SCRIPT_PATTERN.sub(' ', text)) + bigrams
    )
