"""The key of a node id: the string by which ids of all inputs are matched."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

SIGNIFICAND_BITS = {'FLOAT': 24, 'DOUBLE': 53}


class IdKeys(NamedTuple):
    """The key of each row, and the Python object behind each distinct key."""

    keys: np.ndarray
    original_ids: dict[str, Any]


def compute_keys(input_name: str, ids: pd.Series) -> IdKeys:
    """Converts ``ids`` to keys. The key of a missing id is ``''``."""
    try:
        codes, unique_ids = pd.factorize(ids)
    except TypeError:
        raise ValueError(f'{input_name} has lists in an id column') from None
    if unique_ids.dtype.kind == 'f':
        _check_float_ids(input_name, np.asarray(unique_ids))
    original_ids = unique_ids.tolist()
    keys = [_compute_key(input_name, node_id) for node_id in original_ids]
    return IdKeys(
        np.array([*keys, ''], object)[codes], dict(zip(keys, original_ids))
    )


def merge_original_ids(mappings: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Later mappings take precedence, except that ``7.0`` never replaces
    ``7``."""
    merged: dict[str, Any] = {}
    for mapping in mappings:
        for key, node_id in mapping.items():
            if key not in merged or not isinstance(node_id, float):
                merged[key] = node_id
    return merged


def restore_ids(
    keys: np.ndarray, original_ids: Mapping[str, Any]
) -> np.ndarray:
    """Replaces each key that is in ``original_ids`` by its Python object."""
    if not original_ids:
        return keys
    ids = pd.Series([original_ids.get(key, key) for key in keys], dtype=object)
    fits_int64 = all(type(value) is int and abs(value) < 2**63 for value in ids)
    return ids.to_numpy(np.int64 if fits_int64 else object, copy=True)


def build_key_sql(expression: str, sql_type: str) -> str:
    """Returns SQL for the key of ``expression``, which has ``sql_type``."""
    if sql_type.startswith('DECIMAL'):
        return rf"regexp_replace({expression}::VARCHAR, '\.0+$', '')"
    if sql_type not in SIGNIFICAND_BITS:
        return f'{expression}::VARCHAR'
    return f"""CASE
        WHEN abs({expression}) >= {2 ** SIGNIFICAND_BITS[sql_type]} THEN NULL
        WHEN {expression} = round({expression})
            THEN {expression}::BIGINT::VARCHAR
        ELSE {expression}::VARCHAR END"""


def build_trim_sql(expression: str, prefix: str = '') -> str:
    """Returns SQL for ``prefix`` followed by ``expression`` without surrounding
    whitespace. The result is ``''`` if ``expression`` is blank or NULL."""
    trimmed = f"trim({expression}, ' \t\r\n\xa0')"
    if prefix:
        literal = prefix.replace("'", "''")
        trimmed = f"'{literal}' || nullif({trimmed}, '')"
    return f"coalesce({trimmed}, '')"


def make_inexact_id_error(input_name: str, node_id: float) -> ValueError:
    return ValueError(
        f'In {input_name}, {node_id} is a floating-point id too large to be '
        f'exact. Store ids as strings or integers'
    )


def _compute_key(input_name: str, node_id: Any) -> str:
    if isinstance(node_id, float | np.floating):
        if abs(float(node_id)) >= 2 ** SIGNIFICAND_BITS['DOUBLE']:
            _check_float_ids(input_name, np.array([node_id]))
        return str(int(node_id)) if node_id == int(node_id) else str(node_id)
    return str(node_id).strip()


def _check_float_ids(input_name: str, ids: np.ndarray) -> None:
    is_inexact = np.abs(ids) >= 2.0 ** (np.finfo(ids.dtype).nmant + 1)
    if is_inexact.any():
        raise make_inexact_id_error(input_name, ids[is_inexact][0])
