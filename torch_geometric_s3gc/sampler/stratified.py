"""Sampling without replacement, by stratification."""

from torch import Tensor

from ..ops.random import generate_random_bits


def sample_stratified(
    group: Tensor,
    stratum: Tensor,
    num_strata: Tensor | int,
    population_size: Tensor | int,
    seed: int,
) -> Tensor:
    """Samples one value of ``range(population_size)`` from each ``stratum``.

    The range is split into ``num_strata`` intervals, which are rotated by one
    random offset per ``group``. The values of a group are therefore distinct
    and marginally uniform, without rejection sampling or a temporary of
    ``population_size`` elements. The arguments broadcast.
    """
    start = stratum * population_size // num_strata
    stop = (stratum + 1) * population_size // num_strata
    rotation = generate_random_bits(seed, group)
    offset = generate_random_bits(rotation, stratum) % (stop - start)
    return (rotation + start + offset) % population_size
