"""The JSON schema of a column encoding.

The strings in ``SCHEMA`` are the file format. They are independent of the
Python names, and changing one requires a new ``VERSION``.
"""

from typing import Any, NamedTuple

import torch

from ..preprocessing.scalers import ClippedStandardScaler, TfidfScaler
from .block import Block
from .column_spec import ColumnSpec
from .date_format import DateFormat
from .number_format import NumberFormat
from .vectorizers import (
    ArrayVectorizer,
    ColumnGroupVectorizer,
    NumericVectorizer,
    PassthroughVectorizer,
    TermVectorizer,
)

VERSION = 3


class RecordSchema(NamedTuple):
    """A class, and the name of the attribute that each JSON key stores."""

    python_class: type
    attributes: dict[str, str]


#: The schema for each value of the JSON key ``'type'``.
SCHEMA = {
    'Column': RecordSchema(
        ColumnSpec,
        {
            'name': 'name',
            'use': 'use',
            'remark': 'reason',
            'format': 'format',
            'strays': 'invalid_tokens',
            'width': 'vector_length',
            'sentinels': 'sentinels',
        },
    ),
    'NumberFormat': RecordSchema(
        NumberFormat,
        {
            'decimal': 'decimal_separator',
            'percent': 'percent_factor',
            'flags': 'parse_booleans',
        },
    ),
    'DateFormat': RecordSchema(DateFormat, {'day_first': 'day_first'}),
    'Block': RecordSchema(
        Block,
        {
            'names': 'column_names',
            'source': 'vectorizer',
            'scaling': 'scaler',
            'fill': 'fill_value',
            'weight': 'weight',
        },
    ),
    'Measure': RecordSchema(
        NumericVectorizer,
        {'knee': 'arcsinh_scale', 'center': 'center', 'spread': 'scale'},
    ),
    'Terms': RecordSchema(
        TermVectorizer, {'use': 'use', 'terms': 'vocabulary'}
    ),
    'Stack': RecordSchema(ColumnGroupVectorizer, {'sparse': 'is_sparse'}),
    'Vectors': RecordSchema(ArrayVectorizer, {'width': 'vector_length'}),
    'Given': RecordSchema(
        PassthroughVectorizer,
        {'width': 'column_count', 'zero_rows_are_empty': 'zero_rows_are_empty'},
    ),
    'BagScaling': RecordSchema(
        TfidfScaler, {'counts': 'has_counts', 'weight': 'weight'}
    ),
    'MeasureScaling': RecordSchema(
        ClippedStandardScaler,
        {'center': 'center', 'weight': 'weight', 'limit': 'limit'},
    ),
}
_TYPE_NAMES = {schema.python_class: name for name, schema in SCHEMA.items()}


def serialize_encoding(
    columns: list[ColumnSpec], blocks: list[Block], clears_empty_rows: bool
) -> dict[str, Any]:
    """Returns the fields of an encoder as JSON-compatible values."""
    return {
        'version': VERSION,
        'columns': _serialize_value(columns),
        'blocks': _serialize_value(blocks),
        'clears_empty_rows': clears_empty_rows,
    }


def deserialize_encoding(
    state: dict[str, Any],
) -> tuple[list[ColumnSpec], list[Block], bool]:
    """Inverts :func:`serialize_encoding`; raises ``ValueError`` if ``state``
    has an unsupported version or does not match ``SCHEMA``."""
    try:
        if state['version'] not in range(1, VERSION + 1):
            raise ValueError(
                f'The column encoding has version {state["version"]!r}, but '
                f'this release supports versions up to {VERSION}'
            )
        columns, blocks = state['columns'], state['blocks']
        if state['version'] == 1:
            columns = [{**column, 'sentinels': []} for column in columns]
        if state['version'] < 3:
            state = state | {'clears_empty_rows': False}
            default = {'zero_rows_are_empty': False}
            blocks = [
                block | {'source': default | block['source']}
                for block in blocks
            ]
        return (
            _deserialize_value(columns),
            _deserialize_value(blocks),
            state['clears_empty_rows'],
        )
    except (KeyError, TypeError) as error:
        message = f'The column encoding is corrupt ({error!r})'
        raise ValueError(message) from None


def _serialize_value(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return {'type': 'Tensor', 'values': value.tolist()}
    if isinstance(value, list):
        return [_serialize_value(element) for element in value]
    if type_name := _TYPE_NAMES.get(type(value)):
        return {'type': type_name} | {
            key: _serialize_value(getattr(value, attribute))
            for key, attribute in SCHEMA[type_name].attributes.items()
        }
    return str(value) if isinstance(value, str) else value  # For a StrEnum.


def _deserialize_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_deserialize_value(element) for element in value]
    if not isinstance(value, dict):
        return value
    if value['type'] == 'Tensor':
        return torch.tensor(value['values'], dtype=torch.float32)
    python_class, attributes = SCHEMA[value['type']]
    return python_class(
        **{
            attribute: _deserialize_value(value[key])
            for key, attribute in attributes.items()
        }
    )
