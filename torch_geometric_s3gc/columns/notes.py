"""Formats a message about the encoding of each column."""

from collections import defaultdict

from .block import Block
from .column_spec import ColumnSpec
from .vectorizers import (
    ArrayVectorizer,
    NumericVectorizer,
    PassthroughVectorizer,
    TermVectorizer,
)

MAX_LISTED_COLUMNS = 5  # More columns with one reason get a single message.
MAX_GROUP_DETAILS = 3
_TERM_UNITS = {'category': 'levels', 'text': 'words', 'tokens': 'distinct'}


def format_notes(specs: list[ColumnSpec], blocks: list[Block]) -> list[str]:
    """Returns a message for each block in column order, then the messages for
    the excluded columns."""
    column_index = {spec.name: index for index, spec in enumerate(specs)}

    def get_indices(block: Block) -> list[int]:
        return [column_index[name] for name in block.column_names]

    notes = [
        _describe_block(
            block, [specs[index] for index in sorted(get_indices(block))]
        )
        for block in sorted(blocks, key=get_indices)
    ]
    names_by_reason = defaultdict(list)
    for spec in specs:
        if not spec.is_used:
            names_by_reason[spec.reason].append(spec.name)
    for reason, names in names_by_reason.items():
        groups = [names]
        if len(names) <= MAX_LISTED_COLUMNS:
            groups = [[name] for name in names]
        notes += [
            f'{_format_subject(group)}: left out ({reason})' for group in groups
        ]
    return notes


def _describe_block(block: Block, specs: list[ColumnSpec]) -> str:
    vectorizer = block.vectorizer
    encoding_type = 'a bag of counts' if block.is_sparse else 'measurements'
    if isinstance(vectorizer, PassthroughVectorizer):
        column_count = vectorizer.column_count
        return f'feature matrix: {column_count:,} columns, as {encoding_type}'
    subject = _format_subject([spec.name for spec in specs])
    if len(specs) > 1:
        details = [
            f'{spec.name}: {spec.reason}' for spec in specs if spec.reason
        ]
        summary = f'{subject}: numbers, together as {encoding_type}'
        return '; '.join([summary, *details[:MAX_GROUP_DETAILS]])
    details = [specs[0].reason] if specs[0].reason else []
    if isinstance(vectorizer, TermVectorizer):
        unit = _TERM_UNITS[vectorizer.use]
        details.append(f'{len(vectorizer.vocabulary):,} {unit}')
    elif isinstance(vectorizer, ArrayVectorizer):
        details.append(f'{vectorizer.vector_length:,} numbers')
    elif isinstance(vectorizer, NumericVectorizer) and vectorizer.arcsinh_scale:
        details.append('skewed, so on a log scale')
    suffix = f' ({"; ".join(details)})' if details else ''
    return f'{subject}: {specs[0].use}{suffix}'


def _format_subject(names: list[str]) -> str:
    # Escapes line breaks and terminal control characters.
    names = [name if name.isprintable() else repr(name) for name in names]
    if len(names) == 1:
        return names[0]
    return f'{len(names):,} columns ({names[0]}, {names[1]}, ..., {names[-1]})'
