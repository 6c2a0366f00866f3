"""Validates arguments; each error names the parameter and its value."""

import math
import re
from collections.abc import Collection, Hashable
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor

BOOLEANS = True, False


def check_integer(name: str, value: Any, low: int = 1) -> int:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or value < low:
        raise ValueError(
            f"'{name}' must be an integer of at least {low} (got {value!r})"
        )
    return int(value)


def check_number(
    name: str, value: Any, low: float = 0, high: float = math.inf
) -> float:
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise ValueError(
            f"'{name}' must be a number from {low} to {high} (got {value!r})"
        )
    return float(value)


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == 'auto'


def check_bytes(name: str, value: Any) -> int:
    """Parses a byte count, or a string such as ``'3GB'`` or ``'512 MiB'``."""
    if isinstance(value, str) and value.isdecimal():
        value = int(value)
    if not isinstance(value, str):
        return int(check_number(name, value, 1, 1e18))
    match = re.fullmatch(r'(\d+\.?\d*) ?([KMGT])(I?)B', value.strip().upper())
    if match is None or float(match[1]) == 0:
        raise ValueError(
            f"'{name}' must be a number of bytes or a size such as '3GB' "
            f'(got {value!r})'
        )
    unit = (1024 if match[3] else 1000) ** (1 + 'KMGT'.index(match[2]))
    return int(float(match[1]) * unit)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> Any:
    if not isinstance(value, Hashable) or value not in tuple(choices):
        raise ValueError(
            f"'{name}' must be one of {tuple(choices)} (got {value!r})"
        )
    return value


def check_node_ids(name: str, ids: Tensor, num_nodes: int) -> None:
    if ids.numel() == 0:
        return
    if ids.is_floating_point() or ids.dtype == torch.bool:
        raise ValueError(f"'{name}' must contain integers (got {ids.dtype})")
    for node in map(int, ids.aminmax()):
        if not 0 <= node < num_nodes:
            raise ValueError(
                f"'{name}' references node {node}, but the {num_nodes} "
                f'nodes have the indices 0 to {num_nodes - 1}'
            )
