"""Counter-based random numbers: stateless, and equal on every device.

The functions use only operators, so one definition serves int64 tensors and,
once compiled, numba's int64 scalars.
"""

from typing import Any

RANDOM_RANGE = 2**52


def hash_splitmix64(x: Any) -> Any:
    """Hashes 64-bit integers with the SplitMix64 finalizer."""
    x = (x ^ ((x >> 30) & 0x3FFFFFFFF)) * -0x40A7B892E31B1A47
    x = (x ^ ((x >> 27) & 0x1FFFFFFFFF)) * -0x6B2FB644ECCEEE15
    return x ^ ((x >> 31) & 0x1FFFFFFFF)


def generate_random_bits(seed: Any, counter: Any) -> Any:
    """Returns element ``counter`` of stream ``seed``, in ``RANDOM_RANGE``."""
    state = counter * -0x61C8864680B583EB + seed
    return hash_splitmix64(state) & (RANDOM_RANGE - 1)
