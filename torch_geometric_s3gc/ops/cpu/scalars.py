"""Scalar helpers for kernels, written so that loops over them vectorize."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, overload, register_jitable

from .. import random
from .jit import compile_inline

hash_splitmix64 = register_jitable(random.hash_splitmix64)
generate_random_bits = register_jitable(random.generate_random_bits)

ZERO, ONE = np.float32(0), np.float32(1)


@intrinsic
def _bitcast(_: Any, value: Any) -> Any:
    """Reads a float32's bits as an int32, or the reverse."""
    target = types.int32 if value == types.float32 else types.float32

    def generate_code(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return target(value), generate_code


_reinterpret: Any = _bitcast  # numba's stubs count the context as an argument.


def to_float32(value: Any) -> Any:
    """Reads an element of a float32 or bfloat16 array as a float32."""


def to_storage_dtype(value: Any, array: Any) -> Any:
    """Rounds a float32 to an element of a float32 or bfloat16 array."""


@overload(to_float32)
def _overload_to_float32(value):  # type: ignore[no-untyped-def]
    if value == types.int16:
        return lambda value: _reinterpret(np.int32(np.int32(value) << 16))
    return lambda value: value


@overload(to_storage_dtype)
def _overload_to_storage_dtype(value, array):  # type: ignore[no-untyped-def]
    if array.dtype == types.int16:
        return lambda value, array: np.int16(
            np.int32(_reinterpret(np.float32(value)) + 0x8000) >> 16
        )
    return lambda value, array: value


_LOG2_E, _MIN_EXPONENT = np.float32(np.log2(np.e)), np.float32(-120)
_C1, _C2, _C3, _C4, _C5, _C6 = np.cumprod(
    np.log(2) / np.arange(1, 7), dtype=np.float32
)


@compile_inline
def compute_exp(x: Any) -> Any:
    """Returns ``e ** x`` for a float32 ``x <= 0``, to about 2e-7."""
    power = x * _LOG2_E
    exponent = np.rint(max(power, _MIN_EXPONENT))
    f = power - exponent
    mantissa = ONE + f * (
        _C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * (_C5 + f * _C6))))
    )
    scale = _reinterpret(np.int32((np.int32(exponent) + 127) << 23))
    return ZERO if power < _MIN_EXPONENT else mantissa * scale


@compile_inline
def find_max(values: Any, initial: Any) -> Any:
    """Returns the largest float32; LLVM vectorizes only integer maxima."""
    max_bits = to_sortable_bits(initial)
    for k in range(len(values)):
        max_bits = max(max_bits, to_sortable_bits(values[k]))
    return _reinterpret(_flip_negative(max_bits))


@compile_inline
def to_sortable_bits(value: Any) -> Any:
    """Maps a float32 to an int32 in the same order."""
    return _flip_negative(_reinterpret(value))


@compile_inline
def _flip_negative(bits: Any) -> Any:
    return np.int32(bits ^ (np.int32(bits >> 31) & 0x7FFFFFFF))
