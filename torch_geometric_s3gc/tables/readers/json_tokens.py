"""Reads JSON that maps each node id to a list of tokens."""

import json
from typing import Any

import pandas as pd

from ...utils.text import quote_value
from .files import InputFile

REQUIREMENT = 'must map each id to a list of strings or integers'


def read_token_lists(file: InputFile) -> pd.DataFrame:
    """Returns one column, named after the file, with the ids as its index."""
    text = file.read_text()
    try:
        # A dictionary would discard duplicate ids.
        pairs = json.loads(text, object_pairs_hook=tuple, parse_int=str)
    except json.JSONDecodeError as error:
        raise ValueError(f'{file.name} is not JSON: {error}') from None
    except RecursionError:
        raise ValueError(
            f'{file.name} {REQUIREMENT}, but is nested more deeply'
        ) from None
    if not isinstance(pairs, tuple):
        raise ValueError(f'{file.name} {REQUIREMENT}')
    for node_id, tokens in pairs:
        if tokens is not None and not _is_token_list(tokens):
            raise ValueError(
                f'{file.name} {REQUIREMENT}, which it does not for '
                f'{quote_value(node_id)}. Pass other features as a table or a '
                f'.npy matrix'
            )
    token_lists = [tokens for _, tokens in pairs]
    if _are_vectors([tokens for tokens in token_lists if tokens]):
        raise ValueError(
            f'{file.name} appears to have a numeric vector for each id, not '
            f'tokens. Pass vectors as a table or a .npy matrix'
        )
    ids = pd.Index([node_id for node_id, _ in pairs], dtype=object)
    column_name = file.file_name.split('.')[0] or 'tokens'
    return pd.Series(token_lists, ids, dtype=object).to_frame(column_name)


def _is_token_list(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {str}


def _are_vectors(token_lists: list[list[str]]) -> bool:
    """Vectors have equal lengths and consist of repeated numbers."""
    return len(set(map(len, token_lists))) == 1 and all(
        2 * len(set(tokens)) <= len(tokens) and ''.join(tokens).isdigit()
        for tokens in token_lists
    )
