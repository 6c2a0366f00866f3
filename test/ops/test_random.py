import numba
import pytest
import torch

from torch_geometric_s3gc.ops.cpu import scalars
from torch_geometric_s3gc.ops.random import (
    RANDOM_RANGE,
    generate_random_bits,
    hash_splitmix64,
)

# The first outputs of SplitMix64 for two seeds.
STREAMS = {
    0: [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F],
    1234567: [6457827717110365317, 3203168211198807973, 9817491932198370423],
}


@pytest.mark.parametrize('seed', STREAMS)
def test_random_bits_are_splitmix64(seed, device):
    out = generate_random_bits(seed, torch.arange(1, 4, device=device))
    assert out.tolist() == [value % RANDOM_RANGE for value in STREAMS[seed]]


def test_compiled_random_bits_are_splitmix64():
    compiled = numba.njit(
        lambda seed, counter: scalars.generate_random_bits(seed, counter)
    )
    for seed, values in STREAMS.items():
        out = [compiled(seed, counter) for counter in (1, 2, 3)]
        assert out == [value % RANDOM_RANGE for value in values]


def test_hash_preserves_all_64_bits(device):
    state = torch.tensor(0x9E3779B97F4A7C15 - 2**64, device=device)
    assert int(hash_splitmix64(state)) % 2**64 == STREAMS[0][0]
